import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgc_core.data.graph import Graph
from kgc_core.models.reinception import ReAtt
from kgc_core.training.losses import batch_loss
from kgc_core.training.settings import Training
from tests.helpers import array, random_graph, random_model
from tests.models import formulas


def neighbours_of(model, entity, context=None):
    entity = torch.tensor([entity])
    context = context or model.encode_graph(entity)
    query, seen = model.attend(entity, torch.tensor([0]), context)
    return query, seen["neighbours"]


@pytest.mark.parametrize("negatives", ["all", 3])
@pytest.mark.parametrize("seed", range(3))
def test_in_training_a_query_never_sees_an_edge_to_its_answer(monkeypatch, seed, negatives):
    graph = random_graph(8, 3, 90, seed)  # dense: mirrored facts, parallel facts and loops
    model = random_model("reinceptione", graph, dim=4, channels=2, neighbours=6).train()
    attend, calls = model.attend, []
    monkeypatch.setattr(model, "attend", lambda *args: calls.append(attend(*args)) or calls[-1])
    facts, attended = graph.edges.tolist(), 0
    for batch in model.batches(graph.edges, 32):
        batch_loss(model, batch, Training(negatives=negatives))
        edges, _, weights = calls.pop()[1]["neighbours"]
        for (entity, _, answer), row in zip(batch.tolist(), weights, strict=True):
            for other, relation, arrival in edges[row > 0].tolist():
                assert other != answer
                assert arrival == entity
                assert [other, relation, arrival] in facts
                attended += 1
    assert attended > 2 * len(facts)


def test_the_answers_vector_has_no_way_into_a_training_query():
    graph = Graph(torch.tensor([[0, 0, 1], [1, 0, 0], [0, 1, 1], [0, 1, 2]]), 3, 2)
    model = random_model("reinceptione", graph, dim=4, global_attention=False).train()
    entity, relation, _ = graph.edges.T
    model.query(entity, relation, model.encode_batch(graph.edges))[0].sum().backward()
    assert (model.entity.weight.grad.abs().sum(1) > 0).tolist() == [True, False, True]


def test_batches_hold_every_edge_once():
    graph = random_graph(20, 3, 300)
    batches = random_model("reinceptione", graph, dim=4, neighbours=4).batches(graph.edges, 64)
    assert sorted(torch.cat(batches).tolist()) == sorted(graph.edges.tolist())
    assert {len(batch) for batch in batches[:-1]} == {64}


def test_returned_weights_are_equation_6():
    model = random_model("reinceptione", dim=4, channels=2)
    _, seen = neighbours_of(model, 3)
    vectors = [formulas.inception(model, e, r, (2, 2)) for e, r, _ in seen.items.tolist()]
    query = formulas.inception(model, 3, 0, (2, 2))
    assert len(vectors) == model.graph.degree[3] > 1
    expected = formulas.re_att(model.attention["neighbours"], vectors, query)[1]
    np.testing.assert_allclose(array(seen.weights[0]), expected, rtol=1e-4)


def test_a_hub_and_a_hermit():
    spokes = torch.arange(1, 7001)
    graph = Graph(torch.stack([spokes, spokes % 2, 0 * spokes], 1), 7002, 2)
    model = random_model("reinceptione", graph, dim=4, channels=2)
    _, hub = neighbours_of(model, 0)
    assert (hub.weights > 0).sum() == 7000
    assert hub.weights.sum().item() == pytest.approx(1, abs=1e-4)
    query, hermit = neighbours_of(model, 7001)
    assert hermit.weights.numel() == 0
    assert query.isfinite().all()

    model.train()  # a spoke's only edge leads to its answer, so in training it sees nothing
    batch = model.batches(graph.edges, 256)[0]
    batch_loss(model, batch, Training(negatives=4)).backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_hiding_an_edge_takes_its_weight_away():
    model = random_model("reinceptione", dim=4, channels=2)
    entity = torch.tensor([3])
    _, before = neighbours_of(model, 3)
    _, after = neighbours_of(model, 3, model.hiding(model.encode_graph(entity), [0]))
    assert torch.equal(after.items, before.items[1:])
    torch.testing.assert_close(after.weights, before.weights[:, 1:] / before.weights[:, 1:].sum())


def order_changes(seed, by_query):
    """Whether some pair of items is weighed one way by one query, and the other way by another."""
    torch.manual_seed(seed)
    layer = ReAtt(6, by_query, 1).double()
    for parameter in layer.parameters():
        parameter.data.normal_(std=0.5)
    queries, items = 3 * torch.randn(20, 6).double(), torch.randn(9, 6).double()
    _, weights = layer(queries, items, torch.ones(20, 9, dtype=torch.bool))
    assert not torch.allclose(weights, weights[0])  # the query does sharpen and flatten them
    heavier = weights[:, :, None] > weights[:, None, :]
    return bool((heavier.any(0) & heavier.any(0).T).any())


@given(st.integers(0, 2**31))
def test_equation_5_orders_the_neighbours_the_same_for_every_query(seed):
    """W1 [x; y] = a(x) + b(y), and LeakyReLU and softmax both rise, so b alone gives the order."""
    assert not order_changes(seed, by_query=False)
    assert order_changes(seed, by_query=True)


def test_entity_dropout_blanks_a_share_of_training_queries_and_none_in_ranking():
    graph = random_graph(8, 3, 30, 0)
    model = random_model("reinceptione", graph, dim=4, channels=2, entity_dropout=0.25)
    seen = []
    model.inception.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    entity, relation = torch.arange(2000) % 8, torch.zeros(2000, dtype=torch.long)
    context = model.encode_graph(entity)
    torch.manual_seed(0)
    model.train().attend(entity, relation, context)
    model.eval().attend(entity, relation, context)
    training, ranking = seen[-2:]
    blank = ~training.any(1)
    assert blank.float().mean() == pytest.approx(0.25, abs=0.03)
    assert torch.equal(training[~blank], ranking[~blank])
    assert torch.equal(ranking, model.entity(entity))
