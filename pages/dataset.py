"""The Dataset page: a graph's relations, splits, degrees, leaks and facts."""

import streamlit as st

from kgc_core.data import browsing, statistics
from kgc_core.data.catalogue import sources
from kgc_core.data.dataset import SPLITS, Dataset
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import dataset as charts
from kgc_core.ui.charts import network
from kgc_core.ui.text import escape_markdown, path_ends
from kgc_core.words import counted

VIEWS = {
    "categories": "Categories",
    "splits": "Train and test",
    "degrees": "Degrees",
    "mirrors": "Symmetry and leaks",
    "facts": "Facts",
    "neighbourhood": "Neighbourhood",
}
RELATIONS_PER_PAGE = 12
MAX_FACTS_DRAWN = 16


def open_facts(point: list[str]) -> None:
    """Open the Facts tab on the relation that was clicked."""
    url.update({"view": "facts", "relation": point[0]}, resets=["search", "split", "page"])


def open_neighbourhood(data: Dataset, label: str) -> None:
    """Open the Neighbourhood tab on the entity with this label."""
    entity = data.entities.ids[list(data.entities.labels).index(label)]
    url.update({"view": "neighbourhood", "entity": entity})


def categories(data: Dataset) -> None:
    """Draw the relations by their category, from 1-1 to M-M."""
    st.markdown(
        "M-1 means **m**any heads for a tail, and **one** tail for a head. Few relations can hold "
        "most of the facts, and so decide the figures. Click a dot for that relation's facts."
    )
    relations = caches.relation_table(data)
    left, right = st.columns(2)
    with left:
        widgets.chart(charts.category_shares(statistics.category_table(relations)), "categories")
    with right:
        widgets.chart(charts.cardinalities(relations), "heads-and-tails", open_facts)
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
        heads_per_tail=widgets.number_column("Heads per tail", "%.2f"),
        tails_per_head=widgets.number_column("Tails per head", "%.2f"),
        symmetry=widgets.number_column("Symmetry", "percent"),
        inverse_share=widgets.number_column("Inverse share", "percent"),
    )
    if row is not None:
        open_facts([table["relation"].iloc[row]])
        st.rerun()


def splits(data: Dataset) -> None:
    """Draw each relation's share of the training and the test facts."""
    if data.test.empty:
        st.info("This dataset has no test facts, so runs on it report no metrics.")
        return
    table = caches.relation_table(data).sort_values("train", ascending=False)
    table = table.assign(
        **{f"{split}_share": table[split] / table[split].sum() for split in ("train", "test")}
    )
    note = ""
    if len(table) > 2:
        note = (
            f"The two commonest relations make up **{table['test_share'].nlargest(2).sum():.0%}** "
            "of the test, so a model's overall figure leans on them. "
        )
    st.markdown(f"{note}Click a bar for the facts.")
    chart_area = st.container()
    shown = widgets.paginate(table, RELATIONS_PER_PAGE)
    with chart_area:
        widgets.chart(charts.split_shares(shown), "train-and-test-shares", open_facts)
    with st.expander("As a table"):
        widgets.table(table[["name", *SPLITS, "train_share", "test_share"]], "split-shares")


def degrees(data: Dataset) -> None:
    """Draw the degree distribution, beside the entities of a chosen degree."""
    summary = statistics.summary(data)
    entities = caches.entity_table(data)
    st.markdown(
        f"Half the entities are in **{counted(summary['median_degree'], 'training fact')}** or "
        f"fewer, the largest hub is in **{summary['max_degree']:,}**, and "
        f"{counted(summary['entities_not_in_train'], 'is', 'are')} in none. "
        "Click a dot for its entities."
    )
    left, right = st.columns([3, 2], gap="large")
    with left:
        widgets.chart(
            charts.degrees(entities), "degrees", lambda point: url.update({"degree": point[0]})
        )
    with right:
        present = {
            str(degree): f"{degree:,}"
            for degree in sorted(entities["degree"].unique(), reverse=True)
        }
        degree = url.choice("Degree", "degree", {"any": "Any, hubs first"} | present)
        table = entities if degree == "any" else entities[entities["degree"] == int(degree)]
        table = table.sort_values("degree", ascending=False, kind="stable")
        columns = ["name", "type", "degree"] if data.entity_types else ["name", "degree"]
        row = widgets.table(table[columns], "entities", rows=7, clickable=True, download=table)
        if row is not None:
            open_neighbourhood(data, table["name"].iloc[row])
            st.rerun()


