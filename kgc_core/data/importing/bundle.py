"""What each file or sheet is for: facts of some split, names, a numbering, or nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from kgc_core.data.importing import headers
from kgc_core.data.importing.formats import read_sheets
from kgc_core.data.importing.names import node_header, numbered_kind
from kgc_core.data.importing.parts import Part
from kgc_core.data.importing.reading import Reading, Unclear, listing
from kgc_core.data.importing.sheet import Sheet
from kgc_core.errors import KgcError

_NO_FACTS = re.compile(
    r"(readme|licen[cs]e|notice|citation|_success|type_constrain|[1n]-[1n]\.|test2id_all).*"
    r"|.*(negative|_neg\b).*"
    r"|.*\.(py|ipynb|sh|md|json|ya?ml|pdf|png|jpe?g|pkl|pickle|pth?|np[yz]|bin|crc|docx?)(\.gz)?"
)
_NAMES = re.compile(
    r"(.*[-_ ])?(nodes?|entit(y|ies)|vertices|names|(entity|relation)_?2?(text|names?|types?))"
    r"|types|labels|(node|entity)[-_ ].*"
)


@dataclass
class Bundle:
    """`facts` pairs each sheet with its split, or with "" if the user gave none."""

    facts: list[tuple[str, Sheet]] = field(default_factory=list)
    names: list[Sheet] = field(default_factory=list)
    numberings: dict[str, Sheet] = field(default_factory=dict)
    unread: list[str] = field(default_factory=list)


def _base(name: str) -> str:
    return PurePosixPath(name).name.lower()


def is_numbered(sheet: Sheet) -> bool:
    """OpenKE's facts (head, tail, relation, under a count) and PyKEEN's."""
    return bool(re.match(r"(train|valid|test|triple)2id\.|numeric_triples\.", _base(sheet.name)))


def _split_of(name: str) -> str:
    """By the file's name, or else by its folder's."""
    for step in reversed(PurePosixPath(name).parts[-2:]):
        words = re.findall("[a-z]+", step.lower())
        splits = {headers.SPLIT_WORDS[word] for word in words if word in headers.SPLIT_WORDS}
        if len(splits) == 1 and (step == PurePosixPath(name).name or "." not in step):
            return splits.pop()
    return ""


def _names_its_facts(sheet: Sheet) -> bool:
    top = [sheet.header] if sheet.header else sheet.cells.head(10).to_numpy().tolist()
    return any(map(headers.is_header, top))


def _gives_names(sheet: Sheet) -> bool:
    called_so = _NAMES.fullmatch(_base(sheet.name).split(".")[0])
    return not _names_its_facts(sheet) and bool(node_header(sheet) or called_so)


def _under_their_header(sheets: list[Sheet]) -> list[Sheet]:
    """Neo4j keeps a header in a file of its own, called like its table."""

    def table_of(sheet: Sheet) -> str:
        return re.sub(r"header|part|[\W\d_]", "", _base(sheet.name).split(".")[0])

    alone = [
        sheet
        for sheet in sheets
        if len(sheet.cells) == 1 and (_names_its_facts(sheet) or node_header(sheet))
    ]
    rest = [sheet for sheet in sheets if not any(sheet is header for header in alone)]
    given = {table_of(sheet): list(sheet.cells.iloc[0]) for sheet in alone}
    if len(alone) == len(rest) == 1:
        given[table_of(rest[0])] = given[table_of(alone[0])]
    return [
        s if s.header or _names_its_facts(s) else replace(s, header=given.get(table_of(s)))
        for s in rest
    ] or sheets


def _is_wanted(name: str, wanted: str) -> bool:
    return f"/{wanted.casefold().strip('/')}/" in f"/{name.casefold()}/"


def _read_all(parts: Sequence[Part], reading: Reading, bundle: Bundle) -> list[Sheet]:
    """The sheets that may hold facts. Numberings are put in the bundle."""
    sheets, failure = [], None
    for part in parts:
        asked = any(_is_wanted(part.name, wanted) for wanted in reading.sheets)
        if not (part.chosen or asked) and _NO_FACTS.fullmatch(_base(part.name)):
            bundle.unread.append(part.name)
        elif len(parts) > 1 and (kind := numbered_kind(_base(part.name))):
            if asked or kind not in bundle.numberings:
                (bundle.numberings[kind],) = read_sheets(part, replace(reading, delimiter=None))[:1]
        else:
            try:
                sheets += [sheet for sheet in read_sheets(part, reading) if not sheet.cells.empty]
            except KgcError as error:
                table = re.search(r"\.([ct]sv|txt|xlsx?|parquet|nt|ttl|gz)$", _base(part.name))
                if part.chosen or asked or (table and not reading.sheets):
                    raise
                failure = failure or error
                bundle.unread.append(part.name)
    if failure and not sheets:
        raise failure
    return _under_their_header(sheets)


def _choose(sheets: list[Sheet], all_chosen: bool, reading: Reading) -> list[Sheet]:
    """The sheets that hold the facts."""
    choices = [sheet.name for sheet in sheets]
    how = "Choose with --sheet NAME, once for each that you want."
    for wanted in reading.sheets:
        if not any(_is_wanted(name, wanted) for name in choices):
            why = f'There is no sheet or file "{wanted}", only {listing(choices)}.'
            raise Unclear(why, how, "sheets", choices)
    if reading.sheets:
        asked = [s for s in sheets if any(_is_wanted(s.name, w) for w in reading.sheets)]
        return [sheet for sheet in asked if not _gives_names(sheet)] or asked
    tables = [sheet for sheet in sheets if not _gives_names(sheet)] or sheets
    if all_chosen or len(tables) == 1:
        return tables
    by_split = [sheet for sheet in tables if _split_of(sheet.name)]
    by_split = [sheet for sheet in by_split if not is_numbered(sheet)] or by_split
    counts = Counter(_split_of(sheet.name) for sheet in by_split)
    others = [s for s in tables if not _split_of(s.name) and _names_its_facts(s)]
    if counts["train"] and max(counts.values()) == 1 and (len(counts) > 1 or not others):
        return by_split
    if all(re.search(r"part[-_.]?\d", _base(sheet.name)) for sheet in tables):
        return tables
    headed = [sheet for sheet in tables if _names_its_facts(sheet)]
    if len(headed) == 1 and all(s is headed[0] or s.cells.shape[1] < 3 for s in tables):
        return headed
    choices = [sheet.name for sheet in tables]
    raise Unclear(f"Facts could be in {listing(choices)}.", how, "sheets", choices)


def sort_out(parts: Sequence[Part], given: Sequence[Sheet], reading: Reading) -> Bundle:
    """`given` are sheets that were never files, such as DataFrames."""
    bundle = Bundle()
    sheets = [*_read_all(parts, reading, bundle), *given]
    if not sheets:
        names = listing([part.name for part in parts]) if parts else "an empty folder or archive"
        raise KgcError(f"There are no facts in {names}.")
    named = {part.name for part in parts if part.chosen} | {sheet.name for sheet in given}
    workbooks = Counter(sheet.name.rpartition("/")[0] for sheet in sheets)
    named |= (
        {s.name for s in sheets if workbooks[s.name.rpartition("/")[0]] == 1}
        if (all(part.chosen for part in parts))
        else set()
    )
    tables = _choose(sheets, all(sheet.name in named for sheet in sheets), reading)
    splits = [_split_of(sheet.name) for sheet in tables]
    if len(set(splits)) == 1:
        splits = [""] * len(tables)
    elif "train" not in splits or "" in splits:
        raise KgcError(
            f"Only some of {listing([sheet.name for sheet in tables])} are called after a split: "
            "call each train, valid or test, with at least one train, or none of them."
        )
    bundle.facts = list(zip(splits, tables, strict=True))
    for sheet in sheets:
        if not any(sheet is table for table in tables):
            if _gives_names(sheet):
                bundle.names.append(sheet)
            else:
                bundle.unread.append(sheet.name)
    return bundle
