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

LISTED = 50


def readable(queries: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """`given`, `answer`, `asked` and `relation` for rows of counts. Without the dataset, ids."""
    ends = queries[["head", "tail"]]
    if (source := sources().get(dataset)) and source.ready:
        known = shared_dataset(dataset).entities
        labels = pd.Series(known.labels, known.ids)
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


def _list(
    title: str,
    name: str,
    queries: pd.DataFrame,
    ranks: dict[int, str],
    runs: list[str],
    dataset: str,
) -> None:
    st.markdown(title)
    top = queries[:LISTED]
    table = readable(top, dataset)
    if queries["relation"].nunique() == 1:
        table = table.drop(columns="relation")
    for place, label in ranks.items():
        table.insert(place, label, top[place])
    columns = {label: widgets.number(label, "localized", width=56) for label in ranks.values()}
    row = widgets.table(table.round(1), name, rows=4, clickable=True, **columns)
    if row is not None:
        query = top.iloc[row]
        shell.go_to("Query", run=runs, ask=query["side"], **{part: query[part] for part in COLUMNS})


def examples(comparison: Comparison, entries: Sequence[str], ties: str, **group: str) -> None:
    """One entry's best and worst queries, or those on which two entries differ most."""
    queries = comparison.ranks(entries, ties, **group)
    if queries.empty:
        st.info("No test query falls in this group.")
        return
    runs = list(dict.fromkeys(comparison.entries[entry][0] for entry in entries))
    dataset = comparison.results[runs[0]].record.dataset
    queries = queries.sample(frac=1, random_state=0)  # equal ranks in no particular order
    if len(entries) == 1:
        lead, ranks = -queries[0], {0: "Rank"}
        how_many = counted(len(queries), "query", "queries")
        titles = f"**Best** of {how_many}. Click one to open it.", "**Worst**"
    else:
        lead, ranks = queries[1] / queries[0], {0: "First", 1: "Second"}
        titles = "**The first run ranks these far better.** Click one.", "**The second does**"
    with st.container(gap="xxsmall"):
        for title, name, ascending in zip(titles, ("best", "worst"), (False, True), strict=True):
            order = lead.sort_values(ascending=ascending, kind="stable").index
            _list(title, f"{name}-queries", queries.loc[order], ranks, runs, dataset)
