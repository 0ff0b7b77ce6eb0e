"""The forms of a command line that `kgc` accepts and Cyclopts alone would not.

- A flag may be cut short while only one begins that way: `--dry` for `--dry-run`.
- `--set=dim=8 world transe` gives `--set` one value, and not the words after it.
- A word with a space in it is a value, even after a dash: `--head "-1 (number)"`.
"""

import re
from collections.abc import Collection, Sequence

from cyclopts import ArgumentCollection


def in_full(flag: str, flags: Collection[str]) -> str:
    """Return the only flag that begins with `flag`, or else `flag` itself."""
    matches = [name for name in flags if name.startswith(flag)]
    return matches[0] if flag.startswith("--") and len(matches) == 1 else flag


def spelled_out(words: Sequence[str], arguments: ArgumentCollection) -> list[str]:
    """Return a command's words as: flags in full with their values, `--`, positional arguments.

    If the positional arguments allow a leading hyphen, unknown flags are among them.
    """
    declared = {name: argument.parameter for argument in arguments for name in argument.names}
    known = {name for name in declared if name.startswith("-")} | {"--help", "-h"}
    take_values = {name for name, parameter in declared.items() if parameter.metavar}
    passes_flags_on = any(parameter.allow_leading_hyphen for parameter in declared.values())
    flags: list[str] = []
    positional: list[str] = []
    open_flag = None  # the flag that takes the next value
    for position, word in enumerate(words):
        if word == "--":
            positional += words[position:] if passes_flags_on else words[position + 1 :]
            break
        name, equals, value = word.partition("=")
        name = in_full(name, known)
        if name in known or word[:2] in known:  # the second as in -onew.csv
            flags.append(name + equals + value)
            open_flag = name if name in take_values and not equals else None
        elif _looks_like_a_flag(word):
            (positional if passes_flags_on else flags).append(word)
            open_flag = None
        elif open_flag is None:
            positional.append(word)
        elif flags[-1] == open_flag:  # its first value
            flags[-1] += f"={word}"
            if not declared[open_flag].consume_multiple:
                open_flag = None
        else:
            flags.append(f"{open_flag}={word}" if word.startswith("-") and " " in word else word)
    return [*flags, "--", *positional]


def _looks_like_a_flag(word: str) -> bool:
    is_negative_number = re.fullmatch(r"-\d*\.?\d+", word)
    return word.startswith("-") and word != "-" and " " not in word and not is_negative_number
