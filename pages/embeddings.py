"""The Embeddings page: a UMAP or PCA map of a run's entity or relation vectors."""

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
from kgc_core.models.abilities import Ability
from kgc_core.ui import caches, lasso, pickers, shell, url, widgets
from kgc_core.ui.charts.embeddings import MAX_SVG_POINTS, vector_map
from kgc_core.ui.text import escape_markdown
from kgc_core.ui.views import answers

ANSWERS_MARKED = 10
TOOLS_IN_3D = ["orbitRotation", "pan3d", "zoom3d", "resetCameraDefault3d"]


@st.fragment(run_every=2)
def wait_for_map(key: str) -> None:
    """Say that the map is being made, and rerun the page when its job ends."""
    with shell.show_errors():
        MAPS.wake()
        if not MAPS.tickets(key):
            st.rerun()
        st.info("Making the UMAP map; here is PCA meanwhile. The first one takes a minute or two.")


def offer_map(run: Run, settings: MapSettings) -> None:
    """Draw a button that queues the UMAP map, or wait for it if it is queued."""
    key = map_key(run.folder, settings)
    if MAPS.tickets(key):
        wait_for_map(key)
        return
    if failure := MAPS.failure(key):
        st.error(escape_markdown(failure))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("This UMAP map has not been made, so here is PCA.")
        if not access.read_only() and st.button("Make the UMAP map", type="primary"):
            submit_map(run.folder, settings)
            st.rerun()
    if access.locked():
        shell.explain_lock("make maps")


def coordinates(run: Run, method: str, settings: MapSettings) -> tuple[pd.DataFrame, str]:
    """Return the points' coordinates, and a sentence on how to read them.

    They come from PCA while the UMAP map has not been made.
    """
    if method == "umap":
        table = projections.saved_umap(run.folder, settings)
        if table is not None:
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


def map_settings(of: str, axes: int) -> tuple[MapSettings, bool]:
    """Draw the further settings. Return those of UMAP, and whether to draw only a sample."""
    defaults = MapSettings()
    with st.popover("More", icon=":material/tune:"):
        settings = MapSettings(
            of=of,
            axes=axes,
            neighbours=url.number("UMAP neighbours", "neighbours", defaults.neighbours, 2, 200),
            min_dist=url.number(
                "UMAP least distance", "min_dist", defaults.min_dist, 0.0, 1.0, step=0.1
            ),
            seed=url.number("UMAP seed", "seed", defaults.seed, 0, 9999),
        )
        about = "Lighter for a slow computer, and in 2D it needs no WebGL."
        sampled = url.toggle(f"Draw {MAX_SVG_POINTS:,} points at most", "sample", help=about)
    return settings, sampled


def point_kinds(run: Run) -> list[str]:
    """Return what the run has vectors of: entities, and perhaps relations."""
    plurals = {"entity": "entities", "relation": "relations"}
    return [plurals[kind] for kind in run.trained().embedded_kinds]


def colour_options(run: Run, has_types: bool) -> list[str]:
    """Return the columns that this run's map can be coloured by."""
    options = ["cluster", "degree"]
    if has_types:
        options.insert(0, "type")
    if run.has_metrics:
        options.append("error")
    return options


def marked_points(run: Run, data: Dataset, of: str) -> tuple[int, list[int]]:
    """Draw a choice of point to mark. Return it, and the top answers to any query about it."""
    head, relation, _ = caches.example_fact(data)
    if of == "relations":
        return pickers.relation(data, relation, label="Point out"), []
    entity = pickers.entity(data, "Point out", "entity", head)
    if Ability.ANSWERS not in run.abilities:
        return entity, []
    if not url.toggle("Mark the answers to a query about it", "answers"):
        return entity, []
    left, right = st.columns([2, 1], gap="xsmall")
    with left:
        relation = pickers.relation(data, relation)
    with right:
        ask = url.choice("Ask for the", "ask", ["tail", "head"])
    query = Query(entity, relation, None) if ask == "tail" else Query(None, relation, entity)
    return entity, answers.scores(run, query).argsort(descending=True)[:ANSWERS_MARKED].tolist()


