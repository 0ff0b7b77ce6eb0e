"""How large a Parquet file is once decoded, found out before it is.

Its own figure counts a repeated value once, so a few hundred bytes can stand for gigabytes.
"""

from collections.abc import Iterator
from io import BytesIO
from itertools import product
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_LIST_ITEM_BYTES = 32  # each becomes a Python object
_BATCH_BYTES = 10**9


def _text_bytes(values: pa.Array) -> int:
    """Return the bytes of all texts in the array, without expanding a dictionary."""
    if isinstance(values, pa.ExtensionArray):
        return _text_bytes(values.storage)
    if pa.types.is_dictionary(values.type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    if pa.types.is_struct(values.type):
        return sum(map(_text_bytes, values.flatten()))
    if pa.types.is_nested(values.type):
        return _text_bytes(values.values)
    return int(values.nbytes)


def _text_sizes(content: bytes, metadata: Any, columns: list[int]) -> Iterator[int]:
    """Yield the decoded bytes of these columns of text, a batch at a time."""
    as_text = pq.ParquetFile(BytesIO(content))
    as_dictionary = pq.ParquetFile(BytesIO(content), read_dictionary=columns)
    for group, column in product(range(metadata.num_row_groups), columns):
        chunk = metadata.row_group(group).column(column)
        if "DELTA_BYTE_ARRAY" in chunk.encodings:  # texts share prefixes; each may fill the chunk
            file, rows = as_text, min(256, _BATCH_BYTES // max(1, chunk.total_uncompressed_size))
        elif any("DICTIONARY" in encoding for encoding in chunk.encodings):
            file, rows = as_dictionary, 2**20
        else:
            yield chunk.total_uncompressed_size
            continue
        for batch in file.reader.iter_batches(max(1, rows), [group], [column]):
            yield _text_bytes(batch.column(0))


def decoded_sizes(content: bytes, metadata: Any) -> Iterator[int]:
    """Yield parts of the decoded size in bytes, so that the caller can stop at its limit."""
    groups = [metadata.row_group(group) for group in range(metadata.num_row_groups)]
    texts = []
    for column in range(metadata.num_columns):
        schema = metadata.schema.column(column)
        values = sum(group.column(column).num_values for group in groups)
        if schema.max_repetition_level:
            yield values * _LIST_ITEM_BYTES
        if schema.physical_type == "FIXED_LEN_BYTE_ARRAY":
            yield values * schema.length
        if schema.physical_type == "BYTE_ARRAY":
            texts.append(column)
    yield from _text_sizes(content, metadata, texts)
