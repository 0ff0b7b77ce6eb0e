"""A run's ranks and tables as files for other programs. Each is made only when asked for."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from kgc_core.evaluation.metrics import per_query
from kgc_core.results.comparison import Comparison, Result
from kgc_core.results.tables import as_text_table, to_csv, to_parquet, with_intervals

#: By file name, a function that makes the file's content.
Files = dict[str, Callable[[], bytes]]


def rank_table(counts: pd.DataFrame) -> pd.DataFrame:
    """The counts, with each query's expected `rank` and `reciprocal_rank` amid its ties."""
    metrics, first = per_query(counts), ["head", "relation", "tail", "side"]
    ranks = counts[first].assign(rank=metrics["mr"], reciprocal_rank=metrics["mrr"])
    return ranks.join(counts[["candidates", "better", "tied", "category"]])


def rank_files(result: Callable[[], Result]) -> Files:
    return {
        "ranks.csv": lambda: to_csv(rank_table(result().counts)).encode(),
        "ranks.parquet": lambda: to_parquet(rank_table(result().counts)),
    }


def table_files(result: Callable[[], Result]) -> Files:
    """The run beside the baselines: overall, by relation, and by category and side."""

    def table(by: list[str], latex: bool) -> bytes:
        comparison = Comparison([result()])
        figures = comparison.table(by, "random")
        if not latex:
            return to_csv(figures).encode()
        notes = ["Filtered test metrics, with the answer placed at random among its ties."]
        comments = "".join(f"% {note}\n" for note in notes + comparison.caveats)
        return f"{comments}{as_text_table(with_intervals(figures, 'mrr'), latex=True)}\n".encode()

    groups = {"": [], "-by-relation": ["relation"], "-by-category": ["category", "side"]}
    return {
        f"results{name}.{ending}": partial(table, by, ending == "tex")
        for name, by in groups.items()
        for ending in ("csv", "tex")
    }
