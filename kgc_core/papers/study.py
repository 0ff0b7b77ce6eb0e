"""The filter-shape study as a grid, whose runs the app puts in its queue."""

from collections.abc import Mapping, Sequence
from typing import Any

from kgc_core.data.dataset import Dataset
from kgc_core.errors import plain_errors
from kgc_core.jobs.submit import submit_resume, submit_training
from kgc_core.jobs.sweeps.grid import free_name, record_of
from kgc_core.jobs.sweeps.spec import Grid, Part
from kgc_core.jobs.sweeps.task import PlannedRun
from kgc_core.methods.presets import resolve
from kgc_core.papers.filters import Filters, model_for
from kgc_core.results.recipes import FAMILY
from kgc_core.runs import store, sweeps
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.records import ACTIVE, State
from kgc_core.settings import as_text

#: The statuses of a run that needs no more queueing.
SETTLED = (*ACTIVE, "done")
VARIED = ("filters", "seed")


def study_settings(data: Dataset, preset: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """What all runs of a study share: MF-ConvKB's preset with these changes."""
    recipe = resolve(data, "mf-convkb", preset, {**changes, "filters": 1})  # fits any dim
    return {key: value for key, value in recipe.settings.items() if key not in VARIED}


def study_grid(
    data: Dataset, preset: str, settings: Mapping[str, Any], mixes: Sequence[Filters], seeds: int
) -> Grid:
    """A run for each mix and seed, with the `study_settings` also where ConvKB's preset differs."""
    usual = [resolve(data, model, preset, {}).settings for model in FAMILY]
    fixed = {
        key: value for key, value in settings.items() if any(each[key] != value for each in usual)
    }
    parts = []
    for model in FAMILY:
        own = [as_text(mix) for mix in mixes if model_for(mix) == model]
        if own:
            parts.append(Part(models=[model], grid={"filters": own}))
    values = {"preset": preset, "set": fixed, "seeds": list(range(seeds)), "part": parts}
    return Grid.model_validate(values | {"datasets": data.name, "about": "A filter-shape study."})


def existing_runs(runs: Sequence[PlannedRun]) -> dict[str, tuple[RunFolder, State]]:
    """By key, the run that is there already for a planned one.

    Of equal runs it is one that is done, or else one that is under way.
    """
    keys, found = {planned.point.key for planned in runs}, {}
    stored = sorted(
        store.readable_runs(), key=lambda run: (run[2].status in SETTLED, run[2].status == "done")
    )
    for folder, record, state in stored:
        if record.key in keys and not record.received:
            found[record.key] = folder, state
    return found


@plain_errors()
def submit_study(grid: Grid, runs: Sequence[PlannedRun]) -> None:
    """Save the study as a sweep, queue its new runs, and resume those that ended unfinished.

    They go seed by seed, so that the first results cover every mix.
    """
    record = record_of(grid, runs, free_name("filter-shapes", runs))
    sweeps.save(record)
    existing = existing_runs(runs)
    for point, preset, recipe, *_ in sorted(runs, key=lambda planned: planned.point.seed):
        if point.key not in existing:
            mix = ".".join(map(str, point.settings["filters"]))
            data, stem = shared_dataset(point.dataset), f"{record.name}-mix{mix}-seed{point.seed}"
            submit_training(data, point.model, preset, recipe.settings, stem=stem, unless=SETTLED)
            continue
        folder, state = existing[point.key]
        if state.status not in SETTLED:
            submit_resume(folder)
