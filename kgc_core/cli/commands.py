"""What each `kgc` command does. Results go to standard output, remarks to standard error."""

import sys
import warnings
from argparse import Namespace

import pandas as pd

from kgc_core import api
from kgc_core.cli.output import print_csv, print_json, print_table, remark
from kgc_core.cli.pairs import single_values
from kgc_core.data import statistics
from kgc_core.data.catalogue import sources
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, lookup
from kgc_core.evaluation.metrics import METRICS
from kgc_core.locks import BusyError
from kgc_core.models.names import chosen_by_user, describe, model_names
from kgc_core.results.comparison import ONE_SEED, OWN_CAVEAT, tie_caveats
from kgc_core.results.tables import records, with_intervals
from kgc_core.runs import store, trash
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.records import ACTIVE
from kgc_core.training.doctor import diagnosis
from kgc_core.training.presets import PRESETS, preset_values, what_was_chosen
from kgc_core.training.settings import as_text, fields_of
from kgc_core.words import counted

STOP_SECONDS = 60


def doctor(args: Namespace) -> None:
    print("\n".join(diagnosis()))


def datasets(args: Namespace) -> None:
    rows = [{"name": name, "ready": s.ready, "about": s.about} for name, s in sources().items()]
    print_table(pd.DataFrame(rows), args.json)


def models(args: Namespace) -> None:
    def about(name: str) -> str:
        try:
            return describe(name)
        except KgcError as error:  # one broken plug-in must not hide the rest
            return str(error)

    print_table(pd.DataFrame([{"name": n, "about": about(n)} for n in model_names()]), args.json)


def check_model(args: Namespace) -> None:
    table = api.check_model(args.model, **single_values(args.set))
    print_table(table, args.json)
    if failed := (~table["passed"]).sum():
        raise KgcError(f"{failed} of the {len(table)} checks failed.")


def runs(args: Namespace) -> None:
    print_table(api.runs_table(), args.json)


def stats(args: Namespace) -> None:
    data = api.load_dataset(args.dataset)
    summary, relations = statistics.summary(data), statistics.relation_table(data)
    if args.json:
        print_json({"name": data.name, **summary, "by_relation": records(relations)})
        return
    source = sources()[data.name]
    print(source.about, source.credit or data.report, "", sep="\n")
    print_table(pd.DataFrame([summary]))
    print()
    print_table(statistics.category_table(relations))
    print()
    print_table(relations)


def settings(args: Namespace) -> None:
    model, preset = chosen_by_user(args.model), lookup("preset", args.preset, PRESETS)
    fields = fields_of(model)
    rows = [
        {"name": key, "value": as_text(value), "about": fields[key].description, "source": source}
        for key, (value, source) in preset_values(
            preset, model, api.load_dataset(args.dataset), args.minutes
        ).items()
    ]
    print_table(pd.DataFrame(rows), args.json)


def train(args: Namespace) -> None:
    changes = ({"minutes": args.minutes} if args.minutes else {}) | single_values(args.set)
    data, model = api.load_dataset(args.dataset), chosen_by_user(args.model)
    folder = api.create_run(data, model, args.preset, changes, args.name, args.device)
    record = folder.record()
    remark(what_was_chosen(record.preset, record.model, data, record.settings))
    _finish(folder, data, args)


def resume(args: Namespace) -> None:
    run = api.load_run(args.run)
    _finish(run.folder, api.load_dataset(run.dataset), args)


def _finish(folder: RunFolder, data: Dataset, args: Namespace) -> None:
    try:
        run = api.finish(folder, data, args.device, progress=True)
    except KeyboardInterrupt:
        print(f"To go on: kgc resume {folder.name}", file=sys.stderr)
        raise
    if run.status != "done":
        raise KgcError(f"The run was stopped; to go on: kgc resume {run.name}")
    if not args.json:
        print(f"Saved as {run.name}, with the weights of epoch {folder.state().best_epoch}.")
    if (minutes := run.settings["minutes"]) and len(run.history) < run.settings["epochs"]:
        epochs = f"epoch {len(run.history)} of {run.settings['epochs']}"
        remark(f"With a budget of {minutes:g} min, training ended in {epochs}.")
    if run.has_metrics:
        _print_metrics(run, [], "random", args.json)
        return
    if args.json:
        print_json({"name": run.name, **dict.fromkeys(METRICS), "queries": 0})
    remark(f"No facts are held out for testing, so it has no metrics. Try: kgc discover {run.name}")


def stop(args: Namespace) -> None:
    """Stop a run and wait until it has, so that the next command finds it free."""
    folder = store.find_folder(args.run)
    status = folder.state().status
    if status not in ACTIVE:
        print(f"The run {folder.name} is not running ({status}).")
        return
    folder.stop()
    try:
        with folder.claim(wait=STOP_SECONDS):
            status = folder.stored_state().status
    except BusyError:
        raise KgcError(
            f"The run {folder.name!r} was asked to stop, and will when its present step ends."
        ) from None
    if status == "done":
        print(f"The run {folder.name} was done before it could be stopped.")
    else:
        print(f"Stopped. To go on: kgc resume {folder.name}")


def delete(args: Namespace) -> None:
    trash.discard(folder := store.find_folder(args.run))  # a damaged run cannot be loaded
    print(f"Moved to the trash, until kgc empty-trash. To undo: kgc restore {folder.name}")


def empty_trash(args: Namespace) -> None:
    count = trash.empty()
    print(f"Removed {counted(count, 'run')} for good." if count else "The trash is empty.")


def restore(args: Namespace) -> None:
    print(f"Restored as {trash.restore(args.run).name}.")


def evaluate(args: Namespace) -> None:
    _print_metrics(api.load_run(args.run), args.by, args.ties, args.json, args.remove_own)


def _print_metrics(
    run: api.Run, by: list[str], ties: str, as_json: bool, remove_own: bool = False
) -> None:
    table, state = run.evaluate(by, ties, remove_own), run.folder.state()
    if as_json and not by:
        print_json({"name": run.name, **records(table)[0], "sampled": state.sampled})
    else:
        print_table(table, as_json)
    if state.sampled:
        print(f"These are from a sample of {state.queries:,} test queries.", file=sys.stderr)
    remark(OWN_CAVEAT * remove_own)
    if not (verdict := run.verdict()).better:
        remark(verdict.text)


def compare(args: Namespace) -> None:
    metric = lookup("metric", args.metric, METRICS)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        table = api.compare(args.runs, args.by, args.ties, args.paired, metric, args.remove_own)
    caveats = [str(warning.message) for warning in caught] + tie_caveats(args.ties)
    caveats += [ONE_SEED] * (args.paired and len(args.runs) == 2)
    if args.csv:
        print_csv(table)
    elif args.json:
        print_json(records(table))
    else:
        if args.latex:
            print(*(f"% {caveat}\n" for caveat in caveats), sep="", end="")
        print_table(
            with_intervals(table, "difference" if args.paired else metric), latex=args.latex
        )
    remark(*caveats)


def predict(args: Namespace) -> None:
    query = args.head, args.relation, args.tail
    run = api.load_run(args.run)
    table = run.predict(*query, args.top, args.new_only, args.plausible_only)
    print_table(table, args.json)
    remark(*table.attrs["notes"])


def explain(args: Namespace) -> None:
    if args.top < 1:
        raise KgcError(f"The number of rows must be 1 or more, not {args.top}.")
    table = api.load_run(args.run).explain(args.head, args.relation, args.tail)
    print_table(table.groupby("attention").head(args.top), args.json)
    remark(*table.attrs["notes"])
