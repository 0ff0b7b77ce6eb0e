"""Tables as text and as files. A name stays text in all of them."""

import re
import zipfile
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any

import pandas as pd
from tabulate import tabulate

from kgc_core.errors import KgcError

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")  # noqa: RUF001


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def to_csv(table: pd.DataFrame, delimiter: str = ",") -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.copy()
    for column in texts:
        safe[column] = texts[column].astype(object).map(_as_text)
    return safe.rename(columns=_as_text).to_csv(sep=delimiter, index=False, lineterminator="\r\n")


def to_parquet(table: pd.DataFrame) -> bytes:
    return table.to_parquet(index=False, compression="zstd")


def to_xlsx(table: pd.DataFrame) -> bytes:
    """Unlike CSV, it keeps Excel from turning 007 into 7, and needs no apostrophes."""
    if len(table) >= 2**20:
        raise KgcError(f"A sheet cannot hold {len(table):,} rows: choose csv or parquet.")
    with pd.ExcelWriter(content := BytesIO(), engine="openpyxl") as writer:
        table.to_excel(writer, sheet_name="facts", index=False, freeze_panes=(1, 0))
        sheet = writer.sheets["facts"]
        for column in sheet.iter_cols():
            longest = max(
                len(cell.value[:60]) if isinstance(cell.value, str) else 8 for cell in column
            )
            sheet.column_dimensions[column[0].column_letter].width = longest + 3
            for cell in column:
                if cell.data_type in ("f", "e"):
                    cell.data_type = "s"
        if notes := table.attrs.get("notes"):
            pd.Series(notes).to_excel(writer, sheet_name="notes", index=False, header=False)
    return content.getvalue()


def to_zip(files: Mapping[str, Callable[[], bytes]]) -> bytes:
    with zipfile.ZipFile(content := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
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
    """Rows as plain values, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def with_intervals(table: pd.DataFrame, figure: str) -> pd.DataFrame:
    """Narrow enough to read: of all the intervals and spreads, those of one figure."""
    rows, digits = records(table), _digits(table[figure])
    bounds = [[_cell(row[f"{figure}_{end}"], digits) for end in ("low", "high")] for row in rows]
    spare = table.filter(regex="_(low|high|sd)$").columns.drop(f"{figure}_sd", errors="ignore")
    narrow = table.drop(columns=spare).rename(columns={f"{figure}_sd": "sd over seeds"})
    place = list(narrow.columns).index(figure) + 1
    narrow.insert(place, "95% interval", [low and f"{low} to {high}" for low, high in bounds])
    return narrow


def _digits(column: pd.Series) -> int:
    return 1 if (column.abs() >= 100).any() else 3


def _cell(value: Any, digits: int = 3) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:,.{digits}f}"
    return f"{value:,}" if isinstance(value, int) else value or ""


def as_text_table(table: pd.DataFrame, latex: bool = False) -> str:
    """For people: a column that is empty, or repeats the one before it, is left out."""
    numeric, rows = table.select_dtypes("number").columns, records(table)
    shown: dict[str, list[str]] = {}
    previous = None
    for column in table.columns:
        digits = _digits(table[column]) if column in numeric else 0
        cells = [_cell(row[column], digits) for row in rows]
        if any(cells) and (column in numeric or cells != previous):
            shown[column] = previous = cells
    align = ["right" if column in numeric else "left" for column in shown]
    layout = "latex_booktabs" if latex else "simple"
    return tabulate(shown, "keys", layout, disable_numparse=True, colalign=align)
