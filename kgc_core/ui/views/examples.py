"""From a figure to the test queries behind it. A click on one opens it on the Query page."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from kgc_core.data.catalogue import sources
from kgc_core.data.dataset import COLUMNS
from kgc_core.results.comparison import Comparison
from kgc_core.runs.datasets import shared_dataset
from kgc_core.ui import shell, widgets
from kgc_core.words import counted

MAX_LISTED = 50


def labelled_queries(queries: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """Return `given`, `answer`, `asked` and `relation` for rows of a run's counts.

    Entities have their labels if the dataset is on this computer, and otherwise their ids.
    """
    ends = queries[["head", "tail"]]
    source = sources().get(dataset)
    if source and source.ready:
        entities = shared_dataset(dataset).entities
        labels = pd.Series(entities.labels, entities.ids)
        ends = ends.apply(lambda ids: ids.map(labels).fillna(ids)) if len(ends) else ends
    wants_head = queries["side"] == "head"
    return pd.DataFrame(
        {
            "given": ends["tail"].where(wants_head, ends["head"]),
            "answer": ends["head"].where(wants_head, ends["tail"]),
            "asked": queries["side"],
            "relation": queries["relation_name"],
        }
    )


def _query_table(
    title: str,
    name: str,
    queries: pd.DataFrame,
    rank_labels: dict[int, str],
    runs: list[str],
    dataset: str,
) -> None:
    """Draw the first queries. `rank_labels` has the title of each entry's column of ranks.

    A click asks the `runs` that query, if there are any.
    """
    st.markdown(title)
    top = queries[:MAX_LISTED]
    table = labelled_queries(top, dataset)
    if queries["relation"].nunique() == 1:
        table = table.drop(columns="relation")
    for column, label in rank_labels.items():
        table.insert(column, label, top[column])
    columns = {
        label: widgets.number_column(label, "localized", width=56) for label in rank_labels.values()
    }
    row = widgets.table(table.round(1), name, rows=4, clickable=bool(runs), **columns)
    if row is not None:
        query = top.iloc[row]
        shell.go_to("Query", run=runs, ask=query["side"], **{part: query[part] for part in COLUMNS})


def examples(comparison: Comparison, entries: Sequence[str], ties: str, **group: str) -> None:
    """Draw one entry's best and worst queries, or those on which two entries differ most."""
    queries = comparison.ranks(entries, ties, **group)
    if queries.empty:
        st.info("No test query falls in this group.")
        return
    runs = list(dict.fromkeys(comparison.entries[entry][0] for entry in entries))
    dataset = comparison.results[runs[0]].record.dataset
    runs = [run for run in runs if not comparison.is_outside(run)]  # those cannot be asked
    queries = queries.sample(frac=1, random_state=0)  # equal ranks in no particular order
    if len(entries) == 1:
        advantage = -queries[0]
        rank_labels = {0: "Rank"}
        how_many = counted(len(queries), "query", "queries")
        hint = " Click one to open it." if runs else ""
        titles = f"**Best** of {how_many}.{hint}", "**Worst**"
    else:
        advantage = queries[1] / queries[0]
        rank_labels = {0: "First", 1: "Second"}
        hint = " Click one." if runs else ""
        titles = f"**The first run ranks these far better.**{hint}", "**The second does**"
    with st.container(gap="xxsmall"):
        for title, name, ascending in zip(titles, ("best", "worst"), (False, True), strict=True):
            order = advantage.sort_values(ascending=ascending, kind="stable").index
            _query_table(title, f"{name}-queries", queries.loc[order], rank_labels, runs, dataset)
