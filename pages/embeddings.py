import pandas as pd
import streamlit as st

from kgc_core import access
from kgc_core.api import Run
from kgc_core.data.dataset import Dataset
from kgc_core.inference.completions import Query
from kgc_core.inspection import points, projections
from kgc_core.inspection.projections import MapSettings
from kgc_core.jobs.queue import MAPS
from kgc_core.jobs.submit import map_key, submit_map
from kgc_core.ui import caches, lasso, pickers, shell, url, widgets
from kgc_core.ui.charts.embeddings import MOST_WITHOUT_WEBGL, vector_map
from kgc_core.ui.text import prose
from kgc_core.ui.views import answers

ANSWERS_MARKED = 10
TOOLS_IN_3D = ["orbitRotation", "pan3d", "zoom3d", "resetCameraDefault3d"]


@st.fragment(run_every=2)
def wait_for_map(key: str) -> None:
    with shell.showing_errors():
        MAPS.wake()
        if not MAPS.tickets(key):
            st.rerun()
        st.info("Making the UMAP map; here is PCA meanwhile. The first one takes a minute or two.")


def offer_map(run: Run, settings: MapSettings) -> None:
    key = map_key(run.folder, settings)
    if MAPS.tickets(key):
        wait_for_map(key)
        return
    if failure := MAPS.failure(key):
        st.error(prose(failure))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("This UMAP map has not been made, so here is PCA.")
        if not access.read_only() and st.button("Make the UMAP map", type="primary"):
            submit_map(run.folder, settings)
            st.rerun()
    if access.locked():
        shell.why_locked("make maps")


def coordinates(run: Run, method: str, settings: MapSettings) -> tuple[pd.DataFrame, str]:
    """With a sentence on how to read them."""
    if method == "umap":
        if (table := projections.saved_umap(run.folder, settings)) is not None:
            return table, (
                "UMAP with cosine distance, {neighbours} neighbours, least distance {min_dist:g} "
                "and seed {seed}. Close points are alike; gaps between groups mean little."
            ).format_map(table.attrs)
        offer_map(run, settings)
    table = projections.pca_map(caches.directions(run, settings.of), settings.axes)
    return (
        table,
        f"PCA of the vectors at unit length keeps {table.attrs['variance']:.0%} of their variance.",
    )


def fine_settings(of: str, axes: int) -> tuple[MapSettings, bool]:
    usual = MapSettings()
    with st.popover("More", icon=":material/tune:"):
        settings = MapSettings(
            of=of,
            axes=axes,
            neighbours=url.number("UMAP neighbours", "neighbours", usual.neighbours, 2, 200),
            min_dist=url.number(
                "UMAP least distance", "min_dist", usual.min_dist, 0.0, 1.0, step=0.1
            ),
            seed=url.number("UMAP seed", "seed", usual.seed, 0, 9999),
        )
        about = "Lighter for a slow computer, and in 2D it needs no WebGL."
        return settings, url.switch(
            f"Draw {MOST_WITHOUT_WEBGL:,} points at most", "sample", help=about
        )


def point_out(run: Run, data: Dataset, of: str) -> tuple[int, list[int]]:
    """The point to mark, and the top answers to a query about it."""
    head, relation, _ = caches.example_fact(data)
    if of == "relations":
        return pickers.relation(data, relation, label="Point out"), []
    entity = pickers.entity(data, "Point out", "entity", head)
    if not url.switch("Mark the answers to a query about it", "answers"):
        return entity, []
    left, right = st.columns([2, 1], gap="xsmall")
    with left:
        relation = pickers.relation(data, relation)
    with right:
        ask = url.choice("Ask for the", "ask", ["tail", "head"])
    query = Query(entity, relation, None) if ask == "tail" else Query(None, relation, entity)
    return entity, answers.scores(run, query).argsort(descending=True)[:ANSWERS_MARKED].tolist()


def listing(table: pd.DataFrame, name: str, of: str, typed: bool) -> None:
    """A table of points. A click on an entity points it out."""
    columns = ["name", "type"] if typed else ["name"]
    columns += ["cosine"] if "cosine" in table else ["degree", "cluster", "error"]
    row = widgets.table(table[columns], name, rows=7, clickable=of == "entities", download=table)
    if row is not None:
        url.put({"entity": table["id"].iloc[row]})
        st.rerun()


with shell.page(
    "Embeddings",
    "Each point is a learnt vector, and any groups come from the facts alone. "
    "Draw around some points to list them.",
):
    dataset = pickers.dataset_name()
    runs = pickers.finished_runs(dataset, with_weights=True)
    data = pickers.dataset(dataset)
    cells = st.columns([4, 3, 2, 2, 3, 2], vertical_alignment="bottom")
    with cells[0]:
        run = pickers.run(runs, f"{dataset}-complex")
    with cells[1]:
        of = url.choice("Show", "of", ["entities", "relations"], resets=["colour"])
    with cells[2]:
        method = url.choice("Map", "map", {"umap": "UMAP", "pca": "PCA"})
    with cells[3]:
        axes = int(url.choice("Axes", "axes", {"2": "2D", "3": "3D"}))
    typed = of == "relations" or bool(data.entity_types)
    with cells[4]:
        colour_by = url.choice(
            "Colour by",
            "colour",
            ["type"] * typed + ["cluster", "degree"] + ["error"] * run.has_metrics,
        )
    with cells[5]:
        settings, sampled = fine_settings(of, axes)

    left, right = st.columns([5, 3], gap="medium")
    with right:
        marked, top = point_out(run, data, of)
    with left, st.spinner("Placing the points…"):
        table, note = coordinates(run, method, settings)
        table = caches.map_points(run, of).join(table)
        drawn = table
        if sampled and len(table) > MOST_WITHOUT_WEBGL:
            kept = table.sample(MOST_WITHOUT_WEBGL - 1 - ANSWERS_MARKED, random_state=0).index
            drawn = table.loc[kept.union(pd.Index([marked, *top]))]
            note += f" A random {len(drawn):,} of {len(table):,} points are drawn."
        figure, layers = vector_map(drawn, colour_by, marked, top)
        if axes == 2:
            placing = str([run.record.id, settings.name, note])
            selected = lasso.chart(figure, layers, placing, str([colour_by, marked, top]))
        else:
            selected = []
            widgets.plot(figure, "map", TOOLS_IN_3D)
        st.caption(note)
    with right:
        if selected:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{len(selected):,} selected.**")
                st.button("Clear the lasso", type="tertiary", on_click=lasso.clear)
            listing(table.loc[selected], "selection", of, typed)
        elif top:
            st.markdown("**Top answers,** ringed on the map")
            listing(table.loc[top], "answers", of, typed)
        nearest = points.nearest(caches.directions(run, of), marked, 20)
        st.markdown("**Nearest** in the full space, which a map can only hint at")
        listing(table.loc[nearest.index].assign(cosine=nearest), "nearest", of, typed)
