"""Counts and lists, as they stand in a sentence."""

from collections.abc import Sequence


def counted(count: float, one: str, many: str = "") -> str:
    """Such as "1 fact" or "2,000 facts". `many` is the plural, if it does not just add an s."""
    noun = one if count == 1 else many or f"{one}s"
    return f"{count:,.10g} {noun}"


def in_words(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
