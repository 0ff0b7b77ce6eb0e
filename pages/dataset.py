import streamlit as st

from kgc_core.data import statistics
from kgc_core.data.catalogue import SOURCES
from kgc_core.ui import caches, pickers, shell, widgets
from kgc_core.ui.charts import dataset as charts

COUNTS = {
    "entities": "Entities",
    "relations": "Relations",
    "train": "Training facts",
    "valid": "Validation facts",
    "test": "Test facts",
}

with shell.page("Dataset", "What the graph holds. Choose another one in the sidebar."):
    name = pickers.dataset_name()
    data = pickers.dataset(name)
    st.caption(f"{SOURCES[name].about} {SOURCES[name].credit}")
    summary, relations = statistics.summary(data), caches.relation_table(name)
    for column, (key, label) in zip(st.columns(len(COUNTS)), COUNTS.items(), strict=True):
        column.metric(label, f"{summary[key]:,}")

    relations_tab, entities_tab = st.tabs(["Relations", "Entities and their facts"])
    with relations_tab:
        st.markdown(
            "A side of a relation is **M**any when it averages 1.5 or more entities, over all "
            "splits: M-1 has many heads for a tail, and one tail for a head. The many side is "
            "usually the harder one to predict."
        )
        left, right = st.columns(2)
        with left:
            widgets.chart(charts.category_shares(statistics.category_table(relations)))
        with right:
            widgets.chart(charts.cardinalities(relations))
        number = st.column_config.NumberColumn
        widgets.table(
            relations.drop(columns="relation").sort_values("train", ascending=False),
            name="Relation",
            heads_per_tail=number("Heads per tail", format="%.2f"),
            tails_per_head=number("Tails per head", format="%.2f"),
            symmetry=number(
                "Symmetry", help="Share of facts that also hold turned round.", format="percent"
            ),
            inverse_share=number(
                "Inverse share",
                help="Share of facts that hold turned round under the inverse relation.",
                format="percent",
            ),
        )
    with entities_tab:
        left, right = st.columns([3, 2], gap="large")
        with right:
            st.markdown(
                f"The median entity is in **{summary['median_degree']:g}** training facts, and the "
                f"largest hub in **{summary['max_degree']:,}**."
            )
            widgets.chart(charts.degrees(caches.entity_table(name)))
        with left:
            entity = pickers.entity(data, "Entity", "browse", statistics.example_fact(data)[0])
            widgets.table(statistics.facts_about(data, entity))
