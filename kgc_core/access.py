"""Who may change things, and see the user's own runs and datasets.

The command and the Python API act for the owner. In the app's server, only a browser that has
been admitted does, and in read-only mode nobody. The code that changes files, starts jobs or
lists runs asks here, so a page that forgets to hide a button still changes nothing.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from kgc_core import files
from kgc_core.errors import KgcError

Value = TypeVar("Value")

READ_ONLY, SHARED_RUNS = "KGC_READ_ONLY", "KGC_SHARED_RUNS"

_is_owner: Callable[[], bool] | None = None
_for_owner: ContextVar[bool] = ContextVar("for_owner", default=False)


def admit_only(is_owner: Callable[[], bool]) -> None:
    """From now on, treat a caller in this process as the owner only if `is_owner()` is true."""
    global _is_owner
    _is_owner = is_owner


def read_only_mode() -> bool:
    """Return whether nobody may change anything, not even the owner."""
    return os.environ.get(READ_ONLY, "").lower() not in ("", "0", "false", "no", "off")


def read_only() -> bool:
    """Return whether this caller may not change anything, and sees only shared runs."""
    if read_only_mode():
        return True
    if _is_owner is None or _for_owner.get():
        return False
    return not _is_owner()


def locked() -> bool:
    """Return whether this caller is kept out only for want of the owner's key."""
    return read_only() and not read_only_mode()


def with_callers_rights(work: Callable[[], Value]) -> Callable[[], Value]:
    """Wrap work so that it runs later, in any thread, with the rights that the caller has now."""
    for_owner = not read_only()

    def with_rights() -> Value:
        token = _for_owner.set(for_owner)
        try:
            return work()
        finally:
            _for_owner.reset(token)

    return with_rights


def require_writable(action: str) -> None:
    """Refuse a caller who may not change anything. The action completes "It cannot ..."."""
    if read_only_mode():
        raise KgcError(f"KGC Explorer is read-only here, so it cannot {action}.")
    if read_only():
        raise KgcError(f"KGC Explorer is locked in this browser, so it cannot {action}.")


def may_show(run: str) -> bool:
    """Return whether the caller may see one of the user's own runs."""
    if not read_only():
        return True
    shared = os.environ.get(SHARED_RUNS, "").casefold().split(",")
    return run.casefold() in [name.strip() for name in shared]


def may_show_dataset(name: str) -> bool:
    """Return whether the caller may see an imported dataset: a visitor, if a shared run uses it."""
    if not read_only():
        return True
    for record in files.runs_dir().glob("*/run.json"):
        if not may_show(record.parent.name):
            continue
        with suppress(OSError, ValueError, LookupError, TypeError):
            if json.loads(files.read_bytes(record))["dataset"] == name:
                return True
    return False
