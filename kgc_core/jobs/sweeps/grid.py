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
from kgc_core.jobs.sweeps.spec import MOST_RUNS, SHIPPED, Grid, Part, read_toml
from kgc_core.jobs.sweeps.task import Outcome, PlannedRun
from kgc_core.jobs.sweeps.workers import Workers
from kgc_core.methods.estimate import estimate, memory_needed
from kgc_core.methods.presets import no_effect_notes, resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import fields_of, model_name
from kgc_core.results.sweep_tables import label
from kgc_core.runs import store, sweeps
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.sweeps import SweepRecord
from kgc_core.settings import as_text

Say = Callable[[str], None]


def read_source(source: str | Path) -> tuple[str, dict[str, Any]]:
    """The name and the values of a TOML file, of a shipped grid, or of an earlier sweep."""
    if (path := Path(source).expanduser()).is_file() or path.suffix == ".toml":
        return path.stem, read_toml(path)
    try:
        name = lookup("sweep", str(source), [*SHIPPED, *sweeps.paths()])
    except KgcError as error:
        raise KgcError(
            f"{error} Nor is there such a file. Or give --datasets and --models."
        ) from None
    if name in SHIPPED:
        return name, read_toml(SHIPPED[name])
    if (stored := sweeps.load(name)).kind == "search":
        raise KgcError(f"{name} is a search: repeat its kgc tune command to go on with it.")
    if stored.command:
        raise KgcError(f"{name} is no grid: {stored.command} trains its runs.")
    return name, stored.spec


def _check(parts: list[Part]) -> None:
    models = list(dict.fromkeys(model_name(m) for part in parts for m in part.models))
    fields = [key for model in models for key in fields_of(model)]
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
            if key not in fields:
                raise unknown(f"{' or '.join(models)} setting", key, fields)
            if key in part.set and key in part.grid:
                raise KgcError(f"The setting {key} is both fixed and in the grid: choose one.")
    axes: list[list[Sized]] = [[p.datasets, p.models, p.seeds, *p.grid.values()] for p in parts]
    if (size := sum(prod(map(len, lists)) for lists in axes)) > MOST_RUNS:
        raise KgcError(f"This grid has {size:,} runs, and a sweep can have {MOST_RUNS:,}.")


def _varied(parts: list[Part], model: str) -> list[str]:
    """The settings in the model's grids, and those that its parts fix differently."""
    own = [part for part in parts if model in map(model_name, part.models)]
    differing = [k for p in own for k in p.set if any(o.set.get(k) != p.set[k] for o in own)]
    keys = [*(key for part in own for key in part.grid), *differing]
    return [key for key in dict.fromkeys(keys) if key in fields_of(model) and key != "seed"]


def _planned(part: Part, parts: list[Part]) -> Iterator[PlannedRun]:
    """A setting applies to those of the models that take it."""
    for dataset, model in product(part.datasets, map(model_name, part.models)):
        data, fields, varied = shared_dataset(dataset), fields_of(model), _varied(parts, model)
        fixed, grid = ({k: v for k, v in d.items() if k in fields} for d in (part.set, part.grid))
        for *values, seed in product(*grid.values(), part.seed_list()):
            changes = fixed | dict(zip(grid, values, strict=True)) | {"seed": seed}
            recipe = resolve(data, model, part.preset, changes)
            yield PlannedRun.of(data, part.preset, recipe, varied)


def plan(grid: Grid) -> list[PlannedRun]:
    """Every distinct run, with all its settings checked."""
    _check(parts := grid.parts())
    runs = {planned.point.key: planned for part in parts for planned in _planned(part, parts)}
    if len({planned.recipe.settings["select_by"] for planned in runs.values()}) > 1:
        raise KgcError("All runs of a sweep must have the same select_by, to be compared.")
    if any("valid_sample" in planned.point.settings for planned in runs.values()):
        raise KgcError("A sweep cannot vary valid_sample, as its runs would not be comparable.")
    rests: dict[tuple[str, ...], Any] = {}
    for planned in runs.values():
        point, rest = planned.point, planned.recipe.settings | {"seed": 0}
        if rests.setdefault((point.dataset, point.model, label(point.settings)), rest) != rest:
            raise KgcError(f"Parts with {point.model} differ in their preset: make two sweeps.")
    return list(runs.values())


