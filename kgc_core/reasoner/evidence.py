"""Evidence for queries on one graph: each one's shortlist of candidates, with their figures."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from kgc_core.data.graph import Graph
from kgc_core.models.predictor import Predictor
from kgc_core.reasoner import columns
from kgc_core.reasoner.adjacency import Adjacency
from kgc_core.reasoner.gathering import RelationView, gather, new_table
from kgc_core.reasoner.matrices import Matrices
from kgc_core.reasoner.network import Inputs
from kgc_core.reasoner.other_run import OtherScores
from kgc_core.reasoner.paths import new_paths
from kgc_core.reasoner.queries import HIDDEN_GROUPS, Queries, Source, members
from kgc_core.reasoner.regression import Regression
from kgc_core.reasoner.roles import Roles
from kgc_core.reasoner.rules import PRIOR_TRIES, Rules
from kgc_core.reasoner.search import Search
from kgc_core.reasoner.walks import Walks
from kgc_core.reasoner.words import Words

#: A task has at most so many queries, and so many entities times queries.
_TASK_QUERIES, _TASK_SCORES = 32, 2**21
#: A relation counts as giving an answer to one entity only if it has fewer facts per answer.
_ONE_EACH = 1.1


class Gathered(NamedTuple):
    """Evidence for Q queries of one relation. `candidates` (Q, K) are padded with -1."""

    candidates: np.ndarray
    figures: np.ndarray  # (Q, K, F)
    known_figures: np.ndarray  # (all their known answers, F), if they were asked for
    first_stage: np.ndarray  # (Q, E)


class Evidence:
    """Gathers evidence from a graph, under rules that may have been counted on another."""

    def __init__(
        self,
        graph: Graph,
        adjacency: Adjacency,
        rules: Rules,
        search: Search,
        other: Predictor | None = None,
    ) -> None:
        self.adjacency, self.rules, self.search = adjacency, rules, search
        self.num_entities, self.num_relations = graph.num_entities, graph.num_relations
        self.matrices = Matrices(adjacency)
        self.roles, self.walks = Roles(self.matrices), Walks(self.matrices, search.walk_steps)
        self.words = Words(self.matrices, graph.texts) if search.text else None
        self.sources: list[Source] = [Regression(self.matrices)] if search.regression else []
        self.sources.append(self.walks)
        if self.words:
            self.sources.append(self.words)
        if other:
            self.sources.append(OtherScores(other))
        self.view = lru_cache(8)(self._view)

    def tasks(self, relations: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the indices of queries in small groups that have one relation each."""
        size = max(1, min(_TASK_QUERIES, _TASK_SCORES // self.num_entities))
        # A relation's two directions follow each other, as they share what is cached.
        order = np.lexsort((relations, relations % self.num_relations))
        for group in np.split(order, np.flatnonzero(np.diff(relations[order])) + 1):
            yield from (group[first : first + size] for first in range(0, len(group), size))

    def _answer_ranges(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Return for each entity (E,) where its edges with this relation begin and end."""
        edges = self.matrices.edges_of(relation)
        last = np.zeros(self.num_entities, np.int32)
        last[self.matrices.owners[edges]] = self.adjacency.run_end[edges]
        return (last - self.roles.of(relation).answer_counts).astype(np.int32), last

    def _view(self, relation: int) -> RelationView:
        rules, degree = self.rules.of_relation(relation), self.matrices.degree
        as_answer = self.roles.of(self.adjacency.inverse(relation))
        times, facts = as_answer.answer_counts, max(as_answer.facts, 1)
        plausibility = 0.05 + as_answer.fit + 0.2 * (times > 0)
        if facts < _ONE_EACH * as_answer.holders:
            plausibility = np.where(times > 0, 0.2, 1) * (0.05 + as_answer.fit)
        by_degree = (degree + 1) / (degree.sum() + self.num_entities)
        prior = (plausibility * (0.1 * times / facts + 0.01 * by_degree)).astype(np.float32)
        return RelationView(
            relation,
            rules.body,
            rules.confidence,
            (rules.hits / (rules.cases + PRIOR_TRIES)).astype(np.float32),
            *self._answer_ranges(relation),
            popularity=(times / max(self.roles.of(relation).holders, 1)).astype(np.float32),
            plausibility=plausibility.astype(np.float32),
            prior=prior,
            by_prior=np.argsort(-prior, kind="stable").astype(np.int32),
        )

    def known_answers(self, entities: np.ndarray, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Return every known answer of these queries (Q,), after the index of its query."""
        query, place = members(self.roles.of(relation).answer_counts[entities])
        first = self.view(relation).first_answer[entities]
        return query, self.adjacency.target[first[query] + place]

    def _from_sources(self, queries: Queries) -> list[torch.Tensor]:
        return [figure for source in self.sources for figure in source(queries)]

    def _votes(self, queries: Queries, figures: list[torch.Tensor]) -> np.ndarray:
        """Return (Q, E): the weighted sum of figures, each as a share of all new candidates'."""
        votes, (answers, query) = torch.zeros(figures[0].shape), queries.answer_index
        for (_, vote), figure in zip(self.search.source_figures, figures, strict=True):
            if vote:
                total = figure.sum(0)
                new = total.index_add(0, query, figure[answers, query], alpha=-1)
                votes.addcmul_(figure, vote / (new.clamp(min=0) + 1e-4 * total + 1e-9))
        return votes.T.contiguous().numpy()

    def _known_from_sources(self, entities: np.ndarray, relation: int) -> np.ndarray:
        """Return the sources' figures for every known answer, each with its group hidden."""
        counts = self.roles.of(relation).answer_counts[entities]
        query, place = members(counts)
        _, answers = self.known_answers(entities, relation)
        groups, column = np.unique(
            query * HIDDEN_GROUPS + place % HIDDEN_GROUPS, return_inverse=True
        )
        asked, hidden = np.divmod(groups, HIDDEN_GROUPS)
        known = np.empty((len(answers), len(self.search.source_figures)), np.float32)
        for task in self.tasks(np.zeros_like(groups)):
            queries = Queries(self.adjacency, entities[asked[task]], relation, hidden[task])
            rows = np.flatnonzero(np.isin(column, task))
            index = answers[rows], column[rows] - task[0]
            known[rows] = np.stack([x.numpy()[index] for x in self._from_sources(queries)], -1)
        return known

    def _side_by_side(self, from_sources: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """Return all figures (..., F), less those that the settings ignore."""
        figures = np.concatenate([from_sources, counted], -1)
        return self.search.without(figures, [self.search.ignore])

    def gather(self, entities: np.ndarray, relation: int, known: bool) -> Gathered:
        """Return the shortlists of these entities (Q,) under one relation.

        Only with `known` are there also the known answers' figures, which take longer.
        """
        graph, (max_length, budget, size, *_) = self.adjacency, self.search
        queries = Queries(graph, entities, relation)
        from_sources = self._from_sources(queries)
        count, width = len(entities), columns.evidence_count(max_length)
        size = min(size, self.num_entities)
        gathered = Gathered(
            candidates=np.full((count, size), -1, np.int32),
            figures=np.zeros((count, size, width), np.float32),
            known_figures=np.empty((queries.is_answer.sum() if known else 0, width), np.float32),
            first_stage=self._votes(queries, from_sources),
        )
        work_space = new_paths(graph, max_length, budget), new_table(graph, max_length)
        view = self.view(relation)
        gather(graph, view, entities.astype(np.int32), max_length, budget, *work_space, *gathered)

        index = gathered.candidates, np.arange(count)[:, None]
        listed = np.stack([figure.numpy()[index] for figure in from_sources], -1)
        listed[gathered.candidates < 0] = 0
        gathered = gathered._replace(figures=self._side_by_side(listed, gathered.figures))
        if known:
            hidden = self._known_from_sources(entities, relation)
            return gathered._replace(
                known_figures=self._side_by_side(hidden, gathered.known_figures)
            )
        return gathered

    def shortlist_inputs(self, entities: np.ndarray, relation: int, gathered: Gathered) -> Inputs:
        """Return what the network sees of these queries' shortlists."""
        context = self.roles.context(entities[:, None], relation, gathered.candidates)
        return Inputs.of_shortlists(relation, *map(torch.from_numpy, (gathered.figures, context)))
