"""Tables for people, JSON for programs."""

import json
from typing import Any

import pandas as pd
from tabulate import tabulate


def records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Rows as plain values, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:,.3f}" if abs(value) < 100 else f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else value or ""


def print_table(table: pd.DataFrame, as_json: bool = False) -> None:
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
    print(tabulate(shown, "keys", disable_numparse=True, colalign=align))
