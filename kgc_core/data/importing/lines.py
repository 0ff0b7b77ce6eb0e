"""Which lines of a sheet are no data: header, title, comment or blank."""

import pandas as pd

from kgc_core.data.importing import headers
from kgc_core.data.importing.columns import find_roles
from kgc_core.data.importing.reading import Reading, Unclear, listing
from kgc_core.data.importing.sheet import Sheet, is_numeric, sample_of, used_width

_TOP = 30


def _is_comment(cells: pd.DataFrame) -> pd.Series:
    """Such as "# ...", or the rule under a Markdown header. "#tag" may be an entity."""
    first, alone = cells[0], (cells.iloc[:, 1:3] == "").all(axis=1)
    comment = first.str.match(r"(#+|//)( |$)") | (first.str.startswith(("#", "sep=")) & alone)
    rule = cells.head(_TOP).apply(lambda c: c.str.fullmatch(r"([-=+:]{3,})?")).all(axis=1)
    return comment | rule.reindex(cells.index, fill_value=False)


def _named_header(sample: pd.DataFrame, reading: Reading) -> int | None:
    """The first line that has the columns asked for, or the usual names of a fact's ends."""
    asked = {str(c).casefold() for c in reading.columns if not str(c).isdecimal()}
    for line in sample.index[:_TOP]:
        row = list(sample.loc[line])
        roles = headers.fact_roles(row)
        others = [
            place for place, cell in enumerate(row) if cell and place not in (roles.ends or ())
        ]
        like_a_fact = any((sample[place] == row[place]).sum() > 1 for place in others)
        if (asked and asked <= set(map(str.casefold, row))) or (
            roles.ends and (roles.relations or not like_a_fact)
        ):
            return int(line)
    return None


def _recurs(row: pd.Series, words: list[str], cells: pd.DataFrame) -> bool:
    """Whether other rows have any of the words, as they have a fact's and not a header's."""
    sharing = cells[cells.isin(words).any(axis=1)]
    return bool((sharing != row).any(axis=None))


def _unnamed_header(
    name: str, sample: pd.DataFrame, cells: pd.DataFrame, reading: Reading, lenient: bool
) -> int | None:
    """The first full line, if it is unlike a fact."""
    width = used_width(sample) if len(sample) else 0
    full = sample[(sample != "").sum(axis=1) >= min(width, max(2, width - 1))]
    if full.empty:
        return None
    line, first, rest = int(full.index[0]), full.iloc[0], full.iloc[1:, :width]
    if reading.header or not all(str(column).isdecimal() for column in reading.columns):
        return line
    below = pd.Series(rest.to_numpy().ravel(), dtype="str")
    words = [word for word in first if word and (is_numeric(below) or not word.isdecimal())]
    if _recurs(first, words, sample) or _recurs(cells.loc[[line]].iloc[0], words, cells):
        return None
    over_numbers = [is_numeric(rest[place]) and not is_numeric(full[place][:1]) for place in rest]
    if headers.hints_at_header(list(first)) or (any(over_numbers) and width > 3):
        return line
    if lenient or not below.duplicated().any():
        return None
    if width > 3:
        find_roles(name, list(first[:width]), rest, reading, lenient)  # the larger doubt first
    why = (
        f"Line {line} of {name} ({listing(list(first[:width]))}) shares no word with the "
        "other rows, so it could be a header or a fact."
    )
    raise Unclear(why, "Say which with --header or --no-header.", "header")


def sort_lines(sheet: Sheet, reading: Reading, lenient: bool) -> tuple[int | None, pd.Series]:
    """The header's line, if it has one; and what each line is, or "" for data."""
    blank = (sheet.cells == "").all(axis=1)
    kinds = pd.Series("", sheet.cells.index, dtype="str").mask(blank, "blank")
    if sheet.header is not None or blank.all():
        return None, kinds
    cells = sheet.cells[~blank] if blank.any() else sheet.cells
    kinds.loc[cells.index[_is_comment(cells)]] = "comment"
    if reading.header is False:
        return None, kinds
    sample = sample_of(cells)
    data = sample[~_is_comment(sample)]
    line = _named_header(sample, reading) or _unnamed_header(
        sheet.name, data, cells, reading, lenient
    )
    if line is not None:
        for above in data.index[data.index < line]:
            row = data.loc[above]
            if (row != "").sum() < 3 or not _recurs(row, [word for word in row if word], data):
                kinds.loc[above] = "title"
        alike = cells[(cells == cells.loc[line]).iloc[:, 1:].all(axis=1)]
        first = alike[0].str.strip('\ufeff"')  # files glued together keep their byte order marks
        kinds.loc[alike.index[first == first.loc[line]]] = "header"
    return line, kinds
