"""Which column holds what: as the user says, as the header says, or by position if that is safe."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from kgc_core.errors import KgcError
from kgc_core.importing import doubts, headers
from kgc_core.importing.headers import SPLIT_WORDS, Roles
from kgc_core.importing.reading import ImportOptions, Unclear, listing
from kgc_core.importing.sheet import is_counter, is_numeric

CHOOSE = "Choose three, by name or number, with --columns HEAD,RELATION,TAIL."
_ROW_NUMBERS = ("", "#", "index", "Unnamed: 0")


def titles_of(header: Sequence[str] | None, width: int) -> list[str]:
    """A name for each column that `--columns` takes: its own if that is unique, or its number."""
    names = [*(header or []), *[""] * width][:width]
    return [n if n and names.count(n) == 1 else str(place + 1) for place, n in enumerate(names)]


def places_of(
    name: str, columns: Sequence[str | int], header: Sequence[str] | None, width: int
) -> list[int]:
    """Places from 0. Text is a column's name, or else its number."""
    titles, places = titles_of(header, width), []
    numbers = [str(place + 1) for place in range(width)]
    by_number = all(str(c).strip() in numbers for c in columns) and not set(columns) <= set(titles)
    for text in (str(column).strip() for column in columns):
        attempts = [(titles, text), ([t.casefold() for t in titles], text.casefold())]
        attempts = [*attempts * (not by_number), (numbers, text)]
        found = [known.index(wanted) for known, wanted in attempts if known.count(wanted) == 1]
        if not found:
            why = f'{name} has no column "{text}". Its columns are {listing(titles, 40)}.'
            raise Unclear(why, "Choose by name, or by number from 1.", "columns")
        places.append(found[0])
    return places


def _by_position(
    name: str, header: list[str] | None, rows: pd.DataFrame, roles: Roles, reading: ImportOptions
) -> Roles:
    """Roles where names do not give them all: only when just enough columns could hold facts."""
    wanted = 2 if reading.relation else 3
    places = [place for place in range(rows.shape[1]) if (rows[place] != "").any()]
    titles = [titles_of(header, rows.shape[1])[place] for place in places]
    unnamed = header is not None and header[0] in _ROW_NUMBERS and 0 in places
    unnamed = unnamed and is_numeric(rows[0])
    places = [place for place in places if place not in (*roles.weights, roles.split)]
    numbered = len(places) > (2 if unnamed else wanted) and (unnamed or is_counter(rows[places[0]]))
    number_last = len(places) == wanted + 1 and is_numeric(rows[places[-1]])
    if numbered and (unnamed or not number_last):
        places.pop(0)
    if len(places) == wanted + 1 and is_numeric(rows[places[-1]]) and (unnamed or not numbered):
        number = places.pop()
        roles.weights += (number,) * (header is None)
    if len(places) == 2 and set(places) & set(roles.relations):
        why = f"{name} lacks a head or a tail among its columns, {listing(titles, 40)}."
        raise Unclear(why, CHOOSE, "columns")
    if len(places) < 2:
        why = f"{name} has only one column, and a fact needs a head, a relation and a tail."
        raise Unclear(
            why,
            "Give the sign between cells with --delimiter; in Excel, use Text to Columns.",
            "delimiter",
        )
    if len(places) > wanted:
        why = f"{name} has {len(titles)} columns, and their names do not say which hold the facts"
        how = CHOOSE if wanted == 3 else "Choose two with --columns HEAD,TAIL."
        raise Unclear(f"{why}: {listing(titles, 40)}.", how, "columns")
    named = [place for place in roles.relations if place in places]
    relation = named[:1] or places[1:2] if len(places) == 3 else []
    head, tail = (place for place in places if place not in relation)
    return replace(roles, ends=(head, tail), relations=tuple(relation))


def _chosen_roles(name: str, header: list[str] | None, width: int, reading: ImportOptions) -> Roles:
    roles = headers.fact_roles(header or [])
    places = places_of(name, reading.columns, header, width)
    if len(places) not in (2, 3) or len(set(places)) < len(places):
        raise KgcError(
            "Give three different columns (head, relation, tail), or two with --relation."
        )
    ends, relations = (places[0], places[-1]), tuple(places[1:-1])
    by_end = dict(zip(roles.ends or (), zip(roles.names, roles.types, strict=True), strict=False))
    by_end |= {n: (None, t) for n, t in zip(roles.names, roles.types, strict=True) if n is not None}
    (head_name, head_type), (tail_name, tail_type) = (by_end.get(e, (None, None)) for e in ends)
    return Roles(
        ends,
        relations,
        (head_name, tail_name),
        (head_type, tail_type),
        roles.relation_name if relations == roles.relations else None,
        tuple(place for place in roles.weights if place not in places),
    )


def _split_column(sample: pd.DataFrame, taken: Sequence[int]) -> int | None:
    """Found by its content, since it goes by many names."""
    for place in range(sample.shape[1]):
        splits = sample[place].str.lower().map(SPLIT_WORDS)
        if place not in taken and splits.notna().mean() > 0.6 and (splits == "train").any():
            return place
    return None


def _labels_as_types(sample: pd.DataFrame, roles: Roles) -> None:
    """Neo4j calls a type a label. Unlike names, a few of them serve many ids."""
    head, tail = roles.names
    if roles.ends and head is not None and tail is not None and roles.types == (None, None):
        pairs = zip(roles.ends, (head, tail), strict=True)
        if all(2 * sample[name].nunique() <= sample[end].nunique() for end, name in pairs):
            roles.names, roles.types = roles.types, roles.names


def find_roles(
    name: str, header: list[str] | None, sample: pd.DataFrame, reading: ImportOptions, lenient: bool
) -> Roles:
    width, titles = sample.shape[1], titles_of(header, sample.shape[1])
    if reading.columns:
        roles = _chosen_roles(name, header, width, reading)
        return replace(roles, split=_split_column(sample, [*(roles.ends or ()), *roles.relations]))
    flags = {"", "directed", "undirected", *headers.TRUTH}
    weak = [p for p, title in enumerate(header or []) if headers.key(title) in ("type", "label")]
    no_relations = [place for place in weak if set(sample[place].str.lower()) <= flags]
    roles = headers.fact_roles(header or [], no_relations)
    if width > (2 if reading.relation else 3):
        roles.split = _split_column(sample, [*(roles.ends or ()), *roles.relations])
    _labels_as_types(sample, roles)
    if roles.ends is None:
        named = bool(roles.relations)
        roles = _by_position(name, header, sample, roles, reading)
        if not lenient:
            doubts.check_placed(name, titles, sample, roles, named, reading)
    elif width == 3 and sorted(roles.ends) == [0, 2] and not roles.relations:
        roles.relations = () if reading.relation or is_numeric(sample[1]) else (1,)
    else:
        doubts.check_named(name, titles, sample, roles)
    if len(roles.relations) > 1 and not reading.relation:
        rivals = listing([titles[place] for place in roles.relations])
        raise Unclear(f"In {name}, columns {rivals} could each be the relation.", CHOOSE, "columns")
    return roles
