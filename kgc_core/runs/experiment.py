"""One experiment from start to end: its parent runs, the fit, and the ranking of the test split."""

import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from kgc_core.data.catalogue import load_dataset
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors
from kgc_core.evaluation.report import rank_test_split, score_profiles
from kgc_core.kernels import checks
from kgc_core.locks import BusyError
from kgc_core.methods.aids import labelled
from kgc_core.methods.estimate import estimate
from kgc_core.methods.recipe import Recipe
from kgc_core.models.predictor import Predictor
from kgc_core.process import configure_process
from kgc_core.runs import creation, weights
from kgc_core.runs.counts import write_results
from kgc_core.runs.fitting import RunFitContext
from kgc_core.runs.folder import LOCK_WAIT, RESUME, STOP, RunFolder
from kgc_core.runs.new_process import finish_in_new_process
from kgc_core.runs.progress import BEAT_SECONDS, Listener, Progress, StopRequested
from kgc_core.runs.records import State, duration
from kgc_core.training import devices, replay

LONG_RANKING_SECONDS = 900


def finish_run(
    folder: RunFolder,
    data: Dataset | None = None,
    device: str | None = None,
    listener: Listener | None = None,
    *,
    while_busy: Callable[[], None] | None = None,
    only_if_queued: bool = False,
) -> State:
    """Claim a run, take it in this process from where it is to its end, and return its state.

    Commands, the queue, sweeps and parent runs all come here. A run that is done is left alone,
    and with `only_if_queued` so is any that is not queued. If another process has the run, that
    is a BusyError, unless `while_busy` is given: it is called between tries, and may raise.
    `data` is the run's dataset, if the caller has loaded it already.
    """
    with ExitStack() as stack:
        while folder.stored_state().status != "done":
            try:
                stack.enter_context(folder.claim(BEAT_SECONDS if while_busy else LOCK_WAIT))
                break
            except BusyError:
                if while_busy is None:
                    raise
                while_busy()
        status = folder.stored_state().status
        if status == "done" or (only_if_queued and status != "queued"):
            return folder.stored_state()
        if not only_if_queued:
            folder.reopen(device)
        execute(folder, data, listener)
        return folder.stored_state()


def execute(
    folder: RunFolder, data: Dataset | None = None, listener: Listener | None = None
) -> None:
    """Take a run to done, stopped or failed, and record which. The caller holds its lock."""
    configure_process()
    progress = Progress(folder, listener)

    def end(status: str, note: str, error: str | None = None) -> None:
        # If even this cannot be written, the free lock will tell that the run is over.
        with suppress(OSError, KgcError, StopRequested):
            (folder.path / STOP).unlink(missing_ok=True)
            if folder.stored_state().status != "done":
                progress.write(status=status, error=error, phase="", seconds_left=None)
                folder.log(note)

    try:
        with plain_errors():
            _run_here_or_in_new_process(data or load_dataset(folder.record().dataset), progress)
    except StopRequested as request:
        end("stopped", str(request) or "Stopped.")
    except KeyboardInterrupt:
        end("stopped", "Stopped.")
        raise
    except KgcError as error:
        end("failed", str(error), str(error))
        raise
    except Exception as error:
        end("failed", traceback.format_exc(), f"An unexpected error stopped the run: {error!r}.")
        raise


def _run_here_or_in_new_process(data: Dataset, progress: Progress) -> None:
    try:
        _Experiment(data, progress).run()
    except RuntimeError:
        if not replay.BROKEN_DEVICES:
            raise
        folder = progress.folder
        folder.log("A failed capture has left the GPU unusable here, so a new process goes on.")
        progress.write()
        finish_in_new_process(folder, progress.listener)


def save_results(
    folder: RunFolder,
    predictor: Predictor,
    data: Dataset,
    sample: int,
    on_progress: Callable[[float], None],
) -> dict[str, Any]:
    """Rank the test split, store the counts, and return what the run's status says of them."""
    counts = rank_test_split(predictor, data, sample, on_progress)
    return write_results(folder, data, counts, score_profiles(predictor, data, sample, counts))