def points_table(table: pd.DataFrame, name: str, of: str, has_types: bool) -> None:
    """Draw a table of points. A click on an entity marks it on the map."""
    columns = ["name", "type"] if has_types else ["name"]
    columns += ["cosine"] if "cosine" in table else ["degree", "cluster", "error"]
    row = widgets.table(table[columns], name, rows=7, clickable=of == "entities", download=table)
    if row is not None:
        url.update({"entity": table["id"].iloc[row]})
        st.rerun()


with shell.page(
    "Embeddings",
    "Each point is a learnt vector, and any groups come from the facts alone. "
    "Draw around some points to list them.",
):
    dataset = pickers.dataset_name()
    runs = pickers.finished_runs(dataset, [Ability.EMBEDDINGS], kind="model with embeddings")
    data = pickers.dataset(dataset)
    controls = st.columns([4, 3, 2, 2, 3, 2], vertical_alignment="bottom")
    with controls[0]:
        run = pickers.run(runs, f"{dataset}-complex")
    with controls[1]:
        of = url.choice("Show", "of", point_kinds(run), resets=["colour"])
    with controls[2]:
        method = url.choice("Map", "map", {"umap": "UMAP", "pca": "PCA"})
    with controls[3]:
        axes = int(url.choice("Axes", "axes", {"2": "2D", "3": "3D"}))
    has_types = of == "relations" or bool(data.entity_types)
    with controls[4]:
        colour_by = url.choice("Colour by", "colour", colour_options(run, has_types))
    with controls[5]:
        settings, sampled = map_settings(of, axes)
    pickers.mark_if_outside(run)

    left, right = st.columns([5, 3], gap="medium")
    with right:
        marked, top = marked_points(run, data, of)
    with left, st.spinner("Placing the points…"):
        table, note = coordinates(run, method, settings)
        table = caches.map_points(run, of).join(table)
        has_vector = caches.directions(run, of).any(1).numpy()
        drawn = table
        if run.outside and not has_vector.all():
            drawn = table[has_vector | (table.index == marked)]
            note += f" Left out for want of a vector: {(~has_vector).sum():,} of the {of}."
        if sampled and len(drawn) > MAX_SVG_POINTS:
            kept = drawn.sample(MAX_SVG_POINTS - 1 - ANSWERS_MARKED, random_state=0).index
            drawn = table.loc[kept.union(pd.Index([marked, *top]))]
            note += f" A random {len(drawn):,} of {len(table):,} points are drawn."
        figure, trace_rows = vector_map(drawn, colour_by, marked, top)
        if axes == 2:
            layout_id = str([run.record.id, settings.name, note])
            selected = lasso.chart(figure, trace_rows, layout_id, str([colour_by, marked, top]))
        else:
            selected = []
            widgets.plot(figure, "map", TOOLS_IN_3D)
        st.caption(note)
    with right:
        if selected:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(f"**{len(selected):,} selected.**")
                st.button("Clear the lasso", type="tertiary", on_click=lasso.clear)
            points_table(table.loc[selected], "selection", of, has_types)
        elif top:
            st.markdown("**Top answers,** ringed on the map")
            points_table(table.loc[top], "answers", of, has_types)
        if run.outside and not has_vector[marked]:
            st.info("No vector came for this one, so its point on the map means nothing.")
            raise shell.StopPage
        nearest = points.nearest(caches.directions(run, of), marked, 20)
        if run.outside:
            nearest = nearest[has_vector[nearest.index]]
        st.markdown("**Nearest** in the full space, which a map can only hint at")
        points_table(table.loc[nearest.index].assign(cosine=nearest), "nearest", of, has_types)
