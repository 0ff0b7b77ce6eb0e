import streamlit as st

from kgc_core.data import browsing, statistics
from kgc_core.data.catalogue import sources
from kgc_core.data.dataset import SPLITS, Dataset
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import dataset as charts
from kgc_core.ui.charts import network
from kgc_core.ui.text import path_ends, prose
from kgc_core.words import counted

VIEWS = {
    "categories": "Categories",
    "splits": "Train and test",
    "degrees": "Degrees",
    "mirrors": "Symmetry and leaks",
    "facts": "Facts",
    "neighbourhood": "Neighbourhood",
}
RELATIONS_A_PAGE = 12
FACTS_DRAWN = 16


def show_facts(point: list[str]) -> None:
    url.put({"view": "facts", "relation": point[0]}, resets=["search", "split", "page"])


def show_entity(data: Dataset, label: str) -> None:
    entity = data.entities.ids[list(data.entities.labels).index(label)]
    url.put({"view": "neighbourhood", "entity": entity})


def categories(data: Dataset) -> None:
    st.markdown(
        "M-1 means **m**any heads for a tail, and **one** tail for a head. Few relations can hold "
        "most of the facts, and so decide the figures. Click a dot for that relation's facts."
    )
    relations = caches.relation_table(data)
    left, right = st.columns(2)
    with left:
        widgets.chart(charts.category_shares(statistics.category_table(relations)), "categories")
    with right:
        widgets.chart(charts.cardinalities(relations), "heads-and-tails", show_facts)
    table = relations.sort_values("train", ascending=False)
    labels = dict(zip(data.relations.ids, data.relations.labels, strict=True))
    inverse = table["inverse"].map(labels)
    row = widgets.table(
        table.drop(columns="relation").assign(inverse=inverse),
        "relations",
        rows=11,
        clickable=True,
        download=table.assign(inverse_name=inverse),
        name="Relation",
        heads_per_tail=widgets.number("Heads per tail", "%.2f"),
        tails_per_head=widgets.number("Tails per head", "%.2f"),
        symmetry=widgets.number("Symmetry", "percent"),
        inverse_share=widgets.number("Inverse share", "percent"),
    )
    if row is not None:
        show_facts([table["relation"].iloc[row]])
        st.rerun()


def splits(data: Dataset) -> None:
    if data.test.empty:
        st.info("This dataset has no test facts, so runs on it report no metrics.")
        return
    table = caches.relation_table(data).sort_values("train", ascending=False)
    table = table.assign(**{f"{s}_share": table[s] / table[s].sum() for s in ("train", "test")})
    lead = ""
    if len(table) > 2:
        lead = (
            f"The two commonest relations make up **{table['test_share'].nlargest(2).sum():.0%}** "
            "of the test, so a model's overall figure leans on them. "
        )
    st.markdown(f"{lead}Click a bar for the facts.")
    place = st.container()
    shown = widgets.page_of(table, RELATIONS_A_PAGE)
    with place:
        widgets.chart(charts.split_shares(shown), "train-and-test-shares", show_facts)
    with st.expander("As a table"):
        widgets.table(table[["name", *SPLITS, "train_share", "test_share"]], "split-shares")


def degrees(data: Dataset) -> None:
    summary, entities = statistics.summary(data), caches.entity_table(data)
    st.markdown(
        f"Half the entities are in **{counted(summary['median_degree'], 'training fact')}** or "
        f"fewer, the largest hub is in **{summary['max_degree']:,}**, and "
        f"{counted(summary['entities_not_in_train'], 'is', 'are')} in none. "
        "Click a dot for its entities."
    )
    left, right = st.columns([3, 2], gap="large")
    with left:
        widgets.chart(charts.degrees(entities), "degrees", lambda p: url.put({"degree": p[0]}))
    with right:
        present = {str(d): f"{d:,}" for d in sorted(entities["degree"].unique(), reverse=True)}
        degree = url.choice("Degree", "degree", {"any": "Any, hubs first"} | present)
        table = entities if degree == "any" else entities[entities["degree"] == int(degree)]
        table = table.sort_values("degree", ascending=False, kind="stable")
        columns = ["name", "type", "degree"] if data.entity_types else ["name", "degree"]
        row = widgets.table(table[columns], "entities", rows=7, clickable=True, download=table)
        if row is not None:
            show_entity(data, table["name"].iloc[row])
            st.rerun()


