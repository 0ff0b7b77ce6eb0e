"""The two JSON files of a run folder: what was asked for, and how far it has come."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from kgc_core.methods.aids import aids_of
from kgc_core.methods.origin import Origin
from kgc_core.methods.recipe import Other, Recipe
from kgc_core.methods.registry import OUTSIDE
from kgc_core.settings import Metric

FORMAT = 2

Status = Literal["queued", "running", "done", "stopped", "interrupted", "failed"]
ACTIVE = ("queued", "running")


class Record(BaseModel):
    """run.json, which never changes: all that the run was made with.

    `id` tells a run from an earlier one of the same name. A `received` run was trained by someone
    else, so no other run reuses it or starts from it. A run from `outside` has no preset, and its
    number of parameters is not known.
    """

    format: int = FORMAT
    id: str = Field(pattern="^[0-9a-f]{32}$")  # it becomes part of file names
    created: str
    dataset: str
    fingerprint: str
    preset: str
    model: str
    revision: int = Field(ge=1, lt=2**31)
    settings: dict[str, Any]
    parents: list[Recipe]
    texts: str = Field(default="", exclude_if=lambda texts: not texts)
    other: Other | None = Field(default=None, exclude_if=lambda other: not other)
    parameters: int = Field(ge=0, lt=2**63)
    versions: dict[str, str]
    received: bool = False

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if self.model == OUTSIDE:
            Origin(**self.settings)
        return self

    @property
    def outside(self) -> Origin | None:
        """How the run came in, if its model was trained with other software."""
        return Origin(**self.settings) if self.model == OUTSIDE else None

    @property
    def recipe(self) -> Recipe:
        return Recipe(**{key: getattr(self, key) for key in Recipe.model_fields})

    @property
    def aids(self) -> str:
        """The label that goes with its figures, such as "uses text", or "" for none."""
        return aids_of(self.recipe, self.dataset)

    @property
    def key(self) -> str:
        """Equal for runs that would compute the same thing, whatever they are called."""
        return self.recipe.key(self.fingerprint)


class EpochRecord(BaseModel):
    """One epoch of a learning curve. Hits@10 is there only if the run selects by it."""

    epoch: int
    loss: float
    valid_mrr: float | None = None
    valid_hits10: float | None = None


class State(BaseModel):
    """status.json. `mrr` is of the `queries` ranked, which are `sampled` or the whole test set.

    A run without test facts is done with no `mrr`. `seconds` include `warm_seconds`, which were
    spent on parent runs or waiting for them; `warm_start` names the last of those. `valid` has the
    scores of a method that validates no epochs. `weights_checksum` ties the results to the weights.
    """

    status: Status = "queued"
    device: str = "auto"
    hardware: str = ""
    phase: str = ""
    progress: float = 0
    seconds: float = 0
    warm_seconds: float = 0
    seconds_left: float | None = None
    error: str | None = None
    advice: str = ""
    warm_start: str | None = None
    best_epoch: int | None = None
    split: str = "test"
    queries: int | None = None
    sampled: bool = False
    mrr: float | None = None
    weights_checksum: int | None = None
    valid: dict[Metric, float] = {}
    history: list[EpochRecord] = []

    def curve(self, metric: Metric) -> dict[int, float]:
        """Return the validation scores by epoch. A method without epochs has one, under 0."""
        if metric in self.valid:
            return {0: self.valid[metric]}
        scores = {
            record.epoch: record.valid_mrr if metric == "mrr" else record.valid_hits10
            for record in self.history
        }
        return {epoch: score for epoch, score in scores.items() if score is not None}

    @property
    def activity(self) -> str:
        """What a running run is doing, and for how much longer."""
        if self.seconds_left is None:
            return self.phase
        return f"{self.phase}, about {duration(self.seconds_left)} left"


def duration(seconds: float) -> str:
    """Return a rough length of time, in the unit that suits it."""
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
