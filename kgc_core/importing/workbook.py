"""Excel workbooks. A cell is read as it is shown: 7 formatted as 000 is "007"."""

import datetime
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries

from kgc_core.errors import KgcError
from kgc_core.importing.reading import MAX_COLUMNS, MAX_XML_BYTES, check_limit
from kgc_core.importing.sheet import Sheet, grid
from kgc_core.words import counted

_LAST_ROW = 2**20


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if not isinstance(value, int | float):
        return str(value)
    layout = re.sub(r"\\(.)", r'"\1"', cell.number_format or "")
    digits = re.fullmatch(r'((?:"[^"]*")*)((0+)(?:\.(0+))?)', layout)
    if digits and round(value, places := len(digits[4] or "")) == value:
        return digits[1].replace('"', "") + f"{value:0{len(digits[2])}.{places}f}"
    return str(value) if isinstance(value, int) else f"{value:.16g}"


def _rows(name: str, sheet: Any, xml: bytes, dates: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Cells that are merged down a column all get the top one's text."""
    merged = defaultdict(list)
    for cells in re.findall(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"', xml):
        left, top, _, bottom = (bound or 1 for bound in range_boundaries(cells.decode()))
        merged[top].append((left - 1, bottom))
    carried: dict[int, tuple[str, int]] = {}
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(), 1):
        check_limit(name, number, _LAST_ROW, "rows")
        dates += [cell.coordinate for cell in cells if cell.value and cell.is_date]
        row = dict(enumerate(map(_shown, cells)))
        row |= {column: text for column, (text, bottom) in carried.items() if number <= bottom}
        carried |= {column: (row.get(column, ""), bottom) for column, bottom in merged[number]}
        width = max((column + 1 for column, text in row.items() if text), default=0)
        check_limit(name, width, MAX_COLUMNS, "columns")
        if width:
            yield number, [row.get(column, "") for column in range(width)]


def _sheets(name: str, content: bytes) -> Iterator[Sheet]:
    archive = zipfile.ZipFile(BytesIO(content))
    check_limit(name, sum(m.file_size for m in archive.infolist()), MAX_XML_BYTES, "bytes")
    book: Any = openpyxl.load_workbook(
        BytesIO(content), read_only=True, data_only=True, keep_links=False
    )
    for sheet in book.worksheets:
        dates: list[str] = []
        cells = grid(name, _rows(name, sheet, archive.read(sheet._worksheet_path), dates))
        note = (
            f"{counted(len(dates), 'cell')} of {sheet.title}, from {''.join(dates[:1])} on, "
            "held a date. Excel also makes dates of ids such as SEPT2."
        )
        yield Sheet(f"{name}/{sheet.title}", "Excel sheet", cells, notes=[note] * bool(dates))


def read_workbook(name: str, content: bytes) -> list[Sheet]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return [sheet for sheet in _sheets(name, content) if not sheet.cells.empty]
    except (KgcError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error class of its own for a bad file
        raise KgcError(f"{name} is no readable xlsx workbook: save it as xlsx or CSV.") from error
