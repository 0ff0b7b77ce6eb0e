"""Someone else's ranks, checked against the test split and turned into the ranker's counts."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import sample_queries
from kgc_core.evaluation.report import counts_table
from kgc_core.importing.frames import read_frame
from kgc_core.importing.reading import listing
from kgc_core.runs.outside.arrays import as_path, file_arrays
from kgc_core.runs.outside.queries import SIDES, match_queries, refuse_rows
from kgc_core.runs.outside.tables import find_column, read_sheet, with_header

# The names that each column may have, the preferred first, as `find_column` compares them.
_FACT_COLUMNS = {
    "head": ["head", "headlabel", "headid", "subject", "h", "s"],
    "relation": ["relation", "relationlabel", "relationid", "predicate", "r", "p"],
    "tail": ["tail", "taillabel", "tailid", "object", "t", "o"],
}
_SIDE_COLUMN = ["side", "target"]
_FIGURE_COLUMNS = {
    "rank": ["rank", "filteredrank", "realistic", "realisticrank"],
    "better": ["better"],
    "tied": ["tied"],
    "optimistic": ["optimistic", "optimisticrank", "rankoptimistic"],
    "pessimistic": ["pessimistic", "pessimisticrank", "rankpessimistic"],
}


class Ranks(NamedTuple):
    """A run's counts, and what `Origin` says of them."""

    counts: pd.DataFrame
    ties_known: bool
    given_mrr: float | None


def _open_table(source: Any, scratch: Path) -> tuple[str, pd.DataFrame]:
    """Return the source's name for messages, and its rows as text."""
    if isinstance(source, pd.DataFrame):
        if source.empty:
            raise KgcError("The table of ranks has no rows.")
        return "The table of ranks", with_header(read_frame(source))
    path = as_path(source)
    if path is None or file_arrays(path, scratch) is not None:
        raise KgcError(
            "Give the ranks as a table that names each fact: a DataFrame, or a CSV, TSV, Parquet "
            "or xlsx file with the columns head, relation, tail, side and rank."
        )
    return path.name, with_header(read_sheet(path))


def _pick(table: pd.DataFrame, columns: dict[str, list[str]]) -> pd.DataFrame:
    """Return those of the columns that the table has, under our names for them."""
    positions = {name: find_column(table, spellings) for name, spellings in columns.items()}
    found = {name: table.iloc[:, at] for name, at in positions.items() if at is not None}
    return pd.DataFrame(found, table.index)


def _figures_of_side(side: str) -> dict[str, list[str]]:
    """Return the names of one side's figures in the wide form, such as head_rank or rank_head."""
    return {
        figure: [side + name for name in names] + [name + side for name in names]
        for figure, names in _FIGURE_COLUMNS.items()
    }


def _gives_ties(rows: pd.DataFrame) -> bool:
    return {"better", "tied"} <= set(rows) or {"optimistic", "pessimistic"} <= set(rows)


def _gives_ranks(rows: pd.DataFrame) -> bool:
    return "rank" in rows or _gives_ties(rows)


