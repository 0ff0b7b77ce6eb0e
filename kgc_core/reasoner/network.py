"""The network that weighs evidence: a sum of one small network for each kind.

score = sum over kinds of w . ReLU(scale_r * (W [kind's figures, context]) + shift_r)

The last part sees the context alone. Each figure enters three times: as a logarithm, against the
best in the query's shortlist, and as its share of the shortlist's total.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from kgc_core.reasoner import columns
from kgc_core.reasoner.evidence import CONTEXT_COUNT

#: Added before a logarithm is taken, and so about the smallest figure that matters.
FLOOR = 1e-5
CANDIDATE = "candidate"


class Totals(NamedTuple):
    """Each figure's maximum and sum (..., 1, F) over a shortlist."""

    best: Tensor
    total: Tensor

    @classmethod
    def of(cls, figures: Tensor) -> "Totals":
        """Return those of figures (Q, K, F)."""
        return cls(figures.amax(1, keepdim=True), figures.sum(1, keepdim=True))


class Weighing(nn.Module):
    """Scores candidates from their figures and context, with `width` hidden units a part."""

    def __init__(self, num_relations: int, max_length: int, width: int) -> None:
        super().__init__()
        self.kinds = columns.kinds(max_length)
        self.part_names = [*self.kinds, CANDIDATE]
        hidden = len(self.part_names) * width
        self.width, self.figure_count = width, columns.evidence_count(max_length)
        sizes = [kind.stop - kind.start for kind in self.kinds.values()]
        self.evidence = nn.ParameterList(
            torch.randn(width, 3, size) / (9 * size) ** 0.5 for size in sizes
        )
        self.context = nn.Linear(2 * CONTEXT_COUNT, hidden)
        self.by_relation = nn.Embedding(2 * num_relations, 2 * hidden)
        nn.init.zeros_(self.by_relation.weight)
        self.output = nn.Parameter(torch.randn(hidden) / hidden**0.5)

    def _first_layer(self) -> Tensor:
        """Return all parts' weights as one matrix (hidden, inputs), with zeros between kinds."""
        weights = self.output.new_zeros(len(self.output), 3, self.figure_count)
        for part, kind in enumerate(self.kinds.values()):
            weights[part * self.width : (part + 1) * self.width, :, kind] = self.evidence[part]
        return torch.cat([weights.flatten(1), self.context.weight], 1)

    def hidden(self, relation: Tensor, figures: Tensor, totals: Totals, context: Tensor) -> Tensor:
        """Return the hidden units (Q, K, hidden) for relations (Q,) and figures (Q, K, F)."""
        logs = (figures + FLOOR).log()
        inputs = [
            (logs + 7) / 3,
            (logs - (totals.best + FLOOR).log()) / 3 + 1,
            (figures / (totals.total + FLOOR)).clamp(max=1).sqrt() * 4,
            (context + 1e-3).log() / 3,
            context / (context + 1) * 2,
        ]
        scale, shift = self.by_relation(relation).chunk(2, -1)
        linear = torch.cat(inputs, -1) @ self._first_layer().T
        bias = (self.context.bias + shift)[:, None]
        return torch.addcmul(bias, linear, 1 + scale[:, None]).relu_()

    def forward(self, relation: Tensor, figures: Tensor, totals: Totals, context: Tensor) -> Tensor:
        """Return the scores (Q, K)."""
        return self.hidden(relation, figures, totals, context) @ self.output

    def parts(self, relation: Tensor, figures: Tensor, totals: Totals, context: Tensor) -> Tensor:
        """Return (Q, K, parts), which add up to the scores.

        A kind's part is what its evidence adds to having none of that kind. All that the network
        would give without evidence is in the last part.
        """
        with_evidence, without = (
            (self.hidden(relation, x, totals, context) * self.output)
            .unflatten(-1, (len(self.part_names), -1))
            .sum(-1)
            for x in (figures, torch.zeros_like(figures))
        )
        added = (with_evidence - without)[..., :-1]
        return torch.cat([added, without.sum(-1, keepdim=True)], -1)
