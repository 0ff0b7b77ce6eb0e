"""Facts as tensors.

With R relations, a *directed relation* r < R asks for the tail of (entity, r, ?), and r + R asks
for the head of (?, r, entity). An *edge* is a row (entity, directed relation, answer), so each
fact gives two.
"""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import Tensor

from kgc_core.data.texts import Texts


class PairIndex:
    """Distinct (key, member) pairs of integers, sorted so that a key's members are one slice."""

    def __init__(self, keys: Tensor, members: Tensor, member_count: int) -> None:
        self._base = member_count
        # On the CPU, since MPS has been known to cut integers to 32 bits here.
        self._codes = torch.unique((keys * member_count + members).cpu()).to(keys.device)

    def to(self, device: torch.device) -> "PairIndex":
        moved = copy(self)
        moved._codes = self._codes.to(device)
        return moved

    def _slices(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Return the start and the length of each key's slice of the sorted pairs."""
        start = torch.searchsorted(self._codes, keys * self._base)
        end = torch.searchsorted(self._codes, (keys + 1) * self._base)
        return start, end - start

    def sizes(self, keys: Tensor) -> Tensor:
        """Return how many members (B,) each of the keys (B,) has."""
        _, size = self._slices(keys)
        return size

    def contains(self, keys: Tensor, members: Tensor) -> Tensor:
        """Return whether each pair is present; the arguments broadcast."""
        codes = keys * self._base + members
        nearest = torch.searchsorted(self._codes, codes).clamp(max=len(self._codes) - 1)
        return self._codes[nearest] == codes

    def members(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Return all P pairs of the keys (B,), as indices into `keys` (P,) and members (P,)."""
        start, size = self._slices(keys)
        row = torch.repeat_interleave(size)
        within = torch.arange(len(row), device=keys.device) - (size.cumsum(0) - size)[row]
        return row, self._codes[start[row] + within] % self._base

    def sample(self, keys: Tensor, count: int) -> Tensor:
        """Draw members (B, count) with replacement, for keys (B,) that each have some."""
        start, size = self._slices(keys)
        draw = torch.randint(2**31 - 1, (len(keys), count), device=keys.device) % size[:, None]
        return self._codes[start[:, None] + draw] % self._base


@dataclass(frozen=True, eq=False)
class Graph:
    """Triples (N, 3) of head, relation and tail indices, with indexes built on first use."""

    triples: Tensor
    num_entities: int
    num_relations: int
    texts: Texts | None = field(default=None, repr=False)

    def to(self, device: torch.device) -> "Graph":
        moved = self.triples.to(device)
        if moved is self.triples:
            return self
        return replace(self, triples=moved)

    @cached_property
    def edges(self) -> Tensor:
        """The edges (2N, 3): every fact as a tail query, then every fact as a head query."""
        return self.with_reverse_edges(self.triples)

    def with_reverse_edges(self, triples: Tensor) -> Tensor:
        """Return edges (2N, 3): every triple as a tail query, then every triple as a head query."""
        return torch.cat([triples, self.reverse_edges(triples)])

    def reverse_edges(self, edges: Tensor) -> Tensor:
        """Return the same edges (N, 3), each read from its other end."""
        entity, relation, answer = edges.T
        return torch.stack([answer, self.inverse(relation), entity], 1)

    def inverse(self, relation: Tensor) -> Tensor:
        """Return the same directed relations, read the other way."""
        return (relation + self.num_relations) % (2 * self.num_relations)

    def query_key(self, entity: Tensor, relation: Tensor) -> Tensor:
        """Return an integer that identifies each query (entity, directed relation)."""
        return relation * self.num_entities + entity

    def split_key(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """Return the entities and the directed relations of query keys."""
        return keys % self.num_entities, keys // self.num_entities

    def edges_outside(self, batch: Tensor) -> Tensor:
        """Return a mask (2N,) of the `edges` that a batch (B, 3) has in neither direction."""

        def codes(edges: Tensor) -> Tensor:
            entity, relation, answer = edges.T
            return self.query_key(entity, relation) * self.num_entities + answer

        hidden, every = codes(self.with_reverse_edges(batch)).sort().values, codes(self.edges)
        nearest = hidden[torch.searchsorted(hidden, every).clamp(max=len(hidden) - 1)]
        return nearest != every

    @cached_property
    def answers(self) -> PairIndex:
        """The answers to each query, by `query_key`."""
        entity, relation, answer = self.edges.T
        return PairIndex(self.query_key(entity, relation), answer, self.num_entities)

    @cached_property
    def heads(self) -> PairIndex:
        """The entities that each directed relation starts from."""
        return PairIndex(self.edges[:, 1], self.edges[:, 0], self.num_entities)

    @cached_property
    def incoming(self) -> PairIndex:
        """The rows of `edges` that arrive at each entity."""
        rows = torch.arange(len(self.edges), device=self.triples.device)
        return PairIndex(self.edges[:, 2], rows, len(rows))

    @cached_property
    def _neighbours(self) -> tuple[Tensor, Tensor]:
        """Every entity's neighbours end to end (2N,), and where each one's begin (E,)."""
        order = self.edges[:, 0].argsort(stable=True)
        return self.edges[order, 2], self.degree.cumsum(0) - self.degree

    def random_neighbours(self, entities: Tensor) -> Tensor:
        """Draw a neighbour of each entity, along a random one of its edges. Each must have one."""
        neighbours, start = self._neighbours
        draw = torch.randint(2**31 - 1, entities.shape, device=entities.device)
        return neighbours[start[entities] + draw % self.degree[entities]]

    @cached_property
    def degree(self) -> Tensor:
        """Each entity's count (E,) of facts as head, plus its count as tail."""
        return torch.bincount(self.edges[:, 0], minlength=self.num_entities)

    @cached_property
    def relation_sizes(self) -> Tensor:
        """Each relation's count of facts (R,)."""
        return torch.bincount(self.triples[:, 1], minlength=self.num_relations)

    @cached_property
    def has_loops(self) -> Tensor:
        """Whether each relation (R,) has a fact whose head is its tail."""
        head, relation, tail = self.triples.T
        return torch.bincount(relation[head == tail], minlength=self.num_relations) > 0

    @cached_property
    def median_end_degree(self) -> int:
        """The median degree over the heads and tails of all facts, so that hubs count often."""
        return int(self.degree[self.edges[:, 0]].median())

    @cached_property
    def answers_per_query(self) -> Tensor:
        """Each relation's mean tails per head, then each one's mean heads per tail: (2R,)."""
        entity, relation, _ = self.edges.T
        query_relations = torch.unique(self.query_key(entity, relation)) // self.num_entities
        facts = torch.bincount(relation, minlength=2 * self.num_relations)
        queries = torch.bincount(query_relations, minlength=2 * self.num_relations)
        return facts / queries.clamp(min=1)
