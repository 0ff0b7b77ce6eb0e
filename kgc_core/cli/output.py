"""Printing: tables for people and for LaTeX, JSON and CSV for programs."""

import json
import sys
from typing import Any

import pandas as pd

from kgc_core.results.tables import as_text_table, records, to_csv


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1))


def print_csv(table: pd.DataFrame) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(to_csv(table).encode())


def print_table(table: pd.DataFrame, as_json: bool = False, latex: bool = False) -> None:
    if as_json:
        print_json(records(table))
    else:
        print("Nothing to show." if table.empty else as_text_table(table, latex))


def remark(*lines: str) -> None:
    sys.stdout.flush()  # so that remarks follow their table in a log of both streams
    for line in filter(None, lines):
        print(line, file=sys.stderr)