def free_name(stem: str, runs: Sequence[PlannedRun]) -> str:
    """That of an earlier grid whose runs are all among these, or else a new one."""
    keys = {planned.point.key for planned in runs}

    def is_part_of_this(other: SweepRecord) -> bool:
        return other.kind == "grid" and all(point.key in keys for point in other.points)

    return sweeps.name_for(stem, is_part_of_this, [(run.fingerprint, run.recipe) for run in runs])


def idle_setting_notes(runs: Sequence[PlannedRun], given: Sequence[str]) -> list[str]:
    """Return a sentence for each given setting that has no effect in any run that takes it."""
    notes = []
    for key in dict.fromkeys(given):
        recipes = (run.recipe for run in runs if key in run.recipe.settings)
        first = next(recipes, None)
        if first and all(no_effect_notes(recipe, [key]) for recipe in recipes):
            notes += no_effect_notes(first, [key])
    return notes


def record_of(grid: Grid, runs: Sequence[PlannedRun], name: str) -> SweepRecord:
    """It takes the place of an earlier grid of that name, whose runs stay."""
    first, spec = runs[0], grid.model_dump(mode="json", exclude_unset=True)
    store.check_name(name, "sweep", sweeps.LONGEST_NAME)
    if (other := sweeps.stored_as(name)) and (other.kind != "grid" or other.command):
        kind = "search" if other.kind == "search" else f"sweep of {other.command}"
        raise KgcError(f"There is already a {kind} called {name!r}: choose another name.")
    metric, points = first.recipe.settings["select_by"], [planned.point for planned in runs]
    return SweepRecord(
        name=other.name if other else name, kind="grid", metric=metric, spec=spec, points=points
    )


def named(runs: Sequence[PlannedRun], sweep: str) -> list[PlannedRun]:
    """Each run's name says what sets it apart in its sweep."""
    tasks = [key for key in ("dataset", "model") if len({getattr(p.point, key) for p in runs}) > 1]
    return [
        planned.named(
            sweep,
            *(getattr(planned.point, key) for key in tasks),
            *(f"{key}{as_text(value)}" for key, value in planned.point.settings.items()),
            f"seed{planned.point.seed}",
        )
        for planned in runs
    ]


def not_done(runs: Sequence[PlannedRun]) -> list[PlannedRun]:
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
    """Seconds without warm starts, from a trial of one middling run for each dataset and model."""
    groups = defaultdict(list)
    for planned in runs:
        groups[planned.point.dataset, planned.point.model].append(planned.recipe)
    return sum(
        len(recipes)
        * estimate(shared_dataset(dataset), recipes[len(recipes) // 2], device, True).total
        for (dataset, _), recipes in groups.items()
    )


def report(planned: PlannedRun, outcome: Outcome) -> str:
    """A line on how a run ended."""
    if outcome.error or not outcome.run:
        return f"{outcome.run or planned.stem} failed. {outcome.error}"
    state, metric = store.find_folder(outcome.run).state(), planned.recipe.settings["select_by"]
    if state.status != "done":
        return f"{outcome.run} was stopped."
    best = max(state.curve(metric).values(), default=None)
    valid = f", valid {metric} {best:.3f}" if best is not None else ""
    return f"{outcome.run} took {state.seconds:,.0f} s{valid}."


def train_all(runs: Sequence[PlannedRun], workers: Workers, say: Say) -> None:
    for number, (planned, outcome) in enumerate(workers.run(runs), 1):
        say(f"[{number}/{len(runs)}] {report(planned, outcome)}")
