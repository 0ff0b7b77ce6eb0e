"""Where a sweep's runs go: processes on this computer, or a Dask cluster."""

import logging
import signal
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import cycle, islice
from typing import Any, Protocol

import loky

import kgc_core
from kgc_core.errors import KgcError
from kgc_core.jobs.sweeps.task import Lead, Outcome, Planned, carry_out
from kgc_core.memory import free_memory
from kgc_core.runs import sweeps
from kgc_core.training.devices import available_devices, choose_device

PROCESS_BYTES = 10**9  # Python, torch and a dataset
CONNECT_SECONDS = 10
DIED = "Its process died, perhaps for lack of memory."

Results = Iterator[tuple[Planned, Outcome]]


@dataclass(frozen=True)
class Where:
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
        """One for each process: every GPU, or the CPU as often as cores and memory allow."""
        device = choose_device(self.device)
        devices = [str(device)]
        if device.type == "cuda" and device.index is None:
            devices = [name for name in available_devices() if name.startswith("cuda:")]
        elif device.type == "cpu":
            cores = loky.cpu_count(only_physical_cores=True) // self.threads
            devices *= max(1, min(cores, free_memory(device) // (PROCESS_BYTES + bytes_each)))
        return list(islice(cycle(devices), self.workers or len(devices)))


class Pool(Protocol):
    size: int
    about: str

    def run(self, tasks: Sequence[Planned], lead: Lead) -> Results:
        """Start the tasks in their order, and give each as it ends."""

    def close(self) -> None: ...


def _outcome(result: Callable[[], Outcome], death: type[Exception]) -> Outcome:
    try:
        return result()
    except death:
        return Outcome(error=DIED)
    except Exception as error:
        return Outcome(error=f"An unexpected error stopped the run: {error!r}.")


class _Local:
    """Each process has an executor to itself, so that its death ends no other's run."""

    def __init__(self, devices: list[str]) -> None:
        self.devices, self.size = devices, len(devices)
        self.about = f"{self.size} at a time on {', '.join(dict.fromkeys(devices))}"
        self.processes: dict[int, Any] = {}

    def _process(self, slot: int) -> Any:
        if slot not in self.processes:  # Ctrl-C is for the leader, and an orphan ends when idle
            deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
            self.processes[slot] = loky.ProcessPoolExecutor(1, timeout=30, **deaf)
        return self.processes[slot]

    def run(self, tasks: Sequence[Planned], lead: Lead) -> Results:
        waiting, free = list(reversed(tasks)), list(reversed(range(self.size)))
        busy: dict[Future[Outcome], tuple[int, Planned]] = {}
        while waiting or busy:
            while waiting and free:
                slot, task = free.pop(), waiting.pop()
                busy[self._process(slot).submit(carry_out, task, lead, self.devices[slot])] = (
                    slot,
                    task,
                )
            for future in wait(busy, 1, FIRST_COMPLETED).done:
                slot, task = busy.pop(future)
                free.append(slot)
                if (outcome := _outcome(future.result, loky.BrokenProcessPool)).error == DIED:
                    self.processes.pop(slot).shutdown()
                yield task, outcome

    def close(self) -> None:
        for process in self.processes.values():
            process.shutdown()


class _Cluster:
    """Dask hands a dead worker's task to another, which goes on from the run's last checkpoint."""

    def __init__(self, address: str, device: str | None) -> None:
        if not find_spec("distributed"):
            raise KgcError('A scheduler needs Dask: pip install "kgc-explorer[dask]".')
        import distributed  # noqa: PLC0415

        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # errors are said here
        self.dask, self.device = distributed, device
        try:
            self.client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise KgcError(
                f"No Dask scheduler answers at {address!r}: give the address that "
                "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from None
        self.size = len(self.client.nthreads())
        self.about = f"on the cluster at {address}, which has {self.size} workers now"

    def run(self, tasks: Sequence[Planned], lead: Lead) -> Results:
        futures = {
            self.client.submit(
                carry_out, task, lead, self.device, pure=False, priority=-place
            ): task
            for place, task in enumerate(tasks)
        }
        for future in self.dask.as_completed(futures, loop=self.client.loop):
            if future.cancelled():
                raise KgcError("The scheduler has gone. Start the sweep again to go on.")
            yield futures[future], _outcome(future.result, self.dask.KilledWorker)

    def close(self) -> None:
        self.client.close()


def _starts_first(tasks: Sequence[Planned]) -> list[Planned]:
    """One run for each warm start goes ahead, so that few workers wait for the same one."""
    seen: Counter[str] = Counter()

    def waits(task: Planned) -> bool:
        seen[start := f"{task.point.dataset} {task.recipe.start}"] += 1
        return task.recipe.start is not None and seen[start] > 1

    return sorted(tasks, key=waits)


class Workers:
    def __init__(self, pool: Pool, lead: Lead) -> None:
        self._pool, self._lead = pool, lead
        self.size, self.about = pool.size, pool.about

    def run(self, tasks: Sequence[Planned]) -> Results:
        for task, outcome in self._pool.run(_starts_first(tasks), self._lead):
            if outcome.fatal:
                raise KgcError(outcome.error)
            yield task, outcome


@contextmanager
def leading(name: str, where: Where, bytes_each: int) -> Iterator[Workers]:
    """Workers for a sweep. When the block ends, however it does, their runs stop."""
    with sweeps.claim(name):
        remote = _Cluster(where.scheduler, where.device) if where.scheduler else None
        pool: Pool = remote or _Local(where.local_devices(bytes_each))
        for orphaned in sweeps.own_dir().glob(f".{name}+*"):
            orphaned.unlink()
        token = sweeps.own_dir() / f".{name}+{uuid.uuid4().hex}"
        try:
            token.touch()
            yield Workers(pool, Lead(token.name, kgc_core.__version__, where.threads))
        finally:
            token.unlink(missing_ok=True)
            pool.close()
