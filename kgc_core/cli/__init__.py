"""The `kgc` command: it finds the command, and turns its errors into plain sentences."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from kgc_core.cli.arguments import build_parser
from kgc_core.errors import KgcError, plain_errors, unknown

_HINTS = {
    "train": "; settings are written --set KEY=VALUE",
    "sweep": "; write --datasets D ... --models M ... --grid KEY=VALUE VALUE ...",
}


def _command(name: str) -> Any:
    """A command's function bears its name, with an underscore after one that Python has taken."""
    name = name.replace("-", "_") + "_" * (name in ("import", "open"))
    modules = (import_module(f"kgc_core.cli.{file}") for file in ("commands", "own_data", "sweeps"))
    return next(getattr(m, name) for m in modules if callable(getattr(m, name, None)))


def _dispatch(argv: Sequence[str]) -> None:
    parser, names = build_parser()
    if argv and not argv[0].startswith("-") and argv[0] not in names:
        raise unknown("command", argv[0], names)
    args, rest = parser.parse_known_args(argv)
    if args.command == "app":
        port = ["--server.port", str(args.port)] if args.port else []
        import_module("kgc_core.ui.server").serve(
            port + rest, args.address, args.host_name, args.read_only, args.writable
        )
    elif rest:
        hint = _HINTS.get(args.command, "")
        parser.error(f"unrecognized arguments: {' '.join(rest)}{hint}")
    elif args.command:
        _command(args.command)(args)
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
