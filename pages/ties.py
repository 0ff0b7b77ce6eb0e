"""The Ties page: how often a run's scores tie, and what each tie rule makes of that."""

from contextlib import suppress

import numpy as np
import pandas as pd
import streamlit as st

from kgc_core.api import Run
from kgc_core.data.catalogue import sources
from kgc_core.data.dataset import COLUMNS
from kgc_core.errors import KgcError
from kgc_core.evaluation.metrics import METRICS
from kgc_core.inference.completions import Query, answers_table
from kgc_core.models.abilities import Ability
from kgc_core.papers.published import published_ties
from kgc_core.results import ties
from kgc_core.results.tables import with_aids
from kgc_core.runs.outside import caveats
from kgc_core.runs.trained import load_trained
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import ties as charts
from kgc_core.ui.text import code, escape_markdown
from kgc_core.ui.views import answers
from kgc_core.ui.views.examples import labelled_queries

EXAMPLE_RUN = "world-convkb-ties"
VIEWS = {"rules": "Three rules", "plateau": "One query", "published": "Published figures"}


def three_rules(run: Run, counts: pd.DataFrame, metric: str) -> None:
    """Draw the metric under each tie rule, and how many candidates tie with the answers."""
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
        widgets.chart(charts.rules(table, metric, run.aids), "three-rules")
    with right:
        stored = stored_curves(run) if caveats.has_scores(run.record) else None
        with_curves = [] if stored is None else stored["query"].unique().tolist()
        bands = ties.ties_per_query(counts, with_curves)
        widgets.chart(charts.per_query(bands), "ties-per-query", open_example)
        st.caption("Click a bar to see one of its queries.")
    widgets.table(with_aids(table[["rule", *METRICS, "queries"]], run.aids), "tie-rules")
    if run.name == EXAMPLE_RUN and run.folder.shipped:
        st.markdown(
            "**How this run was made.** It is an ordinary ConvKB run, with the loss, sampling and "
            f"starting filters of ConvKB's own code. We chose short vectors ({run.settings['dim']} "
            "numbers) and a short training to bring the ties out: when every ReLU is off, a "
            "candidate scores the bias alone. Its scores were not edited."
        )
    if not run.outside:
        shell.link("Train", "See its curves and settings", run=run.name)


def open_example(point: list[str]) -> None:
    """Open the example query of the bar that was clicked."""
    if point[0]:  # an empty band has no example
        url.update({"view": "plateau", "query": point[0]})


def stored_curves(run: Run) -> pd.DataFrame | None:
    """Return the few curves saved with the run, or None if it can score any query here."""
    source = sources().get(run.dataset)
    can_score = Ability.ANSWERS in run.abilities and source is not None and source.ready
    return None if can_score else run.profiles()


def score_curve(run: Run, row: pd.Series, stored: pd.DataFrame | None) -> None:
    """Draw the sorted scores of the query in this row of the run's counts."""
    if stored is None:
        data = load_trained(run.folder).data
        parts = [None if part == row["side"] else row[part] for part in COLUMNS]
        query = Query.parse(data, *parts)
        all_answers = answers_table(data, query, answers.scores(run, query))
        profile = ties.profile(all_answers, row[row["side"]])
    else:
        profile = stored[stored["query"] == row.name]
    if profile.empty:
        reason = "Drawing this query's scores needs the run's weights and dataset."
        if run.outside:
            reason = "This query's scores were not kept."
        st.info(f"{reason} The queries in the table have stored curves.")
        return
    chart_area = st.container()
    whole = url.toggle("Show all candidates", "whole")
    with chart_area:
        widgets.chart(charts.sorted_scores(ties.finite(profile), whole), "sorted-scores")
    if np.isinf(profile["score"]).any():
        st.caption("Infinite scores are drawn a step beyond all the others.")
    if run.outside:
        st.caption("Of its scores, a few curves were kept, thin and unfiltered.")
    elif stored is not None:
        st.caption(
            "Without weights and dataset, there are a few stored curves, thin and unfiltered."
        )


