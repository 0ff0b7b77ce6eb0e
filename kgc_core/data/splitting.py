"""Holding facts out, so that none gives another away and nothing is unknown to training."""

import numpy as np

TRAIN, VALID, TEST = range(3)
MOST_HELD_OUT, FEWEST_HELD_OUT = 20_000, 5


def wanted(facts: int) -> int:
    """The size of valid, and of test: a tenth each, up to what a tight interval needs."""
    return min(facts // 10, MOST_HELD_OUT)


def _anchor(kept: np.ndarray, pair: np.ndarray, item: np.ndarray) -> None:
    """Keep the first pair of each item (entity or relation) that no kept pair has yet."""
    first = np.full(item.max() + 1, len(kept))
    np.minimum.at(first, item, pair)
    first[item[kept[pair]]] = len(kept)
    kept[first[first < len(kept)]] = True


def split_facts(triples: np.ndarray, seed: int) -> np.ndarray:
    """For distinct triples (N, 3) of indices: TRAIN, VALID or TEST for each, (N,).

    All facts between two entities go to one split, so a fact's mirror is held out with it
    whether or not its relation is known to be symmetric or to have an inverse.
    """
    head, relation, tail = triples.T
    ends = np.minimum(head, tail), np.maximum(head, tail)
    codes, pair = np.unique(ends[0] * (ends[1].max() + 1) + ends[1], return_inverse=True)
    pair = np.random.default_rng(seed).permutation(len(codes))[pair]

    entity, pair_twice = np.concatenate(ends), np.tile(pair, 2)
    kept = np.zeros(len(codes), bool)
    kept[pair_twice[np.bincount(entity)[entity] == 1]] = True
    _anchor(kept, pair_twice, entity)
    _anchor(kept, pair, relation)

    free = np.flatnonzero(~kept)[::-1]
    sizes = np.bincount(pair)[free]
    each, before = min(wanted(len(triples)), sizes.sum() // 2), sizes.cumsum() - sizes
    of_pair = np.full(len(codes), TRAIN, np.int8)
    of_pair[free[before < 2 * each]] = VALID
    of_pair[free[before < each]] = TEST
    splits = of_pair[pair]
    enough = np.bincount(splits, minlength=3)[1:].min() >= FEWEST_HELD_OUT
    return splits if enough else np.zeros_like(splits)
