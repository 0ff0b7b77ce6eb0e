"""TransE in a space of the relation's own: -||P_r(h) + r - P'_r(t)||.

Each model here is one choice of P. It starts near the identity, and so near TransE. Entities are
kept inside the unit ball; the papers' bounds on projected vectors are left out.
"""

from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.models.base import Options
from kgc_core.models.translation import DistanceModel, DistanceOptions


class ProjectionModel(DistanceModel):
    """A translation between projected entities. A subclass gives the projection."""

    trains_against_all = False
    starts_warm = True

    def project(self, vectors: Tensor, relation: Tensor) -> Tensor:
        """Return entity vectors (B, K, k) projected for directed relations (B,).

        They are projected as heads for a relation, and as tails for its inverse.
        """
        raise NotImplementedError

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        undirected, sign = self.undirected(relation)
        projected = self.project(self.entity(entity)[:, None], relation)[:, 0]
        return projected + sign * self.relation(undirected)

    def forward(
        self,
        entity: Tensor,
        relation: Tensor,
        candidates: Tensor | None = None,
        context: Any = None,
    ) -> Tensor:
        query = self.query(entity, relation, context)
        inverses = self.graph.inverse(relation)  # candidates stand at the relation's other end
        if candidates is not None:
            return self.meet(query[:, None], self.project(self.entity(candidates), inverses))
        scores = query.new_empty(len(query), self.graph.num_entities)
        for inverse in inverses.unique():  # one projection of the table for each relation
            chosen = inverses == inverse
            table = self.project(self.entity.weight[None], inverse[None])[0]
            scores[chosen] = self.meet_all(query[chosen], table)
        return scores

    def in_unit_ball(self) -> list[nn.Embedding]:
        return [self.entity]


class TransH(ProjectionModel):
    """TransE on a plane of the relation's own: P(e) = e - (w . e) w, with |w| = 1.

    Wang et al. 2014. Their soft penalty, which draws r into the plane, is left out.
    """

    def __init__(self, graph: Graph, options: DistanceOptions) -> None:
        super().__init__(graph, options)
        self.normal = nn.Embedding(graph.num_relations, options.dim)
        nn.init.normal_(self.normal.weight, std=options.dim**-0.5)

    def project(self, vectors: Tensor, relation: Tensor) -> Tensor:
        w = F.normalize(self.normal(relation % self.graph.num_relations), dim=-1)[:, None]
        return vectors - (vectors * w).sum(-1, keepdim=True) * w


class TransD(ProjectionModel):
    """A projection made of two vectors, the relation's and the entity's: P(e) = e + (e_p . e) r_p.

    Ji et al. 2015, with entities and relations of one length. An entity's row holds e, then e_p,
    and the two share the unit ball.
    """

    def __init__(self, graph: Graph, options: DistanceOptions) -> None:
        super().__init__(graph, options)
        self.direction = nn.Embedding(graph.num_relations, options.dim)
        nn.init.normal_(self.direction.weight, std=0.5 / options.dim**0.5)

    @staticmethod
    def width(options: Options) -> int:
        return 2 * options.dim

    @classmethod
    def relation_width(cls, options: Options) -> int:
        return options.dim

    def start_from(self, entity: Tensor, relation: Tensor) -> None:
        super().start_from(F.pad(entity, (0, entity.shape[1])), relation)

    def project(self, vectors: Tensor, relation: Tensor) -> Tensor:
        e, e_p = vectors.chunk(2, -1)
        r_p = self.direction(relation % self.graph.num_relations)[:, None]
        return e + (e * e_p).sum(-1, keepdim=True) * r_p


class TransR(ProjectionModel):
    """TransE after a matrix of the relation's own: P(e) = M e.

    Lin et al. 2015, with a square M.
    """

    matrices_per_relation: ClassVar[int] = 1

    def __init__(self, graph: Graph, options: DistanceOptions) -> None:
        super().__init__(graph, options)
        count = self.matrices_per_relation * graph.num_relations
        self.matrix = nn.Parameter(torch.eye(options.dim).repeat(count, 1, 1))

    def matrices(self) -> Tensor:
        """Return all projection matrices (matrices_per_relation * R, k, k)."""
        return self.matrix

    def project(self, vectors: Tensor, relation: Tensor) -> Tensor:
        return vectors @ self.matrices().index_select(0, relation % len(self.matrix)).mT

    def training_floats(self, candidates: int | None) -> int:
        return super().training_floats(candidates) + 4 * self.entity.embedding_dim**2


class STransE(TransR):
    """TransR with one matrix for the relation's heads and another for its tails.

    Nguyen et al. 2016.
    """

    matrices_per_relation = 2


class TranSparseOptions(DistanceOptions):
    sparseness: float = Field(
        0.7, ge=0, le=1, description="Share of zeros in the matrix that links the most entities."
    )


class TranSparse(STransE):
    """STransE with sparse matrices: the fewer entities one has to link, the more zeros it has.

    Ji et al. 2016, their "separate, unstructured" form. A matrix that meets N entities, where the
    busiest meets N*, has a share 1 - (1 - sparseness) N / N* of zeros, none on the diagonal.
    """

    options_type = TranSparseOptions
    #: (2R, k, k): the entries of the matrices that may differ from zero.
    free: Tensor

    def __init__(self, graph: Graph, options: TranSparseOptions) -> None:
        super().__init__(graph, options)
        k = options.dim
        directed_relations = torch.arange(len(self.matrix), device=graph.triples.device)
        linked = graph.heads.sizes(directed_relations).to(self.matrix.device)
        nonzeros = (k * k * (1 - options.sparseness) * linked / linked.max()).floor().clamp(min=k)
        # Rank each matrix's entries at random, the diagonal first, and free the first `nonzeros`.
        priorities = (torch.rand(self.matrix.shape) - torch.eye(k)).flatten(1)
        ranks = priorities.argsort(1).argsort(1)
        self.register_buffer("free", (ranks < nonzeros[:, None]).view_as(self.matrix))

    def matrices(self) -> Tensor:
        return self.matrix * self.free
