"""`kgc reproduce`, and the tables and findings that are made of its runs."""

import json
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.evaluation.metrics import per_query
from kgc_core.jobs.sweeps.workers import Resources
from kgc_core.papers import experiments, questions, reproduce
from kgc_core.papers.filters import network_size
from kgc_core.papers.report import markdown
from kgc_core.papers.reproduction import Gap, Reproduction, reproductions
from kgc_core.runs import sweeps
from tests.helpers import ROOT, TINY, as_flags

SMALL = TINY | {"warm_epochs": 1, "epochs": 1, "negatives": 1}


def test_it_says_the_cost_first_trains_what_is_missing_and_keeps_other_rows(capsys):
    command = ["reproduce", "--datasets", "world", "--workers", "1", *as_flags(SMALL)]
    assert main([*command, "--models", "transe", "--dry-run"]) == 0
    assert "1 run to train" in capsys.readouterr().out
    assert list(reproductions()) == ["papers"]

    assert main([*command, "--models", "transe"]) == 0
    out, err = capsys.readouterr()
    assert err.index("to train") < err.index("[1/1]")
    assert "sample of 100 queries (MRR" in out
    assert "Not run: `kgc reproduce links --datasets world --models rotate`" in out

    assert main([*command, "--models", "transe", "distmult", "--json"]) == 0
    out, err = capsys.readouterr()
    assert "[1/1] reproduce-world-distmult" in err
    assert main([*command, "--models", "distmult", "--json"]) == 0
    out, err = capsys.readouterr()
    assert "All these runs are done" in err
    rows = {row["row"]: row for row in json.loads(out)["rows"]}
    assert rows.keys() == {"transe", "distmult"}
    assert rows["transe"]["mrr"] == kgc.load_run(rows["transe"]["run"]).evaluate()["mrr"][0]
    assert list(reproductions()) == ["papers", "reproduce"]
    assert main(["sweep", "reproduce"]) == 1


def test_a_shipped_run_is_not_a_reproduction():
    (planned,) = reproduce.plan("links", datasets="world", models="transe")
    assert planned.point.key in sweeps.done_keys()  # on a small graph, best is quick
    assert reproduce.costs([planned], Resources())["to_train"].tolist() == [1]
    assert not Reproduction(reproduce.record_of([planned], "best")).done("world", "transe")


@pytest.mark.parametrize("preset", ["best", "paper"])
def test_every_part_has_rows_and_every_row_valid_settings(preset):
    runs = reproduce.plan(preset=preset, datasets="world")
    rows = experiments.rows(preset, ["world"])
    assert {planned.point.label for planned in runs} == {row.name for row in rows}
    parts = {
        part for row in experiments.rows(preset, list(experiments.DATASETS)) for part in row.parts
    }
    assert parts == set(experiments.PARTS)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("table9", "no part called"),
        ("--preset quick", "choose from best, paper"),
        ("--seeds 0", "from 1 to 100"),
        ("ties --models transe", "No row"),
        ("--set lrr=1", "did you mean 'lr'"),
        ("--set filters=3", "tables depend on it"),
        ("--set epochs=0", "epochs=0 is not valid"),
    ],
)
def test_a_wrong_request_gets_a_sentence(arguments, words, capsys):
    assert main(["reproduce", *arguments.split(), "--datasets", "world"]) == 1
    assert words in capsys.readouterr().err


@pytest.fixture
def shipped():
    return Reproduction(sweeps.load_shipped(experiments.SHIPPED))


def test_the_filter_rows_are_of_equal_size_and_differ_in_nothing_else(shipped):
    for dataset in experiments.DATASETS:
        runs = [run for row in experiments.FILTERS for run in shipped.results(dataset, row)]
        settings = [run.record.settings for run in runs]
        sizes = [network_size(each["filters"], each["dim"]) for each in settings]
        assert len(runs) == 15
        assert max(sizes) < 1.07 * min(sizes)
        assert len({str(each | {"filters": 0, "seed": 0}) for each in settings}) == 1


def test_rows_of_different_recipes_are_given_no_gap(shipped):
    assert shipped.same_recipe("wn18rr", "reinceptione-local", "inceptione")
    shipped.results("wn18rr", "inceptione")[0].record.settings["dim"] += 1
    assert "against InceptionE" not in questions.attention(shipped, "wn18rr").finding


