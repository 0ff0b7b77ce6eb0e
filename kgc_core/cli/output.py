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
    rows = records(table)
    bounds = [(_cell(row[f"{figure}_low"]), _cell(row[f"{figure}_high"])) for row in rows]
    spare = table.filter(regex="_(low|high|sd)$").columns.drop(f"{figure}_sd", errors="ignore")
    narrow = table.drop(columns=spare).rename(columns={f"{figure}_sd": "sd over seeds"})
    place = list(narrow.columns).index(figure) + 1
    narrow.insert(place, "95% interval", [low and f"{low} to {high}" for low, high in bounds])
    return narrow


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:,.3f}" if abs(value) < 100 else f"{value:,.1f}"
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
        cells = [_cell(row[column]) for row in rows]
        if any(cells) and (column in numeric or cells != previous):
            shown[column] = previous = cells
    align = ["right" if column in numeric else "left" for column in shown]
    layout = "latex_booktabs" if latex else "simple"
    print(tabulate(shown, "keys", layout, disable_numparse=True, colalign=align))
