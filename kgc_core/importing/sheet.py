"""What every format is first turned into: a grid of text, with nothing yet understood."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgc_core.data.dataset import normalise_text
from kgc_core.importing.reading import MAX_BYTES, check_limit, check_shape

ABOUT = ["id", "name", "type"]
_CHUNK = _SAMPLE = 20_000
_NUMBER = r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?"


@dataclass(frozen=True)
class Sheet:
    """`cells` has columns 0, 1, ... and is indexed by line.

    A format may also bring its own `header`, a table `about` its ids (id, name, type), and
    counts of what it holds `aside` from rows.
    """

    name: str
    form: str
    cells: pd.DataFrame
    header: list[str] | None = None
    about: pd.DataFrame | None = None
    aside: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def text_column(values: pa.Array | pa.ChunkedArray) -> pd.Series:
    return pd.Series(pc.utf8_trim_whitespace(values).fill_null(""), dtype="str")


def _chunks(
    name: str, rows: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[list[int], pa.ListArray]]:
    """Rows are flattened at once, since the garbage collector would keep visiting their lists."""
    size = 0
    while True:
        lines, flat, ends = [], [], [0]
        for line, row in islice(rows, _CHUNK):
            lines.append(line)
            flat += row
            ends.append(len(flat))
        if not lines:
            return
        size += sum(map(len, flat))  # a workbook stores a repeated text only once
        check_limit(name, size, MAX_BYTES, "bytes")
        yield lines, pa.ListArray.from_arrays(ends, pa.array(flat, pa.large_string()))


def grid(name: str, numbered_rows: Iterable[tuple[int, list[str]]]) -> pd.DataFrame:
    """Rows of any length as cells. Far down, what passes the usual width shares one last column."""
    chunks, width, count = [], 0, 0
    for lines, lists in _chunks(name, iter(numbered_rows)):
        starts, lengths = lists.offsets.to_numpy()[:-1], np.diff(lists.offsets.to_numpy())
        width, count = width or int(lengths.max()), count + len(lines)
        check_shape(name, count, width)
        columns = [lists.values.take(pa.array(starts + i, mask=lengths <= i)) for i in range(width)]
        columns.append(pc.binary_join(pc.list_slice(lists, width), pa.scalar("", "large_string")))
        cells = pd.DataFrame(dict(enumerate(map(text_column, columns))))
        chunks.append(cells.set_axis(np.array(lines)))
    if not chunks:
        return pd.DataFrame()
    return trimmed(pd.concat(chunks).fillna(""))


def trimmed(cells: pd.DataFrame) -> pd.DataFrame:
    """Without empty columns at the right."""
    while cells.shape[1] and (cells.iloc[:, -1] == "").all():
        cells = cells.iloc[:, :-1]
    return cells


def sample_of(cells: pd.DataFrame) -> pd.DataFrame:
    """The top, and rows from all the way down, since files are often sorted."""
    spread = np.arange(0, len(cells), len(cells) // _SAMPLE + 1)
    return cells.iloc[np.union1d(np.arange(min(len(cells), 1000)), spread)].apply(normalise_text)


def is_numeric(values: pd.Series) -> bool:
    return bool(values[values != ""].str.fullmatch(_NUMBER).mean() > 0.9)


def is_counter(values: pd.Series) -> bool:
    """Whole numbers that only rise, as row numbers do."""
    whole = values.str.fullmatch("[0-9]{1,12}").all() and values.is_unique
    return bool(whole and values.astype("int64").is_monotonic_increasing)


def used_width(sample: pd.DataFrame) -> int:
    """How many columns most rows reach."""
    last = (sample != "").mul(np.arange(1, sample.shape[1] + 1)).max(axis=1)
    counts = (last[last > 1] if (last > 1).any() else last).value_counts()
    return int(counts[counts >= counts.max() * 0.9].index.max())
