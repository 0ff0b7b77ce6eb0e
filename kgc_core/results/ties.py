"""How much a run's figures owe to the tie rule, and what a tie looks like."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from kgc_core.evaluation.metrics import summarise

_BANDS = {"0": 0, "1": 1, "2-9": 9, "10-99": 99, "100-999": 999, "1000+": np.inf}


def under_each_rule(counts: pd.DataFrame) -> pd.DataFrame:
    """Return a row of metrics for each `rule`, from the kindest to the harshest."""
    rules = ["top", "random", "bottom"]
    tables = [summarise(counts, ties=rule).assign(rule=rule) for rule in rules]
    return pd.concat(tables, ignore_index=True)


def typical(counts: pd.DataFrame, quantile: float = 0.5) -> int:
    """Return the row of the query at this quantile by its number of ties, of those with any."""
    tied = counts["tied"].sort_values(kind="stable")
    if tied.any():
        tied = tied[tied > 0]
    return int(tied.index[int(len(tied) * quantile)])


def ties_per_query(counts: pd.DataFrame, preferred: Collection[int] = ()) -> pd.DataFrame:
    """Return how many `queries` have so many wrong candidates `tied` with their answer.

    Each band has the row of an `example`, which is one of the `preferred` if it holds any.
    """
    bands = pd.cut(counts["tied"], [-1, *_BANDS.values()], labels=list(_BANDS))
    examples = {}
    for band, rows in counts.groupby(bands):
        choice = rows[rows.index.isin(preferred)]
        examples[band] = str(typical(rows if choice.empty else choice))
    table = bands.value_counts(sort=False).rename("queries").reset_index()
    return table.assign(example=[examples.get(band, "") for band in _BANDS])


def finite(curve: pd.DataFrame) -> pd.DataFrame:
    """Return a profile that can be drawn: infinite scores lie a step beyond the finite ones."""
    columns = ["score", "answer_score"]
    scores = curve[columns].to_numpy()
    finite_scores = scores[np.isfinite(scores)]
    lowest, highest = (finite_scores.min(), finite_scores.max()) if len(finite_scores) else (0, 0)
    step = 0.2 * (highest - lowest) or 1
    drawable = curve.copy()
    drawable[columns] = curve[columns].clip(lowest - step, highest + step)
    return drawable


def profile(answers: pd.DataFrame, answer: str) -> pd.DataFrame:
    """Return the rank (`place`) and `score` of those of a query's completions that are ranked."""
    kept = answers[~answers["known"] | (answers["entity"] == answer)]
    return pd.DataFrame(
        {
            "place": np.arange(1, len(kept) + 1),
            "score": kept["score"].to_numpy(),
            "name": kept["name"].to_numpy(),
            "answer_score": kept.loc[kept["entity"] == answer, "score"].item(),
        }
    )
