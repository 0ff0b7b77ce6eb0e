"""A sweep's worker processes on this computer."""

import os
import signal
import threading
from collections import deque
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
_TASK_LOCK = threading.Lock()


def _start_worker(coordinator_pid: int) -> None:
    """Leave Ctrl-C to the coordinator, and end with it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=[coordinator_pid], daemon=True).start()


def _exit_after(coordinator_pid: int) -> None:
    """End this process once the coordinator has died, and its run has seen that and stopped."""
    with suppress(psutil.NoSuchProcess):
        psutil.Process(coordinator_pid).wait()
    with _TASK_LOCK:
        os._exit(1)


def _run_on_worker(task: PlannedRun, context: SweepContext, device: str) -> Outcome:
    with _TASK_LOCK:
        return run_task(task, context, device)


class LocalPool:
    """A `Pool` with a process for each device.

    Each has an executor to itself, so that its death ends no other.
    """

    def __init__(self, devices: list[str]) -> None:
        self.devices = devices
        self.size = len(devices)
        self.description = f"{self.size} at a time on {', '.join(dict.fromkeys(devices))}"
        self.executors: dict[int, Any] = {}

    def _executor(self, slot: int) -> Any:
        """Return the executor for the device at this index, starting it if need be."""
        if slot not in self.executors:
            # An optimiser's step takes memory on any GPU that it can see, even in a CPU run.
            env = {"CUDA_VISIBLE_DEVICES": ""} if self.devices[slot] == "cpu" else {}
            self.executors[slot] = loky.ProcessPoolExecutor(
                1, timeout=IDLE_SECONDS, initializer=_start_worker, initargs=(os.getpid(),), env=env
            )
        return self.executors[slot]

    def run(self, tasks: Sequence[PlannedRun], context: SweepContext) -> Results:
        waiting = deque(tasks)
        free_slots = list(reversed(range(self.size)))
        busy: dict[Future[Outcome], tuple[int, PlannedRun]] = {}
        while waiting or busy:
            while waiting and free_slots:
                slot = free_slots.pop()
                task = waiting.popleft()
                future = self._executor(slot).submit(
                    _run_on_worker, task, context, self.devices[slot]
                )
                busy[future] = slot, task
            for future in wait(busy, timeout=1, return_when=FIRST_COMPLETED).done:
                slot, task = busy.pop(future)
                free_slots.append(slot)
                outcome = outcome_of(future.result, loky.BrokenProcessPool)
                if outcome.needs_new_process:
                    self.executors.pop(slot).shutdown()
                yield task, outcome

    def close(self) -> None:
        for executor in self.executors.values():
            executor.shutdown()
