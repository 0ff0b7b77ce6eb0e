"""A grid: which runs it stands for, and training those that are not done."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence, Sized
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

import torch

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, lookup, unknown
from kgc_core.jobs.sweeps.spec import MOST_RUNS, SHIPPED, Grid, SubGrid, read_toml
from kgc_core.jobs.sweeps.task import Outcome, PlannedRun
from kgc_core.jobs.sweeps.workers import Workers
from kgc_core.methods.aids import labelled
from kgc_core.methods.estimate import estimate, memory_needed
from kgc_core.methods.presets import no_effect_notes, resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import fields_of, model_name
from kgc_core.results.sweep_tables import label
from kgc_core.runs import store, sweeps
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.sweeps import SweepRecord
from kgc_core.settings import as_text

#: Shows the user a line on a sweep's progress.
Log = Callable[[str], None]


def read_source(source: str | Path) -> tuple[str, dict[str, Any]]:
    """Return the name and the values of a TOML file, of a shipped grid, or of an earlier sweep."""
    path = Path(source).expanduser()
    if path.is_file() or path.suffix == ".toml":
        return path.stem, read_toml(path)
    try:
        name = lookup("sweep", str(source), [*SHIPPED, *sweeps.paths()])
    except KgcError as error:
        raise KgcError(
            f"{error} Nor is there such a file. Or give --datasets and --models."
        ) from None
    if name in SHIPPED:
        return name, read_toml(SHIPPED[name])
    stored = sweeps.load(name)
    if stored.kind == "search":
        raise KgcError(f"{name} is a search: repeat its kgc tune command to go on with it.")
    if stored.command:
        raise KgcError(f"{name} is no grid: {stored.command} trains its runs.")
    return name, stored.spec


def _size(part: SubGrid) -> int:
    """Return the number of combinations in a sub-grid."""
    axes: list[Sized] = [part.datasets, part.models, part.seeds, *part.grid.values()]
    return prod(len(axis) for axis in axes)


def _check_parts(parts: list[SubGrid]) -> None:
    """Refuse a grid that is empty or too large, or a setting that is unknown or misplaced."""
    models = list(dict.fromkeys(model_name(model) for part in parts for model in part.models))
    known_settings = [key for model in models for key in fields_of(model)]
    for part in parts:
        if not (part.datasets and part.models):
            raise KgcError("A sweep needs datasets and models, or a TOML file that lists them.")
        for key in [*part.set, *part.grid]:
            if key in Grid.model_fields:
                raise KgcError(f"{key} is no setting: in a file, put it above [set] and [grid].")
            if key == "seed" and key in part.grid:
                raise KgcError("Give seeds by themselves, as a count or a list, not in the grid.")
            if key != "filters" and isinstance(part.set.get(key), list):
                raise KgcError(f"The setting {key} has several values, so it belongs in the grid.")
            if key not in known_settings:
                raise unknown(f"{' or '.join(models)} setting", key, known_settings)
            if key in part.set and key in part.grid:
                raise KgcError(f"The setting {key} is both fixed and in the grid: choose one.")
    size = sum(_size(part) for part in parts)
    if size > MOST_RUNS:
        raise KgcError(f"This grid has {size:,} runs, and a sweep can have {MOST_RUNS:,}.")


def _varied_settings(parts: list[SubGrid], model: str) -> list[str]:
    """Return the settings in the model's grids, and those that its sub-grids fix differently."""
    own_parts = [part for part in parts if model in map(model_name, part.models)]
    keys = [key for part in own_parts for key in part.grid]
    for part in own_parts:
        for key, value in part.set.items():
            if any(other.set.get(key) != value for other in own_parts):
                keys.append(key)
    return [key for key in dict.fromkeys(keys) if key in fields_of(model) and key != "seed"]


def _runs_of_part(part: SubGrid, all_parts: list[SubGrid]) -> Iterator[PlannedRun]:
    """Yield a sub-grid's runs. A setting applies only to those of the models that take it."""
    for dataset, model in product(part.datasets, map(model_name, part.models)):
        data = shared_dataset(dataset)
        fields = fields_of(model)
        varied = _varied_settings(all_parts, model)
        fixed = {key: value for key, value in part.set.items() if key in fields}
        grid = {key: values for key, values in part.grid.items() if key in fields}
        for *values, seed in product(*grid.values(), part.seed_list()):
            changes = fixed | dict(zip(grid, values, strict=True)) | {"seed": seed}
            recipe = resolve(data, model, part.preset, changes)
            yield PlannedRun.of(data, part.preset, recipe, varied)


def _check_comparable(runs: Sequence[PlannedRun]) -> None:
    """Refuse runs that validate differently, or that differ in a way their labels do not show."""
    if len({planned.recipe.settings["select_by"] for planned in runs}) > 1:
        raise KgcError("All runs of a sweep must have the same select_by, to be compared.")
    if any("valid_sample" in planned.point.settings for planned in runs):
        raise KgcError("A sweep cannot vary valid_sample, as its runs would not be comparable.")
    settings_by_row: dict[tuple[str, ...], dict[str, Any]] = {}
    for planned in runs:
        point = planned.point
        row = point.dataset, point.model, label(point.settings)
        settings = planned.recipe.settings | {"seed": 0}
        if settings_by_row.setdefault(row, settings) != settings:
            raise KgcError(f"Parts with {point.model} differ in their preset: make two sweeps.")


