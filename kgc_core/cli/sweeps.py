"""The commands that train grids of runs, search for settings, and show both."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from kgc_core.cli.flags import (
    LAST_USE_COUNTS,
    THIS_COMPUTER,
    Csv,
    DatasetName,
    Json,
    ModelName,
    Preset,
    Where,
    about,
    one,
    several,
)
from kgc_core.cli.output import on_interrupt, print_json, print_table, remark
from kgc_core.cli.pairs import lists_of_values, single_values
from kgc_core.errors import KgcError

if TYPE_CHECKING:
    import pandas as pd

    from kgc_core.api import Sweep
    from kgc_core.jobs.sweeps.task import PlannedRun

RESUME_HINT = "The same command goes on from here."

SweepName = Annotated[str | None, one("NAME", "of the sweep")]
FixedSettings = Annotated[
    Sequence[str], several("KEY=VALUE", "the same for all runs", name="--set")
]


def sweep(
    source: Annotated[
        str | None,
        about(
            "a TOML file, or miao, xie, filter-shapes or an earlier sweep; "
            "flags change what it says",
            name="FILE",
        ),
    ] = None,
    /,
    *,
    datasets: Annotated[list[str] | None, several("DATASET", "some of kgc datasets")] = None,
    models: Annotated[list[str] | None, several("MODEL", "some of kgc models")] = None,
    grid: Annotated[
        Sequence[str], several("KEY=VALUES", "such as lr=0.1 0.01 filters=16 8,4,4")
    ] = (),
    seeds: Annotated[
        Sequence[int], several("N", "how many, or a list; default: 1"), LAST_USE_COUNTS
    ] = (),
    preset: Annotated[str | None, one("PRESET", "quick, paper or best; default: quick")] = None,
    settings: FixedSettings = (),
    name: SweepName = None,
    dry_run: Annotated[bool, about("list the runs and forecast their time")] = False,
    where: Where = THIS_COMPUTER,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """Train a grid of datasets, models, settings and seeds."""
    from kgc_core.api import sweeping

    given: dict[str, Any] = {
        "datasets": datasets,
        "models": models,
        "preset": preset,
        "seeds": _count_or_list(seeds) if seeds else None,
        "grid": lists_of_values(grid),
    }
    fixed = single_values(settings)
    if dry_run:
        _, runs = sweeping.plan_sweep(source, name, given | {"set": fixed})
        _print_plan(runs, where.device, as_json, as_csv)
        return
    with on_interrupt(RESUME_HINT):
        result = sweeping.sweep(source, **given, settings=fixed, name=name, **asdict(where))
    _print_outcome(result, as_json, as_csv)


def tune(
    dataset: DatasetName,
    model: ModelName,
    /,
    *,
    trials: Annotated[int, one("N", "how many in all")] = 20,
    space: Annotated[
        Sequence[str],
        several("KEY=VALUES", "such as lr=0.001..0.1 dim=32 64; default: the model's own"),
    ] = (),
    at_once: Annotated[
        int | None, one("N", "trials in a round; default: 4, or one a worker")
    ] = None,
    seeds: Annotated[
        Sequence[int], several("N", "for the best trial: how many, or a list"), LAST_USE_COUNTS
    ] = (3,),
    preset: Preset = "quick",
    settings: FixedSettings = (),
    name: SweepName = None,
    where: Where = THIS_COMPUTER,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """Search for the best settings on valid."""
    from kgc_core.api import sweeping

    with on_interrupt(RESUME_HINT):
        result = sweeping.tune(
            dataset,
            model,
            trials=trials,
            space=lists_of_values(space),
            preset=preset,
            settings=single_values(settings),
            seeds=_count_or_list(seeds),
            at_once=at_once,
            name=name,
            **asdict(where),
        )
    _print_outcome(result, as_json, as_csv)


def sweeps(
    name: Annotated[str | None, about("the one to show; default: list them all")] = None,
    /,
    *,
    runs: Annotated[bool, about("a row for each run or trial")] = False,
    forget: Annotated[bool, about("take it off the list; its runs stay")] = False,
    as_csv: Csv = False,
    as_json: Json = False,
) -> None:
    """List the sweeps and searches, or show one."""
    from kgc_core import api
    from kgc_core.runs import sweeps as stored

    if name is None:
        if forget or runs:
            raise KgcError("Say which sweep: kgc sweeps lists them.")
        print_table(api.sweeps_table(), as_json, as_csv)
    elif forget:
        print(f"The sweep {stored.forget(name)} is off the list. Its runs stay.")
    elif runs:
        result = api.load_sweep(name)
        print_table(result.trials() if result.kind == "search" else result.runs(), as_json, as_csv)
    else:
        result = api.load_sweep(name)
        _print_sweep(result, result.runs(), as_json, as_csv)


def _count_or_list(seeds: Sequence[int]) -> int | Sequence[int]:
    """Return `--seeds` as the API takes it: one number is a count, and several are the seeds."""
    return seeds[0] if len(seeds) == 1 else seeds


def _print_plan(
    runs: Sequence["PlannedRun"], device_name: str | None, as_json: bool, as_csv: bool
) -> None:
    """Print a row for each configuration, and a forecast of the time that is still needed."""
    import pandas as pd

    from kgc_core.jobs.sweeps.grid import forecast, not_done
    from kgc_core.results.sweep_tables import CONFIGURATION, label
    from kgc_core.runs.records import duration
    from kgc_core.training.devices import choose_device

    missing = not_done(runs)
    missing_keys = {planned.point.key for planned in missing}
    rows = [
        (point.dataset, point.model, label(point.settings), 1, point.key in missing_keys)
        for point in (planned.point for planned in runs)
    ]
    by_run = pd.DataFrame(rows, columns=[*CONFIGURATION, "seeds", "to_train"])
    print_table(by_run.groupby(CONFIGURATION, sort=False).sum().reset_index(), as_json, as_csv)
    remark(f"{len(missing):,} of {len(runs):,} runs are still to be trained.")
    if missing:
        device = choose_device(device_name)
        seconds = forecast(missing, device)
        remark(f"One after another on this {device.type.upper()}: roughly {duration(seconds)}.")


def _print_sweep(result: "Sweep", by_run: "pd.DataFrame", as_json: bool, as_csv: bool) -> None:
    """Print each configuration's results over its seeds, and how to read them."""
    from kgc_core.methods.aids import labelled
    from kgc_core.results.sweep_tables import over_seeds, trial_command, with_spread
    from kgc_core.results.tables import records

    table = over_seeds(by_run)
    if as_json:
        heading = {"name": result.name, "kind": result.kind, "metric": result.metric}
        tables = {"table": table, "runs": by_run, "trials": result.trials()}
        print_json(heading | {key: records(part) for key, part in tables.items()})
        return
    print_table(table if as_csv else with_spread(table, result.metric), as_csv=as_csv)
    if table["sampled"].any():
        remark("Some test figures are from a sample of the queries: see test_sample.")
    best = result.record.best_trial if result.kind == "search" else None
    if best:
        trial = labelled(f"Trial {best.trial}", best.aids)
        remark(f"{trial} did best on valid. To train with its settings:")
        remark(trial_command(result.record.spec, best))
    elif table["seeds"].any() and table["valid"].isna().all():
        remark("These runs have no validation facts, so nothing is chosen.")
    elif table["chosen"].any() and len(table) > table["chosen"].sum():
        remark("Settings are chosen on valid. Choosing by the test columns would inflate them.")


def _print_outcome(result: "Sweep", as_json: bool, as_csv: bool) -> None:
    """Print a sweep that has just ended, and fail if some of its runs did."""
    by_run = result.runs()
    _print_sweep(result, by_run, as_json, as_csv)
    if unfinished := (by_run["status"] != "done").sum():
        raise KgcError(
            f"{unfinished} of the sweep's runs did not finish. The same command tries them again."
        )
