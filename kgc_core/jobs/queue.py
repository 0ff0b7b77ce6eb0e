"""A queue on disk, served by a detached dispatcher that starts one process for each job.

A job is a ticket file, kept until its process has ended. Whatever dies, the tickets stay, and
`wake` finds a free lock and starts a new dispatcher. This module imports no torch, so the
dispatcher is small.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from kgc_core import access, files
from kgc_core.errors import KgcError
from kgc_core.runs.folder import RunFolder


def _python(module: str, *arguments: str) -> dict[str, Any]:
    """How to run a module of this very copy of the package, whatever the working folder."""
    roots = [str(Path(files.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    return {
        "args": [sys.executable, "-P", "-m", module, *arguments],
        "env": os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, roots))},
        "stdin": subprocess.DEVNULL,
    }


@dataclass(frozen=True)
class Queue:
    """Jobs of one kind run one at a time, oldest first. Kinds do not wait for each other."""

    kind: str

    @property
    def path(self) -> Path:
        return files.runs_dir() / ".queue" / self.kind

    def _lock(self, name: str) -> FileLock:
        return FileLock(self.path / f"{name}.lock")

    def tickets(self, key: str = "*") -> list[Path]:
        return sorted(self.path.glob(f"*.{key}.json"))

    def put(self, key: str, **job: str) -> None:
        """Add a job, and see that it will be run."""
        access.require_writable("start a job")
        self.path.mkdir(parents=True, exist_ok=True)
        self._failure(key).unlink(missing_ok=True)
        files.write_json(self.path / f"{time.time_ns()}.{key}.json", job)
        self.wake()

    def withdraw(self, key: str) -> None:
        """Remove the jobs with this key."""
        for ticket in self.tickets(key):
            ticket.unlink(missing_ok=True)

    def _failure(self, key: str) -> Path:
        return self.path / f"{key}.failed"

    def failure(self, key: str) -> str | None:
        """Why the last job with this key did not end well, if it did not."""
        with suppress(FileNotFoundError):
            return self._failure(key).read_text("utf-8")
        return None

    def fail(self, ticket: Path, reason: str) -> None:
        with suppress(OSError):
            self._failure(ticket.name.split(".")[1]).write_text(reason, "utf-8")

    def wake(self) -> None:
        """Start a dispatcher, if there are jobs and none is at work."""
        if access.read_only() or not self.tickets():
            return
        try:
            with self._lock("dispatcher").acquire(0):
                pass
        except Timeout:
            return
        detached: dict[str, Any] = {"start_new_session": True}
        if sys.platform == "win32":
            flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
            detached = {"creationflags": flags | subprocess.BELOW_NORMAL_PRIORITY_CLASS}
        with (self.path / "log.txt").open("ab") as log:
            subprocess.Popen(**_python(__name__, self.kind), **detached, stdout=log, stderr=log)

    def serve(self) -> None:
        """Run jobs until none is left. One put as the lock is let go is seen by the outer loop."""
        with suppress(Timeout):
            while self.tickets():
                with self._lock("dispatcher").acquire(2):
                    while tickets := self.tickets():
                        if self._is_wanted(tickets[0]):
                            self._run(tickets[0])
                        tickets[0].unlink(missing_ok=True)

    def _is_wanted(self, ticket: Path) -> bool:
        """Whether a job still has work to do. A worker would take seconds to start and find out.

        A training has none if its run was stopped, finished or deleted while it waited.
        """
        if self != TRAINING:
            return True
        try:
            job = json.loads(files.read_bytes(ticket))
            folder = RunFolder(files.runs_dir() / job["run"])
            return folder.record().id == job["id"] and folder.stored_state().status == "queued"
        except (KgcError, OSError, ValueError):
            return False

    def _run(self, ticket: Path) -> None:
        worker = subprocess.run(
            **_python("kgc_core.jobs.worker", self.kind, ticket.name), check=False
        )
        if worker.returncode:
            self.fail(ticket, f"The job's process ended early (exit code {worker.returncode}).")

    @contextmanager
    def turn(self, ticket: Path) -> Iterator[dict[str, str] | None]:
        """A worker's job, once the worker of a dead dispatcher has ended; None if it is gone."""
        with self._lock("worker"):
            try:
                job = json.loads(files.read_bytes(ticket))
            except FileNotFoundError:
                job = None
            yield job
            ticket.unlink(missing_ok=True)


TRAINING, MAPS = Queue("training"), Queue("maps")

if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)  # the app comes first
    Queue(sys.argv[1]).serve()
