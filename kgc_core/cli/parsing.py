"""From the words of a command line to a call, or to one sentence on what is wrong with them."""

from collections.abc import Callable, Sequence
from functools import partial

from cyclopts import (
    App,
    CoercionError,
    CycloptsError,
    MissingArgumentError,
    UnknownOptionError,
    ValidationError,
)

import kgc_core
from kgc_core.cli.commands import build_parser
from kgc_core.cli.spelling import in_full, spelled_out
from kgc_core.errors import unknown

_HINTS = {
    "train": "; settings are written --set KEY=VALUE",
    "sweep": "; write --datasets D ... --models M ... --grid KEY=VALUE VALUE ...",
}


class UsageError(Exception):
    """A command line that does not fit the command's arguments."""

    def __init__(self, program: str, problem: str) -> None:
        super().__init__(f"{program}: {problem} (see {program} --help)")


def parse(words: Sequence[str]) -> Callable[[], None]:
    """Return the call that the words ask for: a command with its arguments, or help."""
    parser = build_parser()
    first = in_full(words[0], ["--help", "--version"]) if words else "--help"
    if first in ("--help", "-h"):
        return partial(parser.help_print, [])
    if first == "--version":
        return partial(print, kgc_core.__version__)
    if first.startswith("-"):
        raise UsageError("kgc", f"unrecognized arguments: {first}")
    if first not in parser:
        raise unknown("command", first, [name for name in parser if not name.startswith("-")])
    return _parse_command(parser, first, words[1:])


def _parse_command(parser: App, name: str, words: Sequence[str]) -> Callable[[], None]:
    arguments = parser[name].assemble_argument_collection(
        default_parameter=parser.default_parameter
    )
    words = spelled_out(words, arguments)
    try:
        function, bound, unused, _ = parser.parse_known_args([name, *words])
    except CycloptsError as error:
        raise UsageError(f"kgc {name}", _problem(name, error)) from None
    if unused:
        raise UsageError(f"kgc {name}", _unrecognized(name, unused))
    return partial(function, *bound.args, **bound.kwargs)


def _unrecognized(command: str, words: Sequence[str]) -> str:
    return f"unrecognized arguments: {' '.join(words)}{_HINTS.get(command, '')}"


def _problem(command: str, error: CycloptsError) -> str:
    match error:
        case UnknownOptionError():
            return _unrecognized(command, [error.token.keyword or error.token.value])
        case MissingArgumentError(keyword=str(flag)):
            return f"{flag} needs a value"
        case MissingArgumentError() if error.argument:
            return f"{error.argument.name.rstrip('.')} is required"
        case ValidationError():
            return error.exception_message
        case CoercionError(msg=str(message)):
            return message
    error.verbose = False
    return str(error).rstrip(".")
