"""Lists as people and chat programs type them: with bullets, brackets or arrows on each line."""

import re
from collections.abc import Callable
from functools import partial

_SHARE = 0.75
_INNER = r"(?:[^()\[\]<>]|\([^()]*\)|\[[^\[\]]*\]|->)*"
# What is dropped or changed, the pattern of a line that has it, and what the line becomes.
_DRESS = [
    ("bullets", r"^ *[-*•] +(?=[^,;|\t])", ""),
    ("list numbers", r"^ *\d+[.)] +(?=[^,;|\t])", ""),
    ("brackets", rf"^ *[(\[<]({_INNER}[,;|]{_INNER})[)\]>][,.;]? *(?=[\r\n]*$)", r"\1"),
    ("arrows", r"^([^\t]+?) *(?:-+>|→) *([^\t]+?) *(?:-+>|→) *(?=[^\t]+$)", "\\1\t\\2\t"),
    ("single quotes", r"(?:^|(?<=,)) *'([^'\"]*)' *(?=,|[\r\n]*$)", r'"\1"'),
]
_LONGEST = 1000


def _changed(pattern: re.Pattern[str], into: str, line: str) -> str:
    return pattern.sub(into, line) if len(line) < _LONGEST else line


def dress_of(sample: list[str]) -> dict[str, Callable[[str], str]]:
    """For each kind that nearly every line has, a function that takes it off a line."""
    found: dict[str, Callable[[str], str]] = {}
    for kind, pattern, into in _DRESS:
        undress = partial(_changed, re.compile(pattern), into)
        bare = [undress(line) for line in sample]
        changed = sum(map(str.__ne__, sample, bare))
        if changed > 1 and changed >= min(_SHARE * len(sample), len(sample) - 1):
            found[kind], sample = undress, bare
    return found
