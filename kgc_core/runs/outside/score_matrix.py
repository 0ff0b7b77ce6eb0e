"""Saved scores as a predictor: a matrix with a row for each test query, read a few at a time.

Shapes: B queries, E entities.
"""

import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.errors import KgcError
from kgc_core.runs.outside.arrays import Array, Arrays, as_path, names_of, open_arrays
from kgc_core.runs.outside.queries import SIDES, both_sides, describe_query, match_queries
from kgc_core.runs.outside.scores import OutsideScores, as_float64
from kgc_core.runs.outside.tables import positions_by_id

_BY_SIDE = [f"{side}_scores" for side in SIDES]
# How far two rows for one query may differ, as a share of a score: batches round differently.
_ROUNDING = 0.02


def _stacked(tails: Array, heads: Array) -> Array:
    """Return one matrix with the rows of the tail queries, then those of the head queries."""
    if tails.shape != heads.shape:
        raise KgcError(
            f"tail_scores has the shape {tails.shape} and head_scores {heads.shape}, but each "
            "needs a row for every test fact."
        )

    def rows(indices: np.ndarray) -> np.ndarray:
        is_head, fact = np.divmod(indices, tails.shape[0])
        scores = np.empty((len(indices), *tails.shape[1:]))
        for number, part in enumerate((tails, heads)):
            scores[is_head == number] = as_float64(part.label, part.rows(fact[is_head == number]))
        return scores

    shape = (2 * tails.shape[0], *tails.shape[1:])
    return Array("The stack of tail_scores and head_scores", shape, rows)


def _find_matrix(arrays: Arrays) -> Array:
    if all(name in arrays for name in _BY_SIDE):
        matrix = _stacked(*(arrays[name]() for name in _BY_SIDE))
    elif "scores" in arrays:
        matrix = arrays["scores"]()
    elif len(arrays) == 1:
        matrix = next(iter(arrays.values()))()
    else:
        raise KgcError(
            "The scores must be in an array called 'scores', or in 'tail_scores' and "
            f"'head_scores'. The arrays are called {names_of(arrays)}."
        )
    if len(matrix.shape) != 2:
        raise KgcError(f"{matrix.label} must be a matrix, but has the shape {matrix.shape}.")
    return matrix


def _row_labels(arrays: Arrays, matrix: Array, data: Dataset) -> pd.DataFrame:
    """Return the head, relation, tail and side of each row: as saved, or in the usual order."""
    parts = [*COLUMNS, "side"]
    given = {part: arrays[part]().texts() for part in parts if part in arrays}
    if not given:
        if matrix.shape[0] != 2 * len(data.test):
            raise KgcError(
                f"{matrix.label} has {matrix.shape[0]:,} rows, not {2 * len(data.test):,}: one for "
                f"the tail of each test fact of {data.name}, then one for the head of each."
            )
        return both_sides(data.test[COLUMNS])
    if not set(COLUMNS) <= set(given) or len(set(map(len, given.values()))) > 1:
        raise KgcError("Name the rows by three arrays of one length: head, relation and tail.")
    labels = pd.DataFrame(given)
    if "side" not in labels:
        labels = both_sides(labels)
    if len(labels) != matrix.shape[0]:
        raise KgcError(
            f"{matrix.label} has {matrix.shape[0]:,} rows, but head, relation and tail name "
            f"{len(labels):,} queries. Without an array 'side', each fact stands for two."
        )
    return labels


def _entity_columns(arrays: Arrays, matrix: Array, data: Dataset) -> np.ndarray | None:
    """Return each entity's column (E,), or -1 if it has none. None stands for the usual order."""
    ids = arrays["entity_ids"]() if "entity_ids" in arrays else None
    expected = ids.shape[0] if ids else len(data.entities)
    if matrix.shape[1] != expected:
        raise KgcError(
            f"{matrix.label} has {matrix.shape[1]:,} columns, not {expected:,}: one for each of "
            "data.entities.ids, or of an array 'entity_ids' that is saved with it."
        )
    return positions_by_id(ids.label, ids.texts(), data, data.entities) if ids else None


