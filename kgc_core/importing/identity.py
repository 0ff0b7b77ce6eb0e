"""Which ids are one entity, and what each is called."""

import numpy as np
import pandas as pd

from kgc_core.data.dataset import indices_in, is_in
from kgc_core.errors import KgcError
from kgc_core.importing.reading import Unclear, listing
from kgc_core.words import counted

_PLACEHOLDERS = ["NULL", "null", "NA", "N/A", "n/a", "#N/A", "\\N", "nan", "NaN", "None", "-", "?"]
_MERGE = "If each is one entity, say so with --merge-types."


def _given(about: pd.DataFrame, column: str) -> tuple[pd.DataFrame, pd.Index]:
    """The distinct pairs of an id and a name, or a type; and the ids that are in several."""
    pairs = about.loc[about[column] != "", ["id", column]].drop_duplicates()
    return pairs, pd.Index(pairs["id"][pairs["id"].duplicated()].unique())


def _example(about: pd.DataFrame, ids: pd.Index) -> str:
    types = about["type"][(about["id"] == ids[0]) & (about["type"] != "")].unique()
    several = counted(len(ids), "id has", "ids have")
    return f'{several} several types ("{ids[0]}": {listing(list(types))})'


def keep_types_apart(
    facts: pd.DataFrame, about: pd.DataFrame, merge: bool, notes: list[str]
) -> pd.DataFrame:
    """Gene 7157 and disease 7157 become gene:7157 and disease:7157, in the facts and the result."""
    _, clashing = _given(about, "type")
    if clashing.empty:
        return about
    said = _example(about, clashing)
    if merge:
        notes.append(f"{said}. As asked, each is one entity, of its first type.")
        return about
    for end in ("head", "tail"):
        rows, types = is_in(facts[end], clashing), facts.get(f"{end}_type")
        if rows.any() and (types is None or not (types[rows] > "").all()):
            why = f"{said}, and not every fact says which it means."
            raise Unclear(
                why, f"{_MERGE} If not, give the facts head_type and tail_type.", "merge_types"
            )
        if types is not None:
            facts.loc[rows, end] = types[rows] + ":" + facts.loc[rows, end]
    rows = is_in(about["id"], clashing)
    apart = about.assign(id=about["id"].mask(rows, about["type"] + ":" + about["id"]))
    if (taken := apart["id"][rows & is_in(apart["id"], about["id"])]).size:
        raise KgcError(f'{said}, and "{taken.iloc[0]}" is an id already: rename one of them.')
    notes.append(f'{said}. They stay apart, as "{apart["id"][rows].iloc[0]}" and so on. {_MERGE}')
    return apart


def first_of(about: pd.DataFrame, column: str, ids: pd.Index, notes: list[str]) -> dict[str, str]:
    """The first name, or type, that is given for each id."""
    given, again = _given(about[is_in(about["id"], ids)], column)
    if column == "name" and len(again):
        several = counted(len(again), "id has", "ids have")
        notes.append(f"{several} several names, and the first is shown: {listing(list(again), 3)}.")
    given = given.drop_duplicates("id")
    return dict(zip(given["id"].tolist(), given[column].tolist(), strict=True))


def check_one_name_each(about: pd.DataFrame, ids: pd.Index) -> None:
    """Numbers with two names each come from two tables that both count from 1."""
    named, twice = _given(about[is_in(about["id"], ids) & about["id"].str.isdecimal()], "name")
    if len(twice) > min(2, named["id"].nunique() / 5):
        names = listing(list(named["name"][named["id"] == twice[0]]), 3)
        why = f"Numbers seem to stand for several entities each: {twice[0]} is {names}."
        how = f"{_MERGE} If not, give every entity an id of its own, or the facts their types."
        raise Unclear(why, how, "merge_types")


def placeholders(ids: pd.Index, triples: np.ndarray) -> list[str]:
    """A note on an id such as NULL that is in many facts. It stays, since it may be a name."""
    places = [p for p in indices_in(pd.Index(_PLACEHOLDERS), ids) if p >= 0]
    counts = {ids[place]: (triples[:, ::2] == place).any(1).sum() for place in places}
    return [
        f'"{text}" is an entity in {count:,} facts. If it means a missing value, empty those cells.'
        for text, count in counts.items()
        if count >= 5
    ]


def look_alikes(ids: pd.Index, kind: str) -> list[str]:
    """A note on ids that differ only in letter case, spaces or underscores. They stay apart."""
    folded = pd.Series(ids.str.lower().str.replace(r"[ _]+", " ", regex=True))
    later = folded.duplicated().to_numpy()
    if not later.any():
        return []
    alike = ids[(folded == folded[later].iloc[0]).to_numpy()]
    return [
        f"{counted(later.sum(), f'{kind} looks', f'{kind} names look')} like another but for case "
        f"or spacing, such as {listing(list(alike), 3)}. They stay apart."
    ]
