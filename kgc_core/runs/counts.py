"""A run's per-query counts on disk.

Most columns describe the test queries, and are the same for every run that ranks those. Shipped
runs may keep only their own columns, and share the rest in one file.
"""

from math import isclose
from pathlib import Path

import pandas as pd

from kgc_core import files
from kgc_core.errors import KgcError
from kgc_core.evaluation.metrics import per_query
from kgc_core.evaluation.report import COUNT_COLUMNS
from kgc_core.runs.folder import COUNTS, RunFolder
from kgc_core.runs.records import ACTIVE

OWN_COLUMNS = ["better", "tied", "own"]


def as_parquet(table: pd.DataFrame) -> bytes:
    return table.to_parquet(compression="zstd", write_page_checksum=True)


def shared_columns_path(folder: RunFolder, queries: int) -> Path:
    return files.EXAMPLES / ".queries" / f"{folder.record().fingerprint[:16]}-{queries}.parquet"


def read_counts(folder: RunFolder) -> pd.DataFrame:
    """A row for each test query, checked against the run's status."""
    record, state = folder.record(), folder.state()
    if state.status != "done":
        advice = "Wait for it." if state.status in ACTIVE else state.error or "Resume it."
        raise KgcError(f"The run {folder.name!r} has no results yet ({state.status}). {advice}")
    if state.mrr is None:
        every = record.settings.get("all_facts")
        why = "it trained on all facts" if every else f"{record.dataset} has no test facts"
        raise KgcError(f"The run {folder.name!r} has no metrics: {why}. It still answers queries.")
    with folder.reading(COUNTS) as path:
        counts = pd.read_parquet(path, page_checksum_verification=True)
        if list(counts.columns) == OWN_COLUMNS:
            counts = counts.join(pd.read_parquet(shared_columns_path(folder, len(counts))))
        counts = counts[list(COUNT_COLUMNS)]
    mrr = per_query(counts)["mrr"].mean()
    if len(counts) != state.queries or not isclose(mrr, state.mrr, rel_tol=1e-6):
        raise KgcError(f"The run {folder.name!r} is damaged: {COUNTS} holds other results.")
    return counts
