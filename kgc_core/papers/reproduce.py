"""`reproduce`: the papers' experiments as one sweep, with its cost said first."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from kgc_core.api.sweeping import Datasets, Texts, dataset_names, progress_log, resources_from
from kgc_core.errors import KgcError, lookup, plain_errors, unknown
from kgc_core.jobs.sweeps import grid
from kgc_core.jobs.sweeps.spec import listed
from kgc_core.jobs.sweeps.task import PlannedRun
from kgc_core.jobs.sweeps.workers import Resources, worker_pool
from kgc_core.methods.estimate import estimate
from kgc_core.methods.presets import resolve
from kgc_core.methods.registry import fields_of, model_name
from kgc_core.papers import experiments
from kgc_core.papers.experiments import PARTS, Row
from kgc_core.papers.reproduction import Reproduction
from kgc_core.results.tables import as_text_table
from kgc_core.runs import sweeps
from kgc_core.runs.creation import parents_done
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.records import duration
from kgc_core.runs.sweeps import SweepRecord
from kgc_core.training.devices import choose_device, cpu_threads

ABOUT = "The experiments of the two papers, which the Papers page puts beside the published ones."
COMMAND = "kgc reproduce"
MOST_SEEDS = 100
#: The settings that the tables depend on, and that a user therefore cannot change.
_FIXED_SETTINGS = {
    "seed",
    "all_facts",
    "select_by",
    "filters",
    "local_attention",
    "global_attention",
    "query_attention",
}


def _runs_of(row: Row, seeds: int | None, changes: Mapping[str, Any]) -> list[PlannedRun]:
    """Return a run for each seed of a row, with those of the changes that its model takes."""
    data = shared_dataset(row.dataset)
    applicable = {key: value for key, value in changes.items() if key in fields_of(row.model)}
    if row.name in experiments.HEIGHTS:
        full = resolve(data, row.model, row.preset, {}).settings["filters"]
        row = row._replace(settings={"filters": experiments.filter_counts(row, full)})
    runs = []
    for seed in range(seeds or row.seeds):
        recipe = resolve(data, row.model, row.preset, {**row.settings, **applicable, "seed": seed})
        planned = PlannedRun.of(data, row.preset, recipe, list(row.settings))
        planned.point.label = row.name
        planned = planned._replace(reuse_shipped=False)
        runs.append(planned.named("reproduce", data.name, row.name, f"seed{seed}"))
    return runs


def _check_changes(changes: Mapping[str, Any]) -> None:
    """Refuse a setting that the tables depend on, or that none of their models takes."""
    known = {key for model in experiments.MODELS for key in fields_of(model)}
    if fixed := changes.keys() & _FIXED_SETTINGS:
        raise KgcError(
            f"The setting {min(fixed)} cannot be changed here, as the tables depend on it."
        )
    if not_taken := changes.keys() - known:
        raise unknown("setting", min(not_taken), known)


def plan(
    parts: Texts = None,
    preset: str = "best",
    datasets: Texts = None,
    models: Texts = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> list[PlannedRun]:
    """Return the runs of these parts' rows, the main models first.

    Each of the `settings` goes to all the models that take it.
    """
    wanted_parts = {lookup("part", part, PARTS) for part in listed(parts or [])} or set(PARTS)
    wanted_models = {model_name(model) for model in listed(models or [])} or set(experiments.MODELS)
    if seeds is not None and not (isinstance(seeds, int) and 1 <= seeds <= MOST_SEEDS):
        raise KgcError(f"The number of seeds must be from 1 to {MOST_SEEDS}, not {seeds!r}.")
    preset = lookup("preset to reproduce with", preset, ("best", "paper"))
    names = [shared_dataset(name).name for name in listed(datasets or list(experiments.DATASETS))]
    rows = [
        row
        for row in experiments.rows(preset, list(dict.fromkeys(names)))
        if wanted_parts & row.parts and row.model in wanted_models
    ]
    if not rows:
        raise KgcError("No row of these parts has these datasets and models.")
    changes = settings or {}
    _check_changes(changes)
    return [planned for row in rows for planned in _runs_of(row, seeds, changes)]


def _forecast(planned: PlannedRun, where: Resources) -> tuple[float, float]:
    """Return the seconds of a run's warm start, and of the rest: NaN if it is too large here."""
    data = shared_dataset(planned.point.dataset)
    device = choose_device(where.device)
    try:
        with cpu_threads(where.threads):
            time = estimate(data, planned.recipe, device, parents_done=False)
    except KgcError:  # its run will say why
        return 0, float("nan")
    return time.warm_start, time.total - time.warm_start


