"""How much a mean over test queries would move with other test facts, or other seeds."""

import numpy as np
import scipy

RESAMPLES = 1000
FEWEST_FACTS = 10
_DRAWS_AT_ONCE = 2**20


def interval(values: np.ndarray, fact: np.ndarray) -> np.ndarray:
    """(2, M): the 95% percentile bootstrap interval of each column's mean, for values (N, M).

    Queries with the same `fact` (N,) are drawn together, since a fact's head and tail queries are
    not independent. Too few facts say nothing of their own spread, and give NaN.
    """
    _, place, sizes = np.unique(fact, return_inverse=True, return_counts=True)
    facts = len(sizes)
    if facts < FEWEST_FACTS:
        return np.full((2, values.shape[1]), np.nan)
    sums = np.stack([np.bincount(place, column) for column in values.T], 1)
    generator, means = np.random.default_rng(0), []
    at_once = max(1, _DRAWS_AT_ONCE // facts)
    for start in range(0, RESAMPLES, at_once):
        rows = min(at_once, RESAMPLES - start)
        draws = generator.integers(facts, size=(rows, facts)) + facts * np.arange(rows)[:, None]
        times = np.bincount(draws.ravel(), minlength=rows * facts).reshape(rows, -1).astype(float)
        means.append(times @ sums / (times @ sizes.astype(float))[:, None])
    return np.quantile(np.concatenate(means), [0.025, 0.975], axis=0)


def seed_margin(first: np.ndarray, second: np.ndarray) -> float:
    """Half the width of Student's 95% interval for the gap between two sets' means, given one
    figure for each seed. With one seed on either side, nothing is known and it is zero.
    """
    freedom = len(first) + len(second) - 2
    if not freedom:
        return 0.0
    variance = (len(first) * first.var() + len(second) * second.var()) / freedom
    error = np.sqrt(variance * (1 / len(first) + 1 / len(second)))
    return float(scipy.special.stdtrit(freedom, 0.975) * error)
