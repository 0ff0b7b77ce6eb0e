"""ReInceptionE: InceptionE with relation-aware attention (Xie et al. 2020).

P is the number of things on offer to a batch; a mask says which of them each query may see.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.memory import chunk_size
from kgc_core.models.base import LARGEST_SIZE, optional
from kgc_core.models.inception import InceptionE, InceptionOptions
from kgc_core.models.layers import LEAKY_SLOPE


class ReInceptionOptions(InceptionOptions):
    local_attention: bool = Field(True, description="Attend to neighbours (off: Xie's w/o N).")
    global_attention: bool = Field(
        True, description="Attend to the relation's heads and tails (off: Xie's w/o E)."
    )
    query_attention: bool = Field(
        False, description="Ours: let the query reorder what is attended to, as Equation 5 cannot."
    )
    entity_dropout: float = Field(
        0,
        ge=0,
        lt=1,
        description="Ours: share of training queries left to the neighbours.",
    )
    attention_start: float = optional(
        1, "Factor on what is attended to, at the start: W3 is this times the identity.", gt=0
    )
    neighbours: int = Field(
        32,
        ge=2,
        le=2**62,
        description="Edges of one entity that train together, as each other's neighbours.",
    )
    global_sample: int = Field(
        32,
        ge=1,
        le=LARGEST_SIZE,
        description="Heads, and tails, drawn for each query at a training step.",
    )


class Neighbours(NamedTuple):
    """Edges (P, 3) that arrive at queried entities, and their Inception vectors (P, k).

    In training, `answers` (B,) names for each query the entity whose edges it must not see.
    """

    edges: Tensor
    vectors: Tensor
    answers: Tensor | None = None


class Attention(NamedTuple):
    """What was on offer (P,) or (P, 3), which of it each query saw (B, P), and with what weight."""

    items: Tensor
    visible: Tensor
    weights: Tensor


class ReAtt(nn.Module):
    """Equations 5 to 7. With nothing to attend to, the sum is empty and W2 q remains.

    Equation 5 is LeakyReLU(a(query) + b(item)), which rises with b whatever a is: every query
    puts the items in the same order. `by_query` adds a scaled dot product of the two, as in
    Vaswani et al. 2017, which lets the order depend on the query.
    """

    def __init__(self, dim: int, by_query: bool, start: float) -> None:
        super().__init__()
        self.w1 = nn.Linear(2 * dim, 1, bias=False)
        self.w2 = nn.Linear(dim, dim, bias=False)
        self.w3 = nn.Linear(dim, dim, bias=False)
        self.w4 = nn.Linear(dim, dim, bias=False) if by_query else None
        nn.init.eye_(self.w2.weight)
        self.w3.weight.data[:] = start * torch.eye(dim)

    def forward(self, query: Tensor, items: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """Queries (B, k), items and a mask (B, P) to vectors (B, k) and weights (B, P).

        Items are shared (P, k), or each query's own (B, P, k). W3 is linear, so it is applied to
        the few vectors that meet the items, and not to each of them.
        """
        query, w3 = self.w2(query), self.w3.weight
        for_query, for_item = self.w1.weight[0].chunk(2)
        s = F.leaky_relu((query @ for_query)[:, None] + items @ (for_item @ w3), LEAKY_SLOPE)
        if self.w4 is not None:
            s = s + ((self.w4(query) @ w3)[:, None] @ items.mT)[:, 0] / query.shape[1] ** 0.5
        weights = s.masked_fill(~visible, torch.finfo(s.dtype).min).softmax(1) * visible
        return self.w3((weights[:, None] @ items)[:, 0]).relu() + query, weights


class ReInceptionE(InceptionE):
    """InceptionE's query, enriched by the entity's neighbours and the relation's heads and tails.

    Xie et al. 2020, Equations 4 to 12; their code for this part is not public. Each attention
    has its own weights. Ranking attends over whole sets and training over samples, and in
    training a query sees no edge between its entity and its answer. `query_attention` and
    `entity_dropout` are ours.
    """

    options_type = ReInceptionOptions
    options: ReInceptionOptions

    def __init__(self, graph: Graph, options: ReInceptionOptions) -> None:
        super().__init__(graph, options)
        kinds = ["neighbours"] * options.local_attention
        kinds += ["heads", "tails"] * options.global_attention
        self.attention = nn.ModuleDict(
            {
                kind: ReAtt(options.dim, options.query_attention, options.attention_start)
                for kind in kinds
            }
        )
        parts = max(1, len(kinds))
        self.join = nn.Linear(parts * options.dim, options.dim)
        # Start near the mean of the parts, which is near InceptionE.
        self.join.weight.data[:] = torch.eye(options.dim).repeat(1, parts) / parts

    def query(self, entity: Tensor, relation: Tensor, context: Neighbours | None) -> Tensor:
        return self.query_dropout(self.attend(entity, relation, context)[0])

    def attend(
        self, entity: Tensor, relation: Tensor, context: Neighbours | None
    ) -> tuple[Tensor, dict[str, Attention]]:
        """The joined query (B, k) of Equation 11, and where each attention went."""
        query = self.inception(self._own_vector(entity), self.relation(relation))
        parts, seen = [], {}
        for kind, attention in self.attention.items():
            if kind == "neighbours":
                items, vectors, visible = self._neighbours(entity, context)
            else:
                directed = relation if kind == "heads" else self.graph.inverse(relation)
                items, vectors, visible = self._heads(directed)
            part, weights = attention(query, vectors, visible)
            parts.append(part)
            seen[kind] = Attention(items, visible, weights)
        return self.join(torch.cat(parts or [query], 1)), seen

    def _own_vector(self, entity: Tensor) -> Tensor:
        """(B, k). It can memorise the training facts, which leaves the neighbours nothing to add;
        so in training `entity_dropout` blanks it for some queries.
        """
        vectors, share = self.entity(entity), self.options.entity_dropout
        if not (self.training and share and self.options.local_attention):
            return vectors
        return vectors * (torch.rand_like(vectors[:, :1]) >= share)

    def attend_locally(self, entity: Tensor, relation: Tensor, context: Neighbours) -> Tensor:
        """Only the neighbours' weights (B, P), which spares the global attention's cost."""
        _, vectors, visible = self._neighbours(entity, context)
        return self.attention["neighbours"](self.encode(entity, relation), vectors, visible)[1]

    def hiding(self, context: Neighbours, places: Sequence[int]) -> Neighbours:
        kept = torch.ones(len(context.edges), dtype=torch.bool, device=self.device)
        kept[list(places)] = False
        return context._replace(edges=context.edges[kept], vectors=context.vectors[kept])

    def _neighbours(
        self, entity: Tensor, context: Neighbours | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        edges, vectors, answers = context or self.encode_neighbours(entity)
        if answers is None:
            wanted = torch.isin(edges[:, 2], entity)
            edges, vectors = edges[wanted], vectors[wanted]
        visible = edges[:, 2] == entity[:, None]
        if answers is not None:
            visible &= edges[:, 0] != answers[:, None]
        return edges, vectors, visible

    def _heads(self, relation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The heads of each directed relation; those of its inverse are its tails."""
        if self.training:
            members = self.graph.heads.sample(relation, self.options.global_sample)
            return members, self.entity(members), torch.ones_like(members, dtype=torch.bool)
        distinct = relation.unique()
        row, members = self.graph.heads.members(distinct)
        return members, self.entity(members), distinct[row] == relation[:, None]

    def encode_graph(self, entities: Tensor) -> Neighbours | None:
        return self.encode_neighbours(entities) if self.options.local_attention else None

    def encode_neighbours(self, entities: Tensor) -> Neighbours:
        """Every neighbour of these entities, in the order of the graph's edges."""
        edges = self.graph.edges[self.graph.incoming.members(entities.unique())[1]]
        keys, place = self.graph.query_key(edges[:, 0], edges[:, 1]).unique(return_inverse=True)
        count = self.graph.num_entities
        vectors = self.entity.weight.new_empty(len(keys), self.options.dim)
        for start in range(0, len(keys), size := self.encoded_at_once()):
            chunk = slice(start, start + size)
            vectors[chunk] = self.encode(keys[chunk] % count, keys[chunk] // count)
        return Neighbours(edges, vectors[place])

    def ranking_batch_size(self) -> int:
        """A chunk's mask can be as wide as the graph has edges."""
        masks = chunk_size(self.device, len(self.graph.edges), at_least=256)
        return min(masks, super().ranking_batch_size())

    def training_floats(self, candidates: int | None) -> int:
        drawn = 2 * self.options.global_sample if self.options.global_attention else 0
        return super().training_floats(candidates) + 3 * drawn * self.options.dim

    def batches(self, edges: Tensor, size: int) -> Sequence[Tensor]:
        """Shuffle each entity's edges, cut them into short runs, and shuffle the runs."""
        if not self.options.local_attention:
            return super().batches(edges, size)
        count, device = len(edges), edges.device
        edges = edges[torch.randperm(count, device=device)]
        edges = edges[edges[:, 0].argsort(stable=True)]
        entity, place = edges[:, 0].contiguous(), torch.arange(count, device=device)
        run_start = place - (place - torch.searchsorted(entity, entity)) % self.options.neighbours
        return edges[torch.randperm(count, device=device)[run_start].argsort(stable=True)].split(
            size
        )

    def encode_batch(self, batch: Tensor) -> Neighbours | None:
        """The batch's own edges, turned round, are the neighbours on offer."""
        if not self.options.local_attention:
            return None
        edges = self.graph.reverse_edges(batch)
        return Neighbours(edges, self.encode(edges[:, 0], edges[:, 1]), batch[:, 2])
