"""Relations as translations."""

import torch
from pydantic import Field
from torch import Tensor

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

    def score_all(self, entity: Tensor, relation: Tensor) -> Tensor:
        """Distances from h + r, or for a head query from t - r, to every entity."""
        steps = torch.cat([self.relation.weight, -self.relation.weight])
        target = self.entity(entity) + steps[relation]
        exact = "donot_use_mm_for_euclid_dist"
        return -torch.cdist(target, self.entity.weight, p=self.norm, compute_mode=exact)

    def constrain(self) -> None:
        table = self.entity.weight.data
        table /= table.norm(dim=1, keepdim=True).clamp(min=1)
