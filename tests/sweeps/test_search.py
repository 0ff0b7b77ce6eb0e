import shlex
from dataclasses import replace

import pytest

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.jobs.sweeps import search
from kgc_core.jobs.sweeps.search import Pruning
from kgc_core.jobs.sweeps.space import space_of
from kgc_core.jobs.sweeps.spec import Search
from kgc_core.methods.presets import resolve
from kgc_core.runs.sweeps import Point
from tests.helpers import MODELS, as_flags, own_dataset
from tests.pages.driving import charts, open_page, said

pytestmark = pytest.mark.usefixtures("here")

SMALL = {"dim": 4, "epochs": 9, "validate_every": 1, "patience": 0, "negatives": 2}


def tune(dataset="own", **more):
    own_dataset()
    return kgc.tune(
        dataset, "distmult", **{"trials": 12, "settings": SMALL, "progress": False} | more
    )


def trial_results(result):
    return [(p.settings, p.outcome, p.curve) for p in result.record.trials]


@pytest.mark.parametrize("preset", ["quick", "paper"])
@pytest.mark.parametrize("model", MODELS)
def test_every_model_has_a_space_around_its_presets_rate(world, model, preset):
    space = space_of(Search(dataset="world", model=model, preset=preset, trials=1, seeds=1), world)
    assert len(space) >= 4
    assert space["lr"].log
    assert space["lr"].low < resolve(world, model, preset, {}).parsed.training.lr < space["lr"].high


def test_a_run_is_pruned_below_the_median_but_not_early_nor_at_its_end():
    point = {"dataset": "d", "model": "m", "settings": {}, "seed": 0, "key": "", "outcome": "done"}
    earlier = [Point(**point, curve={e: level * e for e in range(1, 10)}) for level in (1, 2, 9)]
    pruning = Pruning(earlier, "mrr", 9)
    assert pruning.pruning_epoch({1: 0, 2: 0}) is None
    assert pruning.pruning_epoch({1: 0, 2: 0, 3: 5.9, 4: 99}) == 3
    assert pruning.pruning_epoch({1: 0, 2: 0, 3: 6.1, 4: 7.9}) == 4
    assert pruning.pruning_epoch({e: min(2.1 * e, 17) for e in range(1, 10)}) is None
    assert replace(pruning, earlier=earlier[:2]).pruning_epoch({1: 0, 2: 0, 3: 0}) is None


def test_a_search_prunes_picks_on_valid_and_tests_only_the_winner(capsys):
    own_dataset()
    assert main(["tune", "own", "distmult", "--trials", "12", *as_flags(SMALL)]) == 0
    command = shlex.split(capsys.readouterr().err.splitlines()[-1])
    result = kgc.load_sweep("own-distmult-tune")
    trials = result.trials()
    best = result.record.best_trial
    assert set(trials["status"]) == {"done", "pruned"}
    assert not set(trials) & {"mrr", "hits@10"}
    assert (
        kgc.load_run(trials["run"][0]).settings
        == resolve(own_dataset(), "distmult", "quick", SMALL).settings
    )
    for row in trials.itertuples():
        run = kgc.load_run(row.run)
        was_pruned = row.status == "pruned"
        assert run.status == ("stopped" if was_pruned else "done")
        assert (len(run.history) < 9) == was_pruned
        assert row.valid == run.history["valid_mrr"].max()
    assert best.trial == trials.query("status == 'done'")["valid"].idxmax()
    assert list(result.runs()["seed"]) == [0, 1, 2]
    assert result.table()["seeds"].tolist() == [3]
    assert main([*command[1:], "--name", "again"]) == 0
    assert kgc.load_run("again").record.key == best.key

    app = open_page("Sweeps")
    assert "12 trials" in said(app.markdown)
    assert len(charts(app)) == 3
    assert app.dataframe[0].value["seeds"].tolist() == ["3"]


def test_an_interrupted_search_goes_on_to_the_same_end(monkeypatch, tmp_path):
    whole = trial_results(tune())
    monkeypatch.setenv("KGC_HOME", str(tmp_path / "other"))
    record_outcome = search.Tuner._record_outcome

    def interrupted(tuner, task, outcome):
        if task.point.trial == 6:
            raise KeyboardInterrupt
        return record_outcome(tuner, task, outcome)

    with monkeypatch.context() as patch:
        patch.setattr(search.Tuner, "_record_outcome", interrupted)
        with pytest.raises(KeyboardInterrupt):
            tune()
    assert trial_results(tune()) == whole
    runs = len(kgc.runs_table())
    assert (trial_results(tune()), len(kgc.runs_table())) == (whole, runs)
    assert trial_results(tune(trials=14))[:12] == whole


def test_trials_that_diverge_do_not_end_the_search():
    result = tune(
        space={"lr": [0.1, 1e30], "dim": "2..6"}, settings={"epochs": 2}, trials=8, seeds=1
    )
    outcomes = {(point.settings["lr"], point.outcome) for point in result.record.trials}
    assert (1e30, "failed") in outcomes
    assert result.record.best_trial.settings["lr"] < 1


def test_a_small_space_is_tried_once_and_the_preset_outside_it_is_not():
    options = {"space": {"dim": [2, 3, 5]}, "settings": {"epochs": 1, "seed": 7}, "seeds": 2}
    result = tune(**options)
    assert sorted(point.settings["dim"] for point in result.record.trials) == [2, 3, 5]
    runs = result.runs()
    assert list(runs["seed"]) == [7, 8]
    kgc.load_run(runs["run"][0]).delete()
    assert tune(**options).runs()["mrr"].equals(runs["mrr"])
