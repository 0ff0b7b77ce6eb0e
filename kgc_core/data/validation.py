"""Checks on a dataset that did not come through the importer."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import pandas as pd

from kgc_core.data.dataset import COLUMNS, MAX_ID_LENGTH, SPLITS, Dataset, normalise_text
from kgc_core.data.stored import MAPPINGS
from kgc_core.errors import KgcError
from kgc_core.words import counted

IMPORT_CALL = "kgc.import_dataset({'train': ..., 'valid': ..., 'test': ...}, NAME)"


def _refuse_any(wrong: pd.Series, values: pd.Series, where: str, fault: str) -> None:
    """Raise an error for the first of the values that is marked wrong, if any is."""
    if wrong.any():
        row = int(wrong.argmax())
        raise KgcError(
            f"In {where}, row {row} (from 0) {fault}: {values.tolist()[row]!r:.60}. "
            f"Mend it, or let {IMPORT_CALL} clean the facts."
        )


def _column(values: pd.Series, where: str) -> pd.Series:
    """Return the column as text, or refuse its first cell that is missing or not text."""
    _refuse_any(values.isna(), values, where, "is missing")
    if not isinstance(values.dtype, pd.StringDtype):
        not_text = pd.Series([not isinstance(value, str) for value in values])
        _refuse_any(not_text, values, where, "is not text")
    return values.astype("str").reset_index(drop=True)


def _split(frame: Any, where: str) -> pd.DataFrame:
    """Return a split's three columns as text, or refuse it."""
    if isinstance(frame, pd.DataFrame) and len(frame) == 0:
        return pd.DataFrame(columns=COLUMNS, dtype="str")
    if not isinstance(frame, pd.DataFrame) or any(list(frame).count(c) != 1 for c in COLUMNS):
        raise KgcError(f"Give {where} as a DataFrame with the columns head, relation and tail.")
    return pd.DataFrame({c: _column(frame[c], f"the {c} column of {where}") for c in COLUMNS})


def _mapping(mapping: Any, where: str) -> dict[str, str]:
    """Return a mapping from texts to texts as a dict, or refuse it."""
    if not isinstance(mapping, Mapping):
        raise KgcError(f"Give {where} as a dict from ids to texts.")
    for key, text in mapping.items():
        if not (isinstance(key, str) and isinstance(text, str)):
            raise KgcError(f"Give {where} as texts, not as {key!r:.60}: {text!r:.60}.")
    return dict(mapping)


def as_text(data: Dataset) -> Dataset:
    """Return a copy that has only the three columns, having checked that every cell is text."""
    train, valid, test = (_split(getattr(data, s), f"{data.name}'s {s} split") for s in SPLITS)
    entities, relations, types, descriptions = (
        _mapping(getattr(data, part), f"{data.name}'s {part}") for part in MAPPINGS
    )
    return Dataset(data.name, train, valid, test, entities, relations, types, "", descriptions)


def check_id_format(data: Dataset) -> None:
    """Refuse ids that the importer would not store, since no file could then name them."""
    for split, column in product(SPLITS, COLUMNS):
        ids = getattr(data, split)[column]
        where = f"the {column} column of {data.name}'s {split} split"
        _refuse_any(ids == "", ids, where, "is empty")
        too_long = f"has over {MAX_ID_LENGTH:,} characters"
        _refuse_any(ids.str.len() > MAX_ID_LENGTH, ids, where, too_long)
        untidy = "has spaces at an end, unseen characters or accents that are not in NFC form"
        _refuse_any(ids != normalise_text(ids).str.strip(), ids, where, untidy)
    for part in MAPPINGS:
        mapping = getattr(data, part)
        texts = pd.Series([*mapping, *mapping.values()], dtype="str")
        odd = texts[texts.str.contains("[\x00-\x1f\x7f-\x9f]")]
        if len(odd):
            raise KgcError(f"In {data.name}'s {part}, {odd.iloc[0]!r:.60} has a control character.")


def check_splits(data: Dataset, advice: str = "") -> None:
    """Refuse an empty train split, and a fact that stands twice, in one split or in two."""
    if data.train.empty:
        raise KgcError(f"The dataset {data.name!r} has no training facts.")
    facts = data.facts
    repeats = facts[facts.duplicated(COLUMNS)]
    if repeats.empty:
        return
    *fact, later = repeats[[*COLUMNS, "split"]].iloc[0]
    earlier = facts["split"][(facts[COLUMNS] == fact).all(axis=1)].iloc[0]
    if earlier == later:
        where = f"twice in {later}"
    else:
        where = f"in both {earlier} and {later}, which would inflate the metrics"
    raise KgcError(
        f"The dataset {data.name!r} repeats {counted(len(repeats), 'fact')}: "
        f"({', '.join(fact)}) is {where}. {advice}".strip()
    )
