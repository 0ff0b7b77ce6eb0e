"""One run's folder: its records, its lock, and what may be done to it in each status."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kgc_core import access, files
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, is_out_of_memory
from kgc_core.locks import BusyError, holding, is_held
from kgc_core.runs.migration import upgrade_record
from kgc_core.runs.records import ACTIVE, FORMAT, Record, State

if TYPE_CHECKING:
    from kgc_core.models.method import Method

RECORD, STATUS, LOG = "run.json", "status.json", "log.txt"
WEIGHTS, RESUME = "weights.safetensors", "resume.safetensors"
#: A copy of the weights of the run whose scores this one uses.
OTHER_WEIGHTS = "other.safetensors"
COUNTS, PROFILES = "counts.parquet", "profiles.parquet"
EVALUATIONS = "evaluations"
STOP = "stop"

# Readers take a lock for an instant to see whether it is free, so a taker has to wait a little.
LOCK_WAIT = 2


@dataclass(frozen=True)
class RunFolder:
    """A run on disk. It caches nothing, since other processes change the files."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def shipped(self) -> bool:
        return self.path.parent == files.EXAMPLES

    @property
    def has_weights(self) -> bool:
        return (self.path / WEIGHTS).exists()

    @contextmanager
    def reading(self, file: str) -> Iterator[Path]:
        """Yield the file's path. Whatever goes wrong in parsing it is reported as damage."""
        try:
            yield self.path / file
        except PermissionError as error:
            raise KgcError(f"The run {self.name!r} cannot be read: permission denied.") from error
        except Exception as error:
            if isinstance(error, KgcError) or is_out_of_memory(error):
                raise
            if not self.path.exists():
                raise KgcError(f"The run {self.name!r} has been deleted.") from error
            fault = "cannot be read" if (self.path / file).exists() else "is missing"
            raise KgcError(f"The run {self.name!r} is damaged: {file} {fault}.") from error

    def record(self) -> Record:
        """Return run.json, in the present format."""
        with self.reading(RECORD) as path:
            stored = json.loads(files.read_bytes(path))
            if stored["format"] > FORMAT:
                raise KgcError(f"The run {self.name!r} needs a newer version of KGC Explorer.")
            if stored["format"] == 1:
                stored = upgrade_record(stored)
            return Record(**stored)

    def method_and_settings(self) -> tuple["Method", Any]:
        """Return the run's method, whose code this loads, and its settings as that takes them."""
        recipe = self.record().recipe
        try:
            return recipe.method, recipe.parsed
        except KgcError as error:
            raise KgcError(f"The run {self.name!r} cannot be opened. {error}") from None

    def check_data(self, data: Dataset) -> None:
        """Refuse a dataset that has other facts, or texts, than the run was made with."""
        record = self.record()
        if record.fingerprint != data.fingerprint:
            raise KgcError(
                f"The run {self.name!r} was trained on other facts than {data.name} now holds."
            )
        if any(r.texts and r.texts != data.texts_fingerprint for r in record.recipe.family()):
            raise KgcError(
                f"The run {self.name!r} read other names or descriptions than {data.name} now "
                "has: train a new one."
            )

    def require_model(self, action: str) -> None:
        """Refuse a run from outside, whose model is not here. `action` follows "it cannot"."""
        if self.record().outside:
            raise KgcError(
                f"The run {self.name!r} was brought from outside and holds results only, "
                f"so it cannot {action}."
            )

    def require_weights(self) -> None:
        """Refuse a run that has no weights."""
        if self.has_weights:
            return
        if self.record().outside:
            raise KgcError(f"The run {self.name!r} was brought from outside without embeddings.")
        status = self.state().status
        why = ", only results" if status == "done" else f" yet ({status})"
        raise KgcError(f"The run {self.name!r} has no weights{why}.")

    def require_unfinished(self) -> None:
        """Refuse a run that has no training left to do."""
        self.require_model("be trained here")
        if self.stored_state().status == "done":
            raise KgcError(f"The run {self.name!r} is already done.")

    def weights_version(self) -> str:
        """Return a text that changes with the weights, also if a new run takes this one's name."""
        path = self.path / WEIGHTS
        return f"{self.record().id}-{path.stat().st_mtime_ns if path.exists() else 0}"

    def stored_state(self) -> State:
        """Return status.json as it stands."""
        with self.reading(STATUS) as path:
            state = State.model_validate_json(files.read_bytes(path))
            if "status" not in state.model_fields_set:
                raise ValueError("no status")
            return state

    def state(self) -> State:
        """Return the stored state, except that a run whose worker has died is interrupted."""
        state = self.stored_state()
        if state.status != "running" or is_held(self._lock_path):
            return state
        latest = self.stored_state()  # it may have ended, or been resumed, in between
        if latest == state:
            latest.status = "interrupted"
        return latest

    def update(self, **changes: Any) -> State:
        """Change the stored state. The caller holds the lock."""
        state = State(**self.stored_state().model_dump() | changes)
        files.write_json(self.path / STATUS, state.model_dump())
        return state

    def log(self, message: str) -> None:
        """Add a line, with the time, to the run's log."""
        with (self.path / LOG).open("a", encoding="utf-8") as file:
            print(f"{datetime.now():%Y-%m-%d %H:%M:%S}  {message}", file=file)

    def claim(self, wait: float = LOCK_WAIT) -> AbstractContextManager[None]:
        """Hold the run's lock, as every change to the run must."""
        access.require_writable("change a run")
        if self.shipped:
            raise KgcError(f"The run {self.name!r} ships with KGC Explorer and cannot be changed.")
        busy = f"The run {self.name!r} is running: wait, or stop it with kgc stop {self.name}."
        return holding(self._lock_path, wait, busy)

    @property
    def _lock_path(self) -> Path:
        """The lock's file, which lies outside the folder so that it can guard a deletion too."""
        return self.path.parent / ".locks" / f"{self.name.casefold()}.lock"

    def stop(self) -> None:
        """Take a run out of the queue, or ask its worker to stop."""
        try:
            with self.claim(wait=0.2):
                if self.stored_state().status in ACTIVE:
                    self.update(status="stopped")
        except BusyError:
            (self.path / STOP).touch()

    @property
    def stop_requested(self) -> bool:
        return (self.path / STOP).exists()

    def reopen(self, device: str | None = None) -> None:
        """Mark an unfinished run as queued again. The caller holds the lock.

        It keeps its device, unless another is given or KGC_DEVICE is there to choose.
        """
        state = self.stored_state()
        if not device and os.environ.get("KGC_DEVICE"):
            device = "auto"
        self.require_unfinished()
        for leftover in (self.path / STOP, *self.path.glob(".*.tmp")):
            leftover.unlink(missing_ok=True)
        self.update(status="queued", error=None, device=device or state.device)
