"""Tables for other programs: spreadsheets and LaTeX."""

import re
from typing import Any

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")  # noqa: RUF001


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def to_csv(table: pd.DataFrame) -> str:
    """A text that a spreadsheet would run as a formula gets an apostrophe in front."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.copy()
    for column in texts:
        safe[column] = texts[column].astype(object).map(_as_text)
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")
