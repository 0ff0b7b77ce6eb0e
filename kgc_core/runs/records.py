"""The two JSON files of a run folder: what was asked for, and how far it has come."""

import hashlib
import json
from operator import not_
from typing import Any, Literal

from pydantic import BaseModel, Field

FORMAT = 1

Status = Literal["queued", "running", "done", "stopped", "interrupted", "failed"]
Metric = Literal["mrr", "hits@10"]
ACTIVE = ("queued", "running")


def run_key(
    fingerprint: str, model: str, settings: dict[str, Any], start: dict[str, Any] | None
) -> str:
    """Equal for runs that would compute the same thing, whatever they are called."""
    content = [fingerprint, model, settings, start]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Record(BaseModel):
    """run.json, which never changes. `id` tells a run from an earlier one of the same name.

    A `received` run was trained by someone else, so no other run reuses it or starts from it.
    """

    format: int = FORMAT
    id: str = Field(pattern="^[0-9a-f]{32}$")  # it becomes part of file names
    created: str
    dataset: str
    fingerprint: str
    preset: str
    model: str
    settings: dict[str, Any]
    start: dict[str, Any] | None
    parameters: int = Field(ge=0, lt=2**63)
    versions: dict[str, str]
    received: bool = Field(False, exclude_if=not_)

    @property
    def key(self) -> str:
        return run_key(self.fingerprint, self.model, self.settings, self.start)


class Line(BaseModel):
    """One epoch of history."""

    epoch: int
    loss: float
    valid_mrr: float | None
    valid_hits10: float | None = Field(default=None, exclude_if=lambda hits: hits is None)


class State(BaseModel):
    """status.json. `mrr` is of the `queries` ranked, which are `sampled` or the whole test set.

    A run without test facts is done with no `mrr`. `seconds` include `warm_seconds`, which were
    spent on the warm start or waiting for it.
    """

    status: Status = "queued"
    device: str = "auto"
    hardware: str = Field(default="", exclude_if=not_)
    phase: str = ""
    progress: float = 0
    seconds: float = 0
    warm_seconds: float = 0
    seconds_left: float | None = None
    error: str | None = None
    advice: str = Field(default="", exclude_if=not_)
    warm_start: str | None = None
    best_epoch: int | None = None
    split: str = "test"
    queries: int | None = None
    sampled: bool = False
    mrr: float | None = None
    history: list[Line] = []

    def curve(self, metric: Metric) -> dict[int, float]:
        """Validation scores by epoch."""
        scores = {x.epoch: x.valid_mrr if metric == "mrr" else x.valid_hits10 for x in self.history}
        return {epoch: score for epoch, score in scores.items() if score is not None}

    @property
    def activity(self) -> str:
        """What a running run is doing, and for how much longer."""
        if self.seconds_left is None:
            return self.phase
        return f"{self.phase}, about {duration(self.seconds_left)} left"


def duration(seconds: float) -> str:
    """A rough length of time, in the unit that suits it."""
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"
