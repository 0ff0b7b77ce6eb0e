from math import exp, log

import pytest
import torch

from kgc_core.data.graph import Graph
from kgc_core.training import losses
from kgc_core.training.sampling import draw_negatives, epoch_edges
from kgc_core.training.settings import Training
from tests.helpers import all_scores, random_graph, random_model

ANSWER, NEGATIVE, WEIGHTS = (
    torch.tensor([[2.0]]),
    torch.tensor([[1.5, 9, -3]]),
    torch.tensor([[2.0, 0, 1]]),
)


def test_losses_by_hand():
    assert losses.margin_loss(ANSWER, NEGATIVE, WEIGHTS, 1).item() == pytest.approx(2 * 0.5 / 3)
    negatives = (2 * log(1 + exp(1.5)) + log(1 + exp(-3))) / 3
    softplus = (log(1 + exp(-2)) + negatives) / 2
    assert losses.softplus_loss(ANSWER, NEGATIVE, WEIGHTS).item() == pytest.approx(softplus)
    softmax = -log(exp(2) / (exp(2) + 2 * exp(1.5) + exp(-3)))
    assert losses.softmax_loss(ANSWER, NEGATIVE, WEIGHTS).item() == pytest.approx(softmax)


def test_softmax_over_all_entities_with_scale_and_own_entity():
    model = random_model("complex", dim=3)
    scores, edges, expected = all_scores(model), model.graph.edges.tolist(), []
    for entity, relation, answer in edges:
        terms = [exp(5 * score) for score in scores[entity, relation]]
        extra = 0 if [entity, relation, entity] in edges else 7 * terms[entity]
        expected.append(-log(terms[answer] / (sum(terms) + extra)))
    settings = Training(negatives="all", score_scale=5, own_negative=7)
    loss = losses.batch_loss(model, model.graph.edges, settings)
    assert loss.item() == pytest.approx(sum(expected) / len(expected), rel=1e-5)


def test_bernoulli_replaces_the_head_in_proportion_to_tails_per_head():
    torch.manual_seed(0)
    one_to_four = [[i // 4, 0, 2000 + i] for i in range(4000)]
    nine_to_one = [[2000 + i, 1, i // 9] for i in range(3600)]
    edges = epoch_edges(Graph(torch.tensor(one_to_four + nine_to_one), 6000, 2), "bernoulli")
    asks_for_head = (edges[:, 1] >= 2).float()
    assert asks_for_head[:4000].mean().item() == pytest.approx(4 / 5, abs=0.02)
    assert asks_for_head[4000:].mean().item() == pytest.approx(1 / 10, abs=0.02)


def test_exactly_the_training_answers_are_void_as_negatives():
    graph = random_graph(6, 2, 40)
    negatives, weights = draw_negatives(graph, graph.edges, 20, own=0.5)
    edges = graph.edges.tolist()
    for (entity, relation, _), drawn, row in zip(
        edges, negatives.tolist(), weights.tolist(), strict=True
    ):
        false = [[entity, relation, candidate] not in edges for candidate in drawn]
        assert (drawn[-1], row) == (entity, [*false[:-1], 0.5 * false[-1]])
