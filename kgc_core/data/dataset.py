"""A named graph in three splits, with text ids and the indices that follow from them."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from anyascii import anyascii

from kgc_core.data.texts import Texts, shared_texts, texts_hash
from kgc_core.errors import KgcError, unknown

if TYPE_CHECKING:
    from kgc_core.data.graph import Graph

SPLITS = ("train", "valid", "test")
COLUMNS = ["head", "relation", "tail"]
#: Given instead of an index for a text that names nothing, and one that names several.
UNKNOWN, SHARED = -1, -2
MAX_ID_LENGTH = 2000
_SPACES = "[\x00-\x1f\x7f-\x9f\u00a0\u2007\u202f\u2028\u2029]+"
_INVISIBLE = " \u200b\u200e\u200f\u202a\u202c\u2060\ufeff"


def _fold(texts: pd.Index) -> pd.Index:
    """Return the texts in lower-case ASCII, so that "lodz" finds Łódź."""
    return texts.map(anyascii).str.lower()


def sorted_ids(*columns: pd.Series) -> pd.Index:
    """Return the distinct texts, in the order of their code points."""
    return pd.Index(pd.concat(columns).astype("str").unique()).sort_values()


def indices_in(texts: pd.Series | pd.Index, ids: pd.Series | pd.Index) -> np.ndarray:
    """Return each text's index in the ids, or -1. Unlike pandas, it makes no Python strings."""
    found = pc.index_in(pa.array(texts, pa.large_string()), pa.array(ids, pa.large_string()))
    return np.asarray(found.fill_null(-1), np.int64)


def is_in(texts: pd.Series | pd.Index, ids: pd.Series | pd.Index) -> np.ndarray:
    """Return whether each text is one of the ids."""
    return indices_in(texts, ids) >= 0


def normalise_text(texts: pd.Series) -> pd.Series:
    """Return the texts with those outside printable ASCII in NFC, with plain spaces, stripped."""
    distinct = pd.Index(texts.unique())
    unusual = distinct[distinct.str.contains("[^ -~]")]
    normalised = unusual.str.replace(_SPACES, " ", regex=True).str.normalize("NFC")
    normalised = normalised.str.strip(_INVISIBLE).str.strip()
    if normalised.equals(unusual):
        return texts
    indices = indices_in(texts, unusual)
    return texts.mask(indices >= 0, pd.Series(normalised[indices], texts.index))


