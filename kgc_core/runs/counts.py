"""A run's per-query counts on disk.

Most columns describe the test queries, and are the same for every run that ranks those. Shipped
runs may keep only their own columns, and share the rest in one file.
"""

from io import BytesIO
from math import isclose
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_float_dtype, is_string_dtype

from kgc_core import files
from kgc_core.data.dataset import Dataset
from kgc_core.data.statistics import CATEGORIES
from kgc_core.errors import KgcError
from kgc_core.evaluation.metrics import COUNT_COLUMNS, per_query
from kgc_core.importing.reading import MAX_ROWS
from kgc_core.runs.folder import COUNTS, PROFILES, RunFolder
from kgc_core.runs.records import ACTIVE

OWN_COLUMNS = ["better", "tied", "own"]
_TEXT_COLUMNS = ["head", "relation", "tail", "relation_name", "side", "category"]
_CHOICES = {"side": ("head", "tail"), "category": CATEGORIES, "own": (0, 1, 2)}
_INTEGERS = ("int32", "int64")


def as_parquet(table: pd.DataFrame) -> bytes:
    """Return the table as a Parquet file with checksums."""
    return table.to_parquet(compression="zstd", write_page_checksum=True)


def write_results(
    folder: RunFolder, data: Dataset, counts: pd.DataFrame, profiles: pd.DataFrame | None
) -> dict[str, Any]:
    """Store a run's results on its own test split, and return what its status says of them."""
    files.replace_file(folder.path / COUNTS, as_parquet(counts))
    if profiles is not None:
        files.replace_file(folder.path / PROFILES, as_parquet(profiles))
    return {
        "mrr": per_query(counts)["mrr"].mean(),
        "queries": len(counts),
        "sampled": len(counts) < 2 * len(data.test),
    }


def shared_columns_path(folder: RunFolder, queries: int) -> Path:
    """Return the file with the columns that shipped runs on these many queries share."""
    return files.EXAMPLES / ".queries" / f"{folder.record().fingerprint[:16]}-{queries}.parquet"


def _read_table(path: Path) -> pd.DataFrame:
    """Return a Parquet file's table, or raise ValueError if it has gaps."""
    table = pd.read_parquet(BytesIO(files.read_bytes(path)), page_checksum_verification=True)
    if table.empty or not table.columns.is_unique or table.isna().any(axis=None):
        raise ValueError("cells are missing")
    return table.reset_index(drop=True)


def _check_counts(counts: pd.DataFrame) -> None:
    """Raise ValueError unless every column holds what the ranker could have put there."""
    numbers = counts.drop(columns=_TEXT_COLUMNS)
    if not all(is_string_dtype(counts[column]) for column in _TEXT_COLUMNS):
        raise ValueError("no text")
    if not all(dtype in _INTEGERS for dtype in numbers.dtypes):
        raise ValueError("no whole numbers")
    if not all(counts[column].isin(values).all() for column, values in _CHOICES.items()):
        raise ValueError("unknown values")
    if numbers.to_numpy().min() < 0 or numbers.to_numpy().max() > 2 * MAX_ROWS:
        raise ValueError("out of range")
    for prefix in ("", "frequency_"):
        if (counts[f"{prefix}better"] + counts[f"{prefix}tied"] >= counts["candidates"]).any():
            raise ValueError("more rivals than candidates")


def read_counts_file(path: Path) -> pd.DataFrame:
    """Return a file's counts. One that is damaged raises ValueError, KeyError or OSError."""
    counts = _read_table(path)[list(COUNT_COLUMNS)]
    _check_counts(counts)
    return counts


def read_profiles(folder: RunFolder) -> pd.DataFrame:
    """Return the sorted scores of a few queries: `query`, `place`, `score` and `answer_score`."""
    with folder.reading(PROFILES) as path:
        table = _read_table(path)[["query", "place", "score", "answer_score"]]
        indices = table[["query", "place"]]
        scores = table[["score", "answer_score"]]
        if not all(dtype in _INTEGERS for dtype in indices.dtypes) or indices.to_numpy().min() < 0:
            raise ValueError("no indices")
        if not all(map(is_float_dtype, scores.dtypes)):
            raise ValueError("no scores")
        return table


def read_counts(folder: RunFolder) -> pd.DataFrame:
    """Return a row for each test query, checked against the run's status."""
    record = folder.record()
    state = folder.state()
    if state.status != "done":
        advice = "Wait for it." if state.status in ACTIVE else (state.error or "Resume it.")
        raise KgcError(f"The run {folder.name!r} has no results yet ({state.status}). {advice}")
    if state.mrr is None:
        if record.settings.get("all_facts"):
            why = "it trained on all facts"
        else:
            why = f"{record.dataset} has no test facts"
        raise KgcError(f"The run {folder.name!r} has no metrics: {why}. It still answers queries.")
    with folder.reading(COUNTS) as path:
        counts = _read_table(path)
        if list(counts.columns) == OWN_COLUMNS:
            counts = counts.join(_read_table(shared_columns_path(folder, len(counts))))
        counts = counts[list(COUNT_COLUMNS)]
        _check_counts(counts)
    mrr = per_query(counts)["mrr"].mean()
    if len(counts) != state.queries or not isclose(mrr, state.mrr, rel_tol=1e-6):
        raise KgcError(f"The run {folder.name!r} is damaged: {COUNTS} holds other results.")
    return counts
