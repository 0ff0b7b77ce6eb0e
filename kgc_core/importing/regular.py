"""The fast path for delimited text in which every line is one well-formed row."""

import csv
from codecs import BOM_UTF8
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kgc_core.importing.reading import MAX_CELLS, MAX_COLUMNS, check_limit, count_lines
from kgc_core.importing.sheet import grid, text_column, trimmed

_MOST_RAGGED = 200_000


def _quotes_are_sound(content: bytes, delimiter: str) -> bool:
    sign = rf"\x{ord(delimiter):02x}"
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"\r\n{sign}]*)'
    whole = pa.scalar(content.removeprefix(BOM_UTF8), pa.large_binary())
    return bool(pc.match_substring_regex(whole, rf"\A(?:{cell}[{sign}\r\n])*{cell}\z").as_py())


def read_regular(
    name: str, content: bytes, delimiter: str, quotes: bool, width: int
) -> pd.DataFrame | None:
    """The cells of UTF-8 text, as `grid` would give them; or None, if it is not regular."""
    too_large = width > MAX_COLUMNS or width * count_lines(content) > MAX_CELLS
    if too_large or delimiter not in "\t,;|":
        return None
    if quotes and b'"' in content and not _quotes_are_sound(content, delimiter):
        return None
    names = list(map(str, range(width)))
    ragged: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number] = row.text
        return "skip" if len(ragged) < _MOST_RAGGED else "error"

    try:
        table = pyarrow.csv.read_csv(
            BytesIO(content),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=quotes and '"',
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    cells = pd.DataFrame(dict(enumerate(map(text_column, table.columns))))
    lines = np.delete(np.arange(1, len(cells) + len(ragged) + 1), [line - 1 for line in ragged])
    cells = cells.set_axis(lines)
    if ragged:
        quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
        rows = csv.reader(ragged.values(), delimiter=delimiter, quoting=quoting)
        others = grid(name, zip(ragged, rows, strict=True))
        check_limit(name, len(cells) * others.shape[1], MAX_CELLS, "cells")
        cells = pd.concat([cells, others]).fillna("").sort_index()
    return trimmed(cells)
