"""Methods without epochs, for sweeps and their worker processes to import."""

from pydantic import Field

from kgc_core.models.frequency import FrequencyPredictor
from kgc_core.models.method import Method
from kgc_core.settings import RunSettings


class CapSettings(RunSettings):
    cap: int = Field(1, ge=1, description="The most that a count can be.")


class CappedPredictor(FrequencyPredictor):
    def __init__(self, graph, cap):
        super().__init__(graph)
        self.cap = cap

    def scores(self, entity, relation):
        return super().scores(entity, relation).clamp(max=self.cap)


class Capped(Method):
    """The frequency baseline, with ties among all counts from `cap` up."""

    settings_type = CapSettings

    def fit(self, settings, graph, context):
        return CappedPredictor(graph, settings.cap)

    def load(self, settings, graph, state):
        return CappedPredictor(graph, settings.cap)
