"""Counts and lists, as they stand in a sentence."""

from collections.abc import Sequence


def counted(count: float, one: str, many: str = "") -> str:
    """Return "1 fact" or "2,000 facts". `many` is the plural, if it does not just add an s."""
    plural = many or f"{one}s"
    noun = one if count == 1 else plural
    return f"{count:,.10g} {noun}"


def in_words(names: Sequence[str]) -> str:
    """Return the names joined as in "a, b and c"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
