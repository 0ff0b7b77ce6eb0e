"""The entities' names and descriptions, as a method gets them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple


class Texts(NamedTuple):
    """E strings each, in index order. A missing name is the id, and a missing description is ""."""

    names: Sequence[str]
    descriptions: Sequence[str]


@lru_cache(8)
def _first_equal(texts: Texts) -> Texts:
    return texts


def shared_texts(names: Iterable[str], descriptions: Iterable[str]) -> Texts:
    """Return the one object for these texts, so that a method can cache by its identity."""
    return _first_equal(Texts(tuple(names), tuple(descriptions)))


def texts_hash(texts: Texts) -> str:
    """Return the SHA-256 of the texts."""
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()
