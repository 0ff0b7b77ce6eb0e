"""Another run's opinion as evidence."""

import torch
from torch import Tensor

from kgc_core.models.predictor import Predictor
from kgc_core.reasoner.queries import Figure, Queries


class OtherScores:
    """Gives the other run's probability of a candidate, among those that are no known answer.

    Its fourth root follows, which tells the unlikely ones apart. That run cannot forget a fact, so
    it speaks for a known answer that is hidden.
    """

    FIGURES = Figure("other run", 2), Figure("other run")

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

    @torch.no_grad()
    def __call__(self, queries: Queries) -> list[Tensor]:
        entity = torch.from_numpy(queries.entities).long().to(self.predictor.device)
        scores = self.predictor.scorer(entity)(entity, torch.full_like(entity, queries.relation))
        logs = self.predictor.log_probabilities(scores).cpu().T
        logs = logs.masked_fill(queries.answers() > 0, -1e9).log_softmax(0)
        return [logs.exp(), (logs / 4).exp()]
