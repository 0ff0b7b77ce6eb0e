"""CapsE: capsules on top of ConvKB's feature maps."""

import torch
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.models.base import LARGEST_SIZE
from kgc_core.models.convkb import FilterModel, OneShapeOptions


class CapsEOptions(OneShapeOptions):
    capsule: int = Field(10, ge=1, le=LARGEST_SIZE, description="Length of the output capsule.")


class CapsE(FilterModel):
    """Each row of ConvKB's feature maps is a capsule; they vote for one, whose length is f.

    Nguyen et al. 2019. As in their code, one round of routing leaves all couplings at 1, and a
    lower f is better. So a triple that switches every filter off gets the best score there is.
    """

    options_type = CapsEOptions

    def __init__(self, graph: Graph, options: CapsEOptions) -> None:
        super().__init__(graph, options)
        shape = options.dim, options.filters[0], options.capsule
        self.votes = nn.Parameter(0.01 * torch.randn(shape))

    def score(self, head: Tensor, relation: Tensor, tail: Tensor) -> Tensor:
        vectors = torch.broadcast_tensors(head, relation, tail)
        (maps,) = self.features(self.image(*vectors))
        capsules = maps[0].permute(2, 1, 0)  # (N, k, filters)
        length = torch.linalg.vector_norm(capsules, dim=2, keepdim=True)
        squashed = capsules * (length / (1 + length.square()))
        output = squashed.flatten(1) @ self.votes.flatten(0, 1)  # (N, capsule)
        squared_length = output.square().sum(1)
        f = squared_length / (1 + squared_length)  # the output capsule's length, once squashed
        return -f.view(vectors[0].shape[:-1])

    def ranking_cost(self) -> float:
        return 3 * super().ranking_cost()

    def penalty(self, batch: Tensor) -> Tensor:
        return self.options.l2 / 2 * self.votes.square().sum()