def _long_form(label: str, table: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each query: head, relation, tail, side and its figures, all as text."""
    facts = _pick(table, _FACT_COLUMNS)
    if len(facts.columns) == len(_FACT_COLUMNS):
        long = _pick(table, {"side": _SIDE_COLUMN, **_FIGURE_COLUMNS})
        if "side" in long and _gives_ranks(long):
            return facts.join(long).reset_index(drop=True)
        by_side = [_pick(table, _figures_of_side(side)).assign(side=side) for side in SIDES]
        wide = pd.concat([facts.join(rows) for rows in by_side], join="inner", ignore_index=True)
        if _gives_ranks(wide):
            return wide
    raise KgcError(
        f"{label} needs the columns head, relation and tail, and either side and rank, or "
        f"head_rank and tail_rank. It has {listing(list(table.columns))}."
    )


def _numbers(label: str, rows: pd.DataFrame, column: str) -> np.ndarray:
    """Return a column's numbers. A rank may end in .5, as the middle of a tie does."""
    values = pd.to_numeric(rows[column], errors="coerce").to_numpy(float, na_value=np.nan)
    refuse_rows(label, rows, ~np.isfinite(values), f"whose {column!r} is not a number")
    if column == "rank":
        refuse_rows(label, rows, values % 0.5 != 0, "whose rank is neither whole nor ends in .5")
    else:
        refuse_rows(label, rows, values % 1 != 0, f"whose {column!r} is not a whole number")
    return values


def _best_and_worst(label: str, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and the last rank (N,) that each answer shares with its ties.

    With one rank a query, they are the whole ranks on either side of it.
    """
    if {"better", "tied"} <= set(rows):
        best = _numbers(label, rows, "better") + 1
        return best, best + _numbers(label, rows, "tied")
    if {"optimistic", "pessimistic"} <= set(rows):
        return _numbers(label, rows, "optimistic"), _numbers(label, rows, "pessimistic")
    rank = _numbers(label, rows, "rank")
    return np.floor(rank), np.ceil(rank)


def _check_possible(
    label: str, rows: pd.DataFrame, best: np.ndarray, worst: np.ndarray, candidates: np.ndarray
) -> None:
    """Refuse ranks that no filtered ranking could give."""
    from_zero = " Ranks count from 1: if these count from 0, add 1." if best.min() == 0 else ""
    refuse_rows(label, rows, best < 1, "with a rank below 1", from_zero)
    refuse_rows(label, rows, worst < best, "whose worst rank is better than its best")
    too_high = worst > candidates
    if too_high.any():
        advice = (
            f" It has the rank {worst[too_high][0]:,.0f} of {candidates[too_high][0]:,}. Ranks "
            "must be filtered: a query's other answers in train, valid and test do not count."
        )
        refuse_rows(label, rows, too_high, "with a rank above the number of candidates", advice)
    if "rank" in rows and _gives_ties(rows):
        rank = _numbers(label, rows, "rank")
        outside = (rank < best) | (rank > worst)
        refuse_rows(label, rows, outside, "whose rank contradicts its columns on ties")


def _match(
    label: str, rows: pd.DataFrame, data: Dataset, is_our_export: bool
) -> tuple[Tensor, np.ndarray]:
    """Return the test edges (Q, 3) that were ranked, and the position (Q,) of each one's row.

    They are all of them, unless we exported the table from a run that ranked our usual sample.
    """
    test = data.graphs["test"]
    if is_our_export and 0 < len(rows) < len(test.edges):
        sample = sample_queries(test, len(rows))
        with suppress(KgcError):
            return sample, match_queries(label, rows, data, sample)
    return test.edges, match_queries(label, rows, data, test.edges)


def read_ranks(source: Any, data: Dataset, scratch: Path) -> Ranks:
    """Return the counts for a DataFrame or a file of filtered ranks."""
    label, table = _open_table(source, scratch)
    if table.empty:
        raise KgcError(f"{label} has no rows.")
    rows = _long_form(label, table)
    is_our_export = {"reciprocal_rank", "candidates", "category"} <= set(table.columns)
    queries, positions = _match(label, rows, data, is_our_export)

    known = data.graphs["all"]
    answers = known.answers.sizes(known.query_key(queries[:, 0], queries[:, 1])).numpy()
    candidates = np.empty(len(rows), np.int64)
    candidates[positions] = known.num_entities - (answers - 1)
    best, worst = _best_and_worst(label, rows)
    _check_possible(label, rows, best, worst, candidates)

    ranked = pd.DataFrame(
        {"candidates": candidates, "better": best - 1, "tied": worst - best, "own": 0}
    )
    ranked = ranked.astype(np.int64).iloc[positions].reset_index(drop=True)
    ties_known = _gives_ties(rows)
    has_halves = not ties_known and (worst > best).any()
    given_mrr = float(np.mean(2 / (best + worst))) if has_halves else None
    return Ranks(counts_table(data, queries, ranked), ties_known, given_mrr)
