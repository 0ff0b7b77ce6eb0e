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
from kgc_core.methods.recipe import Other
from kgc_core.runs.folder import OTHER_WEIGHTS, RECORD, STATUS, WEIGHTS, RunFolder
from kgc_core.runs.records import Record, State

_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9_-])?")
_RESERVED = re.compile(r"examples|(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_SCRATCH = ".open-"

LISTING = [
    *("name", "dataset", "model", "preset", "status", "mrr", "aids", "seconds"),
    *("shipped", "outside", "error"),
]

#: Given a run with the same key as a new one, whether it will do in the new one's stead.
Reuse = Callable[[RunFolder, State], bool]


def never(folder: RunFolder, state: State) -> bool:
    """Accept no run for reuse."""
    return False


def _folders_in(parent: Path) -> list[RunFolder]:
    paths = sorted(parent.glob("[!.]*")) if parent.is_dir() else []
    return [RunFolder(path) for path in paths if path.is_dir() and path != files.EXAMPLES]


def all_folders() -> list[RunFolder]:
    """Return the user's runs, then the shipped ones whose names the user's have not taken."""
    own = [folder for folder in _folders_in(files.runs_dir()) if access.may_show(folder.name)]
    taken = {folder.name.casefold() for folder in own}
    shipped = _folders_in(files.EXAMPLES)
    return own + [folder for folder in shipped if folder.name.casefold() not in taken]


def find_folder(name: str) -> RunFolder:
    """Return the run of that name, in any letter case."""
    folders = {folder.name: folder for folder in all_folders()}
    return folders.get(name) or folders[lookup("run", name, folders)]


def readable_runs() -> Iterator[tuple[RunFolder, Record, State]]:
    """Yield each run with its record and state, passing over the damaged ones."""
    for folder in all_folders():
        with suppress(KgcError):
            yield folder, folder.record(), folder.state()


def describe(folder: RunFolder) -> dict[str, Any]:
    """Return a run's row in a listing. One that cannot be read is failed, with the reason."""
    row: dict[str, Any] = dict.fromkeys(LISTING)
    row |= {"name": folder.name, "shipped": folder.shipped, "outside": False, "aids": ""}
    try:
        record = folder.record()
        row |= {"dataset": record.dataset, "model": record.model, "aids": record.aids}
        if record.outside:
            row["outside"] = True
        else:
            row["preset"] = record.preset
        state = folder.state()
    except KgcError as error:
        return row | {"status": "failed", "error": str(error)}
    row |= {"status": state.status, "error": state.error}
    if state.status == "done" and not state.sampled:
        row["mrr"] = state.mrr
    if not record.outside:
        row["seconds"] = state.seconds
    return row


def naming_lock() -> FileLock:
    """Return the lock to hold from choosing a name until the folder bears it."""
    return FileLock(files.runs_dir() / ".locks" / ".create.lock")


def scratch() -> AbstractContextManager[Path]:
    """Return a temporary folder beside the runs, in which to put one together."""
    return temporary_folder(files.runs_dir(), _SCRATCH)


def remove_leftovers() -> None:
    """Remove the temporary folders that killed processes left beside the runs."""
    remove_abandoned(files.runs_dir(), _SCRATCH)


def usual_name(dataset: str, model: str) -> str:
    """Return DATASET-MODEL, without a plug-in's module, and short enough to take a number."""
    without_module = model.rpartition(":")[2]
    plain_model = re.sub("[^a-z0-9-]+", "_", without_module.lower())
    return f"{dataset}-{plain_model}"[:74]


def free_name(stem: str) -> str:
    """Return the stem, numbered if it is taken."""
    paths = chain(files.runs_dir().iterdir(), files.EXAMPLES.glob("*"))
    taken = {path.name.casefold() for path in paths}
    names = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(name for name in names if name.casefold() not in taken)


def require_free(name: str) -> None:
    """Refuse a name that no run can have, or that one has. The caller holds the naming lock."""
    check_name(name)
    if free_name(name) != name:
        raise KgcError(f"There is already a run called {name!r}: choose another name.")


def move_in(path: Path, name: str) -> RunFolder:
    """Make a whole folder the run of that name. The caller holds the naming lock."""
    folder = RunFolder(files.runs_dir() / name)
    with folder.claim():  # the worker of a folder that was deleted by hand may live on
        files.rename(path, folder.path)
    return folder


def check_name(name: str, kind: str = "run", longest: int = 80) -> None:
    """Refuse a name that could not be a folder's on every system."""
    fits = isinstance(name, str) and len(name) <= longest and _NAME.fullmatch(name)
    if not fits or _RESERVED.fullmatch(name):
        raise KgcError(
            f"{name!r} cannot name a {kind}: use up to {longest} letters (A to Z), digits, dots, "
            "hyphens and underscores, and no reserved word such as 'examples' or 'con'."
        )


def _weights_of(other: Other) -> bytes:
    """Return the file of another run's weights, unless a different run has taken its name."""
    folder = find_folder(other.name)
    checksum = folder.stored_state().weights_checksum
    if folder.record().recipe != other.recipe or checksum not in (None, other.checksum):
        raise KgcError(f"The run {other.name!r} has been deleted, and another has its name.")
    with folder.reading(WEIGHTS) as path:
        return files.read_bytes(path)


def create_folder(
    record: Record,
    name: str | None = None,
    stem: str | None = None,
    reuse: Reuse = never,
) -> RunFolder:
    """Return a new queued run, under the name or the stem and a number. It never replaces one.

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
        if name is not None:
            require_free(name)
        free = free_name(name or stem or usual_name(record.dataset, record.model))
        with scratch() as parent:
            draft = parent / "run"
            draft.mkdir()
            files.write_json(draft / RECORD, record.model_dump())
            files.write_json(draft / STATUS, State().model_dump())
            if record.other:
                files.replace_file(draft / OTHER_WEIGHTS, _weights_of(record.other))
            return move_in(draft, free)
