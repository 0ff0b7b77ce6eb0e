"""Read-only mode, for an app that other people can reach.

It is kept in the environment, and checked by the code that changes files or starts jobs, so a
page that forgets to hide a button still changes nothing.
"""

import json
import os
from contextlib import suppress

from kgc_core import files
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


def may_show_dataset(name: str) -> bool:
    """Whether one of the user's own datasets is on show: read-only, only with a run that is."""
    for record in files.runs_dir().glob("*/run.json") if read_only() else ():
        with suppress(OSError, ValueError, LookupError, TypeError):
            if may_show(record.parent.name) and json.loads(record.read_bytes())["dataset"] == name:
                return True
    return not read_only()
