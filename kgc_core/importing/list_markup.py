"""Detecting and stripping list markup: bullets, numbers, brackets or arrows on each line."""

import re
from collections.abc import Callable
from functools import partial

_SHARE = 0.75
_INNER = r"(?:[^()\[\]<>]|\([^()]*\)|\[[^\[\]]*\]|->)*"
# What is dropped or changed, the pattern of a line that has it, and what the line becomes.
_MARKUP = [
    ("bullets", r"^ *[-*•] +(?=[^,;|\t])", ""),
    ("list numbers", r"^ *\d+[.)] +(?=[^,;|\t])", ""),
    ("brackets", rf"^ *[(\[<]({_INNER}[,;|]{_INNER})[)\]>][,.;]? *(?=[\r\n]*$)", r"\1"),
    ("arrows", r"^([^\t]+?) *(?:-+>|→) *([^\t]+?) *(?:-+>|→) *(?=[^\t]+$)", "\\1\t\\2\t"),
    ("single quotes", r"(?:^|(?<=,)) *'([^'\"]*)' *(?=,|[\r\n]*$)", r'"\1"'),
]
_LONGEST = 1000


def _strip_markup(pattern: re.Pattern[str], into: str, line: str) -> str:
    return pattern.sub(into, line) if len(line) < _LONGEST else line


def detect_list_markup(sample: list[str]) -> dict[str, Callable[[str], str]]:
    """Return, for each kind of markup that nearly every line has, a function that strips it."""
    strippers: dict[str, Callable[[str], str]] = {}
    for kind, pattern, into in _MARKUP:
        strip = partial(_strip_markup, re.compile(pattern), into)
        stripped = [strip(line) for line in sample]
        changed = sum(map(str.__ne__, sample, stripped))
        if changed > 1 and changed >= min(_SHARE * len(sample), len(sample) - 1):
            strippers[kind] = strip
            sample = stripped
    return strippers
