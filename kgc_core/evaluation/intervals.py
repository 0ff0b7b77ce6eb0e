"""Confidence intervals for mean metrics: over test facts, and over seeds."""

import numpy as np
import scipy

RESAMPLES = 1000
MIN_FACTS = 10
_DRAWS_PER_BATCH = 2**20


def _resample(generator: np.random.Generator, resamples: int, size: int) -> np.ndarray:
    """Return (resamples, size): how often each item is drawn in each bootstrap resample."""
    draws = generator.integers(size, size=(resamples, size))
    # With an offset for each row, one bincount serves all rows.
    draws += size * np.arange(resamples)[:, None]
    counts = np.bincount(draws.ravel(), minlength=resamples * size)
    return counts.reshape(resamples, size).astype(float)


def interval(values: np.ndarray, fact: np.ndarray) -> np.ndarray:
    """Return the 95% percentile bootstrap interval (2, M) of the column means of values (N, M).

    Queries with the same `fact` (N,) are drawn together, since a fact's head and tail queries are
    not independent. Fewer than MIN_FACTS facts give NaN.
    """
    _, fact_index, queries_per_fact = np.unique(fact, return_inverse=True, return_counts=True)
    num_facts = len(queries_per_fact)
    if num_facts < MIN_FACTS:
        return np.full((2, values.shape[1]), np.nan)
    sums_per_fact = np.stack([np.bincount(fact_index, column) for column in values.T], 1)
    generator = np.random.default_rng(0)
    batch_size = max(1, _DRAWS_PER_BATCH // num_facts)
    means = []
    for start in range(0, RESAMPLES, batch_size):
        times_drawn = _resample(generator, min(batch_size, RESAMPLES - start), num_facts)
        num_queries = times_drawn @ queries_per_fact.astype(float)
        means.append(times_drawn @ sums_per_fact / num_queries[:, None])
    return np.quantile(np.concatenate(means), [0.025, 0.975], axis=0)


def seed_margin(first: np.ndarray, second: np.ndarray) -> float:
    """Return half the width of Student's 95% interval for the difference of two means over seeds.

    Each array has one figure for each seed. If both have a single seed, nothing is known of the
    variance, and the margin is zero.
    """
    degrees_of_freedom = len(first) + len(second) - 2
    if not degrees_of_freedom:
        return 0.0
    pooled_variance = (len(first) * first.var() + len(second) * second.var()) / degrees_of_freedom
    standard_error = np.sqrt(pooled_variance * (1 / len(first) + 1 / len(second)))
    return float(scipy.special.stdtrit(degrees_of_freedom, 0.975) * standard_error)
