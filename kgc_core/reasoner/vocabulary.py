"""The words of the entities' names and descriptions, as sparse matrices (E, terms)."""

import re
from functools import lru_cache

import numpy as np
import pandas as pd
import scipy

from kgc_core.data.texts import Texts
from kgc_core.reasoner.queries import members

#: A word gives two terms: its first letters, which its other forms share, and itself without an s.
STEM = 5
#: A text is read up to so many words, and a word at this place counts half as much as the first.
MAX_WORDS, HALF_WEIGHT_PLACE = 60, 4
#: In the cosine of two entities, a term of the name counts so much more than the first of the rest.
NAME_WEIGHT = 1.5
#: A shared word is shown if it adds at least this share of what the first one adds.
TELLING = 0.25


def words_of(text: str) -> list[str]:
    """Return a text's first words, in lower case."""
    return re.findall(r"[^\W_]+", text[: 20 * MAX_WORDS].casefold())[:MAX_WORDS]


def _stem(word: str) -> str:
    return word.removesuffix("s")[:STEM] + "*"


def _early_terms(texts: list[str]) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Return (texts, terms), which is 1 for a text's first word and falls, and the terms."""
    split = [words_of(text) for text in texts]
    text, place = members(np.array([len(words) for words in split]))
    word, distinct = pd.Series([word for words in split for word in words], dtype="str").factorize()
    both_forms = [*map(_stem, distinct), *(word.removesuffix("s") for word in distinct)]
    term_of, terms = pd.Series(both_forms, dtype="str").factorize()
    found = pd.DataFrame(
        {
            "text": np.tile(text, 2),
            "term": term_of[np.concatenate([word, word + len(distinct)])],
            "weight": np.tile(1 / (1 + place / HALF_WEIGHT_PLACE), 2),
        }
    ).drop_duplicates(["text", "term"])
    entries = found["weight"].to_numpy(np.float32), (found["text"], found["term"])
    return scipy.sparse.csr_array(entries, (len(texts), max(len(terms), 1))), np.asarray(terms)


def _divided(matrix: scipy.sparse.csr_array, by_row: np.ndarray) -> scipy.sparse.csr_array:
    return (matrix / np.maximum(by_row, 1e-9)[:, None]).tocsr().astype(np.float32)


class Vocabulary:
    """Has a row for each entity in each of its matrices.

    `in_name` and `in_description` mark its terms, and `early` weighs the latter by their place.
    `whole` is its tf-idf vector of length 1. `name` has its name's terms by rarity, with sum 1.
    """

    def __init__(self, texts: Texts) -> None:
        self._texts, entities = texts, len(texts.names)
        early, self._terms = _early_terms([*texts.names, *texts.descriptions])
        self.early = early[entities:]
        self.in_name, self.in_description = early[:entities].sign(), self.early.sign()
        whole = NAME_WEIGHT * self.in_name + self.early.sqrt()
        holders = np.bincount(whole.indices, minlength=whole.shape[1])
        rarity = np.log((entities + 1) / (holders + 1))
        whole = whole * rarity
        self.whole = _divided(whole, np.sqrt(whole.power(2).sum(1)))
        self.name = _divided(self.in_name * rarity, self.in_name @ rarity)

    def _words_by_stem(self, entity: int) -> dict[str, str]:
        words = words_of(self._texts.names[entity]) + words_of(self._texts.descriptions[entity])
        return {_stem(word): word for word in reversed(words)}

    def shared_words(self, entity: int, other: int) -> list[tuple[str, str]]:
        """Return a word of each entity for the stems that they share, the most telling first."""
        products = self.whole[[entity]] * self.whole[[other]]
        weights = dict(zip(self._terms[products.indices], products.data, strict=True))
        own, others = self._words_by_stem(entity), self._words_by_stem(other)
        stems = sorted(filter(weights.get, own), key=weights.__getitem__, reverse=True)
        telling = [stem for stem in stems if weights[stem] >= TELLING * weights[stems[0]]]
        return [(own[stem], others[stem]) for stem in telling]


vocabulary_of = lru_cache(2)(Vocabulary)
