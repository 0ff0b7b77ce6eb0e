"""A sheet understood: its header, the rows that hold data, and the role of each column."""

from dataclasses import dataclass

import pandas as pd

from kgc_core.data.dataset import normalise_text
from kgc_core.errors import KgcError
from kgc_core.importing.columns import CHOOSE, find_roles, places_of, titles_of
from kgc_core.importing.headers import Roles, is_header, key
from kgc_core.importing.lines import sort_lines
from kgc_core.importing.reading import ImportOptions, Unclear, listing
from kgc_core.importing.sheet import Sheet, is_counter, is_numeric, sample_of, used_width
from kgc_core.words import counted


@dataclass(frozen=True)
class Table:
    """`rows` are the sheet's data rows. `skipped` says for each other line what it is."""

    sheet: Sheet
    header: list[str] | None
    rows: pd.DataFrame
    skipped: pd.Series
    width: int
    roles: Roles

    @property
    def titles(self) -> list[str]:
        return titles_of(self.header, self.width)

    def column(self, place: int | None) -> pd.Series:
        if place is None or place not in self.rows:
            return pd.Series("", self.rows.index, dtype="str")
        return normalise_text(self.rows[place])

    @property
    def too_long(self) -> pd.Series:
        return (self.rows.iloc[:, self.width :] != "").any(axis=1)


def _with_choices(table: Table, reading: ImportOptions) -> Table:
    name, roles = table.sheet.name, table.roles
    for role, given in (("names", reading.name_columns), ("types", reading.type_columns)):
        if len(given) not in (0, 2):
            raise KgcError(f"Give two columns of {role}: the head's, then the tail's.")
        if given:
            setattr(roles, role, tuple(places_of(name, given, table.header, table.width)))
    if len(reading.types) not in (0, 2):
        raise KgcError("Give two types: that of every head, then that of every tail.")
    if reading.relation and roles.relations:
        if reading.columns:
            raise KgcError("With --relation, give two columns: the head and the tail.")
        roles.relations, roles.relation_name = (), None
    if not roles.relations and not (reading.relation or "").strip():
        why = f"{name} has no relation column among its {counted(table.width, 'column')}"
        how = "Give one name for all rows with --relation NAME, as in --relation linked_to."
        more = f" If one of them is the relation: {CHOOSE[0].lower()}{CHOOSE[1:]}"
        raise Unclear(
            f"{why}, {listing(table.titles)}.", how + more * (table.width > 2), "relation"
        )
    return table


def _has_row_names(header: list[str], sample: pd.DataFrame) -> bool:
    """Distinct numbers come first. After a sort they no longer rise, and could be ids."""
    if key(header[0]) in ("", "id", "index", "no"):
        return False
    first, last = sample[0], sample.iloc[:, -1]
    return is_counter(first) or (first.is_unique and is_numeric(first) and not is_numeric(last))


def _is_a_fact(header: list[str], sample: pd.DataFrame) -> bool:
    words = [word for word in header if word and not word.isdecimal()]
    return bool(sample.isin(words).any().sum() > 1)


def _understand(sheet: Sheet, reading: ImportOptions, lenient: bool) -> Table:
    line, kinds = sort_lines(sheet, reading, lenient)
    header = sheet.header if line is None else list(normalise_text(sheet.cells.loc[[line]].iloc[0]))
    rows = sheet.cells[kinds == ""] if (kinds != "").any() else sheet.cells
    if rows.empty:
        raise KgcError(f"{sheet.name} holds no facts{', only a header' * bool(header)}.")
    sample = sample_of(rows)
    width = used_width(sample)
    if header is not None:
        named = max((place + 1 for place, title in enumerate(header) if title), default=0)
        if line is not None and width == named + 1 and _has_row_names(header, sample):
            header = ["", *header]  # R writes no name above its row names
            named += 1
        width = named if sheet.form.startswith("space") else max(width, named)
        header = [*header, *[""] * width][:width]
    sample = sample.reindex(columns=range(width), fill_value="")
    if sheet.header and not is_header(sheet.header) and _is_a_fact(sheet.header, sample):
        raise KgcError(
            f"The column names of {sheet.name}, {listing(sheet.header)}, look like a fact: "
            "read its file with header=None."
        )
    roles = find_roles(sheet.name, header, sample, reading, lenient)
    if "separated" not in sheet.form:  # only in text can cells slip into other columns
        width = max(width, rows.shape[1])
    return _with_choices(Table(sheet, header, rows, kinds[kinds != ""], width, roles), reading)


def understand(sheet: Sheet, reading: ImportOptions, lenient: bool = False) -> Table:
    """`lenient` is for a short list to score: what would be asked is taken the usual way."""
    try:
        return _understand(sheet, reading, lenient)
    except Unclear as error:
        top = sheet.cells.head(8)
        error.sample = top.set_axis(titles_of(sheet.header, top.shape[1]), axis=1)
        raise