class _Experiment:
    def __init__(self, data: Dataset, progress: Progress) -> None:
        self.folder, self.progress = progress.folder, progress
        self.record = self.folder.record()
        self.method, self.settings = self.folder.method_and_settings()
        self.recipe = self.record.recipe
        self.data = self.recipe.view(data)
        self.device = devices.device_to_resume_on(self.folder.stored_state().device)
        self._logged_failures = 0

    def run(self) -> None:
        self._start()
        predictor = self._fit()
        checksum = weights.save_predictor(self.folder, predictor)
        results = self._rank(predictor)
        self._log_failed_checks()
        self.progress.write(
            status="done",
            phase="",
            progress=1,
            seconds_left=None,
            weights_checksum=checksum,
            **results,
        )
        for leftover in (RESUME, STOP):
            (self.folder.path / leftover).unlink(missing_ok=True)

    def _start(self) -> None:
        """Check the run, mark it as running, and forecast its time."""
        self.folder.check_data(self.data)
        if self.recipe.revision != self.method.revision:
            raise KgcError(
                f"The run {self.folder.name!r} began with revision {self.recipe.revision} of "
                f"{self.recipe.model}, which is now at {self.method.revision}: train a new one."
            )
        hardware = devices.hardware(self.device)
        self.progress.write(
            status="running", phase="starting", device=str(self.device), hardware=hardware
        )
        for line in (f"Running on {hardware}.", *devices.PASSED_OVER.values()):
            self.folder.log(line)
        resuming = (self.folder.path / RESUME).exists()
        parents_done = resuming or creation.parents_done(self.data, self.recipe)
        forecast = estimate(self.data, self.recipe, self.device, parents_done)
        self.progress.forecast = forecast
        self._log_failed_checks()
        if forecast.ranking > LONG_RANKING_SECONDS:  # said now, while starting again costs nothing
            advice = (
                f"Ranking the test split will take about {duration(forecast.ranking)} here. With "
                "the setting test_sample=500, only 500 queries are ranked, and the results say so."
            )
            self.folder.log(advice)
            self.progress.write(advice=advice)

    def _fit(self) -> Predictor:
        checkpoint = weights.load_checkpoint(self.folder)
        parents = [] if checkpoint else self._fitted_parents()
        other = weights.load_other(self.folder, self.data, self.device)
        context = RunFitContext(
            self.progress, self.data, self.recipe.settings, parents, checkpoint, other
        )
        if not checkpoint:
            context.progress(0)
        graph = self.data.graphs["train"].to(self.device)
        predictor = self.method.fit(self.settings, graph, context)
        if not isinstance(predictor, Predictor):
            raise KgcError(f"The `fit` of {self.recipe.model} must return a Predictor.")
        if not self.progress.state().curve(self.recipe.settings["select_by"]):
            self.progress.note(valid=context.validate(predictor))
        return predictor

    def _fitted_parents(self) -> list[Predictor]:
        """Return the predictors of the runs that this one builds on."""
        if not self.recipe.parents:
            return []
        advance, began = self.progress.phase("warm_start"), time.monotonic()
        declared = self.method.parents(self.settings, self.record.preset, self.data)
        folders = [
            self._finished_parent(recipe, parent.preset, advance)
            for recipe, parent in zip(self.recipe.parents, declared, strict=True)
        ]
        self.progress.note(warm_seconds=round(time.monotonic() - began, 1))
        return [weights.load_predictor(folder, self.data, self.device) for folder in folders]

    def _finished_parent(
        self, recipe: Recipe, preset: str, advance: Callable[[float], None]
    ) -> RunFolder:
        """Return a finished run of a parent's recipe: found, waited for, or trained now."""
        parent = creation.parent_folder(self.data, recipe, preset)
        self.progress.note(warm_start=parent.name)
        self.folder.log(f"Starting from the run {parent.name}.")
        state = finish_run(
            parent,
            self.data,
            str(self.device),
            lambda state: advance(state.progress),
            while_busy=lambda: advance(parent.state().progress),
        )
        if state.status != "done":
            raise StopRequested
        return parent

    def _rank(self, predictor: Predictor) -> dict[str, Any]:
        if self.data.test.empty:
            self.folder.log("No facts are held out for testing, so there are no metrics.")
            return {}
        sample, advance = self.recipe.settings["test_sample"], self.progress.phase("ranking")
        results = save_results(self.folder, predictor, self.data, sample, advance)
        mrr = labelled(f"{results['mrr']:.4f}", self.record.aids)
        self.folder.log(f"Test MRR {mrr} on {results['queries']:,} queries.")
        return results

    def _log_failed_checks(self) -> None:
        """Log the fast paths that have failed their trial since this was last called."""
        for failure in checks.FAILURES[self._logged_failures :]:
            self.folder.log(failure)
        self._logged_failures = len(checks.FAILURES)
