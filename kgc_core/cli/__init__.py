"""The `kgc` command: a function for each command, in files by subject.

A command's signature declares its arguments, and its docstring is its help. It imports what it
needs in its body, so that no command waits for the libraries of another.
"""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from kgc_core.cli.parsing import UsageError, parse
from kgc_core.errors import KgcError, plain_errors


def _print_warning(message: Warning | str, *_: object, **__: object) -> None:
    """Print a warning as a sentence, without the line of code that raised it."""
    print(message, file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code. An error is printed as one sentence."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot carry every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with plain_errors(), warnings.catch_warnings():
            warnings.showwarning = _print_warning
            command = parse(sys.argv[1:] if argv is None else argv)
            command()
            sys.stdout.flush()
    except UsageError as error:
        print(error, file=sys.stderr)
        return 2
    except KgcError as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0
