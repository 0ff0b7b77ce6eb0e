"""The network that weighs a candidate's evidence, under the directed relation r.

hidden = ReLU((1 + scale_r) * W [figures, context] + shift_r)
score  = u . hidden + v . ReLU(V hidden)

Each figure enters three times: as a logarithm, against the best in the query's shortlist, and as
its share of the shortlist's total.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kgc_core.reasoner.roles import COUNTS

#: Added before a logarithm is taken, and so about the smallest figure that matters.
FLOOR = 1e-5


class Inputs(NamedTuple):
    """What the network sees of K candidates for each of Q queries."""

    relation: Tensor  # (Q,)
    figures: Tensor  # (Q, K, F)
    best: Tensor  # (Q, 1, F): the maximum over the query's shortlist
    total: Tensor  # (Q, 1, F): the sum over it
    context: Tensor  # (Q, K, COUNTS + profile size)

    @classmethod
    def of_shortlists(cls, relation: int, figures: Tensor, context: Tensor) -> "Inputs":
        """Return the inputs for whole shortlists of one directed relation."""
        best, total = figures.amax(1, keepdim=True), figures.sum(1, keepdim=True)
        return cls(torch.full((len(figures),), relation), figures, best, total, context)


class Weighing(nn.Module):
    """Scores candidates. Figures that it is not given, those of longer paths, count as 0."""

    def __init__(self, num_relations: int, figures: int, profile: int, width: int) -> None:
        super().__init__()
        self.figure_count, self.profile_size = figures, profile
        self.first = nn.Linear(3 * figures + 2 * COUNTS + profile, width)
        self.by_relation = nn.Embedding(2 * num_relations, 2 * width)
        nn.init.zeros_(self.by_relation.weight)
        self.second = nn.Linear(width, (width + 1) // 2)
        self.from_first = nn.Linear(width, 1)
        self.from_second = nn.Linear((width + 1) // 2, 1, bias=False)

    def _features(self, inputs: Inputs) -> Tensor:
        _, figures, best, total, context = inputs
        if missing := self.figure_count - figures.shape[-1]:
            figures, best, total = (F.pad(x, (0, missing)) for x in (figures, best, total))
        logs, counts = (figures + FLOOR).log() / 3, context[..., :COUNTS]
        features = [
            logs + 7 / 3,
            logs + (1 - (best + FLOOR).log() / 3),
            (figures / (total + FLOOR)).clamp_(max=1).sqrt_() * 4,
            (counts + 1e-3).log() / 3,
            counts / (counts + 1) * 2,
            context[..., COUNTS : COUNTS + self.profile_size],
        ]
        return torch.cat(features, -1)

    def forward(self, inputs: Inputs) -> Tensor:
        """Return the scores (Q, K)."""
        scale, shift = self.by_relation(inputs.relation)[:, None].chunk(2, -1)
        hidden = torch.addcmul(shift, self.first(self._features(inputs)), 1 + scale).relu_()
        return (self.from_first(hidden) + self.from_second(self.second(hidden).relu_()))[..., 0]
