"""Holding facts out, so that none gives another away and nothing is unknown to training."""

import numpy as np

TRAIN, VALID, TEST = range(3)
MOST_HELD_OUT, FEWEST_HELD_OUT = 20_000, 5


def wanted(facts: int) -> int:
    """Return the size of valid, and of test: a tenth each, up to what a tight interval needs."""
    return min(facts // 10, MOST_HELD_OUT)


def _cover(in_train: np.ndarray, pair: np.ndarray, item: np.ndarray) -> None:
    """Mark for train the first pair of each item (entity or relation) that has none there yet.

    `in_train` (P,) has a flag for each pair of entities; item[i] occurs in pair[i].
    """
    no_pair = len(in_train)
    first_pair = np.full(item.max() + 1, no_pair)
    np.minimum.at(first_pair, item, pair)
    already_covered = item[in_train[pair]]
    first_pair[already_covered] = no_pair
    in_train[first_pair[first_pair != no_pair]] = True


def _number_pairs(low: np.ndarray, high: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
    """Number the distinct pairs in random order. Return each fact's number (N,), and how many."""
    codes, pair = np.unique(low * (high.max() + 1) + high, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(codes))[pair], len(codes)


def split_facts(triples: np.ndarray, seed: int) -> np.ndarray:
    """Return TRAIN, VALID or TEST (N,) for each of the distinct triples (N, 3) of indices.

    All facts between two entities go to one split, so a fact's mirror is held out with it
    whether or not its relation is known to be symmetric or to have an inverse.
    """
    head, relation, tail = triples.T
    low, high = np.minimum(head, tail), np.maximum(head, tail)
    pair, pair_count = _number_pairs(low, high, seed)

    # Train needs every entity and relation. Pairs that an entity cannot do without go first.
    entity = np.concatenate([low, high])
    pair_of_entity = np.tile(pair, 2)
    in_train = np.zeros(pair_count, bool)
    has_one_fact = np.bincount(entity)[entity] == 1
    in_train[pair_of_entity[has_one_fact]] = True
    _cover(in_train, pair_of_entity, entity)
    _cover(in_train, pair, relation)

    # The other pairs fill test, and then valid.
    free_pairs = np.flatnonzero(~in_train)[::-1]
    sizes = np.bincount(pair)[free_pairs]
    facts_before = sizes.cumsum() - sizes
    split_size = min(wanted(len(triples)), sizes.sum() // 2)
    split_of_pair = np.full(pair_count, TRAIN, np.int8)
    split_of_pair[free_pairs[facts_before < 2 * split_size]] = VALID
    split_of_pair[free_pairs[facts_before < split_size]] = TEST

    splits = split_of_pair[pair]
    if min((splits == VALID).sum(), (splits == TEST).sum()) < FEWEST_HELD_OUT:
        return np.full_like(splits, TRAIN)
    return splits
