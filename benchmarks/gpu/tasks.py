"""Doing tasks in other processes, so that a crash, a hang or a CUDA fault costs only that task."""

import os
import time
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from queue import SimpleQueue
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil

Task = Callable[[], Any]
NO_TIME = "The time was up before its turn."


class Result(NamedTuple):
    """What a task returned, or else the `fault` that kept it from returning."""

    value: Any = None
    fault: str = ""


def _attempt(task: Task) -> Result:
    try:
        with patch.dict(os.environ):  # what a task sets is not for the next
            return Result(task())
    except Exception:
        return Result(fault=traceback.format_exc(limit=-6).strip())


class _Worker:
    """A process that takes one task after another, and is replaced after any fault."""

    def __init__(self) -> None:
        self.running: tuple[ProcessPoolExecutor, psutil.Process] | None = None

    def _executor(self) -> ProcessPoolExecutor:
        if self.running is None:
            executor = ProcessPoolExecutor(1, get_context("spawn"))
            self.running = executor, psutil.Process(executor.submit(os.getpid).result())
        return self.running[0]

    def do(self, task: Task, until: float) -> Result:
        """Return the task's result, or a fault if it is not there by this `time.monotonic`."""
        try:
            result = self._executor().submit(_attempt, task).result(until - time.monotonic())
        except TimeoutError:
            result = Result(fault="It took too long, and was ended.")
        except Exception as error:
            result = Result(fault=f"Its process died: {error!r}")
        if result.fault:
            self.close()
        return result

    def close(self) -> None:
        """End the process and all that it has started."""
        if self.running is None:
            return
        executor, process = self.running
        self.running = None
        with suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.Error):
                    member.kill()
        executor.shutdown()


def do_all(
    tasks: Mapping[str, Task], workers: int, deadline: float, seconds_each: float
) -> dict[str, Result]:
    """Return each task's result by its name. All is over by the deadline, a `time.monotonic`."""
    pool = [_Worker() for _ in range(workers)]
    idle = SimpleQueue[_Worker]()
    for worker in pool:
        idle.put(worker)

    def do(name: str) -> Result:
        began = time.monotonic()
        if began >= deadline:
            return Result(fault=NO_TIME)
        worker = idle.get()
        result = worker.do(tasks[name], min(deadline, began + seconds_each))
        idle.put(worker)
        outcome = "failed" if result.fault else "done"
        print(f"{name}: {outcome} in {time.monotonic() - began:.0f} s", flush=True)
        return result

    try:
        with ThreadPoolExecutor(workers) as threads:
            return dict(zip(tasks, threads.map(do, tasks), strict=True))
    finally:
        for worker in pool:
            worker.close()
