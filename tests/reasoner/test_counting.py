"""Rules and evidence against brute force, on small random graphs."""

from collections import defaultdict
from math import prod

import numpy as np
import pytest
import torch

from kgc_core.data.graph import Graph
from kgc_core.reasoner import columns as c
from kgc_core.reasoner.adjacency import adjacency_of
from kgc_core.reasoner.evidence import Evidence
from kgc_core.reasoner.paths import decode_body, new_paths, walk
from kgc_core.reasoner.rules import count_rules
from kgc_core.reasoner.search import Search
from tests.helpers import random_graph

LENGTH, BUDGET = 3, 10**5
COUNTED = slice(-c.evidence_count(LENGTH), None)


class BruteForce:
    def __init__(self, graph):
        self.graph, self.entities = graph, range(graph.num_entities)
        self.answers, self.facts = defaultdict(set), defaultdict(set)
        for entity, relation, answer in graph.edges.tolist():
            self.answers[entity, relation].add(answer)
            self.facts[entity].add((relation, answer))

    def paths(self, source):
        """Every (body, entities) that visits no entity twice."""
        found, level = [], [((), (source,))]
        for _ in range(LENGTH):
            level = [
                ((*body, relation), (*visited, target))
                for body, visited in level
                for relation, target in self.facts[visited[-1]]
                if target not in visited
            ]
            found += level
        return found

    def rules(self):
        counts = defaultdict(lambda: np.zeros(3, int))
        for source in self.entities:
            reached = defaultdict(set)
            for body, visited in self.paths(source):
                reached[body].add(visited[-1])
            for relation in {relation for relation, _ in self.facts[source]}:
                known = self.answers[source, relation]
                for body, ends in reached.items():
                    tries = sum(len(ends - (known - {hidden})) for hidden in known)
                    counts[relation, body] += len(ends & known), len(ends), tries
        return {
            (relation, body): tuple(count)
            for (relation, body), count in counts.items()
            if count[0] and body != (relation,)
        }

    def holders(self, fact):
        return {entity for entity in self.entities if fact in self.facts[entity]}

    def peer_shares(self, entity, relation, candidate):
        for fact in self.facts[entity]:
            peers = [x for x in self.holders(fact) - {entity} if self.answers[x, relation]]
            yield sum(candidate in self.answers[x, relation] for x in peers) / (len(peers) + 3)

    def nearest_peers(self, entity, relation, candidate):
        weights = {
            peer: (
                sum(len(self.holders(f)) ** -0.5 for f in self.facts[peer] & self.facts[entity])
                / len(self.facts[peer]) ** 0.5
            )
            ** 3
            for peer in self.entities
            if peer != entity and self.answers[peer, relation]
        }
        agreeing = [w for peer, w in weights.items() if candidate in self.answers[peer, relation]]
        return sum(agreeing) / (sum(weights.values()) + 1e-9)

    def look_alike_precisions(self, entity, relation, candidate):
        for fact in self.facts[candidate]:
            if fact[1] != entity:
                holders = self.holders(fact)
                yield len(holders & self.answers[entity, relation]) / (len(holders) + 3)


def counted(graph, shortlist=99):
    adjacency = adjacency_of(graph)
    sources = np.arange(graph.num_entities, dtype=np.int32)
    rules = count_rules(adjacency, sources, LENGTH, BUDGET, lambda share: None)
    return Evidence(graph, adjacency, rules, Search(LENGTH, BUDGET, shortlist, walk_steps=4))


def as_dict(rules, graph):
    return {
        (relation, tuple(decode_body(body, 2 * graph.num_relations))): tuple(counts)
        for relation, body, *counts in zip(*(column.tolist() for column in rules), strict=True)
    }


@pytest.mark.parametrize("seed", range(5))
def test_rules_count_distinct_cases(seed):
    graph = random_graph(14, 2, 30, seed)
    expected = BruteForce(graph).rules()
    assert len(expected) > 20
    assert as_dict(counted(graph).rules, graph) == expected


