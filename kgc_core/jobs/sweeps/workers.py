"""Where a sweep's runs go: processes on this computer, or a Dask cluster."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Protocol

import loky

import kgc_core
from kgc_core.errors import KgcError
from kgc_core.jobs.sweeps.cluster import Cluster
from kgc_core.jobs.sweeps.local import LocalPool
from kgc_core.jobs.sweeps.task import PlannedRun, Results, SweepContext
from kgc_core.memory import free_memory
from kgc_core.runs import sweeps
from kgc_core.training.devices import choose_device, working_gpus

PROCESS_BYTES = 10**9  # Python, torch and a dataset


@dataclass(frozen=True)
class Resources:
    """What a sweep runs on: a Dask `scheduler`, or so many `workers` on this computer.

    A run has `threads` wherever it goes, since their number can change how sums are rounded.
    """

    scheduler: str | None = None
    device: str | None = None
    workers: int | None = None
    threads: int = 1

    def __post_init__(self) -> None:
        for name, value in (("workers", self.workers), ("threads", self.threads)):
            if value is not None and not (isinstance(value, int) and 1 <= value <= 1024):
                raise KgcError(f"The number of {name} must be from 1 to 1,024, not {value!r}.")
        if self.scheduler and self.workers:
            raise KgcError("A cluster has its own workers, so leave their number out.")
        if not self.scheduler:
            choose_device(self.device)

    def local_devices(self, bytes_each: int) -> list[str]:
        """Return a device for each worker process, if a run needs `bytes_each` of memory.

        That is every working GPU, or the CPU as often as cores and memory allow.
        With no device named, the kind is the one that a single run would get.
        """
        device = choose_device(self.device)
        devices = [str(device)]
        if device.type == "cuda" and device.index is None:
            devices = working_gpus()
        elif device.type == "cpu":
            cores = loky.cpu_count(only_physical_cores=True) // self.threads
            fit_in_memory = free_memory(device) // (PROCESS_BYTES + bytes_each)
            devices = [str(device)] * max(1, min(cores, fit_in_memory))
        return list(islice(cycle(devices), self.workers or len(devices)))


class Pool(Protocol):
    """Runs `size` tasks at a time. `description` ends a sentence on where they go."""

    size: int
    description: str

    def run(self, tasks: Sequence[PlannedRun], context: SweepContext) -> Results:
        """Start the tasks in their order, and yield each with its outcome as it ends."""

    def close(self) -> None: ...


def _warm_starts_first(tasks: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Return the tasks, with those last that would wait for an earlier task's parent run."""
    first, later = [], []
    started = set()
    for task in tasks:
        parents = (task.point.dataset, *task.recipe.parents)
        if task.recipe.parents and parents in started:
            later.append(task)
        else:
            first.append(task)
        started.add(parents)
    return first + later


class Workers:
    """A pool that works for one sweep."""

    def __init__(self, pool: Pool, context: SweepContext) -> None:
        self._pool = pool
        self._context = context
        self.size = pool.size
        self.description = pool.description

    def run(self, tasks: Sequence[PlannedRun]) -> Results:
        """Yield each task with its outcome as it ends, and raise at a fatal one."""
        for task, outcome in self._pool.run(_warm_starts_first(tasks), self._context):
            if outcome.fatal:
                raise KgcError(outcome.error)
            yield task, outcome


@contextmanager
def worker_pool(name: str, resources: Resources, bytes_each: int) -> Iterator[Workers]:
    """Claim the sweep and yield its workers. Their runs stop when the block is left."""
    with sweeps.claim(name):
        pool: Pool
        if resources.scheduler:
            pool = Cluster(resources.scheduler, resources.device)
        else:
            pool = LocalPool(resources.local_devices(bytes_each))
        for stale_token in sweeps.own_dir().glob(f".{name}+*"):
            stale_token.unlink()
        token = sweeps.own_dir() / f".{name}+{uuid.uuid4().hex}"
        try:
            token.touch()
            context = SweepContext(name, token.name, kgc_core.__version__, resources.threads)
            yield Workers(pool, context)
        finally:
            token.unlink(missing_ok=True)
            pool.close()
