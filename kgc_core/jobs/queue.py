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


def _module_command(module: str, *arguments: str) -> dict[str, Any]:
    """Return `Popen` arguments that run a module of this copy of the package, from any folder."""
    roots = [str(Path(files.__file__).parents[1]), os.environ.get("PYTHONPATH")]
    return {
        "args": [sys.executable, "-P", "-m", module, *arguments],
        "env": os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, roots))},
        "stdin": subprocess.DEVNULL,
    }


def key_of(ticket: Path) -> str:
    """Return the key of a ticket, whose file is named TIME.KEY.json."""
    return ticket.name.split(".")[1]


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
        """Return the files of the waiting and running jobs with this key, oldest first."""
        return sorted(self.path.glob(f"*.{key}.json"))

    def put(self, key: str, **job: str) -> None:
        """Add a job, and see that it will be run."""
        access.require_writable("start a job")
        self.path.mkdir(parents=True, exist_ok=True)
        self._failure_path(key).unlink(missing_ok=True)
        files.write_json(self.path / f"{time.time_ns()}.{key}.json", job)
        self.wake()

    def withdraw(self, key: str) -> None:
        """Remove the jobs with this key."""
        for ticket in self.tickets(key):
            ticket.unlink(missing_ok=True)

    def _failure_path(self, key: str) -> Path:
        return self.path / f"{key}.failed"

    def failure(self, key: str) -> str | None:
        """Return why the last job with this key failed, or None if it did not."""
        with suppress(FileNotFoundError):
            return self._failure_path(key).read_text("utf-8")
        return None

    def record_failure(self, ticket: Path, reason: str) -> None:
        """Store the reason that `failure` will return for this job's key."""
        with suppress(OSError):
            self._failure_path(key_of(ticket)).write_text(reason, "utf-8")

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
            subprocess.Popen(
                **_module_command(__name__, self.kind), **detached, stdout=log, stderr=log
            )

    def serve(self) -> None:
        """Run jobs until none is left, unless another dispatcher does.

        The outer loop sees a job that was added just as the lock was released.
        """
        with suppress(Timeout):
            while self.tickets():
                with self._lock("dispatcher").acquire(2):
                    while tickets := self.tickets():
                        if self._has_work(tickets[0]):
                            self._run_in_worker(tickets[0])
                        tickets[0].unlink(missing_ok=True)

    def _has_work(self, ticket: Path) -> bool:
        """Return whether a job still has work to do, which a worker would take seconds to see.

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

    def _run_in_worker(self, ticket: Path) -> None:
        worker = subprocess.run(
            **_module_command("kgc_core.jobs.worker", self.kind, ticket.name), check=False
        )
        if worker.returncode:
            self.record_failure(
                ticket, f"The job's process ended early (exit code {worker.returncode})."
            )

    @contextmanager
    def claim(self, ticket: Path) -> Iterator[dict[str, str] | None]:
        """Yield a ticket's job, or None if it was withdrawn, and remove the ticket afterwards.

        This first waits for any worker that a dead dispatcher left running.
        """
        with self._lock("worker"):
            try:
                job = json.loads(files.read_bytes(ticket))
            except FileNotFoundError:
                job = None
            yield job
            ticket.unlink(missing_ok=True)


TRAINING = Queue("training")
MAPS = Queue("maps")

if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)  # the app comes first
    Queue(sys.argv[1]).serve()
