"""The one exception that users are meant to see."""

import errno
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from traceback import extract_tb
from typing import Any

_OUT_OF_GPU_MEMORY = (
    "CUDA out of memory",
    "CUDA error: out of memory",
    "ALLOC_FAILED",  # cuBLAS and cuDNN
    "MPS backend out of memory",
    "Invalid buffer size",  # MPS
)
_OUT_OF_MEMORY = (
    *_OUT_OF_GPU_MEMORY,
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "overflowed",
)


class KgcError(Exception):
    """A problem that the user can act on, said in one plain sentence."""


def unknown(kind: str, name: str, choices: Iterable[str], likely: Sequence[str] = ()) -> KgcError:
    """The error for a name that is none of the choices, with the likely and the nearest ones."""
    spelling = {choice.casefold(): choice for choice in choices}
    nearest = [spelling[near] for near in get_close_matches(name.casefold(), spelling, n=3)]
    if guesses := list(dict.fromkeys([*likely, *nearest]))[:3]:
        hint = f"; did you mean {' or '.join(map(repr, guesses))}?"
    elif 0 < len(spelling) <= 20:
        hint = f"; choose from {', '.join(spelling.values())}."
    else:
        hint = "."
    return KgcError(f"There is no {kind} called {name!r}{hint}")


def lookup(kind: str, name: str, choices: Iterable[str]) -> str:
    """The choice that equals the name, whatever the letter case."""
    if not isinstance(name, str):
        raise KgcError(f"Give the {kind} by its name, not as {name!r}.")
    choices = list(choices)
    for choice in choices:
        if choice.casefold() == name.casefold():
            return choice
    raise unknown(kind, name, choices)


def reason_of(fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, as the end of a sentence."""
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return reason.split(", unable to parse")[0]


def with_location(error: Exception) -> str:
    """An error in someone's own code, with the last line that is neither ours nor a library's."""
    others = str(Path(__file__).parent), sys.prefix, sys.base_prefix, "<"
    frames = [f for f in extract_tb(error.__traceback__) if not f.filename.startswith(others)]
    place = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{place}: {str(error).partition(chr(10))[0][:200].rstrip('.')}"


def first_cause(error: BaseException) -> str:
    """Return the first line of the error that set off this one, or of this one."""
    while error.__context__ and not error.__suppress_context__:
        error = error.__context__
    return str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__


def is_out_of_memory(error: Exception) -> bool:
    """torch says so with a RuntimeError, in words that depend on the device."""
    return isinstance(error, MemoryError) or any(words in str(error) for words in _OUT_OF_MEMORY)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn the machine's refusals (memory, disk, permissions) into KgcError."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        if any(words in str(error) for words in _OUT_OF_GPU_MEMORY):
            raise KgcError(
                "There is not enough memory on the GPU: free some, or use the CPU with "
                "KGC_DEVICE=cpu. Training takes less with a lower dim, batch_size, negatives or "
                "filters."
            ) from error
        raise KgcError(
            "There is not enough memory for these settings: "
            "lower dim, batch_size, negatives or filters."
        ) from error
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise KgcError(
                "The disk is full: free some space, then try again or resume."
            ) from error
        path = error.filename or "a file"
        raise KgcError(f"Cannot use {path}: {error.strerror or error}.") from error
