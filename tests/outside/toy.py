"""Scores for the toy dataset, and the counts that follow from them by hand."""

import numpy as np
import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.files import runs_dir

# By query, the scores of a, b, c, d and e.
SCORES = {
    ("d", "s", "tail"): [1, 2, 3, 4, 0],  # e is last
    ("a", "r", "tail"): [5, 9, 5, 7, 1],  # b is filtered; d is first, and c ties with a
    ("e", "s", "head"): [0, 0, 0, 0, 0],  # d ties with all
    ("d", "r", "head"): [3, 1, 1, 8, 1],  # a is second, behind the query's own entity
    ("c", "r", "head"): [2, 9, 1, 1, 1],  # b is filtered, so a is first
}
ROWS = [
    ("d", "s", "e", "tail", 4, 0),
    ("a", "r", "d", "tail", 0, 0),
    ("a", "r", "c", "tail", 0, 1),
    ("d", "s", "e", "head", 0, 4),
    ("a", "r", "d", "head", 1, 0),
    ("a", "r", "c", "head", 0, 0),
]
QUERY = ["head", "relation", "tail", "side"]
COUNTS = pd.DataFrame(ROWS, columns=[*QUERY, "better", "tied"])
MRR = {
    "top": (1 / 5 + 1 + 1 + 1 + 1 / 2 + 1) / 6,
    "bottom": (1 / 5 + 1 + 1 / 2 + 1 / 5 + 1 / 2 + 1) / 6,
    "random": (1 / 5 + 1 + 3 / 4 + 137 / 300 + 1 / 2 + 1) / 6,
}


def scorer(entities, relations, side):
    return [SCORES[entity, name, side] for entity, name in zip(entities, relations, strict=True)]


def matrix():
    rows = [SCORES[h if side == "tail" else t, r, side] for h, r, t, side, _, _ in ROWS]
    return np.array(rows, np.float32)


def ranks(values=(5, 1, 2, 3, 2, 1)):
    return COUNTS[QUERY].assign(rank=list(values))


def assert_hand_counts(run):
    counts = run.counts()[list(COUNTS)]
    assert sorted(counts.itertuples(index=False, name=None)) == sorted(ROWS)


def assert_refused(data, message, **given):
    with pytest.raises(kgc.KgcError, match=message):
        kgc.add_run(data, "theirs", **given)
    runs = runs_dir()
    assert [path.name for path in runs.glob("*") if path.is_dir() and path.name != ".locks"] == []
