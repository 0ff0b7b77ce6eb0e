"""Which lines of a sheet are no data: header, title, comment or blank."""

import pandas as pd

from kgc_core.data.dataset import is_in
from kgc_core.errors import KgcError
from kgc_core.importing import headers
from kgc_core.importing.columns import find_roles
from kgc_core.importing.reading import ImportOptions, Unclear, listing
from kgc_core.importing.sheet import Sheet, is_numeric, sample_of, used_width

_TOP = 30


def _comments(cells: pd.DataFrame, spaced: bool) -> pd.Index:
    """The lines like "# ...", and the rule under a Markdown header.

    "#tag" may be an entity. So may "# of staff", if the rest of its row is like other facts and
    it is not one of them commented out.
    """
    marked = cells[cells[0].str.startswith(("#", "//", "sep="))]
    first, others = marked[0], marked.iloc[:, 1:]
    comment = (others.iloc[:, :2] == "").all(axis=1) | (spaced & first.str.fullmatch("#+|//"))
    if (worded := first.str.match("(#+|//) ")).any():
        words = sample_of(cells.drop(marked.index)).to_numpy().ravel()
        known = pd.Index(words[words != ""], dtype="str").unique()
        like_a_fact = others.apply(lambda column: is_in(column, known)).any(axis=1)
        comment |= worded & (~like_a_fact | is_in(first.str.lstrip("#/ "), known))
    rule = cells.head(_TOP).apply(lambda c: c.str.fullmatch(r"([-=+:]{3,})?")).all(axis=1)
    return marked.index[comment].union(rule.index[rule])


def _named_header(sample: pd.DataFrame, reading: ImportOptions) -> int | None:
    """The first line that has the columns asked for, or the usual names of a fact's ends."""
    asked = {str(c).casefold() for c in reading.columns if not str(c).isdecimal()}
    filled = (sample.head(_TOP) != "").sum(axis=1)
    for line in filled.index:
        row = sample.loc[[line]].iloc[0]
        if asked and asked <= set(map(str.casefold, row)):
            return int(line)
        if not (roles := headers.fact_roles(list(row))).ends:
            continue
        if roles.relations and len(row[roles.ends[0]]) > 1:
            return int(line)
        widest_yet = (filled.loc[: line - 1] < filled[line]).all()
        if widest_yet and not _recurs(row, [word for word in row if word], sample):
            return int(line)
    return None


def _recurs(row: pd.Series, words: list[str], cells: pd.DataFrame) -> bool:
    """Whether other rows have any of the words, as they have a fact's and not a header's."""
    sharing = cells[cells.isin(words).any(axis=1)]
    return bool((sharing != row).any(axis=None))


def _unnamed_header(
    name: str, sample: pd.DataFrame, cells: pd.DataFrame, reading: ImportOptions, lenient: bool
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
    numeric_ids = is_numeric(below)
    words = [word for word in first if word and (numeric_ids or not word.isdecimal())]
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


def _later_headers(name: str, cells: pd.DataFrame, line: int | None) -> pd.Index:
    """Files that were joined keep their headers, which must then mean the same."""
    header = list(cells.loc[[line]].iloc[0]) if line else []
    words = pd.Index([*headers.USUAL_TITLES, *header[1:2]], dtype="str").str.lower()
    likely = cells[is_in(cells.iloc[:, min(1, cells.shape[1] - 1)].str.lower(), words)]
    spelt = likely.apply(lambda c: c.str.strip('\ufeff"').str.lower())
    same = (spelt == spelt.loc[line]).all(axis=1) if line else pd.Series(False, spelt.index)
    own = headers.fact_roles(header)
    for later, *row in spelt[~same].drop_duplicates().head(1000).itertuples():
        roles = headers.fact_roles(row)
        if roles.ends and roles.relations and len(row[roles.ends[0]]) > 1:
            if (roles.ends, roles.relations) != (own.ends, own.relations):
                raise KgcError(
                    f"Line {later} of {name} names the columns anew, and differently: "
                    "save what follows it as a file of its own, and import both."
                )
            same |= (spelt == row).all(axis=1)
    return spelt.index[same]


def sort_lines(sheet: Sheet, reading: ImportOptions, lenient: bool) -> tuple[int | None, pd.Series]:
    """The header's line, if it has one; and what each line is, or "" for data."""
    blank = (sheet.cells == "").all(axis=1)
    typed = sheet.form not in ("a table", "Parquet")  # where a row of nothing is no blank line
    kinds = pd.Series("", sheet.cells.index, dtype="str").mask(blank & typed, "blank")
    if sheet.header is not None or blank.all():
        return None, kinds
    cells = sheet.cells[~blank] if blank.any() else sheet.cells
    comments = _comments(cells, sheet.form.startswith("space")) if typed else cells.index[:0]
    kinds.loc[comments] = "comment"
    if reading.header is False:
        return None, kinds
    sample = sample_of(cells)
    data = sample.drop(comments, errors="ignore")
    line = _named_header(sample, reading) or _unnamed_header(
        sheet.name, data, cells, reading, lenient or not typed
    )
    if line is not None:
        for above in data.index[data.index < line]:
            row = data.loc[above]
            if (row != "").sum() < 3 or not _recurs(row, [word for word in row if word], data):
                kinds.loc[above] = "title"
        kinds.loc[[line]] = "header"
    kinds.loc[_later_headers(sheet.name, cells, line)] = "header"
    return line, kinds
