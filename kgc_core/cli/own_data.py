"""The commands that take a user's files in, and hand new facts and runs out."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from kgc_core import access, api
from kgc_core.api import facts
from kgc_core.api.datasets import store_import
from kgc_core.cli.output import print_csv, print_json, print_table, remark
from kgc_core.data.dataset import COLUMNS, SPLITS
from kgc_core.errors import KgcError
from kgc_core.files import check_free, write_new
from kgc_core.importing.reading import ImportOptions
from kgc_core.inference.plausibility import OnProgress
from kgc_core.results.tables import WRITERS, records
from kgc_core.runs import datasets, store

PREVIEW_ROWS = 5


def _reading(args: Namespace) -> dict[str, Any]:
    return {field.name: getattr(args, field.name, None) for field in fields(ImportOptions)}


def _check_output(path: Path | None) -> None:
    if path and path.suffix[1:].lower() not in WRITERS:
        raise KgcError(f"End the name {path} with one of .{', .'.join(WRITERS)}.")
    if path:
        check_free(path)


def _save(table: pd.DataFrame, path: Path) -> None:
    write_new(path.parent, {path.name: lambda: WRITERS[path.suffix[1:].lower()](table)})
    remark(f"Wrote {len(table):,} rows to {path}.")


def _deliver(table: pd.DataFrame, for_people: pd.DataFrame, args: Namespace) -> None:
    if args.output:
        _save(table, args.output)
    elif args.csv:
        print_csv(table)
    else:
        print_table(table if args.json else for_people, args.json)
    remark(*table.attrs["notes"])


@contextmanager
def _progress() -> Iterator[OnProgress]:
    layout = "{percentage:3.0f}% |{bar:12}| {elapsed}<{remaining}"
    with tqdm(total=1.0, bar_format=layout, delay=2, leave=False, disable=None) as bar:

        def show(share: float) -> None:
            bar.update(min(share, 0.999) - bar.n)

        yield show


def import_(args: Namespace) -> None:
    if not args.preview:
        if not args.name:
            raise KgcError("Name the dataset with --name NAME, or only look with --preview.")
        access.require_writable("import a dataset")
        datasets.check_name(args.name)
    _check_output(args.left_out)
    imported = api.preview_import(args.files, names=args.names or None, **_reading(args))
    report = imported.report
    data = imported.data if args.preview else store_import(imported, args.name)
    if args.json:
        about = {key: value for key, value in vars(report).items() if key != "left_out"}
        sizes = {split: len(getattr(data, split)) for split in SPLITS}
        lines = {fate: where for fate in report.counts if (where := report.lines_of(fate))}
        print_json({"name": args.name, **sizes, **about, "lines": lines})
    else:
        print_table(imported.data.train.head(PREVIEW_ROWS))
        done = f"Imported as {data.name}. Next: kgc train {data.name} complex"
        print("", report, "Nothing was stored." if args.preview else done, sep="\n")
    if args.left_out:
        _save(report.left_out, args.left_out)


def delete_dataset(args: Namespace) -> None:
    print(f"Deleted the dataset {datasets.delete(args.dataset)}.")


def discover(args: Namespace) -> None:
    _check_output(args.output)
    run = api.load_run(args.run)
    inherited = ""
    if args.all_facts:
        facts.check_search(run.folder, args.relation, args.entity, args.top, args.queries)
        if run.has_metrics and (caveat := run.caveat()):
            inherited = f"About {run.name}: {caveat}"
        run = api.train_on_all_facts(run)
        remark(f"Using {run.name}, which trained on all facts.")
    with _progress() as show:
        options = {"queries": args.queries, "negatives": args.negatives, "on_progress": show}
        table = run.discover(args.relation, args.entity, args.top, args.conflicts, **options)
    table.attrs["notes"] += filter(None, [inherited])
    names = {f"{column}_name": column for column in COLUMNS}
    _deliver(table, table.drop(columns=COLUMNS).rename(columns=names), args)


def score(args: Namespace) -> None:
    _check_output(args.output)
    with _progress() as show:
        options = {"negatives": args.negatives, "on_progress": show, **_reading(args)}
        table = api.load_run(args.run).score(args.file, **options)
    _deliver(table, table, args)


def calibration(args: Namespace) -> None:
    with _progress() as show:
        run = api.load_run(args.run)
        found = run.reliability(args.test_negatives, negatives=args.negatives, on_progress=show)
    figures = {key: value for key, value in asdict(found).items() if key not in ("curve", "note")}
    if args.json:
        print_json(figures | {"curve": records(found.curve)})
    else:
        print_table(pd.DataFrame([figures]).rename(columns={"error": "calibration_error"}))
        print()
        bars = ["#" * round(30 * share) for share in found.curve["share_true"]]
        print_table(found.curve.assign(curve=bars))
    remark(found.note, run.caveat())


def export(args: Namespace) -> None:
    run = api.load_run(args.run)
    paths = run.export(args.to or f"{run.name}-export", args.what)
    if args.json:
        print_json([{"name": path.name, "path": str(path)} for path in paths])
    else:
        print(*paths, sep="\n")


def open_(args: Namespace) -> None:
    earlier = store.all_folders()
    run = api.open_run(args.file, args.name)
    if run.folder in earlier:
        print(f"This run is here already, as {run.name}.")
        return
    results = " Its results are as the sender measured them." if run.has_metrics else ""
    print(f"Opened as {run.name}, on {run.dataset}.{results}")
