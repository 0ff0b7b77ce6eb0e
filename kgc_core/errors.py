"""The one exception that users are meant to see."""

import errno
import re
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
    """Return the error for a name that is no choice, suggesting the likely and nearest ones."""
    spelling = {choice.casefold(): choice for choice in choices}
    nearest = [spelling[near] for near in get_close_matches(name.casefold(), spelling, n=3)]
    guesses = list(dict.fromkeys([*likely, *nearest]))[:3]
    if guesses:
        hint = f"; did you mean {' or '.join(map(repr, guesses))}?"
    elif 0 < len(spelling) <= 20:
        hint = f"; choose from {', '.join(spelling.values())}."
    else:
        hint = "."
    return KgcError(f"There is no {kind} called {name!r}{hint}")


def lookup(kind: str, name: str, choices: Iterable[str]) -> str:
    """Return the choice that equals the name, whatever the letter case."""
    if not isinstance(name, str):
        raise KgcError(f"Give the {kind} by its name, not as {name!r}.")
    choices = list(choices)
    for choice in choices:
        if choice.casefold() == name.casefold():
            return choice
    raise unknown(kind, name, choices)


def reason_of(fault: Mapping[str, Any]) -> str:
    """Return one of pydantic's errors, as the end of a sentence."""
    reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return reason.split(", unable to parse")[0]


def _first_line(text: str) -> str:
    """Return a message's first line, shortened and without a full stop."""
    return text.partition("\n")[0][:200].rstrip(".")


def with_location(error: Exception) -> str:
    """Describe an error in a user's code, at the last line that is neither ours nor a library's."""
    not_the_users = str(Path(__file__).parent), sys.prefix, sys.base_prefix, "<"
    stack = extract_tb(error.__traceback__)
    frames = [frame for frame in stack if not frame.filename.startswith(not_the_users)]
    location = ""
    if frames:
        location = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}"
    message = re.sub(r":\s*\n\s*", ": ", str(error), count=1)  # a heading says too little alone
    return f"{type(error).__name__}{location}: {_first_line(message)}"


def first_cause(error: BaseException) -> str:
    """Return the first line of the error that set off this one, or of this one."""
    while error.__context__ and not error.__suppress_context__:
        error = error.__context__
    return _first_line(str(error).strip()) or type(error).__name__


def is_out_of_memory(error: Exception) -> bool:
    """Return whether memory ran out. torch raises a RuntimeError, worded by the device."""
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
