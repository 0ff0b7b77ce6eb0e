"""The evidence that is computed for all entities at once, against dense algebra and by hand."""

from itertools import permutations

import numpy as np
import pytest
import torch

from kgc_core.data.graph import Graph
from kgc_core.data.texts import shared_texts
from kgc_core.reasoner import regression
from kgc_core.reasoner.adjacency import adjacency_of
from kgc_core.reasoner.matrices import Matrices
from kgc_core.reasoner.network import Inputs, Weighing
from kgc_core.reasoner.parts import parts_of_score
from kgc_core.reasoner.queries import Queries
from kgc_core.reasoner.roles import COUNTS, Roles
from kgc_core.reasoner.search import Search
from kgc_core.reasoner.walks import Walks
from kgc_core.reasoner.words import Words
from tests.helpers import random_graph

E, R = 15, 2


@pytest.fixture(params=range(3))
def graph(request):
    return random_graph(E, R, 50, request.param)


def cube(graph):
    """(entity, directed relation, answer), 1 for an edge."""
    facts = np.zeros((E, 2 * R, E))
    facts[tuple(graph.edges.numpy().T)] = 1
    return facts


def figures_of(source, graph, relation, hidden_groups=None):
    entities = np.arange(graph.num_entities)
    queries = Queries(adjacency_of(graph), entities, relation, hidden_groups)
    return [figure.numpy().T for figure in source(queries)]


@pytest.mark.parametrize("hides", [False, True])
def test_the_regression_is_the_exact_solution(graph, hides, monkeypatch):
    monkeypatch.setattr(regression, "STEPS", 15)
    facts = cube(graph)
    x = np.hstack([facts.reshape(E, -1), facts.any(2)])
    holders = x.sum(0)
    x *= np.maximum(holders, 1) ** -regression.RARITY
    x *= np.maximum((x**2).sum(1, keepdims=True), 1e-6) ** -regression.NORM * (holders > 1)

    def weights(rows, targets):
        return np.linalg.solve(
            rows.T @ rows + regression.PENALTY * np.eye(x.shape[1]), rows.T @ targets
        )

    source = regression.Regression(Matrices(adjacency_of(graph)))
    for relation, inverse in ((0, R), (R + 1, 1)):
        found = figures_of(source, graph, relation, np.zeros(E, int) if hides else None)
        for entity in range(E):
            own, answers = x[entity].copy(), facts[entity, relation].copy()
            if hides and answers.any():
                own[relation * E + answers.argmax()] = answers[answers.argmax()] = 0
            is_peer = facts[:, relation].any(1) & (np.arange(E) != entity)
            peers = own @ weights(x[is_peer], facts[is_peer, relation])
            blind, is_answer = x.copy(), facts[:, inverse].any(1)
            blind[:, inverse * E + entity] = 0
            alike = blind @ weights(blind[is_answer], answers[is_answer])
            expected = np.maximum([peers, -peers, alike, -alike, peers + alike], 0)
            assert np.array(found)[:, entity] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("hides", [False, True])
def test_walks_are_powers_of_the_step_matrix(graph, hides):
    facts = cube(graph)
    links = facts.sum(1)
    source = Walks(Matrices(adjacency_of(graph)), steps=8)
    found = np.array(figures_of(source, graph, 1, np.zeros(E, int) if hides else None))
    for entity in range(E):
        first, step = links[entity].copy(), links / np.maximum(links.sum(1, keepdims=True), 1)
        if hides and facts[entity, 1].any():
            first[facts[entity, 1].argmax()] -= 1
        first /= max(first.sum(), 1)
        first[entity] = step[:, entity] = 0
        after = [None, *(first @ np.linalg.matrix_power(step, n) for n in range(8))]
        here = [after[stop - 1] + after[stop] for stop in (3, 4, 8)]
        assert found[0::2, entity] == pytest.approx(np.array(here), abs=1e-5)
        assert found[1::2, entity] == pytest.approx(here @ facts[:, 1], abs=1e-5)


def test_the_expected_answers_come_from_the_other_relations_alone(graph):
    logs = np.log1p(cube(graph).sum(2))
    roles = Roles(Matrices(adjacency_of(graph)))
    for relation in range(2 * R):
        x = np.hstack([np.delete(logs, relation, 1), np.ones((E, 1))])
        weights = np.linalg.solve(x.T @ x + 10 * np.eye(2 * R), x.T @ logs[:, relation])
        assert roles.of(relation).expected == pytest.approx(np.exp(x @ weights), rel=1e-4)


def test_words_find_a_name_in_a_description():
    names = ["Poodle", "hunting dog", "dog", "teapot", ""]
    descriptions = ["Dogs with curls", "", "an animal", "a pot; no dog would fit", "?"]
    graph = Graph(torch.tensor([[1, 0, 2]]), 5, 1, shared_texts(names, descriptions))
    words = Words(Matrices(adjacency_of(graph)), graph.texts)
    similar, named, early, naming, _, in_own_name, *_ = figures_of(words, graph, 0)
    assert named[3, 2] == naming[2, 3] == in_own_name[1, 2] == pytest.approx(1)
    assert 0 < named[3, 1] < 0.5  # "dog" is commoner than "hunting"
    assert named[0, 2] == pytest.approx(1)  # in the plural
    assert early[3, 2] == pytest.approx(1 / (1 + 3 / 4))
    assert similar == pytest.approx(similar.T)
    assert not similar[4].any()
    assert words.vocabulary.shared_words(0, 1) == [("dogs", "dog")]


def test_parts_are_the_mean_gain_over_all_orders():
    torch.manual_seed(0)
    search = Search(2, 1, 1, 4)
    network = Weighing(1, len(search.kinds), 0, 8).requires_grad_(False)
    figures = search.without(torch.rand(1, 1, len(search.kinds)).numpy(), ["link"])
    inputs = Inputs.of_shortlists(0, torch.from_numpy(figures), torch.rand(1, 1, COUNTS))

    def score(absent):
        rest = torch.from_numpy(search.without(figures, absent))
        return network(inputs._replace(figures=rest)).item()

    orders = list(permutations(["peers", "look-alikes", "chains"]))
    expected = {
        kind: np.mean([score(x[: x.index(kind)]) - score(x[: x.index(kind) + 1]) for x in orders])
        for kind in orders[0]
    }
    expected["candidate"] = network(inputs._replace(figures=inputs.figures * 0)).item()
    assert parts_of_score(network, search, inputs) == pytest.approx(expected, abs=1e-5)