class Vocabulary:
    """Sorted text ids, their readable names, and the way back from either to an index."""

    def __init__(self, kind: str, ids: pd.Series, names: Mapping[str, str]) -> None:
        self.kind = kind
        self.ids = sorted_ids(ids)
        self.names = pd.Index([names.get(i, i) for i in self.ids.tolist()], dtype="str")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def labels(self) -> pd.Index:
        """Names made unique: one that is shared is followed by the id."""
        shared = self.names.duplicated(keep=False)
        return self.names.where(~shared, self.names + " (" + self.ids + ")")

    @cached_property
    def _folded(self) -> pd.Index:
        return _fold(self.labels)

    def label_of(self, id_: str) -> str:
        """Return the label of the one with this id."""
        return str(self.labels[self.ids.get_loc(id_)])

    def matches(self, text: str) -> np.ndarray:
        """Return whether each id is the text, or its label contains it in any case and accents."""
        wanted = _fold(pd.Index([text.strip()]))[0]
        return (self.ids == text.strip()) | self._folded.str.contains(wanted, regex=False)

    def search(self, text: str, weight: np.ndarray, limit: int) -> np.ndarray:
        """Return the indices that match: exact matches first, then prefixes, each by weight."""
        wanted = _fold(pd.Index([text.strip()]))[0]
        found = np.flatnonzero(self.matches(text))
        exact = (self._folded[found] == wanted) | (self.ids[found] == text.strip())
        begins = self._folded[found].str.startswith(wanted)
        return found[np.lexsort((-weight[found], ~begins, ~exact))][:limit]

    def _spellings(self) -> Iterator[tuple[pd.Index, bool]]:
        """Yield what a text is compared with, in order, and whether that is in lower case."""
        for spellings in (self.ids, self.labels, self.names):
            yield spellings, False
        for spellings in (self.ids, self.labels, self.names):
            yield spellings.str.lower(), True

    def find_all(self, texts: pd.Series) -> np.ndarray:
        """Return each text's index, or UNKNOWN, or SHARED if several bear it.

        An id goes before a name, but any exact spelling goes before one in another letter case.
        """
        found = np.full(len(texts), UNKNOWN)
        for spellings, lower_case in self._spellings():
            indices = indices_in(texts.str.lower() if lower_case else texts, spellings)
            shared = (indices >= 0) & spellings.duplicated(keep=False)[indices]
            indices = np.where(shared, SHARED, indices)
            found = np.where(found == UNKNOWN, indices, found)
            if UNKNOWN not in found:
                break
        return found

    def find(self, text: str) -> int:
        """Return the index for an id, or for a name that only one bears, as `find_all` does."""
        if not isinstance(text, str):
            raise KgcError(f"Give the {self.kind} as text, not as {text!r}.")
        text = text.encode(errors="backslashreplace").decode()  # as from a terminal's bad bytes
        if text in self.ids:
            return int(self.ids.get_indexer(pd.Index([text]))[0])
        asked = normalise_text(pd.Series([text.strip()], dtype="str"))  # as a file's cells are
        index = int(self.find_all(asked)[0])
        if index >= 0:
            return index
        if index == SHARED:
            ids = ", ".join(self._ids_spelled(asked))
            raise KgcError(f"The {self.kind} name {text!r} is shared; give one of the ids {ids}.")
        containing = self.labels[self.search(text, np.zeros(len(self)), limit=3)]
        raise unknown(self.kind, text, self.labels, list(containing) if text.strip() else [])

    def _ids_spelled(self, texts: pd.Series) -> pd.Index:
        """Return the ids whose id, name or label is one of the texts, in any letter case."""
        found = np.zeros(len(self), bool)
        for spellings in (self.ids, self.names, self.labels):
            found |= is_in(spellings.str.lower(), texts.str.lower())
        return self.ids[found]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """`train`, `valid` and `test` are DataFrames of head, relation and tail, as text ids.

    An imported one has the `report` of its import. One that is built by hand is checked and
    stored when it is first trained on.

    `entities.ids` and `relations.ids` are the ids of all three splits, sorted by code point. That
    is the order of every row of scores and every table of vectors. `entity_names` and
    `relation_names` map an id to its readable name, `entity_types` to its type, and
    `entity_descriptions` to a text about it; an id that has none is not in them.
    """

    name: str
    train: pd.DataFrame
    valid: pd.DataFrame
    test: pd.DataFrame
    entity_names: Mapping[str, str] = field(default_factory=dict)
    relation_names: Mapping[str, str] = field(default_factory=dict)
    entity_types: Mapping[str, str] = field(default_factory=dict)
    report: str = ""
    entity_descriptions: Mapping[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(getattr(self, split)):,} {split}" for split in SPLITS)
        return f"<Dataset {self.name}: {len(self.entities):,} entities; {sizes} facts>"

    @cached_property
    def facts(self) -> pd.DataFrame:
        """All facts, with a `split` column."""
        frames = [getattr(self, split).assign(split=split) for split in SPLITS]
        return pd.concat(frames, ignore_index=True)

    @property
    def holds_out(self) -> bool:
        """Whether valid or test has any facts."""
        return not (self.valid.empty and self.test.empty)

    def fact_labels(self, fact: tuple[str, str, str]) -> tuple[str, str, str]:
        """Return the labels of a fact's head, relation and tail, which are given as ids."""
        head, relation, tail = fact
        entities = self.entities
        return entities.label_of(head), self.relations.label_of(relation), entities.label_of(tail)

    @cached_property
    def merged(self) -> "Dataset":
        """This dataset with all facts in train. Its own fingerprint keeps its runs apart."""
        if not self.holds_out:
            return self
        empty = self.train.iloc[:0]
        return replace(self, train=self.facts[COLUMNS], valid=empty, test=empty)

    @cached_property
    def entities(self) -> Vocabulary:
        ids = pd.concat([self.facts["head"], self.facts["tail"]])
        return Vocabulary("entity", ids, self.entity_names)

    @cached_property
    def relations(self) -> Vocabulary:
        return Vocabulary("relation", self.facts["relation"], self.relation_names)

    @cached_property
    def texts(self) -> Texts:
        """Each entity's name and description."""
        descriptions = (self.entity_descriptions.get(i, "") for i in self.entities.ids.tolist())
        return shared_texts(self.entities.names.tolist(), descriptions)

    @cached_property
    def texts_fingerprint(self) -> str:
        """SHA-256 of the `texts`, which `fingerprint` leaves out."""
        return texts_hash(self.texts)

    @cached_property
    def type_codes(self) -> np.ndarray:
        """An integer (E,) for each entity's type. An entity without one has a code of its own."""
        codes, types = pd.factorize(self.entities.ids.map(dict(self.entity_types).get))
        return np.where(codes < 0, len(types) + np.arange(len(codes)), codes)

    @cached_property
    def triples(self) -> dict[str, np.ndarray]:
        """Head, relation and tail indices (N, 3) of each split, and of "all".

        They are sorted, so that the order of a file never matters.
        """
        heads = indices_in(self.facts["head"], self.entities.ids)
        relations = indices_in(self.facts["relation"], self.relations.ids)
        tails = indices_in(self.facts["tail"], self.entities.ids)
        split_sizes = [len(getattr(self, split)) for split in SPLITS]
        split_numbers = np.repeat(range(len(SPLITS)), split_sizes)

        order = np.lexsort((tails, relations, heads))
        triples = np.stack([heads, relations, tails], 1)[order]
        split_numbers = split_numbers[order]
        by_split = {split: triples[split_numbers == i] for i, split in enumerate(SPLITS)}
        return by_split | {"all": triples}

    @cached_property
    def graphs(self) -> dict[str, "Graph"]:
        """The `triples` as graphs of tensors. Nothing else in a dataset loads torch."""
        import torch  # noqa: PLC0415

        from kgc_core.data.graph import Graph  # noqa: PLC0415

        sizes = len(self.entities), len(self.relations)
        return {
            name: Graph(torch.from_numpy(triples), *sizes, self.texts)
            for name, triples in self.triples.items()
        }

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the labelled facts in each split, whatever their order."""
        digest = hashlib.sha256()
        for vocabulary in (self.entities, self.relations):
            digest.update("\t".join(vocabulary.ids).encode() + b"\n")
        for split in SPLITS:
            triples = self.triples[split]
            digest.update(f"{split} {len(triples)}\n".encode() + triples.astype("<i8").tobytes())
        return digest.hexdigest()
