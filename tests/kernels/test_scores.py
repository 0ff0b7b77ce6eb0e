"""Every fast way to a score, against the plain formula in float64."""

import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgc_core import KgcError, memory
from kgc_core.data.graph import Graph
from kgc_core.evaluation.ranking import rank
from kgc_core.models.inception import Inception, InceptionOptions
from tests.helpers import (
    DEVICES,
    MODELS,
    plainly,
    random_graph,
    random_model,
    rank_model,
    scorer_for,
)

FILTERS = st.tuples(*[st.sampled_from([0, 1, 3, 9])] * 3).filter(any)
OPTIONS = {"mf-convkb": {"filters": "40,9,5"}, "dp-convkb": {"filters": 3}}
OPTIONS |= {"capse": {"filters": 3}, "kbgat": {"filters": 3, "heads": 1}, "conve": {"channels": 2}}
OPTIONS |= {name: {"channels": 2, "layer_norm": True} for name in ("inceptione", "reinceptione")}


def exact_scores(model, queries):
    with plainly():
        double = copy.deepcopy(model).double()
        return scorer_for(double, queries[:, 0])(queries[:, 0], queries[:, 1])


def on(device, name, model, options):
    moved = MODELS[name](model.graph.to(device), MODELS[name].options_type(**options)).to(device)
    moved.load_state_dict(model.state_dict())
    return moved


