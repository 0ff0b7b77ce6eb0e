"""Peers and look-alikes by ridge regression, which counts facts that go together only once.

An entity's features x are its relations, and the facts (relation, target) that it shares with any
other. X has a row for each entity with the directed relation r, and Y their answers. With
K = X X^T + PENALTY I, the candidate c of the query (e, r) gets

    from peers:        y_c^T K^-1 X x_e     without e's own row
    from look-alikes:  x_c^T X^T K^-1 y_e   without the feature that says "is an answer of e"

The second has the X and Y of the inverse relation. Nothing is stored: each query's system is solved
by a few steps of conjugate gradients.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
import torch
from torch import Tensor

from kgc_core.reasoner.matrices import Matrices, Sparse, dense_columns
from kgc_core.reasoner.queries import Figure, Queries

PENALTY, STEPS = 8, 5
#: A feature is divided by its holders to this power, and an entity's by their squared norm to that.
RARITY, NORM = 0.2, 0.2
#: The kind of the figure that adds the two predictions.
BOTH = "peers and look-alikes"


def conjugate_gradients(times: Callable[[Tensor], Tensor], right: Tensor, steps: int) -> Tensor:
    """Return about the solution (N, Q) of times(solution) = right, for each column apart."""
    solution, residual, direction = torch.zeros_like(right), right.clone(), right
    size = residual.square().sum(0)
    for _ in range(steps):
        product = times(direction)
        length = size / ((direction * product).sum(0) + 1e-20)
        solution.addcmul_(direction, length)
        residual.addcmul_(product, length, value=-1)
        size, earlier_size = residual.square().sum(0), size
        direction = torch.addcmul(residual, direction, size / (earlier_size + 1e-20))
    return solution


def _index(rows: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index, in a matrix with these sorted rows, of each column's wanted row if any."""
    first, last = np.searchsorted(rows, wanted, "left"), np.searchsorted(rows, wanted, "right")
    (columns,) = np.nonzero(last > first)
    return first[columns], columns


class _Rows(NamedTuple):
    """The N entities that have a directed relation, and the C features that several of them have.

    Their other features add to K's diagonal alone.
    """

    entities: np.ndarray  # (N,)
    features: np.ndarray  # (C,)
    x: Sparse  # (N, C)
    x_transposed: Sparse
    diagonal: Tensor  # (N, 1), with the penalty


class Regression:
    """Gives the positive and the negative part of each prediction, then the sum's positive part."""

    FIGURES = (*[Figure("peers")] * 2, *[Figure("look-alikes")] * 2, Figure(BOTH, vote=3))

    def __init__(self, matrices: Matrices) -> None:
        self.matrices, graph = matrices, matrices.graph
        # A fact's feature is named by the first edge of the run that leads back from its target.
        facts = matrices.by_entity(graph.reverse_run, len(graph.target))
        x = scipy.sparse.hstack([facts, matrices.answer_counts.sign()], "csr")
        holders = np.bincount(x.indices, minlength=x.shape[1])
        x = x * np.maximum(holders, 1) ** -RARITY
        x = x * np.maximum(x.power(2).sum(1), 1e-6)[:, None] ** -NORM
        (self._features,) = np.nonzero(holders > 1)
        self._x = x.tocsr()[:, self._features].astype(np.float32)
        self._all, self._all_transposed = Sparse(self._x), Sparse(self._x.T)
        self._rows = lru_cache(8)(self._rows_of)

    def _rows_of(self, relation: int) -> _Rows:
        entities = np.unique(self.matrices.owners[self.matrices.edges_of(relation)])
        x = self._x[entities]
        is_shared = np.bincount(x.indices, minlength=x.shape[1]) > 1
        diagonal = torch.from_numpy(x.power(2) @ ~is_shared + PENALTY).float()[:, None]
        x = x[:, is_shared]
        return _Rows(entities, self._features[is_shared], Sparse(x), Sparse(x.T), diagonal)

    def _solved(self, rows: _Rows, times: Callable[[Tensor], Tensor], right: Tensor) -> Tensor:
        """Return K^-1 right (E, Q), which is 0 for the entities that have no row."""
        index = torch.from_numpy(rows.entities).long()
        solution = conjugate_gradients(times, right.index_select(0, index), STEPS)
        return torch.zeros_like(right).index_copy_(0, index, solution)

    def _from_peers(self, queries: Queries) -> Tensor:
        rows = self._rows(queries.relation)
        own_rows = _index(rows.entities, queries.entities)

        def times(weights: Tensor) -> Tensor:
            product = (rows.x @ (rows.x_transposed @ weights)).addcmul_(weights, rows.diagonal)
            product[own_rows] = 0
            return product

        x_e = dense_columns(self._x, queries.entities)
        hidden = queries.graph.reverse_run[queries.edges[queries.is_hidden]]
        features, which = _index(self._features, hidden)
        x_e[features, queries.query[queries.is_hidden][which]] = 0
        similarity = self._all @ x_e
        similarity[queries.own] = 0
        return self.matrices.to_answers(queries.relation) @ self._solved(rows, times, similarity)

    def _from_look_alikes(self, queries: Queries) -> Tensor:
        rows = self._rows(queries.graph.inverse(queries.relation))
        with_answers, first = np.unique(queries.query[queries.is_answer], return_index=True)
        own_features = np.full(len(queries.entities), -1)
        own_features[with_answers] = queries.edges[queries.is_answer][first]
        own_shared = _index(rows.features, own_features)

        def times(weights: Tensor) -> Tensor:
            by_feature = rows.x_transposed @ weights
            by_feature[own_shared] = 0
            return (rows.x @ by_feature).addcmul_(weights, rows.diagonal)

        by_feature = self._all_transposed @ self._solved(rows, times, queries.answers())
        by_feature[_index(self._features, own_features)] = 0
        return self._all @ by_feature

    def __call__(self, queries: Queries) -> list[Tensor]:
        peers, alike = self._from_peers(queries), self._from_look_alikes(queries)
        return [x.relu() for x in (peers, -peers, alike, -alike, peers + alike)]

    @staticmethod
    def add_up_again(figures: np.ndarray) -> None:
        """Set the sum among figures (..., F) from the four parts before it."""
        peers, alike = figures[..., 0] - figures[..., 1], figures[..., 2] - figures[..., 3]
        figures[..., 4] = np.maximum(peers + alike, 0)
