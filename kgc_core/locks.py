"""File locks, and temporary folders that are cleared away even if their process is killed.

The system frees a lock when its holder dies, so a free lock tells that the work is over.
"""

import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kgc_core.errors import KgcError

_ANY_UUID = "[0-9a-f]" * 32


class BusyError(KgcError):
    """Another process holds the lock of a run or a sweep."""


@contextmanager
def holding(path: Path, wait: float, busy: str) -> Iterator[None]:
    """Hold a lock file. `busy` is the message if it is not free within `wait` seconds."""
    lock = FileLock(path)
    try:
        lock.acquire(wait)
    except Timeout:
        raise BusyError(busy) from None
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    """Return whether a process holds the lock, or may, if that cannot be found out."""
    try:
        with FileLock(path).acquire(0):
            return False
    except Timeout:
        return True
    except OSError:
        return _is_held_read_only(path)


def _is_held_read_only(path: Path) -> bool:
    """Return `is_held` without the right to write, which filelock needs."""
    try:
        with path.open("rb") as file:
            if sys.platform == "win32":
                return True  # there, the file goes when its lock is released
            import fcntl  # noqa: PLC0415

            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False


@contextmanager
def temporary_folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Yield a new folder that goes when the block ends, and remove those of dead processes."""
    remove_abandoned(parent, prefix)
    folder = parent / f"{prefix}{uuid.uuid4().hex}"
    lock = folder.with_name(f"{folder.name}.lock")
    parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(lock):
            folder.mkdir()
            yield folder
    finally:
        _remove(folder, lock)


def remove_abandoned(parent: Path, prefix: str) -> None:
    """Remove what `temporary_folder` made for processes that have died."""
    for folder in parent.glob(f"{prefix}{_ANY_UUID}"):
        lock = folder.with_name(f"{folder.name}.lock")
        if not is_held(lock):
            _remove(folder, lock)


def _remove(folder: Path, lock: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        lock.unlink()
