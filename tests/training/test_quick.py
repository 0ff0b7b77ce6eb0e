"""`quick` by size and density, the time budget, and the verdict on a run."""

import itertools
import math
from dataclasses import replace

import pandas as pd
import pytest
import torch

import kgc_core as kgc
from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.evaluation.baselines import against_frequency
from kgc_core.methods.presets import resolve, what_was_chosen
from kgc_core.runs.progress import Progress
from kgc_core.training.losses import batch_loss
from kgc_core.training.settings import Training
from tests.helpers import own_run, random_graph, random_model


def graph(entities, facts):
    """With this many training facts, and others for valid and test."""
    held_out = 10 + min(facts, 20_000)
    triples = random_graph(entities, 20, 2 * (facts + held_out)).triples.numpy()
    frame = pd.DataFrame(triples, columns=COLUMNS).sample(facts + held_out, random_state=0)
    frame = frame.astype("str")
    return Dataset("any", frame[held_out:], frame[:10], frame[10:held_out])


def chosen(data, **changes):
    return resolve(data, "complex", "quick", changes).settings


def test_it_follows_size_and_density_and_never_the_name():
    tiny, sparse, dense = graph(100, 200), graph(5000, 20_000), graph(1000, 20_000)
    assert chosen(tiny)["epochs"] > chosen(dense)["epochs"] > chosen(sparse)["epochs"]
    assert chosen(dense)["dim"] > chosen(sparse)["dim"]
    assert chosen(replace(sparse, name="umls")) == chosen(sparse)
    said = what_was_chosen("quick", "complex", dense, chosen(dense, lr=9))
    assert "1,000 entities (20.0 each), quick chose dim=128, epochs=24" in said
    assert "lr=" not in said


def test_a_large_graph_gets_samples_and_as_many_epochs_as_its_budget_allows():
    large = graph(150_000, 400_000)
    usual, timed = chosen(large), chosen(large, minutes="30")
    assert usual["softmax_sample"] < 2000 < usual["test_sample"] < 40_000
    assert (usual["batch_size"], usual["epochs"] < timed["epochs"]) == (8192, True)
    assert resolve(large, "convkb", "quick", {"minutes": 8}).parents[0].parsed.training.minutes == 2


def test_a_sampled_softmax_estimates_the_full_one():
    model = random_model("distmult", random_graph(300, 3, 900), dim=4)
    full = Training(loss="softmax", negatives="all", score_scale=2)
    sampled = full.model_copy(update={"softmax_sample": 20_000})
    with torch.no_grad():
        one, other = (batch_loss(model, model.graph.edges[:200], s).item() for s in (full, sampled))
    assert abs(one - math.log(300)) > 0.01
    assert other == pytest.approx(one, abs=0.01)


def test_a_time_budget_ends_training_and_keeps_a_validated_epoch(monkeypatch):
    clock = itertools.count(step=0.5)
    monkeypatch.setattr(Progress, "seconds", property(lambda progress: next(clock)))
    run = own_run(minutes=1, epochs=1000, validate_every=500, batch_size=64)
    assert (run.status, run.has_metrics) == ("done", True)
    assert 1 < len(run.history) < 10
    assert list(run.history["valid_mrr"].dropna().index) == [len(run.history) - 1]


def test_the_verdict_needs_a_clear_gain():
    counts = kgc.load_run("world-complex").counts()
    assert against_frequency(counts).better
    same = counts.assign(better=counts["frequency_better"], tied=counts["frequency_tied"])
    assert not against_frequency(same).better
    assert "ranks exactly like it" in against_frequency(same).text
    same.loc[same["better"].idxmax(), "better"] = 0
    assert "is not clearly better" in against_frequency(same).text


def test_python_users_are_warned():
    with pytest.warns(UserWarning, match="no better than the frequency baseline"):
        kgc.train("world", "distmult", dim=2, epochs=1, lr=1e-9, test_sample=200, progress=False)


@pytest.mark.parametrize("dim", [1, 7, 30])
@pytest.mark.parametrize("model", ["dp-convkb", "reinceptione"])
def test_any_dim_trains(model, dim):
    assert own_run(model, dim=dim, epochs=1, warm_epochs=0).has_metrics