def describe_ties(row: pd.Series, names: pd.Series) -> str:
    """Return sentences on one query's ties, and on the ranks that its answer could get."""
    query = [code(names["given"]), code(names["relation"]), "**?**"]
    if row["side"] == "head":
        query.reverse()
    best = row["better"] + 1
    if row["tied"]:
        rank = f"anywhere from **{best:,}** (`top`) to **{best + row['tied']:,}** (`bottom`)"
    else:
        rank = f"**{best:,}** under every rule"
    wrong = "wrong one" if row["tied"] == 1 else "wrong ones"
    return (
        f"{' '.join(query)} has the answer {code(names['answer'])}, which ties with "
        f"**{row['tied']:,}** {wrong}. Its rank is {rank}."
    )


def one_query(run: Run, counts: pd.DataFrame) -> None:
    """Draw one query's scores, beside the most tied queries to choose from."""
    has_scores = caveats.has_scores(run.record)
    stored = stored_curves(run) if has_scores else None
    offered = counts if stored is None else counts.loc[stored["query"].unique()]
    offered = offered.sort_values("tied", ascending=False, kind="stable")
    number = int(url.read("query", counts.index.astype(str), str(ties.typical(offered, 0.8))))
    row = counts.iloc[number]
    names = labelled_queries(counts.iloc[[number]], run.dataset).iloc[0]
    left, right = st.columns([3, 2], gap="large")
    with left:
        st.markdown(describe_ties(row, names))
        if has_scores:
            score_curve(run, row, stored)
        else:
            st.info("This run came as ranks, so there are no scores to draw.")
    with right:
        title = "The most tied queries" if stored is None else "Queries with a stored curve"
        st.markdown(f"**{title}.** Click one.")
        top = offered[: widgets.MAX_ROWS]
        table = pd.concat([top["tied"], labelled_queries(top, run.dataset)], axis=1)
        clicked = widgets.table(table, "tied-queries", rows=9, clickable=True)
        if clicked is not None:
            url.update({"query": str(top.index[clicked])})
            st.rerun()


@st.cache_data(max_entries=1000, show_spinner=False, hash_funcs={Run: lambda run: run.record.id})
def tie_rate(run: Run) -> float:
    """Return the share of test queries whose answer ties with a wrong candidate."""
    return float((run.counts()["tied"] > 0).mean())


def most_tied(runs: dict[str, Run]) -> str:
    """Return the name of the example run, or else of the run with the highest tie rate."""
    if EXAMPLE_RUN in runs:
        return EXAMPLE_RUN
    rates = dict.fromkeys(runs, 0.0)
    for name, run in runs.items():
        if not caveats.ties_known(run.record):
            rates[name] = -1
            continue
        with suppress(KgcError):  # a damaged run says so once it is chosen
            rates[name] = tie_rate(run)
    return max(rates, key=rates.__getitem__)


def published_figures() -> None:
    """Draw published MRRs beside their re-evaluation under each tie rule."""
    published = published_ties()
    st.markdown(
        f"**None of these figures is ours.** They are for {published.dataset}. Where the bars of a "
        "model differ, its published figure did not survive a fair re-evaluation."
    )
    left, right = st.columns([3, 2], gap="large")
    with left:
        with widgets.scrollable("published"):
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
        published_figures()
        raise shell.StopPage
    left, right, _ = st.columns([2, 1, 3])
    runs = pickers.finished_runs(dataset)
    with left:
        run = pickers.run(runs, most_tied(runs), resets=["query"])
    counts = caches.result(run).counts
    pickers.mark_if_outside(run)
    pickers.mark_if_aided(run)
    if not caveats.ties_known(run.record):
        st.info(
            f"{escape_markdown(caveats.unknown_ties_note(run.name))} To see its ties, add it "
            "again with its scores, or with optimistic and pessimistic ranks."
        )
    elif view == "plateau":
        one_query(run, counts)
    else:
        with right:
            metric = widgets.metric_choice()
        three_rules(run, counts, metric)
