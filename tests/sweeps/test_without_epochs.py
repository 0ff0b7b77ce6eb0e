"""Grids and searches of methods that have one validation score and no learning curve."""

import json

import pytest

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.jobs.sweeps.search import Pruning
from kgc_core.runs.sweeps import Point
from tests.helpers import TINY, as_flags
from tests.pages.driving import charts, open_page, said
from tests.sweeps.own_methods import Capped

CAPPED = "tests.sweeps.own_methods:Capped"
SAMPLES = {"valid_sample": 200, "test_sample": 100}
MIXED = ["sweep", "--datasets", "world", "--models", "frequency", "transe", *as_flags(TINY)]


@pytest.fixture(autouse=True)
def _trust_no_plug_in(monkeypatch):
    monkeypatch.setenv("KGC_MODELS", "")


def test_a_grid_gives_a_setting_only_to_the_models_that_take_it(here, capsys):
    assert main([*MIXED, "--grid", "lr=0.1", "0.01", "--name", "mixed"]) == 0
    assert "mixed-frequency-seed0 took" in capsys.readouterr().err
    runs = kgc.load_sweep("mixed").runs()
    assert list(runs["settings"]) == ["", "lr=0.1", "lr=0.01"]
    frequency, *neural = map(kgc.load_run, runs["run"])
    assert "epochs" not in frequency.settings
    assert [len(run.history) for run in neural] == [2, 2]
    assert frequency.settings["valid_sample"] == TINY["valid_sample"]
    assert runs["valid"][0] == frequency.folder.state().valid["mrr"] > 0
    assert runs["mrr"][0] == frequency.evaluate()["mrr"][0]

    app = open_page("Sweeps", sweep="mixed")
    assert "3 runs: 3 done" in said(app.markdown)
    assert len(charts(app)) == 1
    table = app.dataframe[0].value
    assert list(table["model"]) == ["frequency", "transe", "transe"]
    assert table["valid mrr"][0] == f"{runs['valid'][0]:.3f}"


def test_a_dry_run_lists_and_forecasts_such_a_grid(capsys, home):
    assert main([*MIXED, "--grid", "lr=0.1", "0.01", "--dry-run", "--json"]) == 0
    out, err = capsys.readouterr()
    assert [row["model"] for row in json.loads(out)] == ["frequency", "transe", "transe"]
    assert "3 of 3 runs are still to be trained" in err
    assert "roughly" in err
    assert not home.exists()


def test_a_setting_that_no_model_takes_is_refused():
    with pytest.raises(kgc.KgcError, match="no frequency setting called 'epochs'"):
        kgc.sweep(datasets="world", models="frequency", settings={"epochs": 2})


@pytest.mark.parametrize("metric", ["mrr", "hits@10"])
def test_a_search_of_a_plug_in_picks_on_valid_and_draws_no_curves(here, metric):
    settings = SAMPLES | {"select_by": metric}
    space = {"cap": [1, 2, 3, 5, 1000]}
    result = kgc.tune("world", Capped, space=space, settings=settings, seeds=2, progress=False)
    trials = result.trials()
    assert result.name == "world-capped-tune"
    assert list(trials["status"]) == ["done"] * 5
    for row in trials.itertuples():
        assert row.valid == kgc.load_run(row.run).folder.state().valid[metric]
    assert result.record.best_trial.score == trials["valid"].max() > trials["valid"].min()
    assert list(result.runs()["status"]) == ["done", "done"]

    app = open_page("Sweeps", sweep=result.name)
    assert "5 trials: 5 done" in said(app.markdown)
    assert len(charts(app)) == 2


def test_worker_processes_search_a_plug_in_named_on_the_command_line(capsys):
    flags = ["--space", "cap=1..100", "--trials", "2", "--seeds", "1", "--workers", "1", "--json"]
    assert main(["tune", "world", CAPPED, *flags, *as_flags(SAMPLES)]) == 0
    trials = json.loads(capsys.readouterr().out)["trials"]
    assert [trial["status"] for trial in trials] == ["done", "done"]


@pytest.mark.parametrize(
    ("model", "message"),
    [("frequency", "frequency has no settings to search"), (CAPPED, "give a space.*It has cap")],
)
def test_a_search_without_a_space_says_what_could_be_searched(model, message):
    with pytest.raises(kgc.KgcError, match=message):
        kgc.tune("world", model)


def test_a_run_without_a_curve_is_not_pruned_even_if_it_has_a_setting_called_epochs():
    point = Point(dataset="d", model="m", settings={}, seed=0, key="", outcome="done", curve={0: 1})
    assert Pruning([point] * 3, "mrr", epochs=2).pruning_epoch({0: 0.1}) is None
