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

    `rows` (P,) index the graph's edges, and give the `edges` (P, 3) into the queried entities.
    """

    entities: Tensor
    relations: Tensor
    weights: Tensor
    rows: Tensor | None = None
    edges: Tensor | None = None


class GraphAttention(nn.Module):
    """One layer of attention over each entity's incoming edges: Equations 5 to 8.

    An edge from j to i by relation k sends the message c = W1 [h_i, h_j, g_k]. Entity i becomes the
    ELU of a weighted mean of its messages, with weights from a softmax of LeakyReLU(W2 c).
    """

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        # W1 in three blocks: for the receiving entity, the sending entity and the relation.
        self.own = nn.Linear(dim, dim, bias=False)
        self.source = nn.Linear(dim, dim, bias=False)
        self.by = nn.Linear(dim, dim, bias=False)
        self.w2 = nn.Parameter(torch.randn(heads, dim // heads))

    def forward(
        self, entities: Tensor, relations: Tensor, edges: Tensor, visible: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return new entity vectors (E, k) and attention weights (M, H).

        Of the `edges` (M, 3), only those that are `visible` (M,) send a message.
        """
        source, relation, target = edges.T
        # W1 is applied to the tables, which have far fewer rows than there are edges.
        as_target = self.own(entities)
        as_source = self.source(entities)
        as_relation = self.by(relations)
        target_term = as_target.to(entities.dtype).index_select(0, target)
        source_term = as_source.to(entities.dtype).index_select(0, source)
        relation_term = as_relation.to(entities.dtype).index_select(0, relation)
        messages = (target_term + source_term + relation_term).unflatten(1, self.w2.shape)

        logits = F.leaky_relu((messages * self.w2).sum(2), LEAKY_SLOPE)
        weights = _softmax_by_target(logits, target, visible, len(entities))
        weighted = (messages * weights[..., None]).flatten(1)
        return F.elu(torch.zeros_like(entities).index_add(0, target, weighted)), weights


def _softmax_by_target(
    logits: Tensor, target: Tensor, visible: Tensor, num_entities: int
) -> Tensor:
    """Return the softmax (M, H) of logits (M, H) over the visible edges into each entity."""
    logits = logits.masked_fill(~visible[:, None], -1e30)
    zeros = logits.new_zeros(num_entities, logits.shape[1])
    groups = target[:, None].expand_as(logits)
    highest = zeros.scatter_reduce(0, groups, logits.detach(), "amax", include_self=False)
    exponentials = (logits - highest.index_select(0, target)).exp() * visible[:, None]
    totals = zeros.index_add(0, target, exponentials).clamp(min=1)  # 0 where no edge is visible
    return exponentials / totals.index_select(0, target)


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
        self.first = GraphAttention(k, options.heads)
        self.second = GraphAttention(k, 1)
        self.dropout = Dropout(options.dropout)
        self.w_entity = nn.Parameter(torch.eye(k))
        self.w_relation = nn.Parameter(torch.eye(k))

    def _encode(self, visible: Tensor) -> Encoded:
        """Return the decoder's vectors, from the edges that are `visible` (M,): Equations 9-12."""
        h = F.normalize(self.entity.weight)
        g = self.relation.weight
        edges = self.graph.edges
        directed = g if self.inverse_relations else torch.cat([g, -g])
        hidden, _ = self.first(h, directed, edges, visible)
        directed = (directed @ self.w_relation).to(g.dtype)
        final, weights = self.second(self.dropout(hidden), directed, edges, visible)
        entities = F.normalize(h @ self.w_entity + final)
        return Encoded(entities, directed[: len(g)], weights[:, 0])

    def encode_graph(self, entities: Tensor) -> Encoded:
        return self._encode(self.graph.edges.new_ones(len(self.graph.edges), dtype=torch.bool))

    def batches(self, edges: Tensor, size: int) -> Sequence[Tensor]:
        """Return batches of at most an eighth of the edges, as a batch's facts are hidden."""
        return super().batches(edges, min(size, max(1, len(edges) // 8)))

    def encode_batch(self, batch: Tensor) -> Encoded:
        """Return the decoder's vectors, made without the batch's facts in either direction."""
        return self._encode(visible=self.graph.edges_outside(batch))

    def forward(
        self,
        entity: Tensor,
        relation: Tensor,
        candidates: Tensor | None = None,
        context: Encoded | None = None,
    ) -> Tensor:
        encoded = context or self.encode_graph(entity)
        entities = encoded.entities
        relation_count = len(encoded.relations)
        asked = QueryVectors(
            F.embedding(entity, entities),
            F.embedding(relation % relation_count, encoded.relations),
            relation >= relation_count,
        )
        if candidates is None:
            return self.score_all(asked, entities)
        return self.score_candidates(asked, F.embedding(candidates, entities))

    def entity_tables(self) -> list[nn.Embedding]:
        return []

    def graph_training_floats(self) -> int:
        return 12 * len(self.graph.edges) * self.options.dim

    # What the Attention page asks of a model: see `Attentive`.

    def encode_neighbours(self, entities: Tensor) -> Encoded:
        _, rows = self.graph.incoming.members(entities.unique())
        return self.encode_graph(entities)._replace(rows=rows, edges=self.graph.edges[rows])

    def attend_locally(self, entity: Tensor, relation: Tensor, context: Encoded) -> Tensor:
        """Return the last layer's weights (B, P), which are the same for every relation."""
        return context.weights[context.rows].expand(len(relation), -1)

    def hiding(self, context: Encoded, hidden: Sequence[int]) -> Encoded:
        """Return the context encoded anew, without the edges at these indices of its `edges`."""
        assert context.rows is not None
        if not hidden:
            return context
        visible = torch.ones_like(context.weights, dtype=torch.bool)
        visible[context.rows[list(hidden)]] = False
        rows = context.rows[visible[context.rows]]
        return self._encode(visible)._replace(rows=rows, edges=self.graph.edges[rows])
