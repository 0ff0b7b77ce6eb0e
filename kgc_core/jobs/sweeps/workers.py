"""Where a sweep's runs go: processes on this computer, or a Dask cluster."""

import uuid
from collections import Counter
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
    """A run has `threads` wherever it goes, since their number can change how sums are rounded."""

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
        """One for each process: every working GPU, or the CPU as often as cores and memory allow.

        With no device named, the kind is the one that a single run would get.
        """
        device = choose_device(self.device)
        devices = [str(device)]
        if device.type == "cuda" and device.index is None:
            devices = working_gpus()
        elif device.type == "cpu":
            cores = loky.cpu_count(only_physical_cores=True) // self.threads
            devices *= max(1, min(cores, free_memory(device) // (PROCESS_BYTES + bytes_each)))
        return list(islice(cycle(devices), self.workers or len(devices)))


class Pool(Protocol):
    size: int
    about: str

    def run(self, tasks: Sequence[PlannedRun], lead: SweepContext) -> Results:
        """Start the tasks in their order, and give each as it ends."""

    def close(self) -> None: ...


def _starts_first(tasks: Sequence[PlannedRun]) -> list[PlannedRun]:
    """One run for each warm start goes ahead, so that few workers wait for the same one."""
    seen: Counter[str] = Counter()

    def waits(task: PlannedRun) -> bool:
        seen[start := f"{task.point.dataset} {task.recipe.parents}"] += 1
        return bool(task.recipe.parents) and seen[start] > 1

    return sorted(tasks, key=waits)


class Workers:
    def __init__(self, pool: Pool, lead: SweepContext) -> None:
        self._pool, self._lead = pool, lead
        self.size, self.about = pool.size, pool.about

    def run(self, tasks: Sequence[PlannedRun]) -> Results:
        for task, outcome in self._pool.run(_starts_first(tasks), self._lead):
            if outcome.fatal:
                raise KgcError(outcome.error)
            yield task, outcome


@contextmanager
def worker_pool(name: str, where: Resources, bytes_each: int) -> Iterator[Workers]:
    """Workers for a sweep. When the block ends, however it does, their runs stop."""
    with sweeps.claim(name):
        remote = Cluster(where.scheduler, where.device) if where.scheduler else None
        pool: Pool = remote or LocalPool(where.local_devices(bytes_each))
        for orphaned in sweeps.own_dir().glob(f".{name}+*"):
            orphaned.unlink()
        token = sweeps.own_dir() / f".{name}+{uuid.uuid4().hex}"
        try:
            token.touch()
            yield Workers(pool, SweepContext(name, token.name, kgc_core.__version__, where.threads))
        finally:
            token.unlink(missing_ok=True)
            pool.close()