@pytest.mark.parametrize("seed", range(3))
def test_evidence_is_as_defined(seed):
    graph = random_graph(12, 2, 30, seed)
    brute, evidence = BruteForce(graph), counted(graph)
    confidence = {key: hits / (tries + 10) for key, (hits, _, tries) in brute.rules().items()}
    for relation in range(4):
        gathered = evidence.gather(np.arange(12), relation, known=True)
        for entity, shortlist in enumerate(gathered.candidates.tolist()):
            new = set(range(12)) - brute.answers[entity, relation]
            assert sorted(shortlist) == [-1] * (12 - len(new)) + sorted(new)
            paths = brute.paths(entity)
            for candidate, figures in zip(
                shortlist[: len(new)], gathered.figures[entity, :, COUNTED], strict=False
            ):
                query = entity, relation, candidate
                shares, precisions = (
                    [*brute.peer_shares(*query)],
                    [*brute.look_alike_precisions(*query)],
                )
                expected = {
                    c.PEERS_BEST: max(shares, default=0),
                    c.PEERS_SQUARES: sum(share**2 for share in shares),
                    c.PEERS_NEAREST: brute.nearest_peers(*query),
                    c.ALIKE_BEST: max(precisions, default=0),
                    c.ALIKE_SQUARES: sum(precision**2 for precision in precisions),
                }
                for length in range(1, LENGTH + 1):
                    arriving = [(b, v) for b, v in paths if v[-1] == candidate and len(b) == length]
                    of = {body: confidence.get((relation, body), 0) for body, _ in arriving}
                    best, second, *_ = sorted([*of.values(), 0, 0], reverse=True)
                    base = c.PATHS + c.PER_LENGTH * (length - 1)
                    expected |= {base + c.BEST: best, base + c.SECOND: second}
                    expected[base + c.PATH_SUM] = sum(of[body] for body, _ in arriving)
                    expected[base + c.WALK] = sum(
                        of[body]
                        / prod(
                            len(brute.answers[x, r]) for x, r in zip(visited, body, strict=False)
                        )
                        for body, visited in arriving
                    )
                assert figures[list(expected)] == pytest.approx(list(expected.values()), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_known_fact_is_not_its_own_evidence(seed):
    graph = random_graph(12, 2, 30, seed)
    graph = Graph(graph.triples[graph.triples[:, 0] != graph.triples[:, 2]], 12, 2)
    evidence = counted(graph)
    exact = [c.PEERS_BEST, c.PEERS_SQUARES, c.ALIKE_BEST, c.ALIKE_SUM]
    exact += [c.PATHS + c.PER_LENGTH * n + f for n in range(LENGTH) for f in (c.BEST, c.PATH_SUM)]
    for row, (head, relation, tail) in enumerate(graph.triples.tolist()):
        rest = Graph(graph.triples[torch.arange(len(graph.triples)) != row], 12, 2)
        entities = np.array([head])
        hidden = Evidence(rest, adjacency_of(rest), evidence.rules, evidence.search).gather(
            entities, relation, True
        )
        expected = hidden.figures[0, hidden.candidates[0].tolist().index(tail), COUNTED]
        known = evidence.known_answers(entities, relation)[1].tolist().index(tail)
        figures = evidence.gather(entities, relation, True).known_figures[known, COUNTED]
        assert figures[exact] == pytest.approx(expected[exact], abs=1e-5)
        assert (figures[c.PEERS_NEAREST] > 1e-4) == (expected[c.PEERS_NEAREST] > 1e-4)


def test_a_walk_over_budget_leaves_out_the_hub_and_keeps_the_rest():
    spokes = [[1, 0, other] for other in range(4, 500)]
    graph = adjacency_of(Graph(torch.tensor([[0, 0, 1], [0, 1, 2], [2, 1, 3], *spokes]), 500, 2))
    paths = new_paths(graph, 2, 100)
    groups = range(1, walk(graph, 0, 2, 100, paths))
    assert [end for g in groups for end in paths.end[paths.first[g] : paths.last[g]]] == [1, 2, 3]
