"""A running run's heartbeat: it writes the status, says how long is left, and hears a stop."""

import time
from collections.abc import Callable
from dataclasses import astuple, fields
from typing import Any

from kgc_core.methods.estimate import Estimate
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.records import State

Listener = Callable[[State], None]

PHASES = [field.name for field in fields(Estimate)]
BEAT_SECONDS = 0.5
# In the pace of a phase, the forecast counts as much as having seen this share of it.
_FORECAST_WEIGHT = 0.02


class StopRequested(Exception):
    """The user, or a sweep, asked the run to stop. A message goes to the run's log."""


class Progress:
    """Writes a running run's status, with an estimate of the time that is left.

    That is the forecast at first, and more and more the pace seen in the phase so far.
    """

    def __init__(self, folder: RunFolder, listener: Listener | None) -> None:
        self.folder = folder
        self.listener = listener
        self.forecast = Estimate()
        self._began = time.monotonic() - folder.stored_state().seconds
        self._last_beat = 0.0
        self._pending: dict[str, Any] = {}

    @property
    def seconds(self) -> float:
        """The time spent on the run, also before it was stopped and resumed."""
        return time.monotonic() - self._began

    @property
    def warm_seconds(self) -> float:
        """The part of `seconds` that went on parent runs."""
        return self.state().warm_seconds

    def state(self) -> State:
        """Return the state as the next write will leave it."""
        return State(**self.folder.stored_state().model_dump() | self._pending)

    def note(self, **changes: Any) -> None:
        """Change the status with the next write."""
        self._pending |= changes

    def write(self, **changes: Any) -> None:
        """Write the status now. That is no beat, so it never puts off the check for a stop."""
        state = self.folder.update(**self._pending | changes, seconds=round(self.seconds, 1))
        self._pending = {}
        if self.listener:
            self.listener(state)

    def phase(self, name: str, done_before: float = 0) -> Callable[[float], None]:
        """Enter a phase. Call the result, as often as you like, with the share that is done."""
        began = time.monotonic()
        planned, *later = astuple(self.forecast)[PHASES.index(name) :]

        def advance(done: float) -> None:
            now = time.monotonic()
            if now - self._last_beat < BEAT_SECONDS:
                return
            self._last_beat = now
            if self.folder.stop_requested:
                raise StopRequested
            seconds_seen = now - began + _FORECAST_WEIGHT * planned
            share_seen = max(0, done - done_before) + _FORECAST_WEIGHT
            pace = seconds_seen / share_seen
            left = pace * (1 - done) + sum(later)
            share = self.seconds / (self.seconds + left)
            self.write(phase=name.replace("_", " "), progress=share, seconds_left=round(left, 1))

        self._last_beat = 0
        advance(done_before)
        return advance
