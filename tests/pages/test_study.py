"""The Filter shapes page: what a study queues, and what its results are said to show."""

import json
import shutil

import pytest

import kgc_core as kgc
from kgc_core import files
from kgc_core.jobs.queue import TRAINING
from kgc_core.methods.presets import resolve
from kgc_core.runs import sweeps
from kgc_core.training import presets
from kgc_core.ui import widgets
from tests.helpers import own_dataset
from tests.pages.driving import change, charts, click, open_page, own_runs, said, widget


def queued():
    return [kgc.load_run(name) for name in own_runs().query("status == 'queued'")["name"]]


def test_a_study_queues_only_what_is_missing_and_joins_the_shipped_one():
    app = open_page("Filter shapes", view="new", seeds="3")
    assert widget(app, "button", "Queue 0 runs").disabled
    change(app, "number_input", "Seeds", 4)
    click(app, "Queue 5 runs")
    change(app, "radio", "Train", "own")
    change(app, "number_input", "1x3 filters", 1)
    click(app, "Queue 4 runs")
    settings = [run.settings for run in queued()]
    assert len({(*s["filters"], s["seed"]) for s in settings}) == len(settings) == 9
    shipped = kgc.load_run("world-convkb").settings
    assert all(s | {"filters": 0, "seed": 0} == shipped | {"filters": 0} for s in settings)
    assert list(kgc.sweeps_table()["runs"])[:2] == [4, 20]
    click(app, "Stop them all")
    assert own_runs()["status"].value_counts().to_dict() == {"queued": 5, "stopped": 4}


def test_a_study_has_the_settings_of_its_form_whatever_was_trained_before():
    data = own_dataset()
    kgc.train(data, "convkb", progress=False, dim=4, epochs=1, warm_epochs=0)
    usual = resolve(data, "mf-convkb", "quick", {}).settings
    app = open_page("Filter shapes", dataset="own", view="new", seeds="1")
    click(app, "Queue 5 runs")
    keys = ("dim", "epochs", "warm_epochs")
    assert [[run.settings[key] for key in keys] for run in queued()] == [
        [usual[key] for key in keys]
    ] * 5
    shown = "dim {dim} and {epochs} epochs, after {warm_epochs} epochs of TransE"
    assert shown.format_map(usual) in said(app.markdown)
    click(app, "Stop them all")
    change(app, "number_input", "epochs", 3)
    click(app, "Queue 5 runs")
    assert [run.settings["epochs"] for run in queued()] == [3] * 5


@pytest.mark.parametrize("start", [None, "same"])
def test_a_study_follows_a_preset_that_names_its_warm_starts_own(monkeypatch, start):
    groups = presets._groups
    family = {"filter_init": "distance", "warm_preset": "paper", "filters": [2, 2, 2], "lr": 0.02}
    added = [
        {"source": "", "models": ["mf-convkb"], **family},
        {"source": "", "models": ["convkb"], "filters": 6, "lr": 0.01},
    ]
    monkeypatch.setattr(presets, "_groups", lambda name: [*groups(name), *added])
    changes = {"warm_preset": start} if start else {}
    click(open_page("Filter shapes", view="new", seeds="1", **changes), "Queue 5 runs")
    runs = queued()
    shared = {tuple(r.settings[key] for key in ("filter_init", "warm_preset", "lr")) for r in runs}
    assert shared == {("distance", start or "paper", 0.02)}
    assert {sum(run.settings["filters"]) for run in runs} == {6}
    planned = sweeps.load("filter-shapes-2").points
    assert {run.record.key for run in runs} == {point.key for point in planned}


def test_queueing_after_a_stop_resumes_the_same_runs():
    app = open_page("Filter shapes", view="new")
    click(app, "Queue 5 runs")
    names = list(own_runs()["name"])
    click(app, "Stop them all")
    click(app, "Queue 5 runs")
    assert own_runs()[["name", "status"]].to_numpy().tolist() == [[n, "queued"] for n in names]
    assert len(TRAINING.tickets()) == 5


def test_the_results_name_the_best_mix_and_give_a_verdict():
    text = said(open_page("Filter shapes").markdown)
    assert "**Taller filters do not clearly help here.**" in text
    assert "**No clear winner.** ` 8 of 2x3 + 8 of 3x3 ` has the best mean MRR, 0.604" in text
    text = said(open_page("Filter shapes", dataset="wn18rr").markdown)
    assert "**Taller filters help here.**" in text
    assert "its lead over ` 8 of 2x3 ` may be noise" in text


def test_with_two_seeds_a_star_is_still_clear_in_compare(home, monkeypatch):
    names = [f"world-filters-{mix}-seed{seed}" for mix in ("0-8-8", "16-0-0") for seed in (1, 2)]
    for name in names:
        shutil.copytree(files.EXAMPLES / name, home / "runs" / name)
    monkeypatch.setattr(files, "EXAMPLES", home / "none shipped")
    app = open_page("Filter shapes")
    numbers = charts(app)[-1][-1]
    cells = zip(numbers["customdata"], numbers["text"], strict=True)
    starred = {relation for (_, relation), text in cells if "*" in text}
    paired = kgc.compare(names, "relation", paired=True)
    assert starred == set(paired.query("better not in ['noise', 'too few facts']")["relation"])
    assert "three seeds" not in said(app.markdown)


def test_every_csv_has_the_rows_of_its_table(monkeypatch):
    saved = []
    monkeypatch.setattr(widgets, "_download", lambda label, frame, name: saved.append(frame))
    shown = [table.value for table in open_page("Filter shapes").dataframe]
    assert sorted(list(t["filters"]) for t in saved) == sorted(list(t["filters"]) for t in shown)


def test_sweeps_chooses_one_mix_of_a_study():
    table = kgc.load_sweep("filter-shapes").table()
    assert list(table.index[table["chosen"]]) == [table["valid"].idxmax()]


def test_compare_gives_a_studys_runs_short_titles_that_differ():
    names = [f"world-filters-{mix}-seed{n}" for mix in ("0-8-8", "0-16-0") for n in range(3)]
    app = open_page("Compare", run=names, view="relation")
    titles = json.loads(app.get("plotly_chart")[0].proto.spec)["layout"]["xaxis"]["ticktext"]
    assert len(set(titles)) == len(titles) > 8
    assert {"…8-8-seed0", "…16-0-seed2", "frequency baseline"} <= set(titles)
