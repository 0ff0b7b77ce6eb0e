"""What a user can say about a file, the error that asks for it, and the limits on input."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from kgc_core.errors import KgcError, unknown

MAX_BYTES = 2 * 10**9
MAX_XML_BYTES = MAX_RDF_BYTES = 500 * 10**6
MAX_ROWS = 30_000_000
MAX_COLUMNS = 1000
MAX_CELLS = 300_000_000
MAX_FILES = 1000
_LISTS = ("columns", "name_columns", "type_columns", "types", "sheets")


@dataclass(frozen=True)
class ImportOptions:
    """Each field has a flag of the same name. A column is given by name, or by number from 1."""

    columns: Sequence[str | int] = ()
    relation: str | None = None
    name_columns: Sequence[str | int] = ()
    type_columns: Sequence[str | int] = ()
    types: Sequence[str] = ()
    header: bool | None = None
    delimiter: str | None = None
    quotes: bool | None = None
    encoding: str | None = None
    sheets: Sequence[str] = ()
    min_weight: float | None = None
    merge_types: bool = False
    seed: int = 0

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "ImportOptions":
        """From keywords, where a list may also be written "a,b,c"."""
        for key in options.keys() - cls.__annotations__.keys():
            raise unknown("option", key, cls.__annotations__)
        given = {key: value for key, value in options.items() if value is not None}
        for key, value in given.items():
            if isinstance(value, str) and key in _LISTS:
                given[key] = [value] if key == "sheets" else next(csv.reader([value]))
        try:
            return TypeAdapter(cls).validate_python(given)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].replace("Input", "it")
            raise KgcError(f"The option {first['loc'][0]} is not valid: {reason}.") from None


class Unclear(KgcError):
    """A file that can be read in more than one way. `option` is the field that settles it."""

    def __init__(self, why: str, how: str, option: str, choices: Sequence[str] = ()) -> None:
        super().__init__(f"{why} {how}")
        self.why, self.option, self.choices = why, option, list(choices)
        self.sample: pd.DataFrame | None = None


def check_limit(name: str, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        most = f"{limit // 10**6:,} MB" if unit == "bytes" else f"{limit:,} {unit}"
        unpacked = " once unpacked" * (unit == "bytes")
        raise KgcError(f"{name} is too large: the limit is {most}{unpacked}.")


def check_shape(name: str, rows: int, columns: int) -> None:
    check_limit(name, rows, MAX_ROWS, "rows")
    check_limit(name, columns, MAX_COLUMNS, "columns")
    check_limit(name, rows * columns, MAX_CELLS, "cells")


def count_lines(utf8: bytes) -> int:
    """Return the number of line ends, each of which is LF, CR or both."""
    return utf8.count(b"\n") + utf8.count(b"\r") - utf8.count(b"\r\n")


def listing(texts: Sequence[str], most: int = 12) -> str:
    """ "a", "b" and 3 more."""
    return series([f'"{text[:60]}"' for text in texts[:most]], len(texts))


def series(shown: Sequence[str], total: int) -> str:
    *first, last = [*shown, f"{total - len(shown):,} more"] if total > len(shown) else shown
    return f"{', '.join(first)} and {last}" if first else last
