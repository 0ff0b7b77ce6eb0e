"""Read-only mode, for an app that other people can reach.

It is kept in the environment, and checked by the code that changes files or starts jobs, so a
page that forgets to hide a button still changes nothing.
"""

import os

from kgc_core.errors import KgcError

READ_ONLY, SHARED_RUNS = "KGC_READ_ONLY", "KGC_SHARED_RUNS"


def read_only() -> bool:
    return os.environ.get(READ_ONLY, "").lower() not in ("", "0", "false", "no", "off")


def require_writable(action: str) -> None:
    """The action completes the sentence "It cannot ..."."""
    if read_only():
        raise KgcError(f"KGC Explorer is read-only here, so it cannot {action}.")


def may_show(run: str) -> bool:
    """Whether one of the user's own runs is on show."""
    shared = os.environ.get(SHARED_RUNS, "").casefold().split(",")
    return not read_only() or run.casefold() in map(str.strip, shared)