def _agree(one: np.ndarray, other: np.ndarray) -> bool:
    """Return whether two rows of scores are the same, up to rounding."""
    if np.array_equal(one, other, equal_nan=True):
        return True
    finite = np.abs(one[np.isfinite(one)])
    usual = np.median(finite) if len(finite) else 0
    return np.allclose(one, other, rtol=_ROUNDING, atol=_ROUNDING * usual, equal_nan=True)


def _merge_rows(
    rows: Iterator[np.ndarray], answers: np.ndarray, is_known: np.ndarray
) -> np.ndarray | None:
    """Return a query's scores (E,) from the row of each test answer, or None if those disagree.

    They are the first row's, but an answer that is masked there has the score from its own row.
    """
    first = next(rows)
    merged = np.where(is_known & np.isnan(first), -np.inf, first)
    merged[answers[0]] = first[answers[0]]
    for answer, row in zip(answers[1:], rows, strict=True):
        if not _agree(first[~is_known], row[~is_known]):
            return None
        if not math.isclose(first[answer], row[answer], rel_tol=1e-4):
            merged[answer] = row[answer]
    return merged


class MatrixScores(OutsideScores):
    """Looks a query's scores up in a matrix.

    A query with several test answers has a row for each. They must agree, but for the query's
    known answers, which many programs mask before they save a row.
    """

    def __init__(self, source: Any, data: Dataset, batch_size: int, scratch: Path) -> None:
        super().__init__(data, batch_size)
        arrays = open_arrays(source, "scores", scratch)
        if arrays is None:
            raise KgcError(
                f"{as_path(source)} is not .npy, .npz or safetensors: save the scores as a matrix "
                "in one of those, or give a table of ranks."
            )
        self._matrix = _find_matrix(arrays)
        labels = _row_labels(arrays, self._matrix, data)
        self._columns = _entity_columns(arrays, self._matrix, data)
        edges = data.graphs["test"].edges
        self._row_of_edge = match_queries(self._matrix.label, labels, data, edges)
        self._answer_of_edge = edges[:, 2].numpy()
        keys = self.graph.query_key(edges[:, 0], edges[:, 1]).numpy()
        self._edges_of_query = pd.Series(keys).groupby(keys).indices

    def given_scores(self, entity: np.ndarray, relation: np.ndarray) -> np.ndarray:
        keys = self.graph.query_key(torch.from_numpy(entity), torch.from_numpy(relation))
        edges = [self._edges_of_query[key] for key in keys.tolist()]
        is_known = np.zeros((len(keys), len(self.data.entities)), bool)
        query_numbers, known_answers = self.data.graphs["all"].answers.members(keys)
        is_known[query_numbers.numpy(), known_answers.numpy()] = True

        scores = np.empty(is_known.shape)
        rows = self._read(np.concatenate(edges))
        for query, own_edges in enumerate(edges):
            answers = self._answer_of_edge[own_edges]
            merged = _merge_rows(islice(rows, len(answers)), answers, is_known[query])
            if merged is None:
                raise self._rows_differ(int(entity[query]), int(relation[query]))
            scores[query] = merged
        return scores

    def _read(self, edges: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the scores (E,) in the row of each of these test edges."""
        for start in range(0, len(edges), self.ranking_batch_size()):
            rows = self._row_of_edge[edges[start : start + self.ranking_batch_size()]]
            scores = as_float64(self._matrix.label, self._matrix.rows(rows))
            if self._columns is not None:
                scores = np.where(self._columns >= 0, scores[:, self._columns], -np.inf)
            yield from scores

    def _rows_differ(self, entity: int, relation: int) -> KgcError:
        return KgcError(
            f"{self._matrix.label} has rows with different scores for the one query "
            f"{describe_query(self.data, entity, relation)}, so they seem to be in another order "
            "than is expected. If the model's scores do vary, give its ranks instead."
        )
