"""The ranker's inner loop, on a CPU."""

import numpy as np
from numpy import ndarray

from kgc_core.kernels.compiling import kernel, prange


@kernel(threaded=True)
def better_and_tied(scores: ndarray, rows: ndarray, targets: ndarray, out: ndarray) -> None:
    """Set out[i] to how many of scores[rows[i]] are above targets[i], and how many equal it."""
    for i in prange(len(rows)):
        row = rows[i]
        target = targets[i]
        better = np.int32(0)
        tied = np.int32(0)
        for e in range(scores.shape[1]):
            better = np.int32(better + (scores[row, e] > target))
            tied = np.int32(tied + (scores[row, e] == target))
        out[i, 0], out[i, 1] = better, tied