def plan(grid: Grid) -> list[PlannedRun]:
    """Return every distinct run of the grid, with all its settings checked."""
    parts = grid.parts()
    _check_parts(parts)
    by_key = {run.point.key: run for part in parts for run in _runs_of_part(part, parts)}
    runs = list(by_key.values())
    _check_comparable(runs)
    return runs


def free_name(stem: str, runs: Sequence[PlannedRun]) -> str:
    """Return the name of an earlier grid whose runs are all among these, or else a new one."""
    keys = {planned.point.key for planned in runs}

    def is_part_of_this(other: SweepRecord) -> bool:
        return other.kind == "grid" and all(point.key in keys for point in other.points)

    return sweeps.name_for(stem, is_part_of_this, [(run.fingerprint, run.recipe) for run in runs])


def no_effect_in_any(runs: Sequence[PlannedRun], given: Sequence[str]) -> list[str]:
    """Return a sentence for each given setting that has no effect in any run that takes it."""
    notes = []
    for key in dict.fromkeys(given):
        recipes = [run.recipe for run in runs if key in run.recipe.settings]
        if recipes and all(no_effect_notes(recipe, [key]) for recipe in recipes):
            notes += no_effect_notes(recipes[0], [key])
    return notes


def record_of(grid: Grid, runs: Sequence[PlannedRun], name: str) -> SweepRecord:
    """Return the grid's record. Saving it replaces an earlier grid of that name, but no runs."""
    store.check_name(name, "sweep", sweeps.LONGEST_NAME)
    earlier = sweeps.stored_as(name)
    if earlier and (earlier.kind != "grid" or earlier.command):
        kind = "search" if earlier.kind == "search" else f"sweep of {earlier.command}"
        raise KgcError(f"There is already a {kind} called {name!r}: choose another name.")
    return SweepRecord(
        name=earlier.name if earlier else name,
        kind="grid",
        metric=runs[0].recipe.settings["select_by"],
        spec=grid.model_dump(mode="json", exclude_unset=True),
        points=[planned.point for planned in runs],
    )


def named(runs: Sequence[PlannedRun], sweep: str) -> list[PlannedRun]:
    """Return the runs, each named after the sweep and what sets it apart there."""
    several_datasets = len({planned.point.dataset for planned in runs}) > 1
    several_models = len({planned.point.model for planned in runs}) > 1
    named_runs = []
    for planned in runs:
        point = planned.point
        words = [sweep]
        if several_datasets:
            words.append(point.dataset)
        if several_models:
            words.append(point.model)
        words += [f"{key}{as_text(value)}" for key, value in point.settings.items()]
        named_runs.append(planned.named(*words, f"seed{point.seed}"))
    return named_runs


def not_done(runs: Sequence[PlannedRun]) -> list[PlannedRun]:
    """Return those of the runs for which no finished run has the same key."""
    done = sweeps.done_keys()
    return [planned for planned in runs if planned.point.key not in done]


def bytes_needed(data: Dataset, recipe: Recipe) -> int:
    """Return the memory that a run needs, or one of its parents if that needs more."""
    return max([memory_needed(data, recipe), *(bytes_needed(data, p) for p in recipe.parents)])


def _size_key(recipe: Recipe) -> Hashable:
    """Return a value that is equal for recipes which differ only in seed and learning rate."""
    settings = recipe.settings | {"seed": 0, "lr": 1}
    return recipe.model, repr(settings), *map(_size_key, recipe.parents)


def most_bytes(runs: Sequence[PlannedRun]) -> int:
    """Return the memory that the largest of the runs needs."""
    distinct = {(run.point.dataset, _size_key(run.recipe)): run for run in runs}
    sizes = [
        bytes_needed(shared_dataset(run.point.dataset), run.recipe) for run in distinct.values()
    ]
    return max(sizes, default=0)


def forecast(runs: Sequence[PlannedRun], device: torch.device) -> float:
    """Return the runs' seconds without warm starts, timing one for each dataset and model."""
    groups = defaultdict(list)
    for planned in runs:
        groups[planned.point.dataset, planned.point.model].append(planned.recipe)
    seconds = 0.0
    for (dataset, _), recipes in groups.items():
        middle = recipes[len(recipes) // 2]
        each = estimate(shared_dataset(dataset), middle, device, parents_done=True)
        seconds += len(recipes) * each.total
    return seconds


def _outcome_line(planned: PlannedRun, outcome: Outcome) -> str:
    """Return a line on how a run ended."""
    if outcome.error or not outcome.run:
        return f"{outcome.run or planned.stem} failed. {outcome.error}"
    state = store.find_folder(outcome.run).state()
    if state.status != "done":
        return f"{outcome.run} was stopped."
    metric = planned.recipe.settings["select_by"]
    best = max(state.curve(metric).values(), default=None)
    valid = f", valid {metric} {best:.3f}" if best is not None else ""
    return f"{labelled(outcome.run, planned.point.aids)} took {state.seconds:,.0f} s{valid}."


def train_all(runs: Sequence[PlannedRun], workers: Workers, log: Log) -> None:
    """Train the runs on the workers, and log a line as each ends."""
    for number, (planned, outcome) in enumerate(workers.run(runs), 1):
        log(f"[{number}/{len(runs)}] {_outcome_line(planned, outcome)}")
