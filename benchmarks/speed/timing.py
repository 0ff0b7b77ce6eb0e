"""How one piece of work is timed, in a process of its own so that the peak memory is its own."""

import resource
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from multiprocessing import get_context
from typing import Any, NamedTuple

import torch

from kgc_core import load_dataset
from kgc_core.data.dataset import Dataset
from kgc_core.errors import is_out_of_memory

# The same for every library. A ComplEx vector has DIM complex numbers.
DIM, FILTERS, BATCH, LR = 100, 50, 256, 1e-3

WHOLE_SECONDS, SAMPLE_SECONDS, TRIAL_SECONDS = 40, 2.5, 0.5


class Work(NamedTuple):
    """Something to time, in `total` units: facts, or queries.

    `prepare(n, choice)` gives a call that does n of the units.
    `choices` are the batch sizes to try, in rising order.
    """

    total: int
    prepare: Callable[[int, Any], Callable[[], object]]
    smallest: int = 2
    choices: Sequence[Any] = (None,)


@dataclass(frozen=True)
class Job:
    """One library's work on one dataset and model.

    `task` names a function in the module `library`, which takes the data, model and device.
    """

    dataset: str
    library: str
    task: str
    model: str
    device: str
    threads: int
    #: Work that would take longer than this is timed on a sample.
    whole_seconds: float = WHOLE_SECONDS

    @property
    def has_choices(self) -> bool:
        """Return whether the best batch size is to be found before the timing."""
        return "floor" in self.task or (self.task == "ranking" and self.library != "ours")

    def work(self) -> Work:
        """Set this process's threads and seed, and return the work to time."""
        torch.set_num_threads(self.threads)
        torch.manual_seed(0)
        make: Callable[[Dataset, str, torch.device], Work] = getattr(
            import_module(f"benchmarks.speed.{self.library}"), self.task
        )
        return make(load_dataset(self.dataset), self.model, torch.device(self.device))


class Timing(NamedTuple):
    """Seconds for the whole work, scaled up if only `units` of the `total` were done."""

    median: float
    least: float
    most: float
    units: int
    total: int
    choice: Any
    peak_gb: float


def figure(value: float) -> str:
    """Return a time or a ratio as the tables show it."""
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def _seconds(call: Callable[[], object]) -> float:
    """Return the seconds of one call, with the work that it has left queued on a GPU."""
    start = time.perf_counter()
    call()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def _fixed_seconds(work: Work, choice: Any) -> float:
    """Return the seconds of the least work, once the code is compiled and indexes are built."""
    call = work.prepare(work.smallest, choice)
    return min(_seconds(call), _seconds(call))


def _grow_sample(work: Work, choice: Any, at_least: float, units: int) -> tuple[int, float]:
    """Return a number of units that takes `at_least` seconds, or all of them, and its time."""
    took = _seconds(work.prepare(units, choice))
    while took < at_least and units < work.total:
        factor = max(2, min(16, round(at_least / took)))
        units = min(work.total, units * factor)
        took = _seconds(work.prepare(units, choice))
    return units, took


def best_choice(job: Job) -> Any:
    """Return the batch size with most units a second, trying larger ones while they keep up."""
    work = job.work()
    rates = {}
    fixed = _fixed_seconds(work, work.choices[0])
    units, _ = _grow_sample(work, work.choices[0], fixed + 2 * TRIAL_SECONDS, work.smallest)
    for choice in work.choices:
        try:
            rates[choice] = units / _seconds(work.prepare(units, choice))
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
            break
        if rates[choice] < max(rates.values()) / 1.5:
            break
    return max(rates, key=lambda choice: rates[choice])


class _Stopwatch:
    """Times one job again and again, in the job's own process, on a sample if it is long."""

    def __init__(self, job: Job, choice: Any) -> None:
        work = job.work()
        self.job, self.choice, self.work = job, choice, work
        self.fixed = _fixed_seconds(work, choice)
        start = min(work.total, 2 * work.smallest)
        self.units, took = _grow_sample(work, choice, self.fixed + TRIAL_SECONDS, start)
        if self._scaled(took) <= job.whole_seconds:
            self.units = work.total
        elif took < self.fixed + SAMPLE_SECONDS:
            self.units, _ = _grow_sample(work, choice, self.fixed + SAMPLE_SECONDS, self.units)
        self.call = work.prepare(self.units, choice)
        self.times: list[float] = []

    def _scaled(self, seconds: float) -> float:
        """Return the whole's seconds from a sample's, with the cost of setting up only once."""
        if self.units == self.work.total:
            return seconds
        each = (seconds - self.fixed) / (self.units - self.work.smallest)
        return seconds + each * (self.work.total - self.units)

    def lap(self) -> Timing:
        """Time it once more, or if it is brief, take the median of as many times as fit."""
        times = [_seconds(self.call)]
        while sum(times) < TRIAL_SECONDS:
            times.append(_seconds(self.call))
        self.times.append(self._scaled(statistics.median(times)))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
        if self.job.device.startswith("cuda"):
            peak = torch.cuda.max_memory_allocated(self.job.device)
        spread = statistics.median(self.times), min(self.times), max(self.times)
        return Timing(*spread, self.units, self.work.total, self.choice, peak / 1e9)


_stopwatch = cache(_Stopwatch)


def _lap(job: Job, choice: Any) -> Timing:
    return _stopwatch(job, choice).lap()


def measure_here(job: Job) -> Timing:
    """Time a job once, in this process."""
    return _Stopwatch(job, best_choice(job) if job.has_choices else None).lap()


def _process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"))


def _choose(job: Job) -> Any:
    """Return `best_choice`, found in a process whose memory is not counted."""
    with _process() as process:
        return process.submit(best_choice, job).result()


def measure(jobs: Sequence[Job], rounds: int) -> list[Timing]:
    """Return each job's timing. They take turns, so that a drift in speed treats them alike."""
    choices = [_choose(job) if job.has_choices else None for job in jobs]
    with ExitStack() as stack:
        processes = [stack.enter_context(_process()) for _ in jobs]
        turns = list(zip(processes, jobs, choices, strict=True))
        for _ in range(rounds):
            timings = [process.submit(_lap, job, choice).result() for process, job, choice in turns]
    return timings