def symmetry_and_leaks(data: Dataset) -> None:
    """Draw the symmetric and inverse relations, and the test facts that they give away."""
    leaked = caches.giveaways(data)
    table = caches.relation_table(data)
    if len(data.test):
        st.markdown(
            "If a test fact is a training fact turned round, a model needs no insight to find it. "
            f"Here **{len(leaked):,} of {counted(len(data.test), 'test fact')}** "
            f"({len(leaked) / len(data.test):.0%}) can be read straight off train."
        )
    table = table.assign(giveaway_share=leaked["relation"].value_counts() / table["test"])
    shares = table[["symmetry", "inverse_share", "giveaway_share"]].fillna(0)
    mirrored = shares.sum(axis=1).sort_values(ascending=False, kind="stable")
    table = table.loc[mirrored.index[mirrored > 0]]
    if table.empty:
        st.info("No relation is symmetric or has an inverse.")
        return
    chart_area = st.container()
    shown = widgets.paginate(table, RELATIONS_PER_PAGE)
    with chart_area:
        wide = charts.symmetry_and_leaks(shown, name_width=50)
        narrow = charts.symmetry_and_leaks(shown, name_width=22)
        widgets.responsive_chart(wide, narrow, "symmetry-and-leaks", open_facts)
    if len(leaked):
        widgets.table(browsing.giveaways_with_sources(data, leaked), "test-facts-given-away")


def facts(data: Dataset) -> None:
    """Draw a searchable table of the facts."""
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
    row = widgets.table(table, "facts", rows=8, clickable=True)
    if row is not None:
        open_neighbourhood(data, table["head"].iloc[row])
        st.rerun()


def neighbourhood(data: Dataset) -> None:
    """Draw one entity's facts, as a graph and as a table."""
    left, right = st.columns([4, 3], gap="large")
    with right:
        entity = pickers.entity(data, "Entity", "entity", caches.example_fact(data)[0])
        table = browsing.facts_about(data, entity)
        shown = table.assign(relation=path_ends(table["relation"]))
        widgets.table(shown, "neighbourhood", rows=8, download=table)
    with left:
        subset_note = (
            f"{MAX_FACTS_DRAWN} of its {len(table):,} facts. "
            if len(table) > MAX_FACTS_DRAWN
            else ""
        )
        st.markdown(
            f"{subset_note}Dotted facts are hidden from models. Click an entity to walk there."
        )
        drawn = table[:MAX_FACTS_DRAWN]
        centre = data.entities.labels[entity]
        widgets.responsive_chart(
            network.neighbourhood(drawn, centre),
            network.neighbourhood_fan(drawn, centre),
            "neighbourhood-graph",
            lambda point: open_neighbourhood(data, point[0]),
        )


with shell.page("Dataset", "What the graph holds. Choose another one in the sidebar."):
    data = pickers.dataset(pickers.dataset_name())
    st.markdown(
        f"**{counted(len(data.entities), 'entity', 'entities')}** and "
        f"**{counted(len(data.relations), 'relation')}**. Facts: **{len(data.train):,}** for "
        f"training, **{len(data.valid):,}** for validation and **{len(data.test):,}** for testing."
    )
    draw_view = {
        "categories": categories,
        "splits": splits,
        "degrees": degrees,
        "mirrors": symmetry_and_leaks,
        "facts": facts,
        "neighbourhood": neighbourhood,
    }
    draw_view[url.tabs(VIEWS, resets=["page"])](data)
    source = sources()[data.name]
    st.caption(escape_markdown(f"{source.about} {source.credit}"))
