"""Settings as they are typed on the command line."""

from collections.abc import Sequence

from kgc_core.errors import KgcError


def _split(pair: str, example: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not equals:
        raise KgcError(f"Write a setting as {example}, not {pair!r}.")
    return key.strip().lower().replace("-", "_"), value.strip()


def single_values(pairs: Sequence[str]) -> dict[str, str]:
    """Return each key's value in words such as `lr=0.1 dim=32`."""
    return dict(_split(pair, "KEY=VALUE, such as epochs=20") for pair in pairs)


def lists_of_values(words: Sequence[str]) -> dict[str, list[str]]:
    """Return each key's values in words such as `lr=0.1 0.01 dim=32,64`.

    Commas separate values too, except in `filters`, where 8,4,4 is one value.
    """
    lists: dict[str, list[str]] = {}
    key = ""
    for word in words:
        if "=" in word or not key:
            key, word = _split(word, "KEY=VALUE VALUE ..., such as lr=0.1 0.01")
        values = [word.strip(",")] if key == "filters" else word.split(",")
        lists.setdefault(key, []).extend(value.strip() for value in values if value.strip())
    return lists
