from contextlib import suppress

import pandas as pd
import streamlit as st

from kgc_core.api import Run
from kgc_core.data.catalogue import sources
from kgc_core.data.dataset import COLUMNS
from kgc_core.errors import KgcError
from kgc_core.evaluation.metrics import METRICS
from kgc_core.inference.completions import Query, answers_table
from kgc_core.papers.published import published_ties
from kgc_core.results import ties
from kgc_core.runs.trained import load_trained
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import ties as charts
from kgc_core.ui.text import code
from kgc_core.ui.views import answers
from kgc_core.ui.views.examples import readable

EXAMPLE_RUN = "world-convkb-ties"
VIEWS = {"rules": "Three rules", "plateau": "One query", "published": "Published figures"}


def rules(run: Run, counts: pd.DataFrame, metric: str) -> None:
    table = ties.under_each_rule(counts)
    top, fair = table["mrr"][:2]
    if not counts["tied"].any():
        st.markdown("No answer ties with a wrong candidate here, so the three rules agree.")
    else:
        st.markdown(
            f"In **{table['tie_rate'][0]:.1%}** of the queries the answer ties with wrong ones. "
            f"Putting it first turns an MRR of **{fair:.3f}** into **{top:.3f}**."
        )
    left, right = st.columns(2, gap="large")
    with left:
        widgets.chart(charts.rules(table, metric), "three-rules")
    with right:
        stored = stored_curves(run)
        bands = ties.ties_per_query(
            counts, [] if stored is None else stored["query"].unique().tolist()
        )
        widgets.chart(charts.per_query(bands), "ties-per-query", show_band)
        st.caption("Click a bar to see one of its queries.")
    widgets.table(table[["rule", *METRICS, "queries"]], "tie-rules")
    if run.name == EXAMPLE_RUN and run.folder.shipped:
        st.markdown(
            "**How this run was made.** It is an ordinary ConvKB run, with the loss, sampling and "
            f"starting filters of ConvKB's own code. We chose short vectors ({run.settings['dim']} "
            "numbers) and a short training to bring the ties out: when every ReLU is off, a "
            "candidate scores the bias alone. Its scores were not edited."
        )
    shell.link("Train", "See its curves and settings", run=run.name)


def show_band(point: list[str]) -> None:
    if point[0]:  # an empty band has no example
        url.put({"view": "plateau", "query": point[0]})


def stored_curves(run: Run) -> pd.DataFrame | None:
    """The few curves that were saved with the run, or None if it can score any query here."""
    source = sources().get(run.dataset)
    return None if run.folder.has_weights and source and source.ready else run.profiles()


def curve(run: Run, row: pd.Series, stored: pd.DataFrame | None) -> None:
    if stored is None:
        data = load_trained(run.folder).data
        query = Query.parse(data, *(None if c == row["side"] else row[c] for c in COLUMNS))
        everything = answers_table(data, query, answers.scores(run, query))
        profile = ties.profile(everything, row[row["side"]])
    else:
        profile = stored[stored["query"] == row.name]
    if profile.empty:
        st.info(
            "Drawing this query's scores needs the run's weights and dataset. "
            "The queries in the table have stored curves."
        )
        return
    place = st.container()
    whole = url.switch("Show all candidates", "whole")
    with place:
        widgets.chart(charts.sorted_scores(profile, whole), "sorted-scores")
    if stored is not None:
        st.caption(
            "Without weights and dataset, there are a few stored curves, thin and unfiltered."
        )


def plateau(run: Run, counts: pd.DataFrame) -> None:
    stored = stored_curves(run)
    offered = counts if stored is None else counts.loc[stored["query"].unique()]
    offered = offered.sort_values("tied", ascending=False, kind="stable")
    number = int(url.read("query", counts.index.astype(str), str(ties.typical(offered, 0.8))))
    row, names = counts.iloc[number], readable(counts.iloc[[number]], run.dataset).iloc[0]
    first, last = row["better"] + 1, row["better"] + row["tied"] + 1
    left, right = st.columns([3, 2], gap="large")
    with left:
        fact = [code(names["given"]), code(names["relation"]), "**?**"]
        rank = f"is anywhere from **{first:,}** (`top`) to **{last:,}** (`bottom`)"
        wrong = "wrong one" if row["tied"] == 1 else "wrong ones"
        st.markdown(
            f"{' '.join(fact[:: 1 if row['side'] == 'tail' else -1])} has the answer "
            f"{code(names['answer'])}, which ties with **{row['tied']:,}** {wrong}. "
            f"Its rank {rank if row['tied'] else f'is **{first:,}** under every rule'}."
        )
        curve(run, row, stored)
    with right:
        title = "The most tied queries" if stored is None else "Queries with a stored curve"
        st.markdown(f"**{title}.** Click one.")
        top = offered[: widgets.MOST_ROWS]
        table = pd.concat([top["tied"], readable(top, run.dataset)], axis=1)
        clicked = widgets.table(table, "tied-queries", rows=9, clickable=True)
        if clicked is not None:
            url.put({"query": str(top.index[clicked])})
            st.rerun()


@st.cache_data(max_entries=1000, show_spinner=False, hash_funcs={Run: lambda run: run.record.id})
def tie_rate(run: Run) -> float:
    return float((run.counts()["tied"] > 0).mean())


def most_tied(runs: dict[str, Run]) -> str:
    """The name of the run that has most to show here."""
    if EXAMPLE_RUN in runs:
        return EXAMPLE_RUN
    rates = dict.fromkeys(runs, 0.0)
    for name, run in runs.items():
        with suppress(KgcError):  # a damaged run says so once it is chosen
            rates[name] = tie_rate(run)
    return max(rates, key=rates.__getitem__)


def literature() -> None:
    published = published_ties()
    st.markdown(
        f"**None of these figures is ours.** They are for {published.dataset}. Where the bars of a "
        "model differ, its published figure did not survive a fair re-evaluation."
    )
    left, right = st.columns([3, 2], gap="large")
    with left:
        with widgets.wide("published"):
            widgets.chart(charts.published(published.models), "published-figures")
        with st.expander("As a table"):
            widgets.table(published.models, "published-mrr")
    with right:
        for note in published.notes:
            st.markdown(note)
    st.caption(f"Source: {published.source}.")


with shell.page(
    "Ties",
    "When the true answer scores exactly the same as wrong ones, where does it rank? "
    "The choice can make a weak model look like a strong one.",
):
    dataset = pickers.dataset_name()
    view = url.tabs(VIEWS)
    if view == "published":
        literature()
        raise shell.PageEnds
    left, right, _ = st.columns([2, 1, 3])
    runs = pickers.finished_runs(dataset)
    with left:
        run = pickers.run(runs, most_tied(runs), resets=["query"])
    counts = caches.result(run).counts
    if view == "plateau":
        plateau(run, counts)
    else:
        with right:
            metric = widgets.metric_choice()
        rules(run, counts, metric)
