"""The filter-shape study as a grid, whose runs the app puts in its queue."""

from collections.abc import Mapping, Sequence
from typing import Any

from kgc_core.analysis.filters import FAMILY, Filters, model_for
from kgc_core.data.dataset import Dataset
from kgc_core.errors import plain_errors
from kgc_core.jobs.submit import submit_training
from kgc_core.jobs.sweeps.grid import free_name, named, not_done, record_of
from kgc_core.jobs.sweeps.spec import Grid, Part
from kgc_core.jobs.sweeps.task import Planned
from kgc_core.runs import sweeps
from kgc_core.runs.records import ACTIVE
from kgc_core.runs.trained import shared_dataset
from kgc_core.training.presets import resolve
from kgc_core.training.settings import as_text

EXISTS = (*ACTIVE, "done")


def study_grid(
    data: Dataset, preset: str, settings: Mapping[str, Any], mixes: Sequence[Filters], seeds: int
) -> Grid:
    """Runs with these settings, but for their filters and seed."""
    usual = [resolve(data, model, preset, {}).all_settings for model in FAMILY]
    fixed = {
        key: value
        for key, value in settings.items()
        if key not in ("filters", "seed") and any(each[key] != value for each in usual)
    }
    parts = [
        Part(models=[model], grid={"filters": own})
        for model in FAMILY
        if (own := [as_text(mix) for mix in mixes if model_for(mix) == model])
    ]
    values = {"preset": preset, "set": fixed, "seeds": list(range(seeds)), "part": parts}
    return Grid.model_validate(values | {"datasets": data.name, "about": "A filter-shape study."})


@plain_errors()
def submit_sweep(grid: Grid, runs: Sequence[Planned], stem: str) -> None:
    """Seed by seed, so that the first results cover every mix."""
    sweeps.save(record := record_of(grid, runs, free_name(stem, runs)))
    missing = sorted(not_done(named(runs, record.name)), key=lambda planned: planned.point.seed)
    for point, preset, recipe, name, _ in missing:
        data = shared_dataset(point.dataset)
        submit_training(data, point.model, preset, recipe.settings, stem=name, unless=EXISTS)
