"""The commands `sweep`, `tune`, `sweeps` and `reproduce`."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from kgc_core import api
from kgc_core.api import sweeping as start
from kgc_core.cli.output import print_csv, print_json, print_table, remark
from kgc_core.cli.pairs import lists_of_values, single_values
from kgc_core.errors import KgcError
from kgc_core.jobs.sweeps.grid import forecast, not_done
from kgc_core.jobs.sweeps.task import PlannedRun
from kgc_core.jobs.sweeps.workers import Resources
from kgc_core.papers import reproduce as papers
from kgc_core.papers.experiments import PARTS, rows
from kgc_core.papers.report import markdown
from kgc_core.results.sweep_tables import CONFIGURATION, as_typed, label, over_seeds, with_spread
from kgc_core.results.tables import records
from kgc_core.runs import sweeps as stored
from kgc_core.runs.records import duration
from kgc_core.training.devices import choose_device


def _where(args: Namespace) -> dict[str, Any]:
    return {key: getattr(args, key) for key in ("scheduler", "device", "workers", "threads")}


def _seeds(args: Namespace) -> Any:
    return args.seeds[0] if args.seeds and len(args.seeds) == 1 else args.seeds


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        remark("The same command goes on from here.")
        raise


def sweep(args: Namespace) -> None:
    given: dict[str, Any] = {"datasets": args.datasets or None, "models": args.models or None}
    given |= {"preset": args.preset, "seeds": _seeds(args), "grid": lists_of_values(args.grid)}
    settings = single_values(args.set)
    if args.dry_run:
        _show_plan(start.prepare(args.source, args.name, given | {"set": settings})[1], args)
        return
    with _resumable():
        result = start.sweep(
            args.source, **given, settings=settings, name=args.name, **_where(args)
        )
    _finish(result, args)


def tune(args: Namespace) -> None:
    options = {key: getattr(args, key) for key in ("trials", "preset", "at_once", "name")}
    options |= {"space": lists_of_values(args.space), "settings": single_values(args.set)}
    with _resumable():
        result = start.tune(args.dataset, args.model, seeds=_seeds(args), **options, **_where(args))
    _finish(result, args)


def reproduce(args: Namespace) -> None:
    chosen = {key: getattr(args, key) for key in ("parts", "preset", "datasets", "models", "seeds")}
    runs = papers.plan(**chosen, settings=single_values(args.set))
    if args.dry_run:
        table = papers.costs(runs, where := Resources(**_where(args)))
        print_json(records(table)) if args.json else print(papers.cost_text(table, runs, where))
        return
    with _resumable():
        result = papers.reproduce(**chosen, settings=single_values(args.set), **_where(args))
    asked = {(planned.point.dataset, planned.point.row) for planned in runs}
    every = rows(result.preset, result.datasets)
    touched = {part for row in every if (row.dataset, row.name) in asked for part in row.parts}
    parts = [part.lower() for part in args.parts] or [part for part in PARTS if part in touched]
    if args.json:
        print_json({"name": result.name, "rows": records(result.table())})
    else:
        print(markdown(result, parts))
    if unfinished := len({planned.point.key for planned in runs} - stored.done_keys("own")):
        raise KgcError(f"{unfinished} runs did not finish. The same command tries them again.")


def sweeps(args: Namespace) -> None:
    if args.name is None and (args.forget or args.runs):
        raise KgcError("Say which sweep: kgc sweeps lists them.")
    if args.forget:
        print(f"The sweep {stored.forget(args.name)} is off the list. Its runs stay.")
    elif args.name is None:
        _print(api.sweeps_table(), args)
    elif args.runs:
        result = api.load_sweep(args.name)
        _print(result.trials() if result.kind == "search" else result.runs(), args)
    else:
        result = api.load_sweep(args.name)
        _show(result, result.runs(), args)


def _print(table: pd.DataFrame, args: Namespace) -> None:
    if args.csv:
        print_csv(table)
    else:
        print_table(table, args.json)


def _show_plan(runs: Sequence[PlannedRun], args: Namespace) -> None:
    missing = not_done(runs)
    keys = {planned.point.key for planned in missing}
    lines = [(p.dataset, p.model, label(p.settings), 1, p.key in keys) for p, *_ in runs]
    table = pd.DataFrame(lines, columns=[*CONFIGURATION, "seeds", "to_train"])
    _print(table.groupby(CONFIGURATION, sort=False).sum().reset_index(), args)
    remark(f"{len(missing):,} of {len(runs):,} runs are still to be trained.")
    if missing:
        seconds = forecast(missing, device := choose_device(args.device))
        remark(f"One after another on this {device.type.upper()}: roughly {duration(seconds)}.")


def _show(result: api.Sweep, by_run: pd.DataFrame, args: Namespace) -> None:
    table = over_seeds(by_run)
    if args.json:
        about = {"name": result.name, "kind": result.kind, "metric": result.metric}
        parts = {"table": table, "runs": by_run, "trials": result.trials()}
        print_json(about | {key: records(part) for key, part in parts.items()})
        return
    _print(table if args.csv else with_spread(table, result.metric), args)
    if table["sampled"].any():
        remark("Some test figures are from a sample of the queries: see test_sample.")
    if result.kind == "search" and (best := result.record.best_trial):
        remark(f"Trial {best.trial} did best on valid. To train with its settings:")
        remark(as_typed(result.record.spec, best))
    elif table["seeds"].any() and table["valid"].isna().all():
        remark("These runs have no validation facts, so nothing is chosen.")
    elif table["chosen"].any() and len(table) > table["chosen"].sum():
        remark("Settings are chosen on valid. Choosing by the test columns would inflate them.")


def _finish(result: api.Sweep, args: Namespace) -> None:
    by_run = result.runs()
    _show(result, by_run, args)
    if unfinished := (by_run["status"] != "done").sum():
        raise KgcError(
            f"{unfinished} of the sweep's runs did not finish. The same command tries them again."
        )
