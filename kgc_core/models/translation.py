"""Relations as translations."""

from importlib import import_module

import torch
from pydantic import Field
from torch import Tensor, nn

from kgc_core import kernels
from kgc_core.data.graph import Graph
from kgc_core.models.base import Options, TripleModel


class TransEOptions(Options):
    norm: int = Field(1, ge=1, le=2, description="1 for Manhattan distance, 2 for Euclidean.")


class TransE(TripleModel):
    """A relation moves the head to the tail: -||h + r - t||.

    Bordes et al. 2013. Entities are kept inside the unit ball, where the paper puts them on
    its surface.
    """

    options_type = TransEOptions

    def __init__(self, graph: Graph, options: TransEOptions) -> None:
        super().__init__(graph, options, inverse_relations=False)
        self.norm = options.norm

    def score(self, head: Tensor, relation: Tensor, tail: Tensor) -> Tensor:
        difference = head + relation - tail
        return -(difference.abs().sum(-1) if self.norm == 1 else difference.norm(dim=-1))

    def _steps(self, relation: Tensor) -> Tensor:
        """(B, k): r, or for a head query -r, as h + r is as far from t as t - r is from h."""
        count = self.graph.num_relations
        return self.relation(relation % count) * torch.where(relation < count, 1.0, -1.0)[:, None]

    def score_candidates(self, entity: Tensor, relation: Tensor, candidates: Tensor) -> Tensor:
        return self.score(self.entity(entity)[:, None], self._steps(relation)[:, None], candidates)

    def score_all(self, entity: Tensor, relation: Tensor) -> Tensor:
        if self.device.type == "mps":  # where cdist holds every difference at once
            return super().score_all(entity, relation)
        target = self.entity(entity) + self._steps(relation)
        if self.device.type == "cpu" and kernels.wanted():
            out = torch.empty(len(target), self.graph.num_entities)
            distances = import_module("kgc_core.kernels.candidates").distances
            distances(self.entity.weight, target, self.norm, out)
            return out.neg_()
        exact = "donot_use_mm_for_euclid_dist"
        return -torch.cdist(target, self.entity.weight, p=self.norm, compute_mode=exact)

    def in_unit_ball(self) -> list[nn.Embedding]:
        return [self.entity]
