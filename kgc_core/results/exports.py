"""A run's ranks and tables as files for other programs. Each is made only when asked for."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from kgc_core.evaluation.metrics import per_query
from kgc_core.results.comparison import Comparison, Result
from kgc_core.results.tables import as_text_table, to_csv, to_parquet, with_aids, with_intervals
from kgc_core.runs.outside.caveats import ties_known

#: By file name, a function that makes the file's content.
Files = dict[str, Callable[[], bytes]]


def rank_table(counts: pd.DataFrame, with_ties: bool = True) -> pd.DataFrame:
    """Return the counts, with each query's expected `rank` and `reciprocal_rank` amid its ties."""
    metrics = per_query(counts)
    queries = counts[["head", "relation", "tail", "side"]]
    ranks = queries.assign(rank=metrics["mr"], reciprocal_rank=metrics["mrr"])
    table = ranks.join(counts[["candidates", "better", "tied", "category"]])
    return table if with_ties else table.drop(columns=["better", "tied"])


def rank_files(result: Callable[[], Result]) -> Files:
    """Return the files with a run's rank for each query."""

    def table() -> pd.DataFrame:
        run = result()
        return with_aids(rank_table(run.counts, ties_known(run.record)), run.record.aids)

    return {
        "ranks.csv": lambda: to_csv(table()).encode(),
        "ranks.parquet": lambda: to_parquet(table()),
    }


def table_files(result: Callable[[], Result]) -> Files:
    """Return tables of the run and the baselines: overall, by relation, by category and side."""

    def table(by: list[str], latex: bool) -> bytes:
        run = result()
        comparison = Comparison([run])
        figures = comparison.table(by, "random")
        if not latex:
            return to_csv(figures).encode()
        protocol = "Filtered test metrics, with the answer placed at random among its ties."
        if not ties_known(run.record):
            protocol = "Filtered test metrics."
        comments = "".join(f"% {note}\n" for note in [protocol, *comparison.caveats])
        body = as_text_table(with_intervals(figures, "mrr"), latex=True)
        return f"{comments}{body}\n".encode()

    groups = {"": [], "-by-relation": ["relation"], "-by-category": ["category", "side"]}
    return {
        f"results{name}.{ending}": partial(table, by, ending == "tex")
        for name, by in groups.items()
        for ending in ("csv", "tex")
    }
