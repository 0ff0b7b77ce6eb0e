"""What each file or sheet is for: facts of some split, names, a numbering, or nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from kgc_core.errors import KgcError
from kgc_core.importing import headers
from kgc_core.importing.file_names import (
    base,
    holds_false_facts,
    holds_names,
    holds_no_table,
    is_numbered,
    split_by_name,
    splits_by_name,
)
from kgc_core.importing.formats import read_sheets
from kgc_core.importing.names import node_header, numbered_kind
from kgc_core.importing.parts import Part
from kgc_core.importing.reading import ImportOptions, Unclear, listing
from kgc_core.importing.sheet import Sheet


@dataclass
class Bundle:
    """`facts` pairs each sheet with its split, or with "" if the user gave none."""

    facts: list[tuple[str, Sheet]] = field(default_factory=list)
    names: list[Sheet] = field(default_factory=list)
    numberings: list[tuple[str, Sheet]] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def numberings_of(self, table: Sheet) -> dict[str, Sheet]:
        """For entities and for relations: the one in the table's folder, or the nearest above."""
        folders = PurePosixPath(table.name).parents
        near = [pair for pair in self.numberings if PurePosixPath(pair[1].name).parent in folders]
        return dict(sorted(near, key=lambda pair: pair[1].name.count("/")))


def _names_its_facts(sheet: Sheet) -> bool:
    top = [sheet.header] if sheet.header else sheet.cells.head(10).to_numpy().tolist()
    return any(map(headers.is_header, top))


def _gives_names(sheet: Sheet) -> bool:
    if _names_its_facts(sheet):
        return False
    if node_header(sheet):
        return True
    cells = sheet.cells.head(1000)
    like_facts = cells.shape[1] > 2 and cells[1].nunique() <= (len(cells) + 1) / 2
    return holds_names(sheet.name) and not like_facts


def _under_their_header(sheets: list[Sheet], bundle: Bundle) -> list[Sheet]:
    """Neo4j keeps a header in a file of its own, called like its table."""

    def table_of(sheet: Sheet) -> str:
        return re.sub(r"header|part|[\W\d_]", "", base(sheet.name).split(".")[0])

    alone = [
        sheet
        for sheet in sheets
        if len(sheet.cells) == 1
        and not sheet.header
        and (_names_its_facts(sheet) or node_header(sheet))
    ]
    rest = [sheet for sheet in sheets if not any(sheet is header for header in alone)]
    given = {table_of(sheet): list(sheet.cells.iloc[0]) for sheet in alone}
    bundle.notes += [f"{sheet.name} holds only a header." for sheet in alone if rest]
    if len(alone) == len(rest) == 1 and "header" in base(alone[0].name):
        given[table_of(rest[0])] = given[table_of(alone[0])]
    return [
        s if s.header or _names_its_facts(s) else replace(s, header=given.get(table_of(s)))
        for s in rest
    ] or sheets


def _has_rows(sheet: Sheet) -> bool:
    """An empty split of OpenKE's still has its count."""
    return not sheet.cells.empty and not (is_numbered(sheet) and sheet.cells.size == 1)


def _is_wanted(name: str, wanted: str) -> bool:
    return f"/{wanted.casefold().strip('/')}/" in f"/{name.casefold()}/"


def _read_all(parts: Sequence[Part], reading: ImportOptions, bundle: Bundle) -> list[Sheet]:
    """The sheets that may hold facts. Numberings are put in the bundle."""
    sheets: list[Sheet] = []
    failure = None
    for part in parts:
        asked = any(_is_wanted(part.name, wanted) for wanted in reading.sheets)
        false = len(parts) > 1 and holds_false_facts(part.name)
        if not asked and (false or (not part.chosen and holds_no_table(part.name))):
            bundle.unread.append(part.name)
        elif len(parts) > 1 and (kind := numbered_kind(base(part.name))):
            found = read_sheets(part, replace(reading, delimiter=None))
            bundle.numberings += [(kind, sheet) for sheet in found]
        else:
            try:
                sheets += filter(_has_rows, read_sheets(part, reading))
            except KgcError as error:
                table = re.search(r"\.([ct]sv|txt|xlsx?|parquet|nt|ttl|gz)$", base(part.name))
                if part.chosen or asked or (table and not reading.sheets):
                    raise
                failure = failure or error
                bundle.unread.append(part.name)
    if failure and not sheets:
        raise failure
    return _under_their_header(sheets, bundle)


def _choose(sheets: list[Sheet], all_chosen: bool, reading: ImportOptions) -> list[Sheet]:
    """The sheets that hold the facts."""
    choices = [sheet.name for sheet in sheets]
    how = "Choose with --sheet NAME, once for each that you want."
    for wanted in reading.sheets:
        if not any(_is_wanted(name, wanted) for name in choices):
            why = f'There is no sheet or file "{wanted}", only {listing(choices)}.'
            raise Unclear(why, how, "sheets", choices)
    if reading.sheets:
        asked = [s for s in sheets if any(_is_wanted(s.name, w) for w in reading.sheets)]
        named = [s for s in asked if any(_is_wanted(base(s.name), base(w)) for w in reading.sheets)]
        return named or [sheet for sheet in asked if not _gives_names(sheet)] or asked
    tables = [sheet for sheet in sheets if not _gives_names(sheet)] or sheets
    if all_chosen or len(tables) == 1:
        return tables
    by_split = [sheet for sheet in tables if split_by_name(sheet)]
    by_split = [sheet for sheet in by_split if not is_numbered(sheet)] or by_split
    counts = Counter(split_by_name(sheet) for sheet in by_split)
    others = [s for s in tables if not split_by_name(s) and _names_its_facts(s)]
    only_train = any(re.match(r"train(2id)?\.|numeric", base(s.name)) for s in by_split)
    if (
        counts["train"]
        and max(counts.values()) == 1
        and (len(counts) > 1 or (only_train and not others))
    ):
        return by_split
    if all(re.search(r"part[-_.]?\d", base(sheet.name)) for sheet in tables):
        return tables
    headed = [sheet for sheet in tables if _names_its_facts(sheet)]
    if len(headed) == 1 and all(s is headed[0] or s.cells.shape[1] < 3 for s in tables):
        return headed
    choices = [sheet.name for sheet in tables]
    raise Unclear(f"Facts could be in {listing(choices)}.", how, "sheets", choices)


def sort_out(parts: Sequence[Part], given: Sequence[Sheet], reading: ImportOptions) -> Bundle:
    """`given` are sheets that were never files, such as DataFrames."""
    bundle = Bundle()
    sheets = [*_read_all(parts, reading, bundle), *given]
    if not sheets:
        names = listing([part.name for part in parts]) if parts else "an empty folder or archive"
        raise KgcError(f"There are no facts in {names}.")
    books = Counter(s.name.rpartition("/")[0] for s in sheets if s.form.startswith("Excel"))
    all_chosen = all(part.chosen for part in parts) and max(books.values(), default=1) == 1
    tables = _choose(sheets, all_chosen, reading)
    splits = splits_by_name(tables)
    bundle.facts = list(zip(splits, tables, strict=True))
    for sheet in sheets:
        if not any(sheet is table for table in tables):
            if _gives_names(sheet):
                bundle.names.append(sheet)
            else:
                bundle.unread.append(sheet.name)
    return bundle
