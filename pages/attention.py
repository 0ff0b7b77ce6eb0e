import numpy as np
import pandas as pd
import streamlit as st

from kgc_core.api import Run
from kgc_core.data.dataset import Dataset
from kgc_core.inference.completions import Query
from kgc_core.inspection.attention import attends, attention_table
from kgc_core.inspection.what_if import Neighbourhood
from kgc_core.runs.trained import load_trained
from kgc_core.runs.weights import data_seen
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import attention as charts
from kgc_core.ui.charts import network
from kgc_core.ui.charts.style import GREEN, ORANGE
from kgc_core.ui.text import code, path_ends
from kgc_core.ui.views import answers
from kgc_core.words import counted

VIEWS = {
    "neighbours": "Neighbours",
    "what-if": "What if",
    "order": "Does the question matter?",
    "global": "Global attention",
}
DRAWN, OFFERED, ORDERED, RELATIONS = 10, 50, 6, 11


def neighbourhood(run: Run, query: Query) -> Neighbourhood:
    with st.spinner("Encoding the neighbours…"):
        found = caches.neighbourhood(run, query)
    if found.table.empty:
        st.info("This entity is in no training fact, so it has no neighbours to attend to.")
        raise shell.PageEnds
    return found


def toggle(point: list[str]) -> None:
    """Hide the neighbour that was clicked, or bring it back."""
    hidden = set(url.params().get("hide", [])) ^ {point[0]}
    url.put({"hide": sorted(hidden) or None})


def entity_label(data: Dataset, query: Query) -> str:
    return next(data.entities.labels[index] for index in query[::2] if index is not None)


def short_labels(table: pd.DataFrame) -> list[str]:
    return charts.neighbour_labels(table.assign(relation_name=path_ends(table["relation_name"])))


def hidden_choice(near: Neighbourhood) -> list[int]:
    """The places of the hidden neighbours, from a widget that offers the heaviest ones."""
    in_link = near.table.index.astype(str).isin(url.params().get("hide", []))
    offered = near.table[(np.arange(len(near.table)) < OFFERED) | in_link]
    labels = pd.Series(short_labels(offered), offered.index.astype(str))
    labels = labels.where(~labels.duplicated(False), labels + " #" + labels.index)
    options = dict(zip(labels.index, labels, strict=True))
    hint = "None: click one, or choose here"
    chosen = url.choices("Hidden neighbours", "hide", options, placeholder=hint)
    return [int(place) for place in chosen]


def neighbours(run: Run, data: Dataset, query: Query) -> None:
    near = neighbourhood(run, query)
    left, right = st.columns([3, 2], gap="large")
    with right:
        hidden = hidden_choice(near)
        table = near.table_without(hidden)
        shown = table[["weight"]].assign(neighbour=short_labels(table))
        if hidden:
            shown.insert(1, "hidden", table["hidden"])
        widgets.table(shown, "neighbours", rows=5, download=table, neighbour="Top neighbours")
        top = near.answers(hidden)[:5]
        marks = top["split"].map({"": "", "train": " ●", "valid": " ★", "test": " ★"})
        names = ", ".join(code(name) + mark for name, mark in zip(top["name"], marks, strict=True))
        without = f" without {counted(len(hidden), 'neighbour')}" if hidden else ""
        st.markdown(f"**Top predictions{without}:** {names}")
        st.caption(answers.LEGEND)
    with left:
        some = f"The heaviest {DRAWN} of {len(table):,}. " if len(table) > DRAWN else ""
        st.markdown(
            f"{some}A thicker arrow gets more attention. Click a neighbour to hide it, and again "
            "to bring it back."
        )
        drawn, centre = table[:DRAWN], entity_label(data, query)
        ring, fan = network.attention_ring(drawn, centre), network.attention_fan(drawn, centre)
        widgets.chart_by_width(ring, fan, "attention-graph", toggle)


def moved(places: int) -> str:
    """How far an answer rose or fell."""
    if places == 0:
        return ""
    return f"{'▲' if places > 0 else '▼'} {abs(places):,}"


def answers_without(near: Neighbourhood, data: Dataset, hidden: list[int]) -> None:
    """The top answers, with their probabilities before and after hiding."""
    before, after = near.answers(), near.answers(hidden)[:OFFERED]
    rises = before.index.get_indexer(after.index) - np.arange(len(after))
    table = pd.DataFrame(
        {
            "answer": data.entities.labels[after.index],
            "moved": [moved(places) for places in rises],
            "before": before["probability"][after.index].to_numpy(),
            "now": after["probability"].to_numpy(),
            "known": after["split"].map(answers.SPLIT_MARKS).to_numpy(),
        }
    )
    shares = {name: widgets.number(name.capitalize(), "percent") for name in ("before", "now")}
    widgets.table(table, "answers-without", rows=10, **shares)


