"""`sweep` and `tune`, which run in the foreground and give a `Sweep` when they end."""

import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

from anyascii import anyascii

from kgc_core.api.datasets import stored_dataset
from kgc_core.api.sweeps import Sweep
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors, unknown
from kgc_core.jobs.sweeps import grid as grids
from kgc_core.jobs.sweeps.spec import Grid, Part, Search, checked, listed
from kgc_core.jobs.sweeps.task import PlannedRun
from kgc_core.jobs.sweeps.workers import Resources, worker_pool
from kgc_core.methods.registry import chosen_by_user
from kgc_core.runs import store, sweeps
from kgc_core.runs.sweeps import SweepRecord

Texts = str | Sequence[str] | None
Datasets = Dataset | str | Sequence[Dataset | str] | None


def dataset_name(dataset: Dataset | str) -> str:
    """Return the name by which workers will find the dataset, storing a `Dataset` if need be."""
    return stored_dataset(dataset).name if isinstance(dataset, Dataset) else dataset


def dataset_names(datasets: Datasets) -> list[str] | None:
    """Return `dataset_name` for one dataset or several, and None for None."""
    return None if datasets is None else [dataset_name(dataset) for dataset in listed(datasets)]


def saying(progress: bool) -> grids.Say:
    return lambda line: print(line, file=sys.stderr, flush=True) if progress else None


def resources_from(keywords: Mapping[str, Any]) -> Resources:
    for key in keywords.keys() - {field.name for field in fields(Resources)}:
        known = [*signature(sweep).parameters, *signature(tune).parameters, *vars(Resources())]
        hint = unknown("keyword", key, {*known} - {key, "where"})
        raise KgcError(f"{hint} A model's settings go in settings={{...}}.")
    return Resources(**keywords)


def prepare(
    source: str | Path | None, name: str | None, given: Mapping[str, Any]
) -> tuple[SweepRecord, list[PlannedRun]]:
    """The sweep and all its runs. What is `given` goes before what the source says."""
    stem, values = grids.read_source(source) if source else ("", {})
    given = {key: value for key, value in given.items() if value is not None}
    changes = checked(Part, given)
    for model in changes.models:
        chosen_by_user(model)
    grid = checked(Grid, values).overridden(changes)
    first = (runs := grids.plan(grid))[0].point
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", anyascii(stem)).strip("-_")
    if name is None:
        name = grids.free_name(
            stem or f"{store.usual_name(first.dataset, first.model)}-sweep", runs
        )
    record = grids.record_of(grid, runs, name)
    return record, grids.named(runs, record.name)


def given_settings(record: SweepRecord) -> list[str]:
    """Return the names of the settings that a grid fixes or varies."""
    return [key for part in Grid(**record.spec).parts() for key in (*part.set, *part.grid)]


@plain_errors()
def sweep(
    source: str | Path | None = None,
    *,
    datasets: Datasets = None,
    models: Texts = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    seeds: int | Sequence[int] | None = None,
    name: str | None = None,
    progress: bool = True,
    **where: Any,
) -> Sweep:
    """Train every combination that is not done yet. The source is a TOML file or a sweep's name.

    Further keywords say where: `scheduler`, `device`, `workers` and `threads`.
    """
    place, say = resources_from(where), saying(progress)
    given = {
        "datasets": dataset_names(datasets),
        "models": models,
        "preset": preset,
        "seeds": seeds,
    }
    record, runs = prepare(source, name, given | {"set": settings, "grid": grid})
    missing = grids.not_done(runs)
    for note in grids.idle_setting_notes(runs, given_settings(record)):
        warnings.warn(note, stacklevel=3)
    with worker_pool(record.name, place, grids.most_bytes(missing)) as workers:
        sweeps.save(record)
        done = f"Sweep {record.name}: {len(runs) - len(missing):,} of {len(runs):,} runs are done."
        say(done + f" The rest go {workers.about}." * bool(missing))
        grids.train_all(missing, workers, say)
    return Sweep(record)


@plain_errors()
def tune(
    dataset: Dataset | str,
    model: str,
    *,
    trials: int = 20,
    space: Mapping[str, Any] | None = None,
    preset: str = "quick",
    settings: Mapping[str, Any] | None = None,
    seeds: int | Sequence[int] = 3,
    at_once: int | None = None,
    name: str | None = None,
    progress: bool = True,
    **where: Any,
) -> Sweep:
    """Search for the settings that do best on valid. Further keywords are those of `sweep`."""
    place, say = resources_from(where), saying(progress)
    model = chosen_by_user(model)
    values = {
        "dataset": dataset_name(dataset),
        "model": model,
        "preset": preset,
        "set": settings or {},
    }
    sizes = {"trials": trials, "seeds": seeds, "at_once": at_once}
    search = checked(Search, values | sizes | {"space": space or {}})
    tuner = import_module("kgc_core.jobs.sweeps.search").Tuner(search, name)  # loads Optuna
    for note in grids.idle_setting_notes([tuner.preset], [*search.set, *search.space]):
        warnings.warn(note, stacklevel=3)
    with worker_pool(tuner.record.name, place, tuner.most_bytes()) as workers:
        over = sum(bool(point.outcome) for point in tuner.record.trials)
        done = f"Search {tuner.record.name}: {over} of {max(over, trials)} trials are over."
        say(f"{done} Runs go {workers.about}.")
        tuner.run(workers, say)
    return Sweep(tuner.record)
