"""Someone else's vectors, put in the order of the dataset's entities and relations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset, Vocabulary
from kgc_core.errors import KgcError
from kgc_core.importing.headers import key
from kgc_core.models.abilities import Embeddings
from kgc_core.runs.outside.arrays import Arrays, as_numpy, as_path, names_of, open_arrays
from kgc_core.runs.outside.tables import (
    find_column,
    indices_of,
    positions_by_id,
    read_sheet,
    with_header,
)

_ARRAY_NAMES = {
    "entity": ["entity_vectors", "entity_embeddings", "entity", "entities"],
    "relation": ["relation_vectors", "relation_embeddings", "relation", "relations"],
}
_ID_COLUMN = ["id", "entity", "entityid", "relation", "relationid"]
_VECTOR_COLUMN = ["vector", "embedding"]
_DESCRIPTIVE_COLUMNS = {"name", "label", "type", "intrain", "inverse"}


class _Vectors(NamedTuple):
    """Vectors as they were given: perhaps with ids, and with flags for inverse relations."""

    label: str
    values: np.ndarray
    ids: pd.Series | None = None
    inverse: np.ndarray | None = None


def _read_table(path: Path, vocabulary: Vocabulary) -> pd.DataFrame:
    """Return a file's table. One in text needs no header if its rows begin with their ids."""
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if is_parquet:  # by its own types, since a cell may be a whole vector
        try:
            return pd.read_parquet(path)
        except (pa.ArrowException, OSError) as error:
            raise KgcError(f"{path.name} is a damaged Parquet file, or one cut short.") from error
    sheet = read_sheet(path)
    corner = sheet.cells.iloc[:1, 0]
    has_header = key(corner.iloc[0]) in _ID_COLUMN or indices_of(corner, vocabulary)[0] < 0
    return with_header(sheet) if has_header else sheet.cells


def _from_table(label: str, table: pd.DataFrame) -> _Vectors:
    """Return the vectors in a table: ids, and a column of vectors or one for each number."""
    if table.empty:
        raise KgcError(f"{label} has no rows.")
    id_column = find_column(table, _ID_COLUMN)
    first_is_number = pd.api.types.is_float_dtype(table.iloc[:, 0])
    if id_column is None and (first_is_number or pd.api.types.is_string_dtype(table.index)):
        ids, rest = table.index.to_series(), table
    else:
        id_column = id_column or 0
        ids = table.iloc[:, id_column]
        rest = table.iloc[:, np.arange(table.shape[1]) != id_column]
    vector_column = find_column(rest, _VECTOR_COLUMN)
    try:
        if vector_column is not None:
            values = np.stack([as_numpy(cell) for cell in rest.iloc[:, vector_column]])
        else:
            titles = [key(str(title)) for title in rest.columns]
            # A column without a title is the row number that pandas writes.
            wanted = [bool(title) and title not in _DESCRIPTIVE_COLUMNS for title in titles]
            numbers = rest.loc[:, wanted]
            is_complex = any(map(pd.api.types.is_complex_dtype, numbers.dtypes))
            values = numbers.astype(np.complex64 if is_complex else np.float32).to_numpy()
    except (ValueError, TypeError) as error:
        raise KgcError(
            f"{label} must have an id in each row, and equally many numbers: a column for each, "
            "or a list in a column called 'vector'."
        ) from error
    inverse = None
    if "inverse" in table:
        inverse = table["inverse"].astype(str).str.lower().isin(["true", "1"]).to_numpy()
    return _Vectors(label, values, ids.astype("str").fillna(""), inverse)


def _from_arrays(arrays: Arrays, kind: str) -> _Vectors | None:
    """Return the "entity" or "relation" vectors among named arrays, if they are there."""
    name = next((name for name in _ARRAY_NAMES[kind] if name in arrays), None)
    if name is None:
        return None
    array = arrays[name]()
    ids = arrays[f"{kind}_ids"]().texts() if f"{kind}_ids" in arrays else None
    inverse = None
    if f"{kind}_inverse" in arrays:
        inverse = arrays[f"{kind}_inverse"]().whole().astype(bool)
    return _Vectors(array.label, array.whole(), ids, inverse)


