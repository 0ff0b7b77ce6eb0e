from math import exp, log

import pytest
import torch

from kgc_core.data.graph import Graph
from kgc_core.training import losses
from kgc_core.training.sampling import epoch_edges, sample_negatives
from kgc_core.training.settings import Training
from tests.helpers import all_scores, random_graph, random_model

POSITIVE = torch.tensor([[2.0]])
NEGATIVE = torch.tensor([[1.5, 9, -3]])
WEIGHTS = torch.tensor([[2.0, 0, 1]])


def test_losses_by_hand():
    assert losses.margin_loss(POSITIVE, NEGATIVE, WEIGHTS, 1).item() == pytest.approx(2 * 0.5 / 3)
    negatives = (2 * log(1 + exp(1.5)) + log(1 + exp(-3))) / 3
    softplus = (log(1 + exp(-2)) + negatives) / 2
    assert losses.softplus_loss(POSITIVE, NEGATIVE, WEIGHTS).item() == pytest.approx(softplus)
    softmax = -log(exp(2) / (exp(2) + 2 * exp(1.5) + exp(-3)))
    assert losses.softmax_loss(POSITIVE, NEGATIVE, WEIGHTS).item() == pytest.approx(softmax)


def test_softmax_over_all_entities_with_scale_and_own_entity():
    model = random_model("complex", dim=3)
    scores = all_scores(model)
    edges = model.graph.edges.tolist()
    expected = []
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


def test_exactly_the_training_answers_weigh_nothing_as_negatives():
    graph = random_graph(6, 2, 40)
    negatives, weights = sample_negatives(graph, graph.edges, 20, own=0.5)
    edges = graph.edges.tolist()
    for (entity, relation, _), drawn, row in zip(
        edges, negatives.tolist(), weights.tolist(), strict=True
    ):
        false = [[entity, relation, candidate] not in edges for candidate in drawn]
        assert (drawn[-1], row) == (entity, [*false[:-1], 0.5 * false[-1]])


def test_adversarial_and_squared_losses_by_hand():
    def softplus(x):
        return log(1 + exp(x))

    hard, easy = 2 * exp(0.5 * 1.5), exp(0.5 * -3)
    negatives = (hard * softplus(4 + 1.5) + easy * softplus(4 - 3)) / (hard + easy)
    loss = losses.adversarial_loss(POSITIVE, NEGATIVE, WEIGHTS, 4, 0.5).item()
    assert loss == pytest.approx((softplus(-4 - 2) + negatives) / 2)
    assert losses.adversarial_loss(POSITIVE, NEGATIVE, 0 * WEIGHTS, 4, 0.5).isfinite()
    squares = softplus(-2) ** 2 + (2 * softplus(1.5) ** 2 + softplus(-3) ** 2) / 3
    assert losses.softplus_loss(POSITIVE, NEGATIVE, WEIGHTS, 2).item() == pytest.approx(squares / 2)


def test_the_binary_loss_counts_each_distinct_query_once():
    model = random_model("complex", dim=3)
    scores = all_scores(model)
    edges = model.graph.edges.tolist()
    each = []
    for entity, relation in {(e, r) for e, r, _ in edges}:
        for candidate, score in enumerate(scores[entity, relation]):
            target = 0.8 * ([entity, relation, candidate] in edges) + 0.2 / 12
            each.append(log(1 + exp(score)) - target * score)
    settings = Training(negatives="all", loss="binary", smoothing=0.2)
    loss = losses.batch_loss(model, model.graph.edges, settings)
    assert loss.item() == pytest.approx(sum(each) / len(each), rel=1e-5)


@pytest.mark.parametrize("by_degree", [0, 0.7])
@pytest.mark.parametrize("name", ["complex", "transe"])
def test_a_large_sample_gives_the_sum_over_all_entities_and_its_gradient(name, by_degree):
    model, batch = random_model(name, dim=3), random_graph().edges
    settings = Training(
        negatives="all", softmax_sample=40_000, by_degree=by_degree, own_negative=-1, score_scale=2
    )
    scores = 2 * model(batch[:, 0], batch[:, 1])
    answer = scores.gather(1, batch[:, 2:])
    expected = (torch.cat([answer, scores], 1).logsumexp(1) - answer[:, 0]).mean()
    loss = losses.batch_loss(model, batch, settings)
    assert loss.item() == pytest.approx(expected.item(), abs=0.01)
    ours, exact = (torch.autograd.grad(x, model.entity.weight)[0] for x in (loss, expected))
    assert (ours - exact).norm() < 0.06 * exact.norm()


def test_near_negatives_are_one_or_two_steps_away_and_spare_likely_facts():
    torch.manual_seed(0)
    # A path 0 - 1 - 2 - 3 by relation 1. By relation 0, 4 answers 0, and 0 answers 5.
    graph = Graph(torch.tensor([[0, 1, 1], [1, 1, 2], [2, 1, 3], [0, 0, 4], [5, 0, 0]]), 6, 2)
    negatives, weights = sample_negatives(graph, torch.tensor([[0, 0, 4]]), 0, 0, near=400)
    assert set(negatives[0, :200].tolist()) == {1, 4, 5}
    assert set(negatives[0, 200:].tolist()) == {0, 2}
    assert set(negatives[weights > 0].tolist()) == {1, 2}


@pytest.mark.parametrize(("facts", "linked"), [([[0, 1, 2]], 2), ([[0, 0, 2]], None)])
def test_a_linked_entity_counts_as_more_negatives_unless_it_is_an_answer(facts, linked):
    torch.manual_seed(0)
    graph = Graph(torch.tensor([[0, 0, 1], *facts]), 4, 2)
    model, batch = random_model("complex", graph, dim=3), torch.tensor([[0, 0, 1]] * 500)
    settings = Training(negatives="all", softmax_sample=20_000, own_negative=-1, linked_negative=40)
    odds = model(batch[:1, 0], batch[:1, 1])[0].exp()
    draws = torch.distributions.Binomial(4, 0.5)  # half of the steps from 0 lead to 2
    counts = torch.arange(5.0)
    linked_odds = 10 * counts * (odds[linked] if linked else 0)
    expected = draws.log_prob(counts).exp() @ (1 + (odds.sum() + linked_odds) / odds[1]).log()
    loss = losses.batch_loss(model, batch, settings)
    assert loss.item() == pytest.approx(expected.item(), abs=0.06)


def test_the_length_penalty_by_hand():
    model = random_model("distmult", dim=3)
    batch = random_graph().edges
    totals = []
    for weight in (0, 0.3):
        torch.manual_seed(0)
        settings = Training(negatives="all", softmax_sample=5, length_penalty=weight)
        totals.append(losses.batch_loss(model, batch, settings).item())
    e, r = model.entity.weight, model.relation.weight
    each = [((e[h] * r[k]) ** 2 + e[t] ** 2).sum().item() for h, k, t in batch.tolist()]
    assert totals[1] - totals[0] == pytest.approx(0.3 * sum(each) / len(each), rel=1e-4)
