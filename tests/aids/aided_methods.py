"""Small methods that use each aid."""

from typing import Literal

import torch
from pydantic import Field

from kgc_core.models.base import Ability, Method, Predictor, RunSettings


class AidedSettings(RunSettings):
    hide: Literal["facts", "pairs"] = Field("facts", description="What a fold hides.")
    text: bool = Field(False, description="Whether to read the texts.")
    with_run: str = Field("", description="A run whose scores are added.")
    folds: int = Field(1, description="How many folds.")


class AidedPredictor(Predictor):
    def __init__(self, graph, text, other=None):
        super().__init__(graph)
        self.text, self.other = text, other

    def scores(self, entity, relation):
        scores = self.graph.degree.float()
        if self.text:
            scores = torch.tensor(
                [float(len(a + b)) for a, b in zip(*self.graph.texts, strict=True)]
            )
        scores = scores.repeat(len(entity), 1)
        return scores + self.other.predictor.scores(entity, relation) if self.other else scores


class Aided(Method):
    """A candidate's degree or the length of its texts, plus another run's score."""

    settings_type = AidedSettings

    def fit(self, settings, graph, context):
        return AidedPredictor(graph, settings.text, context.other)

    def load(self, settings, graph, state):
        return AidedPredictor(graph, settings.text)

    def other_run(self, settings):
        return settings.with_run

    def joined(self, predictor, other):
        return AidedPredictor(predictor.graph, predictor.text, other)

    def abilities(self, settings):
        return {Ability.NEW_ENTITIES}
