"""ReInceptionE: InceptionE with relation-aware attention (Xie et al. 2020).

P is the number of items (edges or entities) that a batch attends over. A mask says which of them
each query may see.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.memory import chunk_size
from kgc_core.models.base import LARGEST_SIZE, Ability, Attention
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
    attention_start: float = Field(
        1,
        gt=0,
        description="Factor on what is attended to, at the start: W3 is this times the identity.",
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

    def without_effect(self) -> dict[str, str]:
        """Return each setting that the others leave without effect, and the reason."""
        reasons = {}
        if not self.local_attention:
            reasons["neighbours"] = "local_attention is off"
            reasons["entity_dropout"] = "local_attention is off"
        if not self.global_attention:
            reasons["global_sample"] = "global_attention is off"
        if not (self.local_attention or self.global_attention):
            reasons["query_attention"] = "local_attention and global_attention are both off"
            reasons["attention_start"] = "local_attention and global_attention are both off"
        return reasons


class Neighbours(NamedTuple):
    """Edges (P, 3) that arrive at queried entities, and their Inception vectors (P, k).

    In training, `answers` (B,) names for each query the entity whose edges it must not see.
    """

    edges: Tensor
    vectors: Tensor
    answers: Tensor | None = None


class ReAtt(nn.Module):
    """Relation-aware attention: Equations 5 to 7.

    With nothing to attend to, the sum is empty and W2 q remains.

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
        """Return vectors (B, k) and weights (B, P), for queries (B, k) and a mask (B, P).

        Items are shared (P, k), or each query's own (B, P, k). W3 is linear, so it is applied to
        the few vectors that meet the items, and not to each of them.
        """
        query = self.w2(query)
        w3 = self.w3.weight
        w1_query, w1_item = self.w1.weight[0].chunk(2)
        logits = F.leaky_relu((query @ w1_query)[:, None] + items @ (w1_item @ w3), LEAKY_SLOPE)
        if self.w4 is not None:
            dot_products = ((self.w4(query) @ w3)[:, None] @ items.mT)[:, 0]
            logits = logits + dot_products / query.shape[1] ** 0.5
        logits = logits.masked_fill(~visible, torch.finfo(logits.dtype).min)
        weights = logits.softmax(1) * visible
        weighted_mean = (weights[:, None] @ items)[:, 0]
        return self.w3(weighted_mean).relu() + query, weights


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
        kinds = []
        if options.local_attention:
            kinds.append("neighbours")
        if options.global_attention:
            kinds += ["heads", "tails"]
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
        query, _ = self.attend(entity, relation, context)
        return self.query_dropout(query)

    @classmethod
    def abilities(cls, options: ReInceptionOptions) -> set[Ability]:
        abilities = {Ability.EMBEDDINGS}
        if options.local_attention:
            abilities.add(Ability.LOCAL_ATTENTION)
        if options.global_attention:
            abilities.add(Ability.GLOBAL_ATTENTION)
        return abilities

    def attention_by_kind(
        self, entity: Tensor, relation: Tensor, local: bool
    ) -> dict[str, Attention]:
        return self.attend(entity, relation, self.encode_graph(entity if local else entity[:0]))[1]

    def attend(
        self, entity: Tensor, relation: Tensor, context: Neighbours | None
    ) -> tuple[Tensor, dict[str, Attention]]:
        """Return the joined query (B, k) of Equation 11, and the weights of each attention."""
        query = self.inception(self._entity_with_dropout(entity), self.relation(relation))
        parts = []
        attended = {}
        for kind, attention in self.attention.items():
            if kind == "neighbours":
                items, vectors, visible = self._neighbours(entity, context)
            else:
                directed = relation if kind == "heads" else self.graph.inverse(relation)
                items, vectors, visible = self._heads(directed)
            part, weights = attention(query, vectors, visible)
            parts.append(part)
            attended[kind] = Attention(items, visible, weights)
        return self.join(torch.cat(parts or [query], 1)), attended

    def _entity_with_dropout(self, entity: Tensor) -> Tensor:
        """Return the entities' vectors (B, k), of which training zeroes a share `entity_dropout`.

        An entity's vector can memorise its training facts, leaving the neighbours nothing to add.
        """
        vectors = self.entity(entity)
        share = self.options.entity_dropout
        if not (self.training and share and self.options.local_attention):
            return vectors
        kept = torch.rand_like(vectors[:, :1]) >= share
        return vectors * kept

    def attend_locally(self, entity: Tensor, relation: Tensor, context: Neighbours) -> Tensor:
        """Return the neighbours' weights (B, P), without the cost of the global attention."""
        _, vectors, visible = self._neighbours(entity, context)
        _, weights = self.attention["neighbours"](self.encode(entity, relation), vectors, visible)
        return weights

    def hiding(self, context: Neighbours, hidden: Sequence[int]) -> Neighbours:
        """Return the context without the edges at these indices of its `edges`."""
        kept = torch.ones(len(context.edges), dtype=torch.bool, device=self.device)
        kept[list(hidden)] = False
        return context._replace(edges=context.edges[kept], vectors=context.vectors[kept])

    def _neighbours(
        self, entity: Tensor, context: Neighbours | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return edges (P, 3), their vectors (P, k), and which each query may see (B, P)."""
        edges, vectors, answers = context or self.encode_neighbours(entity)
        if answers is None:
            wanted = torch.isin(edges[:, 2], entity)
            edges, vectors = edges[wanted], vectors[wanted]
        visible = edges[:, 2] == entity[:, None]
        if answers is not None:
            visible &= edges[:, 0] != answers[:, None]
        return edges, vectors, visible

    def _heads(self, relation: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the heads of directed relations (B,), their vectors, and a mask (B, P).

        Training draws a sample (B, P) for each query; ranking takes all heads (P,) of the batch's
        relations. A relation's tails are the heads of its inverse.
        """
        if self.training:
            members = self.graph.heads.sample(relation, self.options.global_sample)
            return members, self.entity(members), torch.ones_like(members, dtype=torch.bool)
        distinct = relation.unique()
        row, members = self.graph.heads.members(distinct)
        return members, self.entity(members), distinct[row] == relation[:, None]

    def encode_graph(self, entities: Tensor) -> Neighbours | None:
        return self.encode_neighbours(entities) if self.options.local_attention else None

    def encode_neighbours(self, entities: Tensor) -> Neighbours:
        """Return every edge into these entities, in the graph's order, with its vector."""
        _, rows = self.graph.incoming.members(entities.unique())
        edges = self.graph.edges[rows]
        # Edges with the same source and relation share a vector, which is computed once.
        keys, key_index = self.graph.query_key(edges[:, 0], edges[:, 1]).unique(return_inverse=True)
        sources = keys % self.graph.num_entities
        relations = keys // self.graph.num_entities
        vectors = self.entity.weight.new_empty(len(keys), self.options.dim)
        size = self.encoding_batch_size()
        for start in range(0, len(keys), size):
            chunk = slice(start, start + size)
            vectors[chunk] = self.encode(sources[chunk], relations[chunk])
        return Neighbours(edges, vectors[key_index])

    def ranking_batch_size(self) -> int:
        """Return a batch size whose mask fits in memory, even if it has a column for every edge."""
        masks = chunk_size(self.device, len(self.graph.edges), at_least=256)
        return min(masks, super().ranking_batch_size())

    def training_floats(self, candidates: int | None) -> int:
        drawn = 2 * self.options.global_sample if self.options.global_attention else 0
        return super().training_floats(candidates) + 3 * drawn * self.options.dim

    def batches(self, edges: Tensor, size: int) -> Sequence[Tensor]:
        """Return shuffled batches in which up to `neighbours` edges of an entity stay together."""
        if not self.options.local_attention:
            return super().batches(edges, size)
        count = len(edges)
        device = edges.device
        # Sort the edges by entity, in random order within each.
        edges = edges[torch.randperm(count, device=device)]
        edges = edges[edges[:, 0].argsort(stable=True)]
        # Cut each entity's edges into groups, each known by the index of its first edge.
        entity = edges[:, 0].contiguous()
        index = torch.arange(count, device=device)
        index_within_entity = index - torch.searchsorted(entity, entity)
        group = index - index_within_entity % self.options.neighbours
        # Shuffle the groups.
        group_rank = torch.randperm(count, device=device)[group]
        return edges[group_rank.argsort(stable=True)].split(size)

    def encode_batch(self, batch: Tensor) -> Neighbours | None:
        """Return the batch's own edges, reversed, as the neighbours to attend to."""
        if not self.options.local_attention:
            return None
        edges = self.graph.reverse_edges(batch)
        return Neighbours(edges, self.encode(edges[:, 0], edges[:, 1]), batch[:, 2])
