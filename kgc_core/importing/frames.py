"""Tables whose cells have types: Parquet, DataFrames and networkx graphs. All become text."""

from collections.abc import Mapping
from io import BytesIO
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from kgc_core.errors import KgcError
from kgc_core.importing.parquet_size import decoded_sizes
from kgc_core.importing.reading import MAX_BYTES, check_limit, check_shape
from kgc_core.importing.sheet import ABOUT, Sheet, text_column

_RELATION_KEYS = ("relation", "predicate", "relationship", "type", "label")


def _text(value: Any) -> str:
    """A missing value is empty. 7.0 is "7": pandas makes floats of whole numbers beside a gap."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    whole = isinstance(value, float | np.floating) and value.is_integer()
    return str(int(value) if whole else value).strip()


def _texts(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.StringDtype) or pd.api.types.is_integer_dtype(values):
        return text_column(pa.array(values).cast(pa.large_string()))
    return pd.Series([_text(value) for value in values], dtype="str")


def _arrow_texts(values: pa.Array) -> pd.Series:
    try:
        return text_column(values.cast(pa.large_string()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return _texts(pd.Series(values.to_pylist(), dtype=object))


def _sheet(name: str, form: str, cells: pd.DataFrame, header: list[str] | None) -> Sheet:
    return Sheet(name, form, cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), header)


def read_frame(frame: pd.DataFrame, name: str = "the DataFrame") -> Sheet:
    if any(level is not None and level not in frame for level in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    check_shape(name, *frame.shape)
    cells = pd.DataFrame({i: _texts(frame.iloc[:, i]) for i in range(frame.shape[1])})
    unnamed = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    return _sheet(name, "a table", cells, None if unnamed else list(map(str, frame.columns)))


def read_parquet(name: str, content: bytes) -> Sheet:
    try:
        file = pq.ParquetFile(BytesIO(content))
        header, about = file.schema_arrow.names, file.metadata
        check_shape(name, about.num_rows, len(header))
        stored = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        check_limit(name, stored, MAX_BYTES, "bytes")
        for size in accumulate(decoded_sizes(content, about)):
            check_limit(name, size, MAX_BYTES, "bytes")
        chunks, size = [], 0
        for batch in file.iter_batches(8192):
            chunks.append(pd.DataFrame(dict(enumerate(map(_arrow_texts, batch.columns)))))
            size += sum(chunks[-1][column].nbytes - 8 * len(batch) for column in chunks[-1])
            check_limit(name, size, MAX_BYTES, "bytes")
    except MemoryError as error:
        raise KgcError(f"There is not enough memory to read {name}.") from error
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise KgcError(f"{name} is a damaged Parquet file, or one cut short.") from error
    return _sheet(name, "Parquet", pd.concat(chunks or [pd.DataFrame()]), header)


def _first(attributes: Mapping[str, Any], *keys: str) -> str:
    return _text(next((attributes[key] for key in keys if key in attributes), None))


def read_graph(graph: Any) -> Sheet:
    """Edge attributes are columns. An undirected edge is a fact each way."""
    if len({_text(node) for node in graph}) < len(graph):
        raise KgcError("Two nodes of the graph are the same as text, like 7 and '7': rename one.")
    directed = graph if graph.is_directed() else graph.to_directed(as_view=True)
    keyed = {"keys": True} if graph.is_multigraph() else {}
    rows = []
    for head, tail, *key, attributes in directed.edges(data=True, **keyed):
        named = key and isinstance(key[0], str) and not set(_RELATION_KEYS) & set(attributes)
        rows.append({**attributes, "head": head, "tail": tail})
        rows[-1] |= {"relation": key[0]} if named else {}
    edges = read_frame(pd.DataFrame(rows, dtype=object), "the graph")
    nodes = [
        (_text(node), _first(about, "name", "label"), _first(about, "type", "kind", "category"))
        for node, about in graph.nodes(data=True)
    ]
    about = pd.DataFrame(nodes, columns=ABOUT, dtype="str")
    notes = ["The graph is undirected, so each edge is a fact both ways."] * (directed is not graph)
    return Sheet(edges.name, "networkx", edges.cells, edges.header, about, notes=notes)
