"""Evidence for queries on one graph: each one's shortlist of candidates, with their figures."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from kgc_core.data.graph import Graph
from kgc_core.reasoner import columns
from kgc_core.reasoner.adjacency import Adjacency
from kgc_core.reasoner.gathering import RelationView, gather, new_table
from kgc_core.reasoner.paths import new_paths
from kgc_core.reasoner.rules import PRIOR_TRIES, Rules

#: How many figures `context` gives a candidate.
CONTEXT_COUNT = 12
QUERIES_PER_TASK = 64
#: A relation counts as giving an answer to one entity only if it has fewer facts per answer.
_ONE_EACH = 1.1


class Search(NamedTuple):
    """How far evidence is sought: the settings of that name."""

    max_length: int
    path_budget: int
    shortlist: int


class Roles(NamedTuple):
    """What each entity (E,) is to one directed relation."""

    answer_counts: np.ndarray  # how many answers it has
    fit: np.ndarray  # how usual the relation is for entities with its other relations


class Gathered(NamedTuple):
    """Evidence for Q queries of one relation. `candidates` (Q, K) are padded with -1."""

    candidates: np.ndarray
    figures: np.ndarray  # (Q, K, F)
    known_figures: np.ndarray  # (all their known answers, F)
    first_stage: np.ndarray  # (Q, E)


def tasks_by_relation(relations: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the indices of queries in small groups that have one relation each."""
    order = np.argsort(relations, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(relations[order])) + 1):
        if len(group):
            yield from np.array_split(group, -(-len(group) // QUERIES_PER_TASK))


class Evidence:
    """Gathers evidence from a graph, under rules that may have been counted on another."""

    def __init__(self, graph: Graph, adjacency: Adjacency, rules: Rules, search: Search) -> None:
        self.adjacency = adjacency
        self.rules, self.search = rules, search
        self.num_entities, self.num_relations = graph.num_entities, graph.num_relations
        self.degree = np.diff(self.adjacency.start)

        # A row for each directed relation, with the first edge of each entity's run of it, plus 1.
        start, relation, _, run_end, _, directed = self.adjacency
        runs = np.unique(np.concatenate([[0], run_end]))[:-1]
        owners = np.searchsorted(start, runs, "right") - 1
        shape = directed, self.num_entities
        self._runs = scipy.sparse.csr_array((runs + 1, (relation[runs], owners)), shape)
        self._has = self._runs.sign().astype(np.float32)
        self._has_by_entity = self._has.T.tocsr()
        self._holders = np.diff(self._has.indptr)
        self._role_counts = np.diff(self._has_by_entity.indptr)
        self.roles = lru_cache(8)(self._roles)
        self.view = lru_cache(8)(self._view)

    def inverse(self, relation: int) -> int:
        return (relation + self.num_relations) % (2 * self.num_relations)

    def _answer_ranges(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Return for each entity (E,) where its edges with this relation begin and end."""
        row = slice(*self._runs.indptr[relation : relation + 2])
        owners, runs = self._runs.indices[row], self._runs.data[row] - 1
        first, last = np.zeros((2, self.num_entities), np.int32)
        first[owners], last[owners] = runs, self.adjacency.run_end[runs]
        return first, last

    def _roles(self, relation: int) -> Roles:
        first, last = self._answer_ranges(relation)
        holds = (last > first).astype(np.float32)
        share_that_hold = (self._has @ holds) / (self._holders + 3)  # (2R,)
        share_that_hold[relation] = 0  # or a known fact would speak for itself
        other_roles = np.maximum(self._role_counts - holds, 1)
        fit = self._has_by_entity @ share_that_hold.astype(np.float32) / other_roles
        return Roles(last - first, fit.astype(np.float32))

    def _view(self, relation: int) -> RelationView:
        rules, as_answer = self.rules.of_relation(relation), self.roles(self.inverse(relation))
        times = as_answer.answer_counts
        facts, is_answer = max(times.sum(), 1), times > 0
        plausibility = 0.05 + as_answer.fit + 0.2 * is_answer
        if facts < _ONE_EACH * is_answer.sum():
            plausibility = np.where(is_answer, 0.2, 1) * (0.05 + as_answer.fit)
        by_degree = (self.degree + 1) / (self.degree.sum() + self.num_entities)
        prior = (plausibility * (0.1 * times / facts + 0.01 * by_degree)).astype(np.float32)
        return RelationView(
            relation,
            rules.body,
            rules.confidence,
            (rules.hits / (rules.cases + PRIOR_TRIES)).astype(np.float32),
            *self._answer_ranges(relation),
            popularity=(times / max(self._holders[relation], 1)).astype(np.float32),
            plausibility=plausibility.astype(np.float32),
            prior=prior,
            by_prior=np.argsort(-prior, kind="stable").astype(np.int32),
        )

    def known_answers(self, entities: np.ndarray, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Return every known answer of these queries (Q,), after the index of its query."""
        view = self.view(relation)
        first, counts = view.first_answer[entities], self.roles(relation).answer_counts[entities]
        query = np.repeat(np.arange(len(entities)), counts)
        within = np.arange(len(query)) - (np.cumsum(counts) - counts)[query]
        return query, self.adjacency.target[first[query] + within]

    def gather(self, entities: np.ndarray, relation: int, everything: bool) -> Gathered:
        """Return the shortlists of these entities (Q,) under one relation.

        Only with `everything` are there also the known answers' figures and the first stage.
        """
        graph, (max_length, budget, size) = self.adjacency, self.search
        count, width = len(entities), columns.evidence_count(max_length)
        known = self.roles(relation).answer_counts[entities].sum() if everything else 0
        size = min(size, self.num_entities)
        gathered = Gathered(
            candidates=np.full((count, size), -1, np.int32),
            figures=np.zeros((count, size, width), np.float32),
            known_figures=np.empty((known, width), np.float32),
            first_stage=np.empty((count if everything else 0, self.num_entities), np.float32),
        )
        work_space = new_paths(graph, max_length, budget), new_table(graph, max_length)
        entities = entities.astype(np.int32)
        gather(graph, self.view(relation), entities, max_length, budget, *work_space, *gathered)
        return gathered

    def context(
        self, entities: np.ndarray, relation: int, candidates: np.ndarray, known: bool = False
    ) -> np.ndarray:
        """Return (..., CONTEXT_COUNT): counts about candidates and their queries, which broadcast.

        If the candidates are `known` answers, each is described without its own fact.
        """
        as_entity, as_answer = self.roles(relation), self.roles(self.inverse(relation))
        own = int(known)
        facts = int(as_entity.answer_counts.sum())
        askers = max(self._holders[relation], 1)
        answers = max(self._holders[self.inverse(relation)], 1)
        times = as_answer.answer_counts[candidates] - own
        counts = [
            times,
            times / askers,
            as_answer.fit[candidates],
            self.degree[candidates] - own,
            as_entity.answer_counts[candidates],
            as_entity.fit[candidates],
            candidates == entities,
            as_entity.answer_counts[entities] - own,
            self.degree[entities] - own,
            facts / askers,
            facts / answers,
            answers / self.num_entities,
        ]
        return np.stack(np.broadcast_arrays(*counts), -1, dtype=np.float32, casting="unsafe")
