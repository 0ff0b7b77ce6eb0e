"""The arguments of every `kgc` command. Nothing here imports torch, so `--help` is quick."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

import kgc_core

_MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def build_parser() -> tuple[_Parser, list[str]]:
    parser = _Parser(prog="kgc", description=kgc_core.__doc__)
    parser.add_argument("--version", action="version", version=kgc_core.__version__)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str, *positional: str, table: bool = True) -> _Parser:
        sub: _Parser = commands.add_parser(name, help=summary, description=summary)
        for argument in positional:
            sub.add_argument(argument, metavar=argument.upper())
        if table:
            sub.add_argument("--json", action="store_true", help="print JSON instead of a table")
        return sub

    app = command("app", "Open the app in a browser.", table=False)
    app.add_argument("--port", type=int, help="default: 8501, or the next free one")
    app.add_argument(
        "--address",
        "--server.address",
        help="where to listen; default: 127.0.0.1, which is this computer only",
    )
    app.add_argument(
        "--host-name", metavar="NAME", help="a further name that visitors may use for it", **_MANY
    )
    mode = app.add_mutually_exclusive_group()
    mode.add_argument(
        "--read-only",
        nargs="*",
        metavar="RUN",
        help="change nothing, and show only the shipped runs and these; the default off loopback",
    )
    mode.add_argument(
        "--writable", action="store_true", help="let the owner's link work off loopback too"
    )
    app.epilog = "Other flags, such as --server.headless true, go to streamlit run."
    command("datasets", "List the datasets.")
    command("models", "List the models.")
    command("doctor", "Say which device will be used, and how to get the GPU.", table=False)
    check = command("check-model", "Run the conformance checks on a model of yours.", "model")
    check.add_argument("--set", metavar="KEY=VALUE", help="its options; default: dim=12", **_MANY)
    command("runs", "List your runs and the shipped ones.")
    stats = command("stats", "Describe a dataset and its relations.", "dataset")
    settings = command("settings", "List a model's settings, with sources.", "dataset", "model")
    train = command("train", "Train a model, and rank the test split.", "dataset", "model")
    resume = command("resume", "Go on with a stopped or interrupted run.", "run")
    command("stop", "Stop a running or queued run, to be resumed later.", "run", table=False)
    command("delete", "Move a run to the trash.", "run", table=False)
    command("restore", "Bring a run back from the trash.", "run", table=False)
    command("empty-trash", "Remove the deleted runs for good.", table=False)
    evaluate = command("evaluate", "Show a run's test metrics.", "run")
    compare = command("compare", "Compare runs on one dataset, with intervals.", table=False)
    predict = command("predict", "Complete a fact, given two of its three parts.", "run")
    explain = command("explain", "Show where a model attends for a query.", "run")

    stats.epilog = "Categories and symmetry are over all splits, degrees over train."
    for sub in (settings, train):
        sub.add_argument("--preset", default="quick", help="quick (the default), paper or best")
    train.add_argument("--set", metavar="KEY=VALUE", help="see kgc settings", **_MANY)
    train.add_argument("--name", metavar="RUN", help="default: DATASET-MODEL, numbered if taken")
    train.add_argument(
        "--device", help="cpu, cuda, cuda:N or mps; default: KGC_DEVICE, or the best"
    )
    resume.add_argument("--device", help="default: KGC_DEVICE, or the one it ran on")
    compare.add_argument("runs", nargs="+", metavar="RUN")
    for sub in (evaluate, compare):
        sub.add_argument("--by", help="relation, category, side, degree or answer_degree", **_MANY)
        sub.add_argument("--ties", default="random", help="random (the default), top or bottom")
        own = "Xie's variant: the query's own entity is no candidate"
        sub.add_argument("--remove-own", action="store_true", help=own)
    compare.add_argument("--paired", action="store_true", help="the first run less the second")
    compare.add_argument("--metric", default="mrr", help="the one to pair, or to show intervals of")
    layout = compare.add_mutually_exclusive_group()
    for name in ("CSV", "LaTeX", "JSON"):
        layout.add_argument(f"--{name.lower()}", action="store_true", help=f"print {name}")
    for sub in (predict, explain):
        for part in ("head", "relation", "tail"):
            sub.add_argument(f"--{part}", help="an id, or a name that only one bears")
        sub.add_argument("--top", type=int, default=10, metavar="K", help="rows (default: 10)")
    predict.add_argument(
        "--new-only",
        action="store_true",
        help="leave out known facts, and loops where train has none",
    )
    predict.add_argument(
        "--plausible-only", action="store_true", help="keep to types that training has there"
    )
    train.add_argument("--minutes", help="a time budget for the whole run")
    settings.add_argument("--minutes", type=float, default=0, help="as chosen for a time budget")
    _import(command("import", "Make a dataset of your own facts."))
    command(
        "delete-dataset", "Remove an imported dataset that no run needs.", "dataset", table=False
    )
    _use(
        command("discover", "List plausible facts that are in no split.", "run", table=False),
        command("score", "Score each row of a table of facts.", "run", "file", table=False),
        command("calibration", "Check a run's probabilities on the test split.", "run"),
    )
    _share(
        command("export", "Write a run's embeddings, ranks, tables and zip.", "run"),
        command("open", "Add a run from a zip that someone exported.", "file", table=False),
    )
    _sweep(
        command("sweep", "Train a grid of datasets, models, settings and seeds.", table=False),
        command("tune", "Search for the best settings on valid.", "dataset", "model", table=False),
        command("sweeps", "List the sweeps and searches, or show one.", table=False),
    )
    _reproduce(command("reproduce", "Train and tabulate the two papers' experiments.", table=False))
    return parser, list(commands.choices)


def _reading(sub: _Parser) -> "argparse._ArgumentGroup":
    group = sub.add_argument_group("how to read the file, where it does not say")
    add, switch = group.add_argument, argparse.BooleanOptionalAction
    add("--columns", metavar="HEAD,RELATION,TAIL", help="by name, or by number from 1")
    add("--relation", metavar="NAME", help="the relation of all rows; --columns then takes two")
    add("--type-columns", metavar="HEAD,TAIL", help="the columns with the two ends' types")
    add("--types", metavar="HEAD,TAIL", help="or the type of every head, and of every tail")
    add("--header", action=switch, help="whether the first full row names the columns")
    add("--delimiter", help="tab, comma, semicolon, pipe, space, or any one character")
    add("--quotes", action=switch, help="whether quotes wrap cells, rather than being text")
    add("--encoding", help="needed unless it is UTF-8, UTF-16 or Windows-1252")
    add("--sheet", dest="sheets", action="append", metavar="NAME", help="or a file in an archive")
    return group


def _import(sub: _Parser) -> None:
    add = sub.add_argument
    add("files", nargs="+", metavar="FILE", help="a table, RDF, a folder or an archive")
    add("--name", help="the new dataset's name")
    add("--preview", action="store_true", help="report what was understood, and store nothing")
    add("--names", metavar="FILE", action="append", help="a table of ids with names or types")
    add("--seed", type=int, help="of the split (default: 0)")
    add("--left-out", type=Path, metavar="FILE", help="list every line that gave no new fact")
    add = _reading(sub).add_argument
    add("--name-columns", metavar="HEAD,TAIL", help="the columns with the two ends' names")
    add("--min-weight", type=float, metavar="X", help="keep the rows with at least this weight")
    add("--merge-types", action="store_true", help="an id with two types is one entity")


def _use(discover: _Parser, score: _Parser, calibration: _Parser) -> None:
    add = discover.add_argument
    add("--relation", help="only facts of this relation")
    add("--entity", help="only facts with this entity as head or tail")
    add("--top", type=int, default=20, metavar="K", help="facts (default: 20)")
    add("--queries", type=int, metavar="N", help="to ask; default: what takes about half a minute")
    add("--conflicts", action="store_true", help="keep second answers where there is always one")
    add("--all-facts", action="store_true", help="first train such a run on valid and test too")
    _reading(score)
    for sub in (discover, score):
        form = sub.add_mutually_exclusive_group().add_argument
        form("--output", "-o", type=Path, metavar="FILE", help="a new csv, tsv, xlsx or parquet")
        for name in ("CSV", "JSON"):
            form(f"--{name.lower()}", action="store_true", help=f"print {name}")
    for sub in (discover, score, calibration):
        sub.add_argument("--negatives", metavar="FILE", help="false facts to calibrate against")
    calibration.add_argument("--test-negatives", metavar="FILE", help="others, to check against")


def _share(export: _Parser, open_: _Parser) -> None:
    export.add_argument("--to", metavar="FOLDER", help="default: RUN-export")
    kinds = "embeddings, projector, ranks, tables or run; default: all that it has"
    export.add_argument("--what", metavar="KIND", help=kinds, **_MANY)
    open_.add_argument("--name", metavar="RUN", help="default: the sender's, numbered if taken")


def _where(sub: _Parser) -> None:
    add = sub.add_argument_group("where the runs go").add_argument
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster; default: this computer")
    add("--device", help="cpu, cuda:N or mps; default: KGC_DEVICE, every GPU, or the CPU")
    add("--workers", type=int, metavar="N", help="runs at a time; default: one a GPU or core")
    add("--threads", type=int, default=1, metavar="N", help="CPU threads a run (default: 1)")


def _reproduce(sub: _Parser) -> None:
    add = sub.add_argument
    parts = "links, ties, filters, attention, own, categories, relations or examples; default: all"
    add("parts", nargs="*", metavar="PART", help=parts)
    add("--preset", default="best", help="best (the default), or paper, which needs GPUs")
    add("--datasets", metavar="DATASET", help="default: wn18rr fb15k-237", **_MANY)
    add("--models", metavar="MODEL", help="only the rows of these", **_MANY)
    add("--seeds", type=int, metavar="N", help="for every row; default: 3 for filters, else 1")
    add("--set", metavar="KEY=VALUE", help="for all runs that take it", **_MANY)
    add("--dry-run", action="store_true", help="stop after the estimate of the cost")
    add("--json", action="store_true", help="print JSON instead of Markdown")
    _where(sub)


def _sweep(sweep: _Parser, tune: _Parser, sweeps: _Parser) -> None:
    add = sweep.add_argument
    shipped = "miao, xie, filter-shapes or an earlier sweep; flags change what it says"
    add("source", nargs="?", metavar="FILE", help=f"a TOML file, or {shipped}")
    add("--datasets", metavar="DATASET", **_MANY)
    add("--models", metavar="MODEL", **_MANY)
    add("--grid", metavar="KEY=VALUES", help="such as lr=0.1 0.01 filters=16 8,4,4", **_MANY)
    add("--dry-run", action="store_true", help="list the runs and forecast their time")
    add = tune.add_argument
    add("--trials", type=int, default=20, metavar="N", help="in all (default: 20)")
    space = "such as lr=0.001..0.1 dim=32 64; default: the model's own"
    add("--space", metavar="KEY=VALUES", help=space, **_MANY)
    add("--at-once", type=int, metavar="N", help="trials in a round; default: 4, or one a worker")
    for sub, seeds, whose in ((sweep, None, "default: 1"), (tune, [3], "for the best; default: 3")):
        add = sub.add_argument
        add(
            "--seeds",
            type=int,
            nargs="+",
            default=seeds,
            metavar="N",
            help=f"how many ({whose}), or a list",
        )
        add("--preset", default=seeds and "quick", help="quick (the default), paper or best")
        add("--set", metavar="KEY=VALUE", help="the same for all runs", **_MANY)
        add("--name", help="of the sweep")
        _where(sub)
    sweeps.add_argument("name", nargs="?", metavar="NAME")
    sweeps.add_argument("--runs", action="store_true", help="a row for each run or trial")
    sweeps.add_argument("--forget", action="store_true", help="take it off the list; its runs stay")
    for sub in (sweep, tune, sweeps):
        form = sub.add_mutually_exclusive_group().add_argument
        for name in ("CSV", "JSON"):
            form(f"--{name.lower()}", action="store_true", help=f"print {name}")