def _is_table_or_file(source: Any) -> bool:
    return isinstance(source, pd.DataFrame) or as_path(source) is not None


def _find(source: Any, vocabulary: Vocabulary, scratch: Path) -> dict[str, _Vectors]:
    """Return the source's vectors by kind. Those that do not say are of the vocabulary's kind."""
    kind = vocabulary.kind
    if isinstance(source, pd.DataFrame):
        return {kind: _from_table(f"The table of {kind} embeddings", source)}
    arrays = open_arrays(source, "embeddings", scratch)
    if arrays is None:
        path = Path(source).expanduser()
        return {kind: _from_table(path.name, _read_table(path, vocabulary))}
    named = {kind: _from_arrays(arrays, kind) for kind in _ARRAY_NAMES}
    found = {kind: vectors for kind, vectors in named.items() if vectors is not None}
    if not found and len(arrays) == 1:
        array = next(iter(arrays.values()))()
        found[kind] = _Vectors(array.label, array.whole())
    if kind not in found:
        raise KgcError(
            f"The embeddings need an array called '{kind}_vectors'. "
            f"The arrays are called {names_of(arrays)}."
        )
    return found


def _as_real_rows(vectors: _Vectors) -> np.ndarray:
    """Return float32 (rows, k). A complex vector becomes its real parts, then its imaginary."""
    label, values = vectors.label, vectors.values
    if values.dtype.kind not in "fiuc" or values.ndim < 2 or values.size == 0:
        raise KgcError(
            f"{label} must hold a vector of numbers in each row, but has the shape "
            f"{values.shape} and the type {values.dtype}."
        )
    values = values.reshape(len(values), -1)
    if np.iscomplexobj(values):
        values = np.concatenate([values.real, values.imag], 1)
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    faulty = np.flatnonzero(~np.isfinite(values).all(1))
    if len(faulty):
        raise KgcError(
            f"{label} has NaN or infinity in {len(faulty):,} of its vectors; "
            f"the first is number {faulty[0] + 1:,}."
        )
    return values


def _in_order(vectors: _Vectors, data: Dataset, vocabulary: Vocabulary) -> Tensor:
    """Return a row for each id of the vocabulary, then for any inverses. A missing one is zero."""
    label, values = vectors.label, _as_real_rows(vectors)
    is_relation = vocabulary.kind == "relation"
    if vectors.ids is None:
        allowed = [len(vocabulary), 2 * len(vocabulary)] if is_relation else [len(vocabulary)]
        if len(values) not in allowed:
            order = "data.relations.ids" if is_relation else "data.entities.ids"
            raise KgcError(
                f"{label} has {len(values):,} rows, not {len(vocabulary):,}: one for each of "
                f"{order}, or of an array '{vocabulary.kind}_ids' that is saved with it."
            )
        return torch.from_numpy(values)
    inverse = np.zeros(len(values), bool)
    if is_relation and vectors.inverse is not None:
        inverse = vectors.inverse
    if len(vectors.ids) != len(values) or inverse.shape != (len(values),):
        raise KgcError(f"{label} has {len(values):,} rows, but another number of ids or flags.")
    parts = []
    for chosen in [~inverse, inverse] if inverse.any() else [~inverse]:
        positions = positions_by_id(label, vectors.ids[chosen], data, vocabulary)
        parts.append(np.where(positions[:, None] >= 0, values[chosen][positions], 0))
    return torch.from_numpy(np.concatenate(parts))


def read_embeddings(source: Any, data: Dataset, scratch: Path) -> Embeddings:
    """Return the vectors in a file, a table, an array, or a mapping of names to any of those."""
    vocabularies = {"entity": data.entities, "relation": data.relations}
    if isinstance(source, Mapping) and any(map(_is_table_or_file, source.values())):
        if "entity" not in source or not source.keys() <= vocabularies.keys():
            raise KgcError("Give tables or files of embeddings under 'entity' and 'relation'.")
        found = {kind: _find(source[kind], vocabularies[kind], scratch)[kind] for kind in source}
    else:
        found = _find(source, data.entities, scratch)
    return Embeddings(**{kind: _in_order(found[kind], data, vocabularies[kind]) for kind in found})
