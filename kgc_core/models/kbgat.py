"""KBGAT: graph attention makes the vectors, and ConvKB scores them.

M is the number of edges in the training graph, and H the number of attention heads.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.models.base import QueryVectors
from kgc_core.models.convkb import ConvKB, OneShapeOptions
from kgc_core.models.layers import LEAKY_SLOPE, Dropout


class KBGATOptions(OneShapeOptions):
    heads: int = Field(2, ge=1, description="Attention heads in the first layer, which share dim.")
    dropout: float = Field(0, ge=0, lt=1, description="Dropout between the attention layers.")

    def model_post_init(self, _: object) -> None:
        if self.dim % self.heads:
            raise ValueError(f"dim={self.dim} must be a multiple of heads={self.heads}")


class Encoded(NamedTuple):
    """The decoder's vectors, and the last layer's weight (M,) for each edge.

    `rows` (P,) are the places in the graph of the `edges` (P, 3) that arrive at queried entities.
    """

    entities: Tensor
    relations: Tensor
    weights: Tensor
    rows: Tensor | None = None
    edges: Tensor | None = None


class GraphAttention(nn.Module):
    """Equations 5 to 8. An edge from j to i by k says c = W1 [h_i, h_j, g_k], and i takes the
    ELU of a weighted mean of those, with weights from a softmax of LeakyReLU(W2 c).
    """

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.own, self.source, self.by = (nn.Linear(dim, dim, bias=False) for _ in range(3))
        self.w2 = nn.Parameter(torch.randn(heads, dim // heads))

    def forward(
        self, entities: Tensor, relations: Tensor, edges: Tensor, visible: Tensor
    ) -> tuple[Tensor, Tensor]:
        """New entities (E, k) and weights (M, H). W1 is applied before its results are gathered."""
        source, by, to = edges.T
        parts = (self.own(entities), to), (self.source(entities), source), (self.by(relations), by)
        first, second, third = (
            part.to(entities.dtype).index_select(0, rows) for part, rows in parts
        )
        c = (first + second + third).unflatten(1, self.w2.shape)
        b = F.leaky_relu((c * self.w2).sum(2), LEAKY_SLOPE).masked_fill(~visible[:, None], -1e30)
        blank, groups = b.new_zeros(len(entities), len(self.w2)), to[:, None].expand_as(b)
        highest = blank.scatter_reduce(0, groups, b.detach(), "amax", include_self=False)
        raised = (b - highest.index_select(0, to)).exp() * visible[:, None]
        weights = raised / blank.index_add(0, to, raised).clamp(min=1).index_select(0, to)
        sums = torch.zeros_like(entities).index_add(0, to, (c * weights[..., None]).flatten(1))
        return F.elu(sums), weights


class KBGAT(ConvKB):
    """Two layers of attention over each entity's facts, then ConvKB on the vectors they make.

    Nathani et al. 2019, without the leak in their code: negatives are drawn in ignorance of
    valid and test. Encoder and decoder are trained together, on the decoder's loss, where the
    paper has two stages. Facts send messages both ways, a batch's own facts send none, and
    there are no added two-hop edges.
    """

    options_type = KBGATOptions

    def __init__(self, graph: Graph, options: KBGATOptions) -> None:
        super().__init__(graph, options)
        k = options.dim
        self.first, self.second = GraphAttention(k, options.heads), GraphAttention(k, 1)
        self.dropout = Dropout(options.dropout)
        self.w_entity, self.w_relation = (nn.Parameter(torch.eye(k)) for _ in range(2))

    def _encode(self, visible: Tensor) -> Encoded:
        """Equations 9 to 12, for a mask (M,) of the edges."""
        h, g, edges = F.normalize(self.entity.weight), self.relation.weight, self.graph.edges
        directed = g if self.inverse_relations else torch.cat([g, -g])
        hidden, _ = self.first(h, directed, edges, visible)
        directed = (directed @ self.w_relation).to(g.dtype)
        final, weights = self.second(self.dropout(hidden), directed, edges, visible)
        return Encoded(F.normalize(h @ self.w_entity + final), directed[: len(g)], weights[:, 0])

    def encode_graph(self, entities: Tensor) -> Encoded:
        return self._encode(self.graph.edges.new_ones(len(self.graph.edges), dtype=torch.bool))

    def batches(self, edges: Tensor, size: int) -> Sequence[Tensor]:
        """A batch's facts are hidden, so it must leave most of a small graph to attend to."""
        return super().batches(edges, min(size, max(1, len(edges) // 8)))

    def encode_batch(self, batch: Tensor) -> Encoded:
        def codes(edges: Tensor) -> Tensor:
            entity, relation, answer = edges.T
            return self.graph.query_key(entity, relation) * self.graph.num_entities + answer

        hidden, every = (
            codes(self.graph.with_reverse_edges(batch)).sort().values,
            codes(self.graph.edges),
        )
        nearest = hidden[torch.searchsorted(hidden, every).clamp(max=len(hidden) - 1)]
        return self._encode(nearest != every)

    def forward(
        self,
        entity: Tensor,
        relation: Tensor,
        candidates: Tensor | None = None,
        context: Encoded | None = None,
    ) -> Tensor:
        entities, relations, *_ = context or self.encode_graph(entity)
        given, step = (
            F.embedding(entity, entities),
            F.embedding(relation % len(relations), relations),
        )
        asked = QueryVectors(given, step, relation >= len(relations))
        if candidates is None:
            return self.score_all(asked, entities)
        return self.score_candidates(asked, F.embedding(candidates, entities))

    def entity_tables(self) -> list[nn.Embedding]:
        return []

    def graph_training_floats(self) -> int:
        return 12 * len(self.graph.edges) * self.options.dim

    # What the Attention page asks of a model: see `Attentive`.

    def encode_neighbours(self, entities: Tensor) -> Encoded:
        rows = self.graph.incoming.members(entities.unique())[1]
        return self.encode_graph(entities)._replace(rows=rows, edges=self.graph.edges[rows])

    def attend_locally(self, entity: Tensor, relation: Tensor, context: Encoded) -> Tensor:
        """The weights belong to the entity, so they are the same whatever is asked."""
        return context.weights[context.rows].expand(len(relation), -1)

    def hiding(self, context: Encoded, places: Sequence[int]) -> Encoded:
        assert context.rows is not None
        if not places:
            return context
        visible = torch.ones_like(context.weights, dtype=torch.bool)
        visible[context.rows[list(places)]] = False
        rows = context.rows[visible[context.rows]]
        return self._encode(visible)._replace(rows=rows, edges=self.graph.edges[rows])
