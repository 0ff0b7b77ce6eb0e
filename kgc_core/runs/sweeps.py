"""A sweep on disk: one JSON file that lists its runs by key. The runs are ordinary ones."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from kgc_core import access, files
from kgc_core.errors import KgcError, lookup
from kgc_core.locks import holding, is_held
from kgc_core.methods.recipe import Recipe
from kgc_core.runs import migration, store, trash
from kgc_core.runs.folder import RECORD, RunFolder
from kgc_core.runs.records import State
from kgc_core.settings import Metric

FORMAT = 2
FOLDER = ".sweeps"
LONGEST_NAME = 70

RunsFrom = Literal["any", "own", "shipped"]
#: Runs that may not exist yet, each as the fingerprint of its facts and its recipe.
Planned = Sequence[tuple[str, Recipe]]


class Point(BaseModel):
    """One run. `settings` are those that the sweep varies, without the seed.

    A `label` stands for the model and settings in tables, where they are no choice to be made.

    A search's trial also has its `round`, and once it is over, an `outcome` and its validation
    scores by epoch. So a search can go on after its trials' runs have been deleted.
    """

    dataset: str
    model: str
    settings: dict[str, Any]
    seed: int
    key: str
    label: str | None = None
    aids: str = ""
    trial: int | None = None
    round: int | None = None
    outcome: Literal["done", "pruned", "failed"] | None = None
    curve: dict[int, float] = {}

    @property
    def score(self) -> float | None:
        """The best of its validation scores."""
        return max(self.curve.values(), default=None)


class SweepRecord(BaseModel):
    """A sweep's file: its runs, and in `spec` what was asked for, so that it can start again.

    `runs_from` says whose runs count as done: a check of the shipped runs must not reuse them.
    `command` is the one that trains its runs, if that is not `kgc sweep` or `kgc tune`.
    """

    format: int = FORMAT
    name: str
    kind: Literal["grid", "search"]
    metric: Metric
    spec: dict[str, Any]
    runs_from: RunsFrom = "any"
    command: str = ""
    points: list[Point] = []

    @property
    def trials(self) -> list[Point]:
        return [point for point in self.points if point.trial is not None]

    @property
    def best_trial(self) -> Point | None:
        done = [point for point in self.trials if point.outcome == "done"]
        return max(done, key=lambda point: point.score or 0, default=None)


def own_dir() -> Path:
    """Return the folder of the user's sweeps."""
    return files.runs_dir() / FOLDER


def paths() -> dict[str, Path]:
    """Return each sweep's file by name: the user's, the newest first, then the shipped ones.

    A read-only app has the shipped ones only.
    """
    own = [] if access.read_only() else own_dir().glob("[!.]*.json")
    found = {path.stem: path for path in sorted(own, key=lambda path: -path.stat().st_mtime)}
    for path in sorted((files.EXAMPLES / FOLDER).glob("*.json")):
        found.setdefault(path.stem, path)
    return found


def load_shipped(name: str) -> SweepRecord:
    """Return a shipped sweep, even if a sweep of the user's has its name."""
    return _read(files.EXAMPLES / FOLDER / f"{name}.json")


def load(name: str, planned: Planned = ()) -> SweepRecord:
    """Return a sweep by name. One of format 1 recognises the `planned` runs as its own too."""
    return _read(paths()[lookup("sweep", name, paths())], planned)


@lru_cache(4096)
def _key_change(folder: RunFolder, modified: int) -> dict[str, str]:
    """Return a run's `migration.key_change`. `modified` serves only as part of the cache's key."""
    record = folder.record()
    return migration.key_change(record.fingerprint, record.recipe)


def _new_keys(planned: Planned) -> dict[str, str]:
    """Return today's key by format 1's, for the planned runs and all stored or deleted ones."""
    keys: dict[str, str] = {}
    for fingerprint, recipe in planned:
        keys |= migration.key_change(fingerprint, recipe)
    for folder in [*store.all_folders(), *map(RunFolder, trash.everything())]:
        with suppress(KgcError, OSError):
            keys |= _key_change(folder, (folder.path / RECORD).stat().st_mtime_ns)
    return keys


def _read(path: Path, planned: Planned = ()) -> SweepRecord:
    try:
        stored = json.loads(files.read_bytes(path))
        if stored["format"] > FORMAT:
            raise KgcError(f"The sweep {path.stem!r} needs a newer version of KGC Explorer.")
        if stored["format"] == 1:
            stored = migration.upgrade_sweep(stored, _new_keys(planned))
        return SweepRecord(**stored | {"name": path.stem})
    except PermissionError:
        raise KgcError(f"The sweep {path.stem!r} cannot be read: permission denied.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise KgcError(f"The sweep {path.stem!r} is damaged: {path} cannot be read.") from None


def save(sweep: SweepRecord, folder: Path | None = None) -> None:
    """Write a sweep's file, by default among the user's own."""
    access.require_writable("start a sweep")
    folder = folder or own_dir()
    folder.mkdir(parents=True, exist_ok=True)
    content = sweep.model_dump(mode="json", exclude_defaults=True) | {"format": FORMAT}
    files.write_json(folder / f"{sweep.name}.json", content)


def stored_as(name: str, planned: Planned = ()) -> SweepRecord | None:
    """Return `load`, or None if there is no such sweep."""
    return load(name, planned) if name.casefold() in map(str.casefold, paths()) else None


def name_for(stem: str, is_same: Callable[[SweepRecord], bool], planned: Planned = ()) -> str:
    """Return the stem, numbered if a different sweep has it."""
    numbered = (f"{stem[: LONGEST_NAME - 4]}-{number}" for number in count(2))
    for name in chain([stem[:LONGEST_NAME].rstrip(".")], numbered):
        with suppress(KgcError):
            other = stored_as(name, planned)
            if other is None or is_same(other):
                break
    return name


def claim(name: str) -> AbstractContextManager[None]:
    """Hold the sweep's lock, so that only one process at a time runs it."""
    access.require_writable("start a sweep")
    busy = f"The sweep {name!r} is running already."
    return holding(_lock_path(name), 0.5, busy)


def is_running(name: str) -> bool:
    """Return whether a living process runs the sweep."""
    return is_held(_lock_path(name))


def _lock_path(name: str) -> Path:
    return own_dir() / f".{name.casefold()}.lock"


def forget(name: str) -> str:
    """Remove a sweep's file, and return its name. Its runs stay."""
    name = lookup("sweep", name, paths())
    path = paths()[name]
    if path.parent != own_dir():
        raise KgcError(f"The sweep {name!r} ships with KGC Explorer and cannot be changed.")
    with claim(name):
        path.unlink()
    return name


def runs_by_key(runs_from: RunsFrom = "any") -> dict[str, tuple[RunFolder, State]]:
    """Return the runs that a sweep may reuse, by key: never someone else's.

    Of equal runs, it is the first that is done, or else the first.
    """
    found: dict[str, tuple[RunFolder, State]] = {}
    done_first = sorted(store.readable_runs(), key=lambda run: run[2].status != "done")
    for folder, record, state in done_first:
        if record.received or record.outside:
            continue
        owner = "shipped" if folder.shipped else "own"
        if runs_from in ("any", owner):
            found.setdefault(record.key, (folder, state))
    return found


def done_keys(runs_from: RunsFrom = "any") -> set[str]:
    """Return the keys of the done runs that a sweep may reuse."""
    return {key for key, (_, state) in runs_by_key(runs_from).items() if state.status == "done"}
