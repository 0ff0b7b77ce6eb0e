"""Deleted runs wait in a hidden folder beside the others, until they are restored or dropped."""

import shutil
import time
from functools import partial
from pathlib import Path

from kgc_core import access, files
from kgc_core.errors import lookup
from kgc_core.runs import store
from kgc_core.runs.folder import RunFolder

_DELETED = "[0-9]*-*"  # the time, then the name
_PURGED = ".purged-"


def _trash_dir() -> Path:
    return files.runs_dir() / ".trash"


def discard(folder: RunFolder) -> None:
    """Move a run to the trash."""
    with folder.claim():
        _trash_dir().mkdir(exist_ok=True)
        files.rename(folder.path, _trash_dir() / f"{time.time_ns()}-{folder.name}")


def everything() -> list[Path]:
    """Return the folders in the trash, the newest first."""
    return [] if access.read_only() else sorted(_trash_dir().glob(_DELETED), reverse=True)


def former_name(path: Path) -> str:
    """Return the name that a folder in the trash had as a run."""
    return path.name.partition("-")[2]


def deleted() -> dict[str, Path]:
    """Return the deleted runs by name, the newest first. Of several with one name, the newest."""
    newest: dict[str, Path] = {}
    for path in everything():
        newest.setdefault(former_name(path), path)
    return newest


def restore(name: str) -> RunFolder:
    """Bring a run back: under its name, or numbered if another run has taken that."""
    access.require_writable("restore a run")
    with store.naming_lock():
        paths = deleted()
        name = lookup("deleted run", name, paths)
        return store.move_in(paths[name], store.free_name(name))


def empty() -> int:
    """Remove the deleted runs for good, and return how many there were.

    Each is renamed first, so that a run which is only partly removed can never be restored.
    """
    access.require_writable("empty the trash")
    with store.naming_lock():
        paths = everything()
        for path in paths:
            files.rename(path, path.with_name(f"{_PURGED}{path.name}"))
        for path in _trash_dir().glob(f"{_PURGED}*"):
            files.retrying(partial(shutil.rmtree, path))
    store.remove_leftovers()
    return len(paths)
