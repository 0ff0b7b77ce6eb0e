"""The shipped runs are real, current, and good enough to learn from."""

import pytest

import kgc_core as kgc
from kgc_core.analysis.projections import saved_umap
from kgc_core.evaluation.metrics import summarise
from kgc_core.evaluation.ranking import rank_model, sample_queries
from kgc_core.files import EXAMPLES
from kgc_core.models import MODELS
from kgc_core.runs.trained import load_trained
from kgc_core.runs.weights import recipe_of
from kgc_core.training.presets import resolve

LEAST_MRR = {"complex": 0.58, "inceptione": 0.51, "reinceptione": 0.52}


@pytest.mark.parametrize("model", MODELS)
def test_each_model_ships_as_its_quick_preset_trains_it(world, model):
    run = kgc.load_run(f"world-{model}")
    assert recipe_of(run.folder) == resolve(world, model, "quick", {})
    result = run.evaluate().iloc[0]
    assert result["queries"] == 2 * len(world.test)
    assert result["mrr"] == pytest.approx(run.folder.state().mrr)
    assert result["mrr"] >= LEAST_MRR.get(model, 0.44)
    assert len(saved_umap(run.folder)) == len(world.entities)


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.iterdir()))
def test_stored_counts_come_from_the_stored_weights(world, name):
    run = kgc.load_run(name)
    model = load_trained(run.folder).model
    device = model.graph.triples.device
    queries = sample_queries(world.graphs["test"], 0)[::90].to(device)
    again = rank_model(model, queries, world.graphs["all"].to(device))
    stored = run.counts()[::90].reset_index()
    assert (again["better"] == stored["better"]).mean() > 0.9
    assert summarise(again)["mrr"][0] == pytest.approx(summarise(stored)["mrr"][0], abs=0.01)


def test_they_stay_under_ten_megabytes():
    assert sum(path.stat().st_size for path in EXAMPLES.rglob("*")) < 10_000_000
