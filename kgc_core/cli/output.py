"""Tables for people and for LaTeX, JSON and CSV for programs."""

import json
import sys
from typing import Any

import pandas as pd
from tabulate import tabulate

from kgc_core.analysis.tables import to_csv


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Rows as plain values, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def print_csv(table: pd.DataFrame) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(to_csv(table).encode())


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


def print_table(table: pd.DataFrame, as_json: bool = False, latex: bool = False) -> None:
    """For people, a column that is empty or repeats the one before it is left out."""
    if as_json:
        print_json(records(table))
        return
    if table.empty:
        print("Nothing to show.")
        return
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
    print(tabulate(shown, "keys", layout, disable_numparse=True, colalign=align))
