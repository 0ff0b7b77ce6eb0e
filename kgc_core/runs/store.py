"""All the runs there are: finding, listing and creating their folders."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from filelock import FileLock

from kgc_core import access, files
from kgc_core.errors import KgcError, lookup
from kgc_core.locks import remove_abandoned, temporary_folder
from kgc_core.runs.folder import RECORD, STATUS, RunFolder
from kgc_core.runs.records import Record, State

_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9_-])?")
_RESERVED = re.compile(r"examples|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_SCRATCH = ".open-"

LISTING = ["name", "dataset", "model", "preset", "status", "mrr", "seconds", "shipped", "error"]


#: Given a run with the same key as a new one, whether it will do in the new one's stead.
Reuse = Callable[[RunFolder, State], bool]


def never(folder: RunFolder, state: State) -> bool:
    """Accept no run for reuse."""
    return False


def _folders_in(parent: Path) -> list[RunFolder]:
    paths = sorted(parent.glob("[!.]*")) if parent.is_dir() else []
    return [RunFolder(path) for path in paths if path.is_dir() and path != files.EXAMPLES]


def all_folders() -> list[RunFolder]:
    """The user's runs, then the shipped ones. A user's run hides a shipped one of its name."""
    own = [folder for folder in _folders_in(files.runs_dir()) if access.may_show(folder.name)]
    taken = {folder.name.casefold() for folder in own}
    return own + [f for f in _folders_in(files.EXAMPLES) if f.name.casefold() not in taken]


def find_folder(name: str) -> RunFolder:
    folders = {folder.name: folder for folder in all_folders()}
    return folders.get(name) or folders[lookup("run", name, folders)]


def readable_runs() -> Iterator[tuple[RunFolder, Record, State]]:
    for folder in all_folders():
        with suppress(KgcError):
            yield folder, folder.record(), folder.state()


def describe(folder: RunFolder) -> dict[str, Any]:
    """A run's line in a listing. One that cannot be read is failed, with the reason."""
    row = dict.fromkeys(LISTING) | {"name": folder.name, "shipped": folder.shipped}
    try:
        row |= folder.record().model_dump(include=set(LISTING))
        state = folder.state()
    except KgcError as error:
        return row | {"status": "failed", "error": str(error)}
    whole_test_set = state.status == "done" and not state.sampled
    return (
        row
        | state.model_dump(include=set(LISTING))
        | {"mrr": state.mrr if whole_test_set else None}
    )


def naming_lock() -> FileLock:
    """The lock to hold from choosing a name until the folder bears it."""
    return FileLock(files.runs_dir() / ".locks" / ".create.lock")


def scratch() -> AbstractContextManager[Path]:
    """Return a temporary folder beside the runs, in which to put one together."""
    return temporary_folder(files.runs_dir(), _SCRATCH)


def remove_leftovers() -> None:
    """Remove the temporary folders that killed processes left beside the runs."""
    remove_abandoned(files.runs_dir(), _SCRATCH)


def usual_name(dataset: str, model: str) -> str:
    """A plug-in's module is left out."""
    return f"{dataset}-{re.sub('[^a-z0-9-]+', '_', model.rpartition(':')[2].lower())}"[:74]


def free_name(stem: str) -> str:
    """The stem, numbered if it is taken."""
    paths = chain(files.runs_dir().iterdir(), files.EXAMPLES.glob("*"))
    taken = {path.name.casefold() for path in paths}
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if name.casefold() not in taken)


def move_in(path: Path, name: str) -> RunFolder:
    folder = RunFolder(files.runs_dir() / name)
    with folder.claim():  # the worker of a folder that was deleted by hand may live on
        files.rename(path, folder.path)
    return folder


def check_name(name: str, kind: str = "run", longest: int = 80) -> None:
    fits = isinstance(name, str) and len(name) <= longest and _NAME.fullmatch(name)
    if not fits or _RESERVED.fullmatch(name):
        raise KgcError(
            f"{name!r} cannot name a {kind}: use up to {longest} letters (A to Z), digits, dots, "
            "hyphens and underscores, and no reserved word such as 'examples' or 'con'."
        )


def create_folder(
    record: Record,
    name: str | None = None,
    stem: str | None = None,
    reuse: Reuse = never,
) -> RunFolder:
    """A new queued run under the name, or under the stem and a number. It never replaces one.

    If `reuse` accepts a run with the same key, that run is returned instead.
    """
    access.require_writable("train")
    if name is not None:
        check_name(name)
    key = record.key
    with naming_lock():
        for folder, other, state in readable_runs():
            if other.key == key and not other.received and reuse(folder, state):
                return folder
        free = free_name(name or stem or usual_name(record.dataset, record.model))
        if name not in (None, free):
            raise KgcError(f"There is already a run called {name!r}: choose another name.")
        with scratch() as parent:
            draft = parent / "run"
            draft.mkdir()
            files.write_json(draft / RECORD, record.model_dump())
            files.write_json(draft / STATUS, State().model_dump())
            return move_in(draft, free)
