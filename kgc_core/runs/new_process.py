"""Finishing a run in a new process, when a failed CUDA graph capture has left this one unfit.

The parent keeps the run's lock, and the child does not outlive it.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

from kgc_core.errors import KgcError
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.progress import BEAT_SECONDS, Listener, StopRequested


def finish_in_new_process(folder: RunFolder, listener: Listener | None) -> None:
    """Take the run on from its last checkpoint, without fast paths, and end as the child does."""
    command = [sys.executable, "-m", __name__, str(folder.path)]
    environment = os.environ | {"KGC_PLAIN": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as child:
        try:
            while child.poll() is None:
                time.sleep(BEAT_SECONDS)
                if listener:
                    listener(folder.stored_state())
        finally:
            child.kill()
    state = folder.stored_state()
    if state.status == "stopped":
        raise StopRequested
    if state.status != "done":
        raise KgcError(state.error or "The run's new process died. Resume it with KGC_PLAIN=1.")


def _exit_with_parent() -> None:
    """End this process as soon as its parent has ended."""
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe is closed
    os._exit(1)


def main() -> None:
    """Finish the run whose folder the command line names."""
    Thread(target=_exit_with_parent, daemon=True).start()
    from kgc_core.runs.experiment import execute  # noqa: PLC0415  (it imports this module)

    folder = RunFolder(Path(sys.argv[1]))
    with suppress(KgcError, KeyboardInterrupt):  # the status tells the parent
        execute(folder)


if __name__ == "__main__":
    main()
