"""The `kgc` command: its arguments. What each command does is in `commands`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

import kgc_core
from kgc_core.errors import KgcError, plain_errors, unknown


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _parser() -> tuple[_Parser, list[str]]:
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

    many: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    app = command("app", "Open the app in a browser.", table=False)
    app.add_argument("--port", type=int, help="default: 8501, or the next free one")
    app.add_argument(
        "--address",
        "--server.address",
        help="where to listen; default: 127.0.0.1, which is this computer only",
    )
    app.add_argument(
        "--host-name", metavar="NAME", help="a further name that visitors may use for it", **many
    )
    mode = app.add_mutually_exclusive_group()
    mode.add_argument(
        "--read-only",
        nargs="*",
        metavar="RUN",
        help="change nothing, and show only the shipped runs and these; the default off loopback",
    )
    mode.add_argument(
        "--writable", action="store_true", help="let everyone who can connect train and delete"
    )
    app.epilog = "Other flags, such as --server.headless true, go to streamlit run."
    command("datasets", "List the datasets.")
    command("models", "List the models.")
    command("runs", "List your runs and the shipped ones.")
    stats = command("stats", "Describe a dataset and its relations.", "dataset")
    settings = command("settings", "List a model's settings, with sources.", "dataset", "model")
    train = command("train", "Train a model, and rank the test split.", "dataset", "model")
    resume = command("resume", "Go on with a stopped or interrupted run.", "run")
    command("delete", "Move a run to the trash.", "run", table=False)
    command("restore", "Bring a run back from the trash.", "run", table=False)
    evaluate = command("evaluate", "Show a run's test metrics.", "run")
    compare = command("compare", "Compare runs on one dataset, with intervals.", table=False)
    predict = command("predict", "Complete a fact, given two of its three parts.", "run")
    explain = command("explain", "Show where ReInceptionE attends for a query.", "run")

    stats.epilog = "Categories and symmetry are over all splits, degrees over train."
    for sub in (settings, train):
        sub.add_argument("--preset", default="quick", help="quick (the default) or paper")
    train.add_argument("--set", metavar="KEY=VALUE", help="see kgc settings", **many)
    train.add_argument("--name", metavar="RUN", help="default: DATASET-MODEL, numbered if taken")
    train.add_argument("--device", help="cpu, cuda, cuda:N or mps; default: the best there is")
    resume.add_argument("--device", help="default: the one it ran on, if this machine has it")
    compare.add_argument("runs", nargs="+", metavar="RUN")
    for sub in (evaluate, compare):
        sub.add_argument("--by", help="relation, category, side, degree or answer_degree", **many)
        sub.add_argument("--ties", default="random", help="random (the default), top or bottom")
    compare.add_argument("--paired", action="store_true", help="the first run less the second")
    compare.add_argument("--metric", default="mrr", help="the one to pair, or to show intervals of")
    layout = compare.add_mutually_exclusive_group()
    for name in ("CSV", "LaTeX", "JSON"):
        layout.add_argument(f"--{name.lower()}", action="store_true", help=f"print {name}")
    for sub in (predict, explain):
        for part in ("head", "relation", "tail"):
            sub.add_argument(f"--{part}", help="an id, or a name that only one bears")
        sub.add_argument("--top", type=int, default=10, metavar="K", help="rows (default: 10)")
    predict.add_argument("--new-only", action="store_true", help="leave out facts in the data")
    predict.add_argument(
        "--plausible-only", action="store_true", help="keep to types that training has there"
    )
    return parser, list(commands.choices)


def _dispatch(argv: Sequence[str]) -> None:
    parser, names = _parser()
    if argv and not argv[0].startswith("-") and argv[0] not in names:
        raise unknown("command", argv[0], names)
    args, rest = parser.parse_known_args(argv)
    if args.command == "app":
        port = ["--server.port", str(args.port)] if args.port else []
        import_module("kgc_core.ui.server").serve(
            port + rest, args.address, args.host_name, args.read_only, args.writable
        )
    elif rest:
        hint = "; settings are written --set KEY=VALUE" * (args.command == "train")
        parser.error(f"unrecognized arguments: {' '.join(rest)}{hint}")
    elif args.command:
        getattr(import_module("kgc_core.cli.commands"), args.command)(args)
        sys.stdout.flush()
    else:
        parser.print_help()


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot carry every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with plain_errors():
            _dispatch(sys.argv[1:] if argv is None else argv)
    except KgcError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
