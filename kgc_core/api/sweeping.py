"""`sweep` and `tune`, which run in the foreground and return a `Sweep` when they end."""

import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from inspect import signature
from pathlib import Path
from typing import Any

from anyascii import anyascii

from kgc_core.api.datasets import stored_dataset
from kgc_core.api.sweeps import Sweep
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors, unknown
from kgc_core.jobs.sweeps import grid as grids
from kgc_core.jobs.sweeps.spec import Grid, Search, SubGrid, checked, listed
from kgc_core.jobs.sweeps.task import PlannedRun
from kgc_core.jobs.sweeps.workers import Resources, worker_pool
from kgc_core.methods.registry import chosen_by_user
from kgc_core.runs import store, sweeps
from kgc_core.runs.sweeps import SweepRecord

Texts = str | Sequence[str] | None
Datasets = Dataset | str | Sequence[Dataset | str] | None

# The `stacklevel` of the user's line: above `sweep` or `tune`, and the `plain_errors` around it.
_CALLER = 3


def dataset_name(dataset: Dataset | str) -> str:
    """Return the name by which workers will find the dataset, storing a `Dataset` if need be."""
    return stored_dataset(dataset).name if isinstance(dataset, Dataset) else dataset


def dataset_names(datasets: Datasets) -> list[str] | None:
    """Return `dataset_name` for one dataset or several, and None for None."""
    return None if datasets is None else [dataset_name(dataset) for dataset in listed(datasets)]


def progress_log(progress: bool) -> grids.Log:
    """Return a function that prints a line on stderr, or does nothing without `progress`."""

    def log(line: str) -> None:
        if progress:
            print(line, file=sys.stderr, flush=True)

    return log


def resources_from(keywords: Mapping[str, Any]) -> Resources:
    """Return the resources that the further keywords of `sweep` or `tune` ask for."""
    resource_names = [field.name for field in fields(Resources)]
    for key in keywords:
        if key not in resource_names:
            known = {*signature(sweep).parameters, *signature(tune).parameters, *resource_names}
            hint = unknown("keyword", key, known - {key, "resources"})
            raise KgcError(f"{hint} A model's settings go in settings={{...}}.")
    return Resources(**keywords)


def _given_settings(grid: Grid) -> list[str]:
    """Return the names of the settings that a grid fixes or varies."""
    names = []
    for part in grid.parts():
        names += [*part.set, *part.grid]
        if len(part.seed_list()) > 1:
            names.append("seed")
    return names


def _default_name(source_name: str, runs: Sequence[PlannedRun]) -> str:
    """Return a grid's name, after its source or else its first dataset and model."""
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", anyascii(source_name)).strip("-_")
    if not stem:
        first = runs[0].point
        stem = f"{store.usual_name(first.dataset, first.model)}-sweep"
    return grids.free_name(stem, runs)


def plan_sweep(
    source: str | Path | None, name: str | None, given: Mapping[str, Any], stacklevel: int = 2
) -> tuple[SweepRecord, list[PlannedRun]]:
    """Return a grid's record and all its runs, and store nothing.

    What is `given` overrides the source. A warning, with this `stacklevel`, names each setting
    that has no effect in any run.
    """
    source_name, values = grids.read_source(source) if source else ("", {})
    changes = checked(SubGrid, {key: value for key, value in given.items() if value is not None})
    for model in changes.models:
        chosen_by_user(model)
    grid = checked(Grid, values).overridden(changes)
    runs = grids.plan(grid)
    if name is None:
        name = _default_name(source_name, runs)
    record = grids.record_of(grid, runs, name)
    for note in grids.no_effect_in_any(runs, _given_settings(grid)):
        warnings.warn(note, stacklevel=stacklevel)
    return record, grids.named(runs, record.name)


@plain_errors()
def sweep(
    source: str | Path | None = None,
    *,
    datasets: Datasets = None,
    models: str | type | Sequence[str | type] | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | Sequence[int] | None = None,
    name: str | None = None,
    progress: bool = True,
    **resources: Any,
) -> Sweep:
    """Train every combination that is not done yet. The source is a TOML file or a sweep's name.

    A setting goes to those of the models that take it. Further keywords say what to run on:
    `scheduler`, `device`, `workers` and `threads`.
    """
    run_on = resources_from(resources)
    log = progress_log(progress)
    given = {
        "datasets": dataset_names(datasets),
        "models": models and [chosen_by_user(model) for model in listed(models)],
        "preset": preset,
        "seeds": seeds,
        "set": settings,
        "grid": grid,
    }
    record, runs = plan_sweep(source, name, given, stacklevel=_CALLER + 1)
    missing = grids.not_done(runs)
    with worker_pool(record.name, run_on, grids.most_bytes(missing)) as workers:
        sweeps.save(record)
        line = f"Sweep {record.name}: {len(runs) - len(missing):,} of {len(runs):,} runs are done."
        if missing:
            line += f" The rest go {workers.description}."
        log(line)
        grids.train_all(missing, workers, log)
    return Sweep(record)


@plain_errors()
def tune(
    dataset: Dataset | str,
    model: str | type,
    *,
    trials: int = 20,
    space: Mapping[str, Any] | None = None,
    preset: str = "quick",
    settings: Mapping[str, Any] | None = None,
    seeds: int | Sequence[int] = 3,
    at_once: int | None = None,
    name: str | None = None,
    progress: bool = True,
    **resources: Any,
) -> Sweep:
    """Search for the settings that do best on valid. Further keywords are those of `sweep`."""
    from kgc_core.jobs.sweeps.search import Tuner  # it loads Optuna

    run_on = resources_from(resources)
    log = progress_log(progress)
    model = chosen_by_user(model)
    values = {
        "dataset": dataset_name(dataset),
        "model": model,
        "preset": preset,
        "set": settings or {},
        "space": space or {},
        "trials": trials,
        "seeds": seeds,
        "at_once": at_once,
    }
    search = checked(Search, values)
    tuner = Tuner(search, name)
    for note in grids.no_effect_in_any(tuner.extreme_runs(), [*search.set, *search.space]):
        warnings.warn(note, stacklevel=_CALLER)
    record = tuner.record
    with worker_pool(record.name, run_on, tuner.most_bytes()) as workers:
        ended = sum(point.outcome is not None for point in record.trials)
        log(
            f"Search {record.name}: {ended} of {max(ended, trials)} trials are over. "
            f"Runs go {workers.description}."
        )
        tuner.run(workers, log)
    return Sweep(record)
