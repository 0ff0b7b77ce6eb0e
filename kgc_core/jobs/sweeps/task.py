"""What a worker does for a sweep: take one run to its end, starting or resuming it.

The coordinator is the process that started the sweep and hands out its tasks.
Workers share nothing but the runs' folder. A run is found by its key and worked on under its lock,
so a task that is handed out twice, or again after its worker died, still makes one run.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from socket import gethostname
from typing import NamedTuple

import torch

import kgc_core
from kgc_core import files
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, is_out_of_memory, plain_errors
from kgc_core.evaluation.ranking import NotFiniteError
from kgc_core.methods.aids import aids_of
from kgc_core.methods.estimate import check_memory
from kgc_core.methods.recipe import Recipe
from kgc_core.runs import store, sweeps
from kgc_core.runs.creation import new_record
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.experiment import finish_run
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.other_run import with_other_run
from kgc_core.runs.progress import StopRequested
from kgc_core.runs.records import State
from kgc_core.runs.sweeps import Point
from kgc_core.training.devices import choose_device


class PlannedRun(NamedTuple):
    """A sweep's task: one of its points, with what it takes to train it.

    `stem` begins a new run's name, and `should_prune` ends a trial early. Without `reuse_shipped`,
    a shipped run with the same key does not count as done.
    """

    point: Point
    preset: str
    recipe: Recipe
    fingerprint: str
    stem: str = ""
    should_prune: Callable[[State], bool] | None = None
    reuse_shipped: bool = True

    @classmethod
    def of(cls, data: Dataset, preset: str, recipe: Recipe, varied: list[str]) -> "PlannedRun":
        """Return the planned run of a recipe, in a sweep that varies these settings."""
        recipe = with_other_run(data, recipe)
        fingerprint = recipe.view(data).fingerprint
        point = Point(
            dataset=data.name,
            model=recipe.model,
            settings={key: recipe.settings[key] for key in varied},
            seed=recipe.settings["seed"],
            key=recipe.key(fingerprint),
            aids=aids_of(recipe, data.name),
        )
        return cls(point, preset, recipe, fingerprint)

    def named(self, *parts: str) -> "PlannedRun":
        """Return a copy whose run is named after these parts. The last is never cut off."""
        *leading, last = parts
        prefix = re.sub(r"[^A-Za-z0-9._-]+", ".", "-".join(leading).replace("+", ""))
        return self._replace(stem=f"{prefix[: 74 - len(last)]}-{last}")


class SweepContext(NamedTuple):
    """What all tasks of one start of a sweep share. The file `token` lasts as long as it does."""

    sweep: str
    token: str
    version: str
    threads: int

    @property
    def token_path(self) -> Path:
        return sweeps.own_dir() / self.token

    def is_alive(self) -> bool:
        """Return whether the sweep is still running. A killed one leaves its token, but no lock."""
        return self.token_path.exists() and sweeps.is_running(self.sweep)


@dataclass(frozen=True)
class Outcome:
    """How a task ended: the name of its run, if one was made, and any error.

    An error `caused_by_settings`, such as divergence, would recur. A `fatal` one ends the sweep.
    """

    run: str | None = None
    error: str | None = None
    caused_by_settings: bool = False
    fatal: bool = False
    worker_to_restart: str | None = None

    @property
    def needs_new_process(self) -> bool:
        """Whether its process is unfit for more runs, as after a CUDA fault, which is sticky."""
        return self.error is not None and not (self.caused_by_settings or self.fatal)


Results = Iterator[tuple[PlannedRun, Outcome]]


def _worker_problem(context: SweepContext) -> str | None:
    """Return why this process cannot work for the sweep, as the end of a sentence, or None."""
    if context.version != kgc_core.__version__:
        return f"has KGC Explorer {kgc_core.__version__}, not {context.version}."
    if not context.token_path.exists():
        return (
            f"keeps its runs in {files.runs_dir()}, where this sweep is not: "
            "start the workers with the same KGC_HOME, on a disk that all can reach."
        )
    if not sweeps.is_running(context.sweep):
        return "finds this sweep's lock free: KGC_HOME needs file locks that hold across machines."
    return None


def _find_or_create_folder(planned: PlannedRun, data: Dataset) -> RunFolder:
    record = new_record(data, planned.recipe, planned.preset)
    if record.key != planned.point.key:
        raise KgcError(f"The worker on {gethostname()} has other facts under the name {data.name}.")
    return store.create_folder(
        record,
        stem=planned.stem,
        reuse=lambda folder, _: planned.reuse_shipped or not folder.shipped,
    )


def run_task(planned: PlannedRun, context: SweepContext, device: str | None) -> Outcome:
    """Train the run unless it is done, and return how that ended."""
    name = None
    if reason := _worker_problem(context):
        return Outcome(error=f"The worker on {gethostname()} {reason}", fatal=True)

    def stop_if_unwanted(state: State) -> None:
        if state.status != "running":
            return
        if planned.should_prune and planned.should_prune(state):
            raise StopRequested("Pruned: it lags behind earlier trials.")
        if not context.is_alive():
            raise StopRequested("")

    def stop_if_sweep_ended() -> None:
        if not context.is_alive():
            raise StopRequested

    try:
        with plain_errors():
            torch.set_num_threads(context.threads)
            data = shared_dataset(planned.point.dataset)
            chosen = choose_device(device)
            check_memory(data, planned.recipe, chosen)
            folder = _find_or_create_folder(planned, data)
            name = folder.name
            with suppress(StopRequested):
                stop_if_sweep_ended()
                finish_run(
                    folder, data, str(chosen), stop_if_unwanted, while_busy=stop_if_sweep_ended
                )
    except KgcError as error:
        caused_by_settings = isinstance(error, NotFiniteError) or is_out_of_memory(error)
        return Outcome(name, str(error), caused_by_settings)
    except Exception as error:
        return Outcome(name, _unexpected_error(error))
    return Outcome(name)


def _unexpected_error(error: Exception) -> str:
    """Return the sentence for an error that is no KgcError."""
    return f"An unexpected error stopped the run: {error!r}."


def outcome_of(result: Callable[[], Outcome], process_died: type[Exception]) -> Outcome:
    """Return what a future's `result` gives, or a failed outcome for what it raises."""
    try:
        return result()
    except process_died:
        return Outcome(error="Its process died, perhaps for lack of memory.")
    except Exception as error:
        return Outcome(error=_unexpected_error(error))
