"""`reproduce`: the papers' experiments as one sweep, with its cost said first."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from kgc_core.api.sweeping import Datasets, Texts, dataset_names, resources_from, saying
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
MOST_SEEDS = 100
_NOT_CHANGED = {"seed", "all_facts", "select_by", "filters"}
_NOT_CHANGED |= {f"{scope}_attention" for scope in ("local", "global", "query")}


def _runs_of(row: Row, seeds: int | None, changes: Mapping[str, Any]) -> list[PlannedRun]:
    data, runs = shared_dataset(row.dataset), []
    own = {key: value for key, value in changes.items() if key in fields_of(row.model)}
    if row.name in experiments.HEIGHTS:
        full = resolve(data, row.model, row.preset, {}).settings["filters"]
        row = row._replace(settings={"filters": experiments.filter_counts(row, full)})
    for seed in range(seeds or row.seeds):
        recipe = resolve(data, row.model, row.preset, {**row.settings, **own, "seed": seed})
        planned = PlannedRun.of(data, row.preset, recipe, list(row.settings))
        planned.point.label = row.name
        runs.append(planned.named("reproduce", data.name, row.name, f"seed{seed}"))
    return runs


def plan(
    parts: Texts = None,
    preset: str = "best",
    datasets: Texts = None,
    models: Texts = None,
    seeds: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> list[PlannedRun]:
    """The runs of these parts' rows, the main models first. A setting goes to all that take it."""
    wanted = {lookup("part", part, PARTS) for part in listed(parts or [])} or set(PARTS)
    kinds, changes = [model_name(model) for model in listed(models or [])], settings or {}
    if seeds is not None and not (isinstance(seeds, int) and 1 <= seeds <= MOST_SEEDS):
        raise KgcError(f"The number of seeds must be from 1 to {MOST_SEEDS}, not {seeds!r}.")
    preset = lookup("preset to reproduce with", preset, ("best", "paper"))
    names = [shared_dataset(name).name for name in listed(datasets or list(experiments.DATASETS))]
    rows = [
        row
        for row in experiments.rows(preset, list(dict.fromkeys(names)))
        if wanted & row.parts and row.model in (kinds or [row.model])
    ]
    if not rows:
        raise KgcError("No row of these parts has these datasets and models.")
    fields = {key for model in experiments.MODELS for key in fields_of(model)}
    for key in changes.keys() & _NOT_CHANGED:
        raise KgcError(f"The setting {key} cannot be changed here, as the tables depend on it.")
    for key in changes.keys() - fields:
        raise unknown("setting", key, fields)
    return [planned for row in rows for planned in _runs_of(row, seeds, changes)]


def costs(runs: Sequence[PlannedRun], where: Resources) -> pd.DataFrame:
    """For each row: its runs, how many are left `to_train`, and their `seconds` on one worker.

    A warm start is counted once, with the first row that needs it.
    """
    done, device, rows = sweeps.done_keys("own"), choose_device(where.device), []
    timed: dict[Any, tuple[float, float]] = {}
    for point, _, recipe, *_ in runs:
        data, seconds, missing = shared_dataset(point.dataset), 0.0, point.key not in done
        if missing and (point.dataset, point.label) not in timed:
            try:
                with cpu_threads(where.threads):
                    time = estimate(data, recipe, device, parents_done=False)
                timed[point.dataset, point.label] = time.warm_start, time.total - time.warm_start
            except KgcError:  # too large for this machine, which its run will say
                timed[point.dataset, point.label] = 0, float("nan")
        if missing:
            warm, seconds = timed[point.dataset, point.label]
            start = f"{point.dataset} {recipe.start}"
            seconds += 0 if start in done or parents_done(data, recipe) else warm
            done |= {point.key, start}
        rows.append((point.dataset, point.label, 1, int(missing), seconds))
    table = pd.DataFrame(rows, columns=["dataset", "row", "runs", "to_train", "seconds"])
    return table.groupby(["dataset", "row"], sort=False).sum(skipna=False).reset_index()


def cost_text(table: pd.DataFrame, runs: Sequence[PlannedRun], where: Resources) -> str:
    """The table of `costs`, and a sentence with its sum."""
    if not (count := table["to_train"].sum()):
        return "All these runs are done."
    times = [
        "too large here" if pd.isna(seconds) else duration(seconds) * bool(seconds)
        for seconds in table["seconds"]
    ]
    total, device = table["seconds"].sum(), choose_device(where.device).type.upper()
    said = f"{count} run{'s' * int(count > 1)} to train: roughly {duration(total)}"
    said += f" one after another on this {device}"
    workers = 1 if where.scheduler else len(where.local_devices(grid.most_bytes(runs)))
    if min(workers, count) > 1:
        longest = (table["seconds"] / table["to_train"]).max()
        said += f", or {duration(max(total / workers, longest))} with {workers} at a time"
    return f"{as_text_table(table.drop(columns='seconds').assign(time=times))}\n\n{said}."


def record_of(runs: Sequence[PlannedRun], preset: str) -> SweepRecord:
    """These rows take the place of earlier ones of their name. Other rows, and all runs, stay."""
    stem = "reproduce" + f"-{preset}" * (preset != "best")
    name = sweeps.name_for(
        stem, lambda other: other.runs_from == "own" and other.spec["preset"] == preset
    )
    rows = {(planned.point.dataset, planned.point.label) for planned in runs}
    earlier = other.points if (other := sweeps.stored_as(name)) else []
    points = [point for point in earlier if (point.dataset, point.label) not in rows]
    points += [planned.point for planned in runs]
    return SweepRecord(
        name=name,
        kind="grid",
        metric="mrr",
        spec={"preset": preset, "about": ABOUT},
        runs_from="own",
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
    place, say = resources_from(where), saying(progress)
    runs = plan(parts, preset, dataset_names(datasets), models, seeds, settings)
    done = sweeps.done_keys("own")
    missing = list({p.point.key: p for p in runs if p.point.key not in done}.values())
    if progress:
        say(cost_text(costs(runs, place), missing, place))
    record = record_of(runs, preset.lower())
    with worker_pool(record.name, place, grid.most_bytes(missing)) as workers:
        sweeps.save(record)
        grid.train_all(missing, workers, say)
    return Reproduction(record)