def what_if(run: Run, data: Dataset, query: Query) -> None:
    near = neighbourhood(run, query)
    left, right = st.columns([5, 4], gap="large")
    with right:
        hidden = hidden_choice(near)
        answers_without(near, data, hidden)
    with left:
        answer = pickers.answer(
            data, query, answers.notable_answer(data, query, answers.scores(run, query))
        )
        st.markdown(
            f"The effect is the percentage points of probability that "
            f"{code(data.entities.labels[answer])} loses when that neighbour alone is hidden. "
            "A heavy neighbour need not be a helpful one."
        )
        with st.spinner("Hiding each neighbour in turn…"):
            effects = caches.effects(near, answer, tuple(near.table.index[:DRAWN]))
        widgets.chart(charts.effects(effects, hidden), "weight-and-effect", toggle)
    with st.expander("As a table"):
        widgets.table(
            effects.drop(columns=["entity", "relation"]),
            "effects",
            effect=widgets.number("Effect", "%.5f"),
        )


def order(run: Run, data: Dataset, query: Query, runs: dict[str, Run]) -> None:
    if run.model == "kbgat":
        st.info(
            "No. KBGAT makes one vector for each entity before any question is asked, so its "
            "weights are the same for all. Choose a ReInceptionE run to see the difference."
        )
        return
    st.markdown(
        "In the paper's Equation 5 the query only adds a constant before a rising function, so "
        "**every relation asked puts the neighbours in the same order**. The setting "
        "`query_attention`, which is ours, lifts that. Do the lines cross?"
    )
    by_query = bool(run.settings.get("query_attention"))
    local = [other for other in runs.values() if other.settings.get("local_attention")]
    others = [other for other in local if bool(other.settings.get("query_attention")) != by_query]
    pair = sorted([run, *others[:1]], key=lambda r: bool(r.settings.get("query_attention")))
    commonest = caches.relation_table(data).nlargest(RELATIONS, "train").index
    relations = list(dict.fromkeys([query.relation or 0, *commonest]))[:RELATIONS]
    followed = neighbourhood(run, query).table[:ORDERED]
    for shown, column in zip(pair, st.columns(2, gap="large"), strict=False):
        with column:
            kind = "query-dependent" if shown.settings.get("query_attention") else "as in the paper"
            st.markdown(f"{code(shown.name)}, **{kind}**")
            near = neighbourhood(shown, query)
            figure = charts.order_by_relation(near.by_relation(relations), followed)
            widgets.chart(figure, f"order-{kind.replace(' ', '-')}")
    if others:
        shell.link("Compare", "Is one of them better?", run=[r.name for r in pair], view="paired")
    elif not by_query:
        shell.link("Train", "Train the other kind", model="reinceptione", query_attention="true")


def global_attention(run: Run, data: Dataset, query: Query) -> None:
    if not run.settings.get("global_attention"):
        st.info("This run has no global attention: it attends to neighbours only.")
        return
    st.markdown(
        "The model also attends to all heads and all tails that this relation has in training, "
        "which tells it what kind of entity belongs on each side."
    )
    table = attention_table(load_trained(run.folder), query, local=False)
    for kind, colour, column in zip(
        ("heads", "tails"), (ORANGE, GREEN), st.columns(2, gap="large"), strict=True
    ):
        rows = table[table["attention"] == kind]
        with column:
            if rows.empty:
                st.info(f"This relation has no {kind} in training.")
                continue
            how_many = counted(len(rows), kind.removesuffix("s"))
            st.markdown(f"**{how_many}.** An even share would be {1 / len(rows):.2%}.")
            widgets.chart(charts.weights(rows, colour), f"attention-to-{kind}")
            with st.expander("As a table"):
                widgets.table(
                    rows[["entity", "name", "weight"]],
                    kind,
                    weight=widgets.number("Weight", "%.5f"),
                )


with shell.page(
    "Attention",
    "ReInceptionE and KBGAT weigh an entity's training facts before they answer. See where they "
    "look, then test whether that matters.",
):
    dataset = pickers.dataset_name()
    runs = pickers.finished_runs(dataset, with_weights=True, fits=attends, kind="reinceptione")
    data = pickers.dataset(dataset)
    left, right = st.columns([7, 2])
    with right:
        run = pickers.run(runs, f"{dataset}-reinceptione")
    data = data_seen(run.folder, data)
    with left:
        query = pickers.query(data, ["tail", "head"], resets=["hide"])
    view = url.tabs(VIEWS)
    if view == "order":
        order(run, data, query, runs)
    else:
        {"neighbours": neighbours, "what-if": what_if, "global": global_attention}[view](
            run, data, query
        )