def costs(runs: Sequence[PlannedRun], where: Resources) -> pd.DataFrame:
    """Return for each row its runs, how many are left `to_train`, and their `seconds` in all.

    A warm start is counted once, with the first row that needs it.
    """
    counted_keys = sweeps.done_keys("own")
    counted_starts = set()
    forecasts = {}
    lines = []
    for planned in runs:
        point, recipe = planned.point, planned.recipe
        row = point.dataset, point.label
        if point.key in counted_keys:
            lines.append((*row, 1, 0, 0.0))
            continue
        if row not in forecasts:
            forecasts[row] = _forecast(planned, where)
        warm_seconds, seconds = forecasts[row]
        start = f"{point.dataset} {recipe.parents}"
        data = shared_dataset(point.dataset)
        if start not in counted_starts and not parents_done(data, recipe):
            seconds += warm_seconds
        counted_keys.add(point.key)
        counted_starts.add(start)
        lines.append((*row, 1, 1, seconds))
    table = pd.DataFrame(lines, columns=["dataset", "row", "runs", "to_train", "seconds"])
    return table.groupby(["dataset", "row"], sort=False).sum(skipna=False).reset_index()


def _time_text(seconds: float) -> str:
    if pd.isna(seconds):
        return "too large here"
    return duration(seconds) if seconds else ""


def cost_text(table: pd.DataFrame, runs: Sequence[PlannedRun], where: Resources) -> str:
    """Return the table of `costs` as text, and a sentence with its sum."""
    count = int(table["to_train"].sum())
    if not count:
        return "All these runs are done."
    total = table["seconds"].sum()
    device = choose_device(where.device).type.upper()
    noun = "run" if count == 1 else "runs"
    summary = f"{count} {noun} to train: roughly {duration(total)}"
    summary += f" one after another on this {device}"
    workers = 1 if where.scheduler else len(where.local_devices(grid.most_bytes(runs)))
    if workers > 1 and count > 1:
        longest = (table["seconds"] / table["to_train"]).max()
        summary += f", or {duration(max(total / workers, longest))} with {workers} at a time"
    times = [_time_text(seconds) for seconds in table["seconds"]]
    return f"{as_text_table(table.drop(columns='seconds').assign(time=times))}\n\n{summary}."


def record_of(runs: Sequence[PlannedRun], preset: str) -> SweepRecord:
    """Return the user's reproduction with this preset, with these runs' rows added or replaced."""
    stem = "reproduce" if preset == "best" else f"reproduce-{preset}"
    name = sweeps.name_for(
        stem, lambda other: other.runs_from == "own" and other.spec["preset"] == preset
    )
    rows = {(planned.point.dataset, planned.point.label) for planned in runs}
    stored = sweeps.stored_as(name)
    earlier = stored.points if stored else []
    points = [point for point in earlier if (point.dataset, point.label) not in rows]
    points += [planned.point for planned in runs]
    return SweepRecord(
        name=name,
        kind="grid",
        metric="mrr",
        spec={"preset": preset, "about": ABOUT},
        runs_from="own",
        command=COMMAND,
        points=points,
    )


@plain_errors()
def reproduce(
    parts: Texts = None,
    *,
    preset: str = "best",
    datasets: Datasets = None,
    models: Texts = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
    **where: Any,
) -> Reproduction:
    """Train what is missing of the papers' experiments. Shipped runs do not count as done.

    Further keywords say where, as for `sweep`.
    """
    resources = resources_from(where)
    log = progress_log(progress)
    runs = plan(parts, preset, dataset_names(datasets), models, seeds, settings)
    done = sweeps.done_keys("own")
    distinct = {planned.point.key: planned for planned in runs}
    missing = [planned for key, planned in distinct.items() if key not in done]
    if progress:
        log(cost_text(costs(runs, resources), missing, resources))
    record = record_of(runs, preset.lower())
    with worker_pool(record.name, resources, grid.most_bytes(missing)) as workers:
        sweeps.save(record)
        grid.train_all(missing, workers, log)
    return Reproduction(record)
