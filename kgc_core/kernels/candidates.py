"""Scores of B queries against all E entities, on a CPU.

A tile of entities stays in the cache while every query passes over it. Each entity's sum is taken
in the same order, so entities with equal terms get equal scores.
"""

import numpy as np
from numpy import ndarray

from kgc_core.kernels.compiling import aligned_zeros, kernel, load_tile, prange, relu, tile_count
from kgc_core.kernels.features import BLOCK

#: Entities that are scored together.
TILE = 256
#: Features that are added in one pass over a tile.
GROUP = 4


@kernel(threaded=True)
def filter_sums(
    table: ndarray,
    rows: ndarray,
    taps: ndarray,
    query_terms: ndarray,
    weights: ndarray,
    out: ndarray,
) -> None:
    """Write the sums that `Features` describes into out (B, E), for candidates (E, k)."""
    features, queries = query_terms.shape
    for tile in prange(tile_count(len(table), TILE)):
        x = aligned_zeros(table.shape[1] + 2, TILE)  # two more rows, for a short filter's zero taps
        candidate_terms = aligned_zeros(GROUP, TILE)
        block_sum = aligned_zeros(queries, TILE)
        total = aligned_zeros(queries, TILE)
        count = load_tile(table, tile * TILE, x)
        for i in range(0, features, GROUP):
            for j in range(GROUP):
                d = rows[i + j]
                a, b, c = taps[i + j, 0], taps[i + j, 1], taps[i + j, 2]
                for e in range(TILE):
                    candidate_terms[j, e] = a * x[d, e] + b * x[d + 1, e] + c * x[d + 2, e]
            for q in range(queries):
                for e in range(TILE):
                    running = block_sum[q, e]
                    for j in range(GROUP):
                        z = candidate_terms[j, e] + query_terms[i + j, q]
                        running += weights[i + j] * relu(z)
                    block_sum[q, e] = running
            if (i + GROUP) % BLOCK == 0:
                for q in range(queries):
                    for e in range(TILE):
                        total[q, e] += block_sum[q, e]
                        block_sum[q, e] = 0
        for q in range(queries):
            for e in range(count):
                out[q, tile * TILE + e] = total[q, e]


@kernel(threaded=True)
def distances(table: ndarray, targets: ndarray, norm: int, out: ndarray) -> None:
    """Set out[q, e] to the Manhattan (1) or Euclidean (2) distance from targets[q] to table[e]."""
    for tile in prange(tile_count(len(table), TILE)):
        x = aligned_zeros(table.shape[1], TILE)
        total = aligned_zeros(1, TILE)[0]
        count = load_tile(table, tile * TILE, x)
        for q in range(len(targets)):
            for e in range(TILE):
                total[e] = 0
            for d in range(len(x)):
                target = targets[q, d]
                for e in range(TILE):
                    difference = target - x[d, e]
                    total[e] += abs(difference) if norm == 1 else difference * difference
            for e in range(count):
                out[q, tile * TILE + e] = total[e] if norm == 1 else np.sqrt(total[e])
