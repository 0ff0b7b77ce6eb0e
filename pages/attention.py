"""The Attention page: which neighbours a model attends to, and what hiding them changes."""

import numpy as np
import pandas as pd
import streamlit as st

from kgc_core.api import Run
from kgc_core.data.dataset import Dataset
from kgc_core.inference.completions import Query
from kgc_core.inspection.attention import ATTENTION, attention_table
from kgc_core.inspection.what_if import Neighbourhood
from kgc_core.models.abilities import Ability
from kgc_core.runs.trained import load_trained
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
MAX_DRAWN = 10  # neighbours in a chart
MAX_LISTED = 50  # neighbours in the menu, and answers in the table
MAX_RANKED = 6  # neighbours whose rank is followed across relations
MAX_RELATIONS = 11


def load_neighbourhood(run: Run, query: Query) -> Neighbourhood:
    """Return the neighbours of the query's entity. If it has none, stop the page."""
    with st.spinner("Encoding the neighbours…"):
        found = caches.neighbourhood(run, query)
    if found.table.empty:
        st.info("This entity is in no training fact, so it has no neighbours to attend to.")
        raise shell.StopPage
    return found


def toggle_hidden(point: list[str]) -> None:
    """Hide the neighbour that was clicked, or bring it back."""
    hidden = set(url.params().get("hide", [])) ^ {point[0]}
    url.update({"hide": sorted(hidden) or None})


def entity_label(data: Dataset, query: Query) -> str:
    """Return the label of the entity that the query gives."""
    given = next(index for index in (query.head, query.tail) if index is not None)
    return data.entities.labels[given]


def short_labels(table: pd.DataFrame) -> list[str]:
    """Return the neighbours' labels, with long relation paths cut to their ends."""
    return charts.neighbour_labels(table.assign(relation_name=path_ends(table["relation_name"])))


def hidden_choice(neighbourhood: Neighbourhood) -> list[int]:
    """Draw a choice among the neighbours of largest weight, and return the hidden indices."""
    in_link = neighbourhood.table.index.astype(str).isin(url.params().get("hide", []))
    offered = neighbourhood.table[(np.arange(len(neighbourhood.table)) < MAX_LISTED) | in_link]
    labels = pd.Series(short_labels(offered), offered.index.astype(str))
    labels = labels.where(~labels.duplicated(False), labels + " #" + labels.index)
    options = dict(zip(labels.index, labels, strict=True))
    hint = "None: click one, or choose here"
    chosen = url.choices("Hidden neighbours", "hide", options, placeholder=hint)
    return [int(index) for index in chosen]


def neighbours(run: Run, data: Dataset, query: Query) -> None:
    """Draw the attention graph, beside the weights and the top predictions."""
    neighbourhood = load_neighbourhood(run, query)
    left, right = st.columns([3, 2], gap="large")
    with right:
        hidden = hidden_choice(neighbourhood)
        table = neighbourhood.table_without(hidden)
        shown = table[["weight"]].assign(neighbour=short_labels(table))
        if hidden:
            shown.insert(1, "hidden", table["hidden"])
        widgets.table(shown, "neighbours", rows=5, download=table, neighbour="Top neighbours")
        top = neighbourhood.answers(hidden)[:5]
        marks = top["split"].map({"": "", "train": " ●", "valid": " ★", "test": " ★"})
        names = ", ".join(code(name) + mark for name, mark in zip(top["name"], marks, strict=True))
        without = f" without {counted(len(hidden), 'neighbour')}" if hidden else ""
        st.markdown(f"**Top predictions{without}:** {names}")
        st.caption(answers.LEGEND)
    with left:
        subset_note = (
            f"The heaviest {MAX_DRAWN} of {len(table):,}. " if len(table) > MAX_DRAWN else ""
        )
        st.markdown(
            f"{subset_note}A thicker arrow gets more attention. Click a neighbour to hide it, "
            "and again to bring it back."
        )
        drawn = table[:MAX_DRAWN]
        centre = entity_label(data, query)
        ring = network.attention_ring(drawn, centre)
        fan = network.attention_fan(drawn, centre)
        widgets.responsive_chart(ring, fan, "attention-graph", toggle_hidden)


def rank_change_text(rise: int) -> str:
    """Return an arrow and the number of ranks by which an answer rose or fell."""
    if rise == 0:
        return ""
    return f"{'▲' if rise > 0 else '▼'} {abs(rise):,}"


def answers_without(neighbourhood: Neighbourhood, data: Dataset, hidden: list[int]) -> None:
    """Draw the top answers, with their probabilities before and after hiding neighbours."""
    before, after = neighbourhood.answers(), neighbourhood.answers(hidden)[:MAX_LISTED]
    rises = before.index.get_indexer(after.index) - np.arange(len(after))
    table = pd.DataFrame(
        {
            "answer": data.entities.labels[after.index],
            "moved": [rank_change_text(rise) for rise in rises],
            "before": before["probability"][after.index].to_numpy(),
            "now": after["probability"].to_numpy(),
            "known": after["split"].map(answers.SPLIT_MARKS).to_numpy(),
        }
    )
    shares = {
        name: widgets.number_column(name.capitalize(), "percent") for name in ("before", "now")
    }
    widgets.table(table, "answers-without", rows=10, **shares)


