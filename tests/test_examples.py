"""The shipped runs are real, current, and good enough to learn from."""

import pytest

import kgc_core as kgc
from kgc_core.evaluation.ranking import rank_predictor, sample_queries
from kgc_core.files import EXAMPLES
from kgc_core.inspection.projections import MapSettings, saved_umap
from kgc_core.methods.presets import resolve
from kgc_core.results.ties import profile
from kgc_core.runs.trained import load_trained
from tests.helpers import MODELS

ON_WORLD = sorted(path.parent.name for path in EXAMPLES.glob("world-*/weights.*"))
LEAST_MRR = {"complex": 0.58, "inceptione": 0.51, "reinceptione": 0.52}


@pytest.mark.parametrize("model", MODELS)
def test_each_model_ships_as_its_quick_preset_trains_it(world, model):
    run = kgc.load_run(f"world-{model}")
    assert run.record.recipe == resolve(world, model, "quick", {})
    result = run.evaluate().iloc[0]
    assert result["queries"] == 2 * len(world.test)
    assert result["mrr"] == pytest.approx(run.folder.state().mrr)
    assert result["mrr"] >= LEAST_MRR.get(model, 0.44)
    for axes in (2, 3):
        assert saved_umap(run.folder, MapSettings(axes=axes)).shape == (len(world.entities), axes)
        assert len(saved_umap(run.folder, MapSettings(of="relations", axes=axes))) in (11, 22)


def test_the_tying_run_ties_and_its_plateau_is_the_bias():
    run = kgc.load_run("world-convkb-ties")
    assert run.evaluate(ties="top")["mrr"][0] > run.evaluate()["mrr"][0] + 0.1
    counts = run.counts()
    row = counts.loc[counts["tied"].idxmax()]
    query = {part: row[part] for part in ("head", "relation", "tail") if part != row["side"]}
    curve = profile(run.predict(**query, top=None), row[row["side"]])
    level = curve[curve["score"] == curve["answer_score"]]
    assert list(level["place"]) == list(range(row["better"] + 1, row["better"] + row["tied"] + 2))
    assert level["score"].iloc[0] == -load_trained(run.folder).model.output.bias.item()


@pytest.mark.parametrize("name", ON_WORLD)
def test_stored_counts_come_from_the_stored_weights(world, name):
    run = kgc.load_run(name)
    predictor = load_trained(run.folder).predictor
    device = predictor.device
    every = 9 if predictor.ranking_cost() < 10 else 45  # 396 queries, or 80 where they are dear
    queries = sample_queries(world.graphs["test"], 0)[::every].to(device)
    again = rank_predictor(predictor, queries, world.graphs["all"].to(device))
    stored = run.counts()[::every].reset_index()
    # On another processor, rounding may let a rival pass an answer that it all but ties with.
    shifts = (again[["better", "tied"]] - stored[["better", "tied"]]).abs().max(axis=1)
    assert shifts.max() <= 1
    assert shifts.sum() <= 1 + len(shifts) // 200


def test_they_stay_under_forty_megabytes():
    assert sum(path.stat().st_size for path in EXAMPLES.rglob("*")) < 40_000_000