def assert_ranks_within_rounding(counts, scores, queries, known):
    """No candidate may be counted on the wrong side of the answer, unless it is very near it."""
    slack = 2e-6 * scores.abs().max()
    for row, (entity, relation, answer), line in zip(
        scores, queries, counts.itertuples(), strict=True
    ):
        gap = row - row[answer]
        gap = gap[
            ~known.answers.contains(known.query_key(entity, relation), torch.arange(len(row)))
        ]
        assert (gap > slack).sum() <= line.better <= line.better + line.tied <= (gap > -slack).sum()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_ranks_are_the_plain_formulas(name, device):
    graph, options = random_graph(700, 3, 60), {"dim": 12} | OPTIONS.get(name, {})
    model = random_model(name, graph, **options)
    moved = on(torch.device(device), name, model, options)
    counts = rank_model(moved, moved.graph.edges, moved.graph)
    assert_ranks_within_rounding(counts, exact_scores(model, graph.edges), graph.edges, graph)
    assert counts["better"].nunique() > 60


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_gradients_are_the_plain_formulas(name, device):
    graph, options = random_graph(40, 3, 60), {"dim": 12} | OPTIONS.get(name, {})
    if name == "reinceptione":  # whose training draws heads and tails with the device's generator
        options |= {"global_attention": False}
    model = random_model(name, graph, **options)
    moved = on(torch.device(device), name, model, options)
    candidates, pull = torch.randint(40, (32, 5)), torch.randn(32, 5)

    def gradients(model):
        batch = model.train().graph.edges[:32]
        scores = model(*batch[:, :2].T, candidates.to(model.device), model.encode_batch(batch))
        (scores * pull.to(model.device)).sum().backward()
        return torch.cat([weight.grad.flatten().cpu() for weight in model.parameters()])

    with plainly():
        expected = gradients(model.double())
    tolerance = 1e-4 if device == "cpu" else 2e-2  # a GPU trains its convolutions in TF32
    assert (gradients(moved) - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("name", ["complex", "transe", "rescal", "dp-convkb", "reinceptione"])
def test_a_callers_autocast_does_not_reach_ranking(name):
    model = random_model(name, dim=12, **OPTIONS.get(name, {}))
    entity, relation, _ = model.graph.edges.T
    expected = scorer_for(model, entity)(entity, relation)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(scorer_for(model, entity)(entity, relation), expected)
        assert torch.is_autocast_enabled("cpu")


@given(FILTERS, st.integers(3, 9), st.sampled_from([2, 255, 256, 257]), st.booleans())
def test_convkb_scores_at_any_shape(filters, dim, entities, inverses):
    options = {"dim": dim, "filters": filters, "inverse_relations": inverses, "input_scale": 3}
    model = random_model("mf-convkb", graph := random_graph(entities, 2, 5), **options)
    scores = scorer_for(model, graph.edges[:, 0])(*graph.edges[:, :2].T)
    np.testing.assert_allclose(scores, exact_scores(model, graph.edges), rtol=1e-5, atol=2e-5)


def test_a_sum_over_the_papers_73500_features_stays_within_rounding():
    model = random_model("mf-convkb", graph := random_graph(300, 2, 2), filters="500,500,500")
    counts = rank_model(model, graph.edges, graph)
    assert_ranks_within_rounding(counts, exact_scores(model, graph.edges), graph.edges, graph)


@given(FILTERS, st.integers(3, 9), st.sampled_from([1, 37, 1100]), st.booleans())
def test_convkb_trains_on_the_plain_formulas_scores_and_gradients(filters, dim, size, inverses):
    options = {"dim": dim, "filters": filters, "inverse_relations": inverses, "input_scale": 3}
    fast = random_model("mf-convkb", **options).train()
    plain = copy.deepcopy(fast).double()
    inputs = torch.randint(12, (size,)), torch.randint(6, (size,)), torch.randint(12, (size, 4))
    pull, scores = torch.randn(size, 4), fast(*inputs)
    with plainly():
        expected = plain(*inputs)
    np.testing.assert_allclose(scores.detach(), expected.detach(), rtol=1e-5, atol=2e-5)
    for values in (scores, expected):
        (values * pull).mean().backward()
    for ours, theirs in zip(fast.parameters(), plain.parameters(), strict=True):
        np.testing.assert_allclose(ours.grad, theirs.grad, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", MODELS)
def test_entities_with_the_same_vector_tie_wherever_they_stand(name, device):
    graph, options = Graph(torch.tensor([[0, 0, 0]]), 1031, 1), {"dim": 13} | OPTIONS.get(name, {})
    model = random_model(name, graph, **options)
    model.entity.weight.data[1:] = model.entity.weight.data[1].clone()
    moved = on(torch.device(device), name, model, options)
    for queries in (1, 37):
        entity = torch.zeros(queries, dtype=torch.long, device=device)
        scores = scorer_for(moved, entity)(entity, entity)[:, 1:]
        assert (scores == scores[:, :1]).all()


@pytest.mark.parametrize("device", DEVICES)
def test_different_entities_with_the_same_activations_tie(device):
    """The filters see only the first rows, or are off for an entity that is negative enough."""
    graph, options = Graph(torch.tensor([[0, 0, 1]]), 900, 1), {"dim": 9, "filters": "5,4,3"}
    model = random_model("mf-convkb", graph, **options)
    for bank in model.banks:
        bank.weight.data[:, 2] = bank.weight.data[:, 2].abs() + 0.1
    alike = torch.arange(1, 900, 2)
    model.entity.weight.data[alike, :3] = model.entity.weight.data[1, :3].clone()
    model.entity.weight.data[alike, 3:] = -1000 * (1 + torch.rand(len(alike), 6))
    moved = on(torch.device(device), "mf-convkb", model, options)
    assert rank_model(moved, moved.graph.edges[:1], moved.graph)["tied"][0] == len(alike) - 1


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize("name", ["transe", "convkb", "complex"])
def test_no_kernel_hides_a_value_that_is_not_finite(name, value):
    model = random_model(name, Graph(torch.tensor([[0, 0, 1]]), 9, 1), dim=5)
    model.entity.weight.data[5, 0] = value
    with pytest.raises(KgcError, match="not finite"):
        rank_model(model, model.graph.edges, model.graph)


def test_a_query_is_scored_once_however_many_facts_answer_it():
    graph, asked = random_graph(6, 2, 60), []

    def score(entity, relation):
        asked.extend(zip(entity.tolist(), relation.tolist(), strict=True))
        return torch.rand(len(entity), 6)

    rank(score, graph.edges, graph, at_once=5)
    assert sorted(asked) == sorted({(e, r) for e, r, _ in graph.edges.tolist()})
    assert len(asked) < len(graph.edges) / 2


@pytest.mark.parametrize("name", MODELS)
def test_chunks_follow_the_free_memory_and_change_no_rank(name, monkeypatch):
    graph = random_graph(500, 3, 40)
    model = random_model(name, graph, dim=12, **OPTIONS.get(name, {}))
    roomy = model.ranking_batch_size()
    monkeypatch.setattr(memory, "free_memory", lambda device: 60_000)
    assert 1 <= model.ranking_batch_size() <= 3 < roomy
    counts = rank_model(model, graph.edges, graph)
    assert_ranks_within_rounding(counts, exact_scores(model, graph.edges), graph.edges, graph)


def test_dropout_drops_its_share_of_every_place_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Inception(InceptionOptions(dropout=0.2)).dropout(torch.ones(20_001, 7))
    assert set(dropped.unique().tolist()) == {0, 1.25}
    np.testing.assert_allclose((dropped == 0).float().mean(0), 0.2, atol=0.01)
