"""Every metric, under every tie rule, from the ranker's counts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kgc_core.errors import lookup

#: The columns of a run's counts, which docs/runs.md explains.
COUNT_COLUMNS = (
    "head",
    "relation",
    "tail",
    "relation_name",
    "side",
    "category",
    "degree",
    "answer_degree",
    "candidates",
    "better",
    "tied",
    "own",
    "frequency_better",
    "frequency_tied",
)
#: In the column `own`: the query's own entity scored above the answer, or level with it. Else 0.
OWN_BETTER, OWN_TIED = 2, 1
TIE_RULES = ("random", "top", "bottom")
GROUPINGS = ("relation", "category", "side", "degree", "answer_degree")
METRICS = ("mrr", "mr", "hits@1", "hits@3", "hits@10")
#: Each band's label, and its highest degree.
DEGREE_BANDS = {
    "0": 0,
    "1-2": 2,
    "3-5": 5,
    "6-10": 10,
    "11-30": 30,
    "31-100": 100,
    "101-1000": 1000,
    "1001+": np.inf,
}

OWN_REMOVED = "own entity removed"

By = str | Sequence[str] | None


def per_query(counts: pd.DataFrame, ties: str = "random") -> pd.DataFrame:
    """Return each query's metrics, as exact expectations over the ranks that the tie rule allows.

    The rank is uniform on better + 1 ... better + tied + 1 under `random` (Sun et al. 2020),
    the first of those under `top` and the last under `bottom`.
    """
    ties = lookup("tie rule", ties, TIE_RULES)
    better = counts["better"].to_numpy(np.int64)
    tied = counts["tied"].to_numpy(np.int64)
    # The rank is uniform on above + 1 ... above + num_ranks.
    above = better + tied if ties == "bottom" else better
    num_ranks = tied + 1 if ties == "random" else np.ones_like(tied)
    worst_rank = above + num_ranks
    # harmonic[n] = 1 + 1/2 + ... + 1/n
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, worst_rank.max(initial=1) + 1)))
    return pd.DataFrame(
        {
            "mrr": (harmonic[worst_rank] - harmonic[above]) / num_ranks,
            "mr": above + (num_ranks + 1) / 2,
            **{f"hits@{k}": np.clip((k - above) / num_ranks, 0, 1) for k in (1, 3, 10)},
            "tie_rate": tied > 0,
            "mean_ties": tied,
        },
        index=counts.index,
    )


def without_own(counts: pd.DataFrame) -> pd.DataFrame:
    """Return the counts had the query's own entity been no candidate, as in Xie's code.

    That is not the standard filter, and can only help. Where that entity is the answer, it stays.
    """
    own_is_better = counts["own"] == OWN_BETTER
    own_is_tied = counts["own"] == OWN_TIED
    return counts.assign(
        better=counts["better"] - own_is_better, tied=counts["tied"] - own_is_tied, own=0
    )


def group_labels(counts: pd.DataFrame, by: By) -> pd.DataFrame:
    """Return each query's group: a column for each grouping, and any names of relations."""
    names = [by] if isinstance(by, str) else by or []
    columns = list(dict.fromkeys(lookup("grouping", name, GROUPINGS) for name in names))
    if "relation" in columns and (counts["relation"] != counts["relation_name"]).any():
        columns.insert(columns.index("relation") + 1, "relation_name")
    bin_edges = [-1, *DEGREE_BANDS.values()]
    banded = {
        column: pd.cut(counts[column], bin_edges, labels=list(DEGREE_BANDS))
        for column in columns
        if column in ("degree", "answer_degree")
    }
    return counts[columns].assign(**banded)


def summarise(counts: pd.DataFrame, by: By = None, ties: str = "random") -> pd.DataFrame:
    """Return mean metrics and the number of queries: one row, or one for each non-empty group."""
    values = per_query(counts, ties)
    labels = group_labels(counts, by)
    if labels.columns.empty:
        return values.mean().to_frame().T.assign(queries=len(values))
    groups = values.groupby([labels[column] for column in labels])
    return groups.mean().assign(queries=groups.size()).reset_index()
