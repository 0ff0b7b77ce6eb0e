"""One experiment from start to end: warm start, training, ranking of the test split."""

import platform
import time
import traceback
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

import torch

import kgc_core
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors
from kgc_core.evaluation.metrics import per_query
from kgc_core.evaluation.ranking import rank_model, sample_queries
from kgc_core.evaluation.report import rank_test_split
from kgc_core.files import replace_file
from kgc_core.kernels import checks
from kgc_core.locks import BusyError
from kgc_core.models.base import Model
from kgc_core.runs import store, weights
from kgc_core.runs.counts import as_parquet
from kgc_core.runs.folder import COUNTS, PROFILES, RESUME, STOP, RunFolder
from kgc_core.runs.new_process import finish_in_new_process
from kgc_core.runs.progress import Listener, Progress, StopRequested
from kgc_core.runs.records import Record, State, duration, run_key
from kgc_core.training import devices, replay
from kgc_core.training.devices import seeded
from kgc_core.training.estimate import Estimate, count_parameters, estimate
from kgc_core.training.loop import Trainer
from kgc_core.training.settings import Recipe

SAVE_SECONDS = 2
LONG_RANKING_SECONDS = 900


def ranking_advice(forecast: Estimate) -> str:
    """Said at the start, while it costs nothing to start again."""
    return (
        f"Ranking the test split will take about {duration(forecast.ranking)} here. With the "
        "setting test_sample=500, only 500 queries are ranked, and the results say so."
    ) * (forecast.ranking > LONG_RANKING_SECONDS)


def new_record(data: Dataset, recipe: Recipe, preset: str) -> Record:
    return Record(
        id=uuid.uuid4().hex,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        dataset=data.name,
        fingerprint=recipe.view(data).fingerprint,
        preset=preset.lower(),
        parameters=count_parameters(data, recipe),
        versions={
            "kgc": kgc_core.__version__,
            "torch": torch.__version__,
            "python": platform.python_version(),
        },
        **recipe.to_json(),
    )


def _can_start_from(folder: RunFolder, state: State, data: Dataset) -> bool:
    """Shipped weights are rounded, so starting from them would change the result."""
    if folder.shipped or folder.record().received or state.status == "failed":
        return False
    if state.status == "done":
        try:
            weights.load_model(folder, data, torch.device("cpu"))
        except KgcError:
            return False
    return True


def warm_start_ready(data: Dataset, recipe: Recipe) -> bool:
    """Whether the TransE run that this recipe starts from has been trained already."""
    data = recipe.view(data)
    key = run_key(data.fingerprint, **recipe.start.to_json()) if recipe.start else None
    return any(
        record.key == key and state.status == "done" and _can_start_from(folder, state, data)
        for folder, record, state in store.readable_runs()
    )


def _run(folder: RunFolder, data: Dataset, progress: Progress) -> None:
    try:
        _Experiment(folder, data, progress).run()
    except RuntimeError:
        if not replay.BROKEN_DEVICES:
            raise
        folder.log("A failed capture has left the GPU unusable here, so a new process goes on.")
        progress.write()
        finish_in_new_process(folder, progress.listener)


def execute(folder: RunFolder, data: Dataset, listener: Listener | None = None) -> None:
    """Take a run from where it is to done, stopped or failed. The caller holds its lock."""
    progress = Progress(folder, listener)

    def end(status: str, note: str, error: str | None = None) -> None:
        """If even this cannot be written, the free lock will tell that the run is over."""
        with suppress(OSError, KgcError, StopRequested):
            (folder.path / STOP).unlink(missing_ok=True)
            if folder.stored_state().status != "done":
                progress.write(status=status, error=error, phase="", seconds_left=None)
                folder.log(note)

    try:
        with plain_errors():
            _run(folder, data, progress)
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


def save_results(
    folder: RunFolder,
    model: Model,
    data: Dataset,
    sample: int,
    on_progress: Callable[[float], None],
) -> dict[str, float]:
    """Rank the test split and store the counts. Returns what the status says of them."""
    counts, profiles = rank_test_split(model, data, sample, on_progress)
    for name, table in ((COUNTS, counts), (PROFILES, profiles)):
        replace_file(folder.path / name, as_parquet(table))
    return {
        "mrr": per_query(counts)["mrr"].mean(),
        "queries": len(counts),
        "sampled": len(counts) < len(data.graphs["test"].edges),
    }