def test_a_setting_left_at_its_default_also_makes_another_recipe(shipped):
    assert shipped.same_recipe("fb15k-237", "reinceptione", "inceptione")
    shipped.results("fb15k-237", "inceptione")[0].record.settings["linked_negative"] = 0.0
    assert not shipped.same_recipe("fb15k-237", "reinceptione", "inceptione")


def test_a_row_is_the_mean_of_its_seeds_and_a_gap_has_the_right_sign(shipped):
    def mrr(row):
        return np.mean([per_query(r.counts)["mrr"].mean() for r in shipped.results("wn18rr", row)])

    assert shipped.means("wn18rr", "convkb")["mrr"][0] == pytest.approx(mrr("convkb"))
    for row in ("mf-convkb", "complex"):
        gap, low, high = shipped.gap("wn18rr", row, "convkb")
        assert low < gap == pytest.approx(mrr(row) - mrr("convkb"))
        assert gap < high


@pytest.mark.parametrize(
    ("tied", "words"), [(0, "neither the model nor its ties"), (9999, "could explain")]
)
def test_the_finding_on_ties_follows_the_counts(shipped, tied, words, monkeypatch):
    (real,) = shipped.results("fb15k-237", "dp-convkb-paper")
    counts = real.counts.assign(better=0 if tied else 30, tied=tied)
    results = {"dp-convkb-paper": [real._replace(counts=counts)]}
    monkeypatch.setattr(shipped, "results", lambda dataset, row: results.get(row, []))
    monkeypatch.setattr(shipped, "done", lambda dataset, row: row in results)
    assert words in questions.ties(shipped, "fb15k-237").finding


@pytest.mark.parametrize(
    ("gap", "filters_do", "attention_does", "shown"),
    [
        ((0.004, 0.0003, 0.008), "do better", "adds 0.004", "(+0.0003 to +0.0080)"),
        ((-0.004, -0.008, -0.0003), "do worse", "costs 0.004", "(-0.0080 to -0.0003)"),
        ((0.004, -0.0003, 0.008), "make no clear", "makes no clear", "(+0.000 to +0.008)"),
    ],
)
def test_all_findings_judge_an_interval_alike(
    shipped, monkeypatch, gap, filters_do, attention_does, shown
):
    monkeypatch.setattr(shipped, "gap", lambda *_: Gap(*gap))
    on_filters = questions.filters(shipped, "wn18rr").finding
    assert f"three shapes {filters_do}" in on_filters
    assert shown in on_filters
    assert f"Having both {attention_does}" in questions.attention(shipped, "wn18rr").finding


def test_published_figures_stay_out_of_our_column(shipped):
    (table,) = questions.link_prediction(shipped, "fb15k-237").tables.values()
    table = table.set_index("Model")
    assert table.loc["DP-ConvKB", "Published: Miao"] == "0.734 / 101 / 0.750"
    assert table.loc["SACN"].tolist() == ["", "0.350 / - / 0.540", "", "", "Published only"]
    mrr = kgc.load_run("papers-fb15k-237-complex").evaluate()["mrr"][0]
    assert table.loc["ComplEx", "Ours"].startswith(f"{mrr:.3f} / ")


def test_the_results_page_is_what_the_shipped_runs_say(shipped):
    parts = [part for part in experiments.PARTS if part != "examples"]
    assert markdown(shipped, parts) in (ROOT / "docs" / "results.md").read_text("utf-8")


def test_the_shipped_runs_are_those_that_reproduce_trains(shipped, benchmarks):
    planned = {
        (p.point.dataset, p.point.label, p.point.seed): p.point.key for p in reproduce.plan()
    }
    for point in sweeps.load_shipped(experiments.SHIPPED).points:
        assert planned[point.dataset, point.label, point.seed] == point.key
    assert markdown(shipped, ["examples"]) in (ROOT / "docs" / "results.md").read_text("utf-8")


def test_a_shipped_run_without_weights_compares_and_travels_whole(tmp_path):
    run = kgc.load_run("papers-wn18rr-transe")
    assert len(run.evaluate("relation")) == 11
    (packed,) = run.export(tmp_path, "run")
    with zipfile.ZipFile(packed) as archive:
        counts = pd.read_parquet(BytesIO(archive.read("run/counts.parquet")))
    pd.testing.assert_frame_equal(counts, run.counts())
