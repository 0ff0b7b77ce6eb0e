import pandas as pd
import streamlit as st

from kgc_core.analysis.attention import attends
from kgc_core.data.statistics import example_fact
from kgc_core.runs.trained import load_trained
from kgc_core.ui import pickers, shell, widgets
from kgc_core.ui.charts import attention
from kgc_core.ui.charts.style import BLUE, GREEN, ORANGE
from kgc_core.ui.text import code

ATTENTIONS = {
    "neighbours": ("Neighbours", BLUE, "training facts about this entity"),
    "heads": ("Relation's heads", ORANGE, "entities that are a head of this relation"),
    "tails": ("Relation's tails", GREEN, "entities that are a tail of this relation"),
}


def show_attention(weights: pd.DataFrame, entity: str) -> None:
    tabs = st.tabs([title for title, _, _ in ATTENTIONS.values()])
    for tab, (kind, (_, colour, what)) in zip(tabs, ATTENTIONS.items(), strict=True):
        rows = weights[weights["attention"] == kind]
        with tab:
            if rows.empty:
                st.info(f"This run attends to no {what}.")
                continue
            widgets.chart(attention.weights(rows, entity, colour))
            st.caption(
                f"The heaviest of {len(rows):,} {what}. Weights add up to 100%. They show where "
                "the model looked, which is no proof of why it answered so."
            )


with shell.page("Query", "Leave out one part of a fact, and see how a model fills it in."):
    dataset = pickers.dataset_name()
    left, right = st.columns(2)
    with left:
        run = pickers.run(dataset, "query-run", "reinceptione")
    missing = right.radio("Ask for the", ["tail", "head", "relation"], horizontal=True)
    data = pickers.dataset(dataset)

    example = dict(zip(("head", "relation", "tail"), example_fact(data), strict=True))
    given = [part for part in example if part != missing]
    ids, labels = {}, dict.fromkeys(example, "?")
    for part, column in zip(given, st.columns(2), strict=True):
        with column:
            if part == "relation":
                known = data.relations
                label = st.selectbox(
                    "Relation",
                    list(known.labels),
                    example[part],
                    key=f"relation-{dataset}",
                    persist_state="session",
                )
                index = list(known.labels).index(label)
            else:
                known = data.entities
                index = pickers.entity(data, part.capitalize(), part, example[part])
            ids[part], labels[part] = known.ids[index], known.labels[index]

    answers, looked_at = st.columns(2)
    with answers:
        st.markdown("**Answers** to " + " ".join(map(code, labels.values())))
        place = st.empty()
        new_only = st.toggle("Hide facts that are in the data")
        with place, st.spinner("Scoring every candidate…"):
            found = run.predict(**ids, top=10, new_only=new_only)
        with place:
            widgets.answers_table(found)
    with looked_at:
        if not attends(load_trained(run.folder)):
            st.info("This run has no attention. Choose a ReInceptionE run to see where it looks.")
        elif missing == "relation":
            st.info("Attention belongs to a query for a head or a tail.")
        else:
            st.markdown("**Attention**")
            show_attention(run.explain(**ids), labels["head" if missing == "tail" else "tail"])
