"""Several runs side by side, on the queries that all of them ranked."""

from collections.abc import Mapping, Sequence

import pandas as pd

from kgc_core.evaluation.baselines import baseline_counts
from kgc_core.evaluation.metrics import summarise

QUERY = ["head", "relation", "tail", "side"]


def on_shared_queries(counts: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Each run's counts, without the queries that another run left out of its sample."""
    queries = {name: pd.MultiIndex.from_frame(table[QUERY]) for name, table in counts.items()}
    shared, *others = queries.values()
    for other in others:
        shared = shared[shared.isin(other)]
    return {name: table[queries[name].isin(shared)] for name, table in counts.items()}


def compare(
    counts: Mapping[str, pd.DataFrame],
    by: str | Sequence[str] | None = None,
    ties: str = "random",
    baselines: bool = False,
) -> pd.DataFrame:
    """Metrics with a `run` column. Baselines always break ties at random: they are all ties."""
    shared = on_shared_queries(counts)
    tables = {name: summarise(table, by, ties) for name, table in shared.items()}
    if baselines:
        for name, table in baseline_counts(next(iter(shared.values()))).items():
            tables[f"{name} baseline"] = summarise(table, by)
    return pd.concat(tables, names=["run"]).reset_index(0).reset_index(drop=True)
