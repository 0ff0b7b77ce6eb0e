"""A sweep's worker processes on this computer."""

import os
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any

import loky
import psutil

from kgc_core.jobs.sweeps.task import (
    Outcome,
    PlannedRun,
    Results,
    SweepContext,
    outcome_of,
    run_task,
)

IDLE_SECONDS = 30

# Held in a worker process while it has a run.
_AT_WORK = threading.Lock()


def _start_worker(leader_pid: int) -> None:
    """Leave Ctrl-C to the leader, and end with it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=[leader_pid], daemon=True).start()


def _exit_after(leader_pid: int) -> None:
    """End this process once the leader has died, and its run has seen that and stopped."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(leader_pid).wait()
    with _AT_WORK:
        os._exit(1)


def _work(task: PlannedRun, lead: SweepContext, device: str) -> Outcome:
    with _AT_WORK:
        return run_task(task, lead, device)


class LocalPool:
    """A process for each device, with an executor to itself so that its death ends no other."""

    def __init__(self, devices: list[str]) -> None:
        self.devices, self.size = devices, len(devices)
        self.about = f"{self.size} at a time on {', '.join(dict.fromkeys(devices))}"
        self.processes: dict[int, Any] = {}

    def _process(self, slot: int) -> Any:
        if slot not in self.processes:
            # An optimiser's step takes memory on any GPU that it can see, even in a CPU run.
            env = {"CUDA_VISIBLE_DEVICES": ""} if self.devices[slot] == "cpu" else {}
            self.processes[slot] = loky.ProcessPoolExecutor(
                1, timeout=IDLE_SECONDS, initializer=_start_worker, initargs=(os.getpid(),), env=env
            )
        return self.processes[slot]

    def run(self, tasks: Sequence[PlannedRun], lead: SweepContext) -> Results:
        waiting, free = list(reversed(tasks)), list(reversed(range(self.size)))
        busy: dict[Future[Outcome], tuple[int, PlannedRun]] = {}
        while waiting or busy:
            while waiting and free:
                slot, task = free.pop(), waiting.pop()
                future = self._process(slot).submit(_work, task, lead, self.devices[slot])
                busy[future] = slot, task
            for future in wait(busy, 1, FIRST_COMPLETED).done:
                slot, task = busy.pop(future)
                free.append(slot)
                outcome = outcome_of(future.result, loky.BrokenProcessPool)
                if outcome.spoils_process:
                    self.processes.pop(slot).shutdown()
                yield task, outcome

    def close(self) -> None:
        for process in self.processes.values():
            process.shutdown()
