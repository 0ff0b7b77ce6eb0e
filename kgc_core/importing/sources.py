"""Whatever a user hands over: paths, uploads, DataFrames, graphs, or several of them."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kgc_core.errors import KgcError
from kgc_core.importing.assemble import Imported, assemble
from kgc_core.importing.bundle import Bundle, sort_out
from kgc_core.importing.formats import read_sheets
from kgc_core.importing.frames import read_frame, read_graph
from kgc_core.importing.headers import SPLIT_WORDS
from kgc_core.importing.parts import Part, Unpacker
from kgc_core.importing.reading import ImportOptions
from kgc_core.importing.sheet import Sheet


class Upload(NamedTuple):
    name: str
    content: bytes


def _of_rows(rows: list[Any]) -> Sheet:
    if not all(isinstance(row, Mapping | tuple | list | np.ndarray) for row in rows):
        raise KgcError("Give each fact in a list as a tuple: (head, relation, tail).")
    return read_frame(pd.DataFrame(rows, dtype=object), "the list")


def _open(source: Any, unpacker: Unpacker) -> tuple[list[Part], list[Sheet]]:
    if isinstance(source, Upload):
        return unpacker.of_bytes(*source), []
    if isinstance(source, str | os.PathLike):
        return unpacker.of_path(Path(source).expanduser()), []
    if isinstance(source, pd.DataFrame):
        return [], [read_frame(source)]
    if hasattr(source, "is_multigraph"):
        return [], [read_graph(source)]
    if isinstance(source, Mapping) and set(source) <= set(SPLIT_WORDS):
        named = {split: _open(one, unpacker) for split, one in source.items()}
        return (
            [replace(p, name=f"{split}/{p.name}") for split, (ps, _) in named.items() for p in ps],
            [
                replace(sheet, name=split)
                for split, (_, sheets) in named.items()
                for sheet in sheets
            ],
        )
    if isinstance(source, tuple) and len(source) == 3 and isinstance(source[0], str):
        raise KgcError("Give facts as a list of tuples, and files as a list of paths.")
    if isinstance(source, list | tuple | set | np.ndarray) and len(source):
        if not any(isinstance(row, Upload | str | os.PathLike | pd.DataFrame) for row in source):
            return [], [_of_rows(list(source))]
        opened = [_open(one, unpacker) for one in source]
        return [p for parts, _ in opened for p in parts], [s for _, some in opened for s in some]
    raise KgcError(
        f"Give a path, a DataFrame, a list of triples or a networkx graph, not {source!r:.60}."
    )


def open_bundle(source: Any, reading: ImportOptions) -> Bundle:
    parts, sheets = _open(source, Unpacker())
    return sort_out(parts, [sheet for sheet in sheets if not sheet.cells.empty], reading)


def read_facts(source: Any, name: str, reading: ImportOptions, names: Any = None) -> Imported:
    """Understand the source, and store nothing."""
    if not 0 <= reading.seed < 2**32:
        raise KgcError("The seed is a whole number from 0 to 4294967295.")
    parts, sheets = ([], []) if names is None else _open(names, Unpacker())
    for part in parts:
        sheets += read_sheets(part, ImportOptions(encoding=reading.encoding))
    return assemble(name, open_bundle(source, reading), sheets, reading)
