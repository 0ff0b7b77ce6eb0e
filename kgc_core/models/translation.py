"""Relations as movements: the answer lies near the point to which the relation takes the entity."""

from math import pi
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.kernels.checks import distances_work
from kgc_core.memory import chunk_size
from kgc_core.models.base import Options, QueryModel
from kgc_core.models.layers import n3_penalty

#: On CUDA, the backward pass of cdist holds B x E x k floats, so it gets the entities in chunks.
CDIST_BACKWARD_FLOATS = 2**26


class DistanceOptions(Options):
    norm: int = Field(1, ge=1, le=2, description="1 for Manhattan distance, 2 for Euclidean.")


def _distances_by_product(query: Tensor, table: Tensor) -> Tensor:
    """Return Euclidean distances (B, E) from |q|^2 - 2 q.e + |e|^2: fast, but too rough to rank."""
    squares = torch.addmm(table.square().sum(1), query, table.T, alpha=-2)
    squares = squares + query.square().sum(1, keepdim=True).to(squares.dtype)
    return squares.clamp(min=1e-4).sqrt()


def _distances_by_kernel(query: Tensor, table: Tensor, norm: int) -> Tensor:
    """Return distances (B, E) from the compiled loop, which needs a CPU and has no gradient."""
    from kgc_core.kernels.candidates import distances  # noqa: PLC0415

    out = torch.empty(len(query), len(table))
    distances(table, query, norm, out)
    return out


def _distances_by_cdist(query: Tensor, table: Tensor, norm: int) -> Tensor:
    """Return distances (B, E) from torch, in chunks where a GPU's backward pass needs that."""
    mode = "donot_use_mm_for_euclid_dist"
    if table.is_cpu or not torch.is_grad_enabled():
        return torch.cdist(query, table, norm, mode)
    chunks = table.split(max(1, CDIST_BACKWARD_FLOATS // query.numel()))
    return torch.cat([torch.cdist(query, chunk, norm, mode) for chunk in chunks], 1)


class DistanceModel(QueryModel):
    """The score is minus the distance from the query's point to the candidate."""

    options_type: ClassVar[type[Options]] = DistanceOptions

    def __init__(self, graph: Graph, options: DistanceOptions) -> None:
        super().__init__(graph, options, inverse_relations=False)
        self.norm = options.norm

    def meet(self, query: Tensor, candidates: Tensor) -> Tensor:
        difference = query - candidates
        if self.norm == 1:
            return -difference.abs().sum(-1)
        return -difference.norm(dim=-1)

    def meet_all(self, query: Tensor, table: Tensor) -> Tensor:
        if self.training and self.norm == 2:
            return -_distances_by_product(query, table)
        if table.is_cpu and not torch.is_grad_enabled() and distances_work(self.norm):
            return _distances_by_kernel(query, table, self.norm).neg_()
        if table.device.type == "mps":  # where cdist holds every difference at once
            return self.meet_in_chunks(query, table)
        return -_distances_by_cdist(query, table, self.norm)

    def meet_in_chunks(self, query: Tensor, table: Tensor) -> Tensor:
        """Return scores (B, E) by the plain formula, a chunk of the entities at a time."""
        chunks = table.split(chunk_size(self.device, 4 * query.numel()))
        return torch.cat([self.meet(query[:, None], chunk) for chunk in chunks], 1)


class TransE(DistanceModel):
    """A relation moves the head to the tail: -||h + r - t||.

    Bordes et al. 2013. Entities are kept inside the unit ball, where the paper puts them on
    its surface.
    """

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        """Return h + r (B, k), or t - r for a head query, which is as far from h."""
        relation, sign = self.undirected(relation)
        return self.entity(entity) + sign * self.relation(relation)

    def in_unit_ball(self) -> list[nn.Embedding]:
        return [self.entity]


class RotatEOptions(DistanceOptions):
    radius: float = Field(
        0.1, gt=0, le=1e30, description="Starting values lie within this of zero."
    )
    n3: float = Field(0, ge=0, description="Weight of the N3 penalty on the batch's entities.")


class RotatE(DistanceModel):
    """A relation turns each of the head's complex numbers: -||h r - t||, with |r| = 1.

    Sun et al. 2019, whose distance is the sum of the moduli; `norm=2` and the penalty are ours.
    As in their code, angles are stored in units of `radius`, so one rate suits both tables.
    """

    options_type = RotatEOptions

    def __init__(self, graph: Graph, options: RotatEOptions) -> None:
        super().__init__(graph, options)
        self.options = options
        for table in (self.entity, self.relation):
            nn.init.uniform_(table.weight, -options.radius, options.radius)

    @staticmethod
    def width(options: Options) -> int:
        return 2 * options.dim

    @classmethod
    def relation_width(cls, options: Options) -> int:
        return options.dim

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        """Return h r (B, 2 dim), or t conj(r) for a head query, which is as far from h."""
        angles = self.relation.weight * (pi / self.options.radius)
        angles = torch.cat([angles, -angles])
        cos = angles.cos().index_select(0, relation)
        sin = angles.sin().index_select(0, relation)
        real, imaginary = self.entity(entity).chunk(2, -1)
        return torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], -1)

    def meet(self, query: Tensor, candidates: Tensor) -> Tensor:
        if self.norm == 2:
            return super().meet(query, candidates)
        real, imaginary = (query - candidates).chunk(2, -1)
        moduli = (real.square() + imaginary.square()).clamp(min=1e-18).sqrt()
        return -moduli.sum(-1)

    def meet_all(self, query: Tensor, table: Tensor) -> Tensor:
        if self.norm == 2:
            return super().meet_all(query, table)
        return self.meet_in_chunks(query, table)

    def floats_per_pair(self) -> int:
        return 4 if self.norm == 2 else 2 * self.entity.embedding_dim

    def penalty(self, batch: Tensor) -> Tensor | float:
        if not self.options.n3:
            return 0.0
        real, imaginary = self.entity(batch[:, 2]).chunk(2, -1)
        return self.options.n3 * n3_penalty(real.square() + imaginary.square()) / len(batch)