def what_if(run: Run, data: Dataset, query: Query) -> None:
    """Draw each neighbour's weight beside the effect of hiding it."""
    neighbourhood = load_neighbourhood(run, query)
    left, right = st.columns([5, 4], gap="large")
    with right:
        hidden = hidden_choice(neighbourhood)
        answers_without(neighbourhood, data, hidden)
    with left:
        default = answers.default_answer(data, query, answers.scores(run, query))
        answer = pickers.answer(data, query, default)
        st.markdown(
            f"The effect is the percentage points of probability that "
            f"{code(data.entities.labels[answer])} loses when that neighbour alone is hidden. "
            "A heavy neighbour need not be a helpful one."
        )
        with st.spinner("Hiding each neighbour in turn…"):
            effects = caches.effects(
                neighbourhood, answer, tuple(neighbourhood.table.index[:MAX_DRAWN])
            )
        widgets.chart(charts.effects(effects, hidden), "weight-and-effect", toggle_hidden)
    with st.expander("As a table"):
        widgets.table(
            effects.drop(columns=["entity", "relation"]),
            "effects",
            effect=widgets.number_column("Effect", "%.5f"),
        )


def has_query_attention(run: Run) -> bool:
    return bool(run.settings.get("query_attention"))


def common_relations(data: Dataset, query: Query) -> list[int]:
    """Return the query's relation, then those with most training facts."""
    commonest = caches.relation_table(data).nlargest(MAX_RELATIONS, "train").index
    return list(dict.fromkeys([query.relation or 0, *commonest]))[:MAX_RELATIONS]


def order_in_one_run(run: Run, data: Dataset, query: Query) -> None:
    """Draw how the neighbours' order depends on the relation, or say that no weight does."""
    neighbourhood = load_neighbourhood(run, query)
    weights = neighbourhood.by_relation(common_relations(data, query))
    if weights.nunique(axis=1).le(1).all():
        st.info(
            "No. This run gives these neighbours the same weights whatever is asked. KBGAT, for "
            "one, makes each entity's vector before any question. Choose a ReInceptionE run to "
            "see the difference."
        )
        return
    st.markdown(
        "Each line is a neighbour. Where lines cross, the relation asked changes the order."
    )
    widgets.chart(charts.order_by_relation(weights, neighbourhood.table[:MAX_RANKED]), "order")


def order_by_relation(run: Run, data: Dataset, query: Query, runs: dict[str, Run]) -> None:
    """Draw how the neighbours' order depends on the relation, with and without query attention."""
    if "query_attention" not in run.settings:
        order_in_one_run(run, data, query)
        return
    st.markdown(
        "In the paper's Equation 5 the query only adds a constant before a rising function, so "
        "**every relation asked puts the neighbours in the same order**. The setting "
        "`query_attention`, which is ours, lifts that. Do the lines cross?"
    )
    by_query = has_query_attention(run)
    local = [other for other in runs.values() if other.settings.get("local_attention")]
    others = [other for other in local if has_query_attention(other) != by_query]
    pair = sorted([run, *others[:1]], key=has_query_attention)
    relations = common_relations(data, query)
    followed = load_neighbourhood(run, query).table[:MAX_RANKED]
    for shown, column in zip(pair, st.columns(2, gap="large"), strict=False):
        with column:
            kind = "query-dependent" if has_query_attention(shown) else "as in the paper"
            st.markdown(f"{code(shown.name)}, **{kind}**")
            neighbourhood = load_neighbourhood(shown, query)
            figure = charts.order_by_relation(neighbourhood.by_relation(relations), followed)
            widgets.chart(figure, f"order-{kind.replace(' ', '-')}")
    if others:
        shell.link("Compare", "Is one of them better?", run=[r.name for r in pair], view="paired")
    elif not by_query:
        shell.link("Train", "Train the other kind", model="reinceptione", query_attention="true")


def global_attention(run: Run, data: Dataset, query: Query) -> None:
    """Draw the weights of all heads and all tails of the query's relation."""
    if Ability.GLOBAL_ATTENTION not in run.abilities:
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
                    weight=widgets.number_column("Weight", "%.5f"),
                )


with shell.page(
    "Attention",
    "ReInceptionE and KBGAT weigh an entity's training facts before they answer. See where they "
    "look, then test whether that matters.",
):
    dataset = pickers.dataset_name()
    runs = pickers.finished_runs(dataset, ATTENTION, kind="reinceptione")
    data = pickers.dataset(dataset)
    left, right = st.columns([7, 2])
    with right:
        run = pickers.run(runs, f"{dataset}-reinceptione")
    data = run.record.recipe.view(data)
    with left:
        query = pickers.query(data, ["tail", "head"], resets=["hide"])
    view = url.tabs(VIEWS)
    if view == "neighbours":
        neighbours(run, data, query)
    elif view == "what-if":
        what_if(run, data, query)
    elif view == "order":
        order_by_relation(run, data, query, runs)
    else:
        global_attention(run, data, query)
