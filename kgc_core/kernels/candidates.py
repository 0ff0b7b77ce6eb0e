"""Scores of B queries against all E entities, on a CPU.

A tile of entities stays in the cache while every query passes over it. Each entity's sum is taken
in the same order, so entities with equal terms get equal scores.
"""

import numpy as np
from numpy import ndarray

from kgc_core.kernels.compiling import kernel, lay_out, prange, relu, scratch
from kgc_core.kernels.features import BLOCK

TILE, GROUP = 256, 4


@kernel(threaded=True)
def filter_sums(
    table: ndarray, rows: ndarray, taps: ndarray, given: ndarray, weights: ndarray, out: ndarray
) -> None:
    """The sums that `Features` describes, into out (B, E)."""
    features, queries = given.shape
    for tile in prange(-(-len(table) // TILE)):
        x, half = scratch(table.shape[1] + 2, TILE), scratch(GROUP, TILE)
        part, total = scratch(queries, TILE), scratch(queries, TILE)
        count = lay_out(table, tile * TILE, x)
        for i in range(0, features, GROUP):
            for j in range(GROUP):
                d, a, b, c = rows[i + j], taps[i + j, 0], taps[i + j, 1], taps[i + j, 2]
                for e in range(TILE):
                    half[j, e] = a * x[d, e] + b * x[d + 1, e] + c * x[d + 2, e]
            for q in range(queries):
                for e in range(TILE):
                    running = part[q, e]
                    for j in range(GROUP):
                        running += weights[i + j] * relu(half[j, e] + given[i + j, q])
                    part[q, e] = running
            if (i + GROUP) % BLOCK == 0:
                for q in range(queries):
                    for e in range(TILE):
                        total[q, e] += part[q, e]
                        part[q, e] = 0
        for q in range(queries):
            for e in range(count):
                out[q, tile * TILE + e] = total[q, e]


@kernel(threaded=True)
def distances(table: ndarray, targets: ndarray, norm: int, out: ndarray) -> None:
    """out[q, e] = the Manhattan (1) or Euclidean (2) distance from targets[q] to table[e]."""
    for tile in prange(-(-len(table) // TILE)):
        x, total = scratch(table.shape[1], TILE), scratch(1, TILE)[0]
        count = lay_out(table, tile * TILE, x)
        for q in range(len(targets)):
            for e in range(TILE):
                total[e] = 0
            for d in range(len(x)):
                target = targets[q, d]
                for e in range(TILE):
                    gap = target - x[d, e]
                    total[e] += abs(gap) if norm == 1 else gap * gap
            for e in range(count):
                out[q, tile * TILE + e] = total[e] if norm == 1 else np.sqrt(total[e])
