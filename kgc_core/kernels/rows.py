"""Optimiser steps on single rows of a table (E, k), on a CPU. Rows come as indices (N,).

`mean` and `square` (E, k) are the optimiser's first and second moments. A `bounded` table's rows
are kept inside the unit ball.
"""

from functools import partial

import numpy as np
from numpy import ndarray

from kgc_core.kernels.compiling import ZERO, compiled, kernel

SGD, ADAGRAD, ADAM = range(3)
BETA_1, BETA_2 = 0.9, 0.999


@partial(compiled, any_order=True)
def _into_unit_ball(table: ndarray, row: int) -> None:
    """Scale a row that is longer than 1 down to that length."""
    square = ZERO
    for d in range(table.shape[1]):
        square += table[row, d] * table[row, d]
    if square > 1:
        factor = np.float32(1) / np.sqrt(square)
        for d in range(table.shape[1]):
            table[row, d] *= factor


@kernel(any_order=True)
def update(
    table: ndarray,
    mean: ndarray,
    square: ndarray,
    rows: ndarray,
    gradients: ndarray,
    first: ndarray,
    rule: int,
    rate: np.float32,
    epsilon: np.float32,
    bounded: bool,
) -> None:
    """Take one optimiser step for each distinct row, with the sum of its gradients.

    `gradients` (N, k) are overwritten. `first` (E,) is working space for the index at which each
    row first occurs in `rows`; it is all -1 before and after.
    """
    dim = table.shape[1]
    for i in range(len(rows)):
        earlier = first[rows[i]]
        if earlier < 0:
            first[rows[i]] = i
        else:
            for d in range(dim):
                gradients[earlier, d] += gradients[i, d]
    for i in range(len(rows)):
        row = rows[i]
        if first[row] != i:
            continue
        first[row] = -1
        if rule == SGD:
            for d in range(dim):
                table[row, d] -= rate * gradients[i, d]
        elif rule == ADAGRAD:
            for d in range(dim):
                g = gradients[i, d]
                square[row, d] += g * g
                table[row, d] -= rate * g / (np.sqrt(square[row, d]) + epsilon)
        else:
            for d in range(dim):
                g = gradients[i, d]
                mean[row, d] += np.float32(1 - BETA_1) * (g - mean[row, d])
                square[row, d] += np.float32(1 - BETA_2) * (g * g - square[row, d])
                table[row, d] -= rate * mean[row, d] / (np.sqrt(square[row, d]) + epsilon)
        if bounded:
            _into_unit_ball(table, row)


@kernel(any_order=True)
def catch_up(
    table: ndarray,
    mean: ndarray,
    square: ndarray,
    rows: ndarray,
    current_at: ndarray,
    now: int,
    drift: ndarray,
    epsilon: np.float32,
    bounded: bool,
) -> None:
    """Take at once the steps of Adam that these rows missed while they had no gradient.

    A row is up to date as of step `current_at[row]`. `drift[step]` is how far a row that was last
    updated at that step has moved by `now`, in units of mean / sqrt(square).
    """
    for row in rows:
        then = current_at[row]
        if then == now:
            continue
        current_at[row] = now
        missed = now - then
        rate = np.float32(drift[then])
        mean_decay = np.float32(BETA_1**missed if missed < 256 else 0)  # tiny floats are slow
        square_decay = np.float32(BETA_2**missed)
        for d in range(table.shape[1]):
            table[row, d] -= rate * mean[row, d] / (np.sqrt(square[row, d]) + epsilon)
            mean[row, d] *= mean_decay
            square[row, d] *= square_decay
        if bounded:
            _into_unit_ball(table, row)
