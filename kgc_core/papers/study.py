"""The filter-shape study as a grid, whose runs the app puts in its queue."""

from collections.abc import Mapping, Sequence
from typing import Any

from kgc_core.data.dataset import Dataset
from kgc_core.errors import plain_errors
from kgc_core.jobs.submit import submit_resume, submit_training
from kgc_core.jobs.sweeps.grid import free_name, record_of
from kgc_core.jobs.sweeps.spec import Grid, SubGrid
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
QUEUED_OR_DONE = (*ACTIVE, "done")
VARIED = ("filters", "seed")


def study_settings(data: Dataset, preset: str, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that all runs of a study share: MF-ConvKB's preset with these changes."""
    recipe = resolve(data, "mf-convkb", preset, {**changes, "filters": 1})  # fits any dim
    return {key: value for key, value in recipe.settings.items() if key not in VARIED}


def study_grid(
    data: Dataset, preset: str, settings: Mapping[str, Any], mixes: Sequence[Filters], seeds: int
) -> Grid:
    """Return a grid with a run for each mix and seed, all with the same `study_settings`.

    It fixes each setting that differs from ConvKB's or MF-ConvKB's preset.
    """
    presets = [resolve(data, model, preset, {}).settings for model in FAMILY]
    fixed = {
        key: value
        for key, value in settings.items()
        if any(values[key] != value for values in presets)
    }
    parts = []
    for model in FAMILY:
        its_mixes = [as_text(mix) for mix in mixes if model_for(mix) == model]
        if its_mixes:
            parts.append(SubGrid(models=[model], grid={"filters": its_mixes}))
    return Grid.model_validate(
        {
            "about": "A filter-shape study.",
            "datasets": data.name,
            "preset": preset,
            "set": fixed,
            "seeds": list(range(seeds)),
            "part": parts,
        }
    )


def _preference(state: State) -> int:
    """Return 2 for a run that is done, 1 for one that is under way, and 0 for any other."""
    if state.status == "done":
        return 2
    return 1 if state.status in ACTIVE else 0


def existing_runs(runs: Sequence[PlannedRun]) -> dict[str, tuple[RunFolder, State]]:
    """Return, by key, the stored run for each planned one that has any.

    Of equal runs it is one that is done, or else one that is under way.
    """
    keys = {planned.point.key for planned in runs}
    found: dict[str, tuple[RunFolder, State]] = {}
    for folder, record, state in store.readable_runs():
        if record.key not in keys or record.received:
            continue
        if record.key not in found or _preference(state) >= _preference(found[record.key][1]):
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
        if point.key in existing:
            folder, state = existing[point.key]
            if state.status not in QUEUED_OR_DONE:
                submit_resume(folder)
        else:
            data = shared_dataset(point.dataset)
            mix = ".".join(map(str, point.settings["filters"]))
            stem = f"{record.name}-mix{mix}-seed{point.seed}"
            submit_training(
                data, point.model, preset, recipe.settings, stem=stem, unless=QUEUED_OR_DONE
            )
