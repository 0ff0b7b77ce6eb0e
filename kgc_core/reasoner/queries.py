"""Queries of one relation, for the evidence that is computed for all entities at once."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from kgc_core.reasoner.adjacency import Adjacency

#: A query's known answers are hidden in so many groups, one group at a time.
HIDDEN_GROUPS = 16


def members(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for every member of groups with these sizes: its group, and its place in that."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    return group, np.arange(len(group)) - (np.cumsum(sizes) - sizes)[group]


class Queries:
    """Q queries of one directed relation, with the P `edges` from their entities.

    With `hidden_groups` (Q,), each lacks the facts of one group of its known answers. The answer at
    place n among them is in the group n % HIDDEN_GROUPS.
    """

    def __init__(
        self,
        graph: Adjacency,
        entities: np.ndarray,
        relation: int,
        hidden_groups: np.ndarray | None = None,
    ) -> None:
        self.graph, self.entities, self.relation = graph, entities, relation
        #: The index of each query's own entity in a matrix (E, Q).
        self.own = entities, np.arange(len(entities))
        self.query, place = members(graph.start[entities + 1] - graph.start[entities])
        self.edges = graph.start[entities][self.query] + place
        self.is_answer = graph.relation[self.edges] == relation
        self.is_hidden = np.zeros_like(self.is_answer)
        if hidden_groups is not None:
            query, place = members(np.bincount(self.query[self.is_answer]))
            self.is_hidden[self.is_answer] = place % HIDDEN_GROUPS == hidden_groups[query]

    @property
    def answer_index(self) -> tuple[Tensor, Tensor]:
        """The index of all known answers, hidden or not, in a matrix (E, Q)."""
        answers = self.graph.target[self.edges[self.is_answer]]
        return torch.from_numpy(answers).long(), torch.from_numpy(self.query[self.is_answer])

    def _targets(self, is_chosen: np.ndarray) -> Tensor:
        """Return (E, Q): how many of a query's chosen edges (P,) lead to each entity."""
        counts = np.zeros((self.graph.num_entities, len(self.entities)), np.float32)
        index = self.graph.target[self.edges[is_chosen]], self.query[is_chosen]
        np.add.at(counts, index, np.float32(1))
        return torch.from_numpy(counts)

    def neighbours(self) -> Tensor:
        """Return (E, Q): how many edges lead from a query's entity to each entity."""
        return self._targets(~self.is_hidden)

    def answers(self) -> Tensor:
        """Return (E, Q): 1 for a query's known answers."""
        return self._targets(self.is_answer & ~self.is_hidden)


class Figure(NamedTuple):
    """A figure's kind of evidence, and its weight in the first stage."""

    kind: str
    vote: float = 0


class Source(Protocol):
    """Evidence that is computed for all entities at once."""

    def __call__(self, queries: Queries) -> list[Tensor]:
        """Return a matrix (E, Q) for each of its figures."""
