"""A table's rows as facts of text, each with the reason why it is none, if it is none."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kgc_core.data.dataset import COLUMNS, MAX_ID_LENGTH, is_in, normalise_text
from kgc_core.errors import KgcError
from kgc_core.importing import headers
from kgc_core.importing.file_names import is_numbered
from kgc_core.importing.names import described
from kgc_core.importing.reading import ImportOptions, Unclear
from kgc_core.importing.report import FATES
from kgc_core.importing.sheet import ABOUT, Sheet
from kgc_core.importing.table import Table, understand
from kgc_core.words import counted

FATE = pd.CategoricalDtype(["kept", *FATES])


def table_of(sheet: Sheet, reading: ImportOptions, lenient: bool = False) -> Table:
    """OpenKE's files have a count on top, then head, tail and relation."""
    if not is_numbered(sheet) or "2id" not in sheet.name or reading.columns:
        return understand(sheet, reading, lenient)
    table = understand(sheet, replace(reading, columns=(1, 3, 2), header=False))
    if table.rows.iloc[0, 1]:
        return table
    count = pd.Series("header", table.rows.index[:1])
    return replace(table, rows=table.rows.iloc[1:], skipped=pd.concat([count, table.skipped]))


def _unfloated(table: Table, ids: pd.Series, other_end: pd.Series) -> pd.Series:
    """Beside a gap, pandas writes a whole column of 7 and 8 as 7.0 and 8.0."""
    floated = r"(\d+\.0)?"
    if not (ids.head(50).str.fullmatch(floated).all() and ids.str.fullmatch(floated).all()):
        return ids
    whole = ids.str.removesuffix(".0")
    if not is_in(whole[whole != ""], other_end).any():
        return ids
    table.sheet.notes.append("Every id in one column ends in .0, and is read without it.")
    return whole


def facts_of(table: Table, reading: ImportOptions) -> pd.DataFrame:
    """Head, relation, tail and fate, indexed by line."""
    assert table.roles.ends
    head, tail = map(table.column, table.roles.ends)
    head, tail = _unfloated(table, head, tail), _unfloated(table, tail, head)
    relation: pd.Series | str = normalise_text(pd.Series([reading.relation or ""])).iloc[0].strip()
    if table.roles.relations:
        relation = table.column(table.roles.relations[0])
    facts = pd.DataFrame({"head": head, "relation": relation, "tail": tail})
    lengths = [facts[column].str.len() for column in COLUMNS]
    if (longest := pd.concat(lengths, axis=1).max(axis=1)).max() > MAX_ID_LENGTH:
        raise KgcError(
            f"Line {longest.idxmax()} of {table.sheet.name} has a name of {longest.max():,} "
            f"characters: the limit is {MAX_ID_LENGTH:,}."
        )
    fate = pd.Series("kept", facts.index, FATE)
    fate[np.logical_or.reduce([length == 0 for length in lengths])] = "incomplete"
    fate[table.too_long] = "too long"
    return facts.assign(fate=fate)


def mark(facts: pd.DataFrame, rows: pd.Series | np.ndarray, fate: str) -> None:
    facts.loc[rows & (facts["fate"] == "kept"), "fate"] = fate


def _weights(table: Table, place: int) -> np.ndarray:
    codes, texts = pd.factorize(table.column(place))
    plain = pd.Series(texts).str.lower().replace(headers.TRUTH).str.replace(",", ".")
    numbers = pd.to_numeric(plain.str.replace(" ?%$", "e-2", regex=True), errors="coerce")
    weights = numbers.to_numpy(float, na_value=np.nan)[codes]
    return 1 - weights if "negated" in table.titles[place].lower() else weights


def weigh(table: Table, facts: pd.DataFrame, least: float | None) -> None:
    """A weight of 0 or less says that a row is false, so the user must say what to keep."""
    name, columns = table.sheet.name, {p: _weights(table, p) for p in table.roles.weights}
    columns = {place: values for place, values in columns.items() if not np.isnan(values).all()}
    table.roles.weights = tuple(columns)
    if not columns:
        if least is not None:
            table.sheet.notes.append(f"{name} has no column of weights, so all its rows count.")
        return
    weights = np.fmin.reduce(list(columns.values()))
    place = min(columns, key=lambda place: np.nanmin(columns[place]))
    if least is not None:
        mark(facts, ~(weights >= least), "too light")
    elif (false := (facts["fate"] == "kept") & (weights <= 0)).any():
        why = (
            f'Column "{table.titles[place]}" of {name} is 0, negative or false in '
            f"{counted(false.sum(), 'row')}, first on line {false.idxmax()}: they may be no facts."
        )
        lightest = np.min(weights[weights > 0], initial=1)
        how = (
            f"Leave them out with --min-weight {lightest:g}, "
            f"or keep them with --min-weight={np.nanmin(weights):g}."
        )
        raise Unclear(why, how, "min_weight")


def splits_of(table: Table, facts: pd.DataFrame) -> pd.Series | None:
    if table.roles.split is None:
        return None
    splits = table.column(table.roles.split).str.lower().map(headers.SPLIT_WORDS)
    mark(facts, splits.isna(), "unknown split")
    return splits


def end_types(table: Table, reading: ImportOptions) -> list[pd.Series] | None:
    """The type of each row's head and of its tail, if the table gives any."""
    assert table.roles.ends
    spaces = reading.types or [headers.id_space(table.titles[end]) for end in table.roles.ends]
    if not any(spaces) and table.roles.types == (None, None):
        return None
    pairs = zip(table.roles.types, spaces, strict=True)
    return [table.column(place).replace("", space) for place, space in pairs]


def node_rows(table: Table, facts: pd.DataFrame) -> pd.DataFrame:
    """Neo4j's APOC export has its nodes in the same table as its edges."""
    if not table.header or "_id" not in table.header:
        return pd.DataFrame(columns=ABOUT, dtype="str")
    nodes = (facts[COLUMNS] == "").all(axis=1) & (table.column(table.header.index("_id")) != "")
    facts.loc[nodes, "fate"] = "node"
    return described(table.rows[nodes], table.header)


def column_roles(table: Table, reading: ImportOptions) -> dict[int, str]:
    roles = table.roles
    assert roles.ends
    places = {
        "head": roles.ends[0],
        "relation": roles.relations[0] if roles.relations else None,
        "tail": roles.ends[1],
        "head's name": roles.names[0],
        "tail's name": roles.names[1],
        "head's type": roles.types[0],
        "tail's type": roles.types[1],
        "relation's name": roles.relation_name,
        "split": roles.split,
    }
    if reading.min_weight is not None:
        places |= {f"weight {n}".removesuffix(" 1"): p for n, p in enumerate(roles.weights, 1)}
    if "_id" in (table.header or []):
        places |= {f"node's {r}": p for r, p in headers.node_roles(table.header or []).items()}
    return {place: role for role, place in reversed(places.items()) if place is not None}
