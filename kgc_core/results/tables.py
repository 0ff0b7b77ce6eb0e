"""Tables as text and as files. No spreadsheet takes a name in them for a formula."""

import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from io import BytesIO
from typing import Any

import pandas as pd
from tabulate import tabulate

from kgc_core.errors import KgcError

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")  # noqa: RUF001
_EXCEL_ROWS = 2**20


def _escape_formula(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def to_csv(table: pd.DataFrame, delimiter: str = ",") -> str:
    """Return CSV text, with an apostrophe before any cell that would run as a formula."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.copy()
    for column in texts:
        safe[column] = texts[column].astype(object).map(_escape_formula)
    return safe.rename(columns=_escape_formula).to_csv(
        sep=delimiter, index=False, lineterminator="\r\n"
    )


def to_parquet(table: pd.DataFrame) -> bytes:
    return table.to_parquet(index=False, compression="zstd")


def _column_width(values: Iterable[Any]) -> int:
    """Return a spreadsheet column's width in characters: that of its longest text, up to 60."""
    return 3 + max(min(len(value), 60) if isinstance(value, str) else 8 for value in values)


def to_xlsx(table: pd.DataFrame) -> bytes:
    """Return an Excel workbook, with a second sheet for any notes in `attrs`.

    Unlike CSV, it keeps Excel from turning 007 into 7, and needs no apostrophes.
    """
    if len(table) >= _EXCEL_ROWS:
        raise KgcError(f"A sheet cannot hold {len(table):,} rows: choose csv or parquet.")
    content = BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        table.to_excel(writer, sheet_name="facts", index=False, freeze_panes=(1, 0))
        sheet = writer.sheets["facts"]
        for column in sheet.iter_cols():
            width = _column_width(cell.value for cell in column)
            sheet.column_dimensions[column[0].column_letter].width = width
            for cell in column:
                if cell.data_type in ("f", "e"):  # text taken for a formula or an error code
                    cell.data_type = "s"
        if notes := table.attrs.get("notes"):
            pd.Series(notes).to_excel(writer, sheet_name="notes", index=False, header=False)
    return content.getvalue()


def to_zip(files: Mapping[str, Callable[[], bytes]]) -> bytes:
    """Return a zip archive, given for each file name a function that makes its content."""
    content = BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, make in files.items():
            archive.writestr(name, make())
    return content.getvalue()


# The byte order mark tells Excel the encoding.
WRITERS: dict[str, Callable[[pd.DataFrame], bytes]] = {
    "csv": lambda table: to_csv(table).encode("utf-8-sig"),
    "tsv": lambda table: to_csv(table, "\t").encode("utf-8-sig"),
    "xlsx": to_xlsx,
    "parquet": to_parquet,
}


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return the rows as plain values, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def with_aids(table: pd.DataFrame, aids: str | pd.Series, after: str = "") -> pd.DataFrame:
    """Return the table with a column `aids`, `after` another or last, unless no row has any."""
    column = pd.Series(aids, table.index, dtype="str").fillna("")
    if (column == "").all():
        return table
    table = table.copy()
    table.insert(list(table).index(after) + 1 if after else table.shape[1], "aids", column)
    return table


def with_intervals(table: pd.DataFrame, figure: str) -> pd.DataFrame:
    """Return the table with one metric's interval as text, and no other's interval or spread."""
    decimals = _decimals(table[figure])
    intervals = []
    for row in records(table):
        low = _format_cell(row[f"{figure}_low"], decimals)
        high = _format_cell(row[f"{figure}_high"], decimals)
        intervals.append(f"{low} to {high}" if low else "")
    dropped = table.filter(regex="_(low|high|sd)$").columns.drop(f"{figure}_sd", errors="ignore")
    narrow = table.drop(columns=dropped).rename(columns={f"{figure}_sd": "sd over seeds"})
    narrow.insert(list(narrow.columns).index(figure) + 1, "95% interval", intervals)
    return narrow


def _decimals(column: pd.Series) -> int:
    return 1 if (column.abs() >= 100).any() else 3


def _format_cell(value: Any, decimals: int = 3) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:,.{decimals}f}"
    if isinstance(value, int):
        return f"{value:,}"
    return value or ""


def as_text_table(table: pd.DataFrame, latex: bool = False) -> str:
    """Return the table as aligned text, or as LaTeX.

    Empty columns are left out, as is a text column that repeats the one before it.
    """
    numeric = table.select_dtypes("number").columns
    rows = records(table)
    shown: dict[str, list[str]] = {}
    previous = None
    for column in table.columns:
        decimals = _decimals(table[column]) if column in numeric else 0
        cells = [_format_cell(row[column], decimals) for row in rows]
        if any(cells) and (column in numeric or cells != previous):
            shown[column] = cells
            previous = cells
    align = ["right" if column in numeric else "left" for column in shown]
    layout = "latex_booktabs" if latex else "simple"
    return tabulate(shown, "keys", layout, disable_numparse=True, colalign=align)