def mirrors(data: Dataset) -> None:
    given, table = caches.giveaways(data), caches.relation_table(data)
    if len(data.test):
        st.markdown(
            "If a test fact is a training fact turned round, a model needs no insight to find it. "
            f"Here **{len(given):,} of {counted(len(data.test), 'test fact')}** "
            f"({len(given) / len(data.test):.0%}) can be read straight off train."
        )
    table = table.assign(giveaway_share=given["relation"].value_counts() / table["test"])
    shares = table[["symmetry", "inverse_share", "giveaway_share"]].fillna(0)
    mirrored = shares.sum(axis=1).sort_values(ascending=False, kind="stable")
    table = table.loc[mirrored.index[mirrored > 0]]
    if table.empty:
        st.info("No relation is symmetric or has an inverse.")
        return
    place = st.container()
    shown = widgets.page_of(table, RELATIONS_A_PAGE)
    with place:
        roomy, narrow = charts.mirrors(shown, 50), charts.mirrors(shown, 22)
        widgets.chart_by_width(roomy, narrow, "symmetry-and-leaks", show_facts)
    if len(given):
        widgets.table(browsing.giveaways_with_sources(data, given), "test-facts-given-away")


def facts(data: Dataset) -> None:
    first, second, third = st.columns([2, 2, 1])
    with first:
        text = url.text("Head or tail", "search", **url.SEARCH_BOX)
    with second:
        known = dict(zip(data.relations.ids, data.relations.labels, strict=True))
        relation = url.choice("Relation", "relation", {"": "Any"} | known, filter_mode="contains")
    with third:
        split = url.choice("Split", "split", {"": "Any"} | {split: split for split in SPLITS})
    table = browsing.find_facts(
        data, text, data.relations.find(relation) if relation else None, split
    )
    if table.empty:
        st.info("No fact matches. Try less of the name, or any relation and split.")
        return
    st.markdown(f"**{counted(len(table), 'fact')}.** Click one for its head's neighbourhood.")
    if (row := widgets.table(table, "facts", rows=8, clickable=True)) is not None:
        show_entity(data, table["head"].iloc[row])
        st.rerun()


def neighbourhood(data: Dataset) -> None:
    left, right = st.columns([4, 3], gap="large")
    with right:
        entity = pickers.entity(data, "Entity", "entity", caches.example_fact(data)[0])
        table = browsing.facts_about(data, entity)
        shown = table.assign(relation=path_ends(table["relation"]))
        widgets.table(shown, "neighbourhood", rows=8, download=table)
    with left:
        some = f"{FACTS_DRAWN} of its {len(table):,} facts. " if len(table) > FACTS_DRAWN else ""
        st.markdown(f"{some}Dotted facts are hidden from models. Click an entity to walk there.")
        drawn, centre = table[:FACTS_DRAWN], data.entities.labels[entity]
        widgets.chart_by_width(
            network.neighbourhood(drawn, centre),
            network.neighbourhood_fan(drawn, centre),
            "neighbourhood-graph",
            lambda point: show_entity(data, point[0]),
        )


with shell.page("Dataset", "What the graph holds. Choose another one in the sidebar."):
    data = pickers.dataset(pickers.dataset_name())
    st.markdown(
        f"**{counted(len(data.entities), 'entity', 'entities')}** and "
        f"**{counted(len(data.relations), 'relation')}**. Facts: **{len(data.train):,}** for "
        f"training, **{len(data.valid):,}** for validation and **{len(data.test):,}** for testing."
    )
    views = [categories, splits, degrees, mirrors, facts, neighbourhood]
    dict(zip(VIEWS, views, strict=True))[url.tabs(VIEWS, resets=["page"])](data)
    source = sources()[data.name]
    st.caption(prose(f"{source.about} {source.credit}"))