class _Experiment:
    def __init__(self, folder: RunFolder, data: Dataset, progress: Progress) -> None:
        self.recipe = weights.recipe_of(folder)
        self.folder, self.data, self.progress = folder, self.recipe.view(data), progress
        self.settings = self.recipe.training
        self.device = devices.device_to_resume_on(folder.stored_state().device)
        self._logged_failures = 0

    def _log_failed_checks(self) -> None:
        """Say which fast paths have failed their trial since this was last called."""
        for failure in checks.FAILURES[self._logged_failures :]:
            self.folder.log(failure)
        self._logged_failures = len(checks.FAILURES)

    def run(self) -> None:
        weights.check_data(self.folder, self.data)
        where = {"device": str(self.device), "hardware": devices.hardware(self.device)}
        self.progress.write(status="running", phase="starting", **where)
        for line in (f"Running on {where['hardware']}.", *devices.PASSED_OVER.values()):
            self.folder.log(line)
        warm_ready = (self.folder.path / RESUME).exists() or warm_start_ready(
            self.data, self.recipe
        )
        self.progress.forecast = estimate(self.data, self.recipe, self.device, warm_ready)
        self._log_failed_checks()
        if advice := ranking_advice(self.progress.forecast):
            self.folder.log(advice)
            self.progress.write(advice=advice)
        trainer = self._prepare()
        self._train(trainer)
        trainer.model.load_state_dict(trainer.best_weights)
        weights.save_weights(self.folder, trainer.model)
        results = self._rank(trainer.model)
        self._log_failed_checks()
        self.progress.write(status="done", phase="", progress=1, seconds_left=None, **results)
        for leftover in (RESUME, STOP):
            (self.folder.path / leftover).unlink(missing_ok=True)

    def _rank(self, model: Model) -> dict[str, float]:
        if self.data.test.empty:
            self.folder.log("No facts are held out for testing, so there are no metrics.")
            return {}
        advance = self.progress.phase("ranking")
        results = save_results(self.folder, model, self.data, self.settings.test_sample, advance)
        self.folder.log(f"Test MRR {results['mrr']:.4f} on {results['queries']:,} queries.")
        return results

    def _clock(self, valid_queries: int) -> Callable[[], float]:
        """The share of training's time that has gone. The last rankings get theirs set aside."""
        test_queries = len(sample_queries(self.data.graphs["test"], self.settings.test_sample))
        aside = self.progress.forecast.ranking * (1 + valid_queries / max(test_queries, 1))
        began, budget = self.folder.stored_state().warm_seconds, 60 * self.settings.minutes
        allowed = max(0.97 * budget - began - aside, budget / 4)
        return lambda: (self.progress.seconds - began) / allowed

    def _prepare(self) -> Trainer:
        with seeded(self.device, self.settings.seed, 0):
            model = self.recipe.build(self.data.graphs["train"].to(self.device))
        trainer = Trainer(model, self.settings, self.folder.log)
        if (self.folder.path / RESUME).exists():
            weights.load_resume_state(self.folder, trainer)
            self.folder.log(f"Going on after epoch {len(trainer.history)}.")
        elif self.recipe.start:
            transe = weights.load_model(self._warm_start(self.recipe.start), self.data, self.device)
            model.start_from(transe.entity.weight.data, transe.relation.weight.data)
        return trainer

    def _warm_start(self, recipe: Recipe) -> RunFolder:
        """A finished TransE run with this recipe: found, waited for, or trained now."""
        advance, began = self.progress.phase("warm_start"), time.monotonic()
        start = store.create_folder(
            new_record(self.data, recipe, self.recipe.start_preset(self.folder.record().preset)),
            stem=f"{self.data.name}-transe-start",
            reuse=lambda folder, state: _can_start_from(folder, state, self.data),
        )
        self.progress.note(warm_start=start.name)
        self.folder.log(f"Starting from the TransE run {start.name}.")
        while start.state().status != "done":
            with suppress(BusyError), start.claim(wait=0.5):
                if start.stored_state().status != "done":
                    start.reopen(str(self.device))
                    execute(start, self.data, lambda inner: advance(inner.progress))
                    if start.stored_state().status == "stopped":
                        raise StopRequested
            advance(start.state().progress)
        self.progress.note(warm_seconds=round(time.monotonic() - began, 1))
        return start

    def _train(self, trainer: Trainer) -> None:
        epochs = self.settings.epochs
        known = self.data.graphs["all"].to(self.device)
        queries = sample_queries(self.data.graphs["valid"], self.settings.valid_sample)
        queries = queries.to(self.device)
        self._note_history(trainer)
        advance = self.progress.phase("training", len(trainer.history) / epochs)

        if self.settings.minutes:
            trainer.time_used = self._clock(len(queries))

        def report(epochs_done: float) -> None:
            advance(min(1, max(epochs_done / epochs, trainer.time_used())))

        def validate() -> list[float]:
            if not len(queries):
                return []
            done = len(trainer.history) + 1
            counts = rank_model(trainer.model, queries, known, lambda _: report(done))
            metrics = list(dict.fromkeys(["mrr", self.settings.select_by]))
            return per_query(counts)[metrics].mean().tolist()

        saved = time.monotonic()
        for epoch in trainer.epochs(validate, report):
            if saving := trainer.finished or time.monotonic() - saved > SAVE_SECONDS:
                weights.save_resume_state(self.folder, trainer)
                saved = time.monotonic()
            if epoch.valid_mrr is not None:
                self.folder.log(
                    f"Epoch {epoch.epoch}: loss {epoch.loss:.4f}, valid MRR {epoch.valid_mrr:.4f}."
                )
            if epoch is trainer.best and (epoch.valid_mrr is not None or saving):
                weights.save_weights(self.folder, trainer.model)
            self._note_history(trainer)
            if epoch.valid_mrr is not None and self.progress.listener:
                self.progress.write()  # a search may want to stop here

    def _note_history(self, trainer: Trainer) -> None:
        history = [epoch._asdict() for epoch in trainer.history]
        self.progress.note(history=history, best_epoch=trainer.best and trainer.best.epoch)
