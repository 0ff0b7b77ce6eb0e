"""How much a run's figures owe to the tie rule, and what a tie looks like."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from kgc_core.evaluation.metrics import summarise

_BANDS = {"0": 0, "1": 1, "2-9": 9, "10-99": 99, "100-999": 999, "1000+": np.inf}


def under_each_rule(counts: pd.DataFrame) -> pd.DataFrame:
    """A row of metrics for each `rule`, from the kindest to the harshest."""
    rules = ["top", "random", "bottom"]
    tables = [summarise(counts, ties=rule).assign(rule=rule) for rule in rules]
    return pd.concat(tables, ignore_index=True)


def typical(counts: pd.DataFrame, quantile: float = 0.5) -> int:
    """The row of the query at this quantile by its number of ties, of those that have any."""
    tied = counts["tied"].sort_values(kind="stable")
    tied = tied[tied > 0] if tied.any() else tied
    return int(tied.index[int(len(tied) * quantile)])


def ties_per_query(counts: pd.DataFrame, preferred: Collection[int] = ()) -> pd.DataFrame:
    """How many `queries` have so many wrong candidates `tied` with their answer.

    Each band has the row of an `example`, which is one of the `preferred` if it holds any.
    """
    bands = pd.cut(counts["tied"], [-1, *_BANDS.values()], labels=list(_BANDS))
    examples = {}
    for band, rows in counts.groupby(bands):
        choice = rows[rows.index.isin(preferred)]
        examples[band] = str(typical(rows if choice.empty else choice))
    table = bands.value_counts(sort=False).rename("queries").reset_index()
    return table.assign(example=[examples.get(band, "") for band in _BANDS])


def profile(answers: pd.DataFrame, answer: str) -> pd.DataFrame:
    """From all of a query's completions: the `place` and `score` of those that the ranker keeps."""
    kept = answers[~answers["known"] | (answers["entity"] == answer)]
    return pd.DataFrame(
        {
            "place": np.arange(1, len(kept) + 1),
            "score": kept["score"].to_numpy(),
            "name": kept["name"].to_numpy(),
            "answer_score": kept.loc[kept["entity"] == answer, "score"].item(),
        }
    )
