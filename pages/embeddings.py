import pandas as pd
import streamlit as st

from kgc_core.analysis import projections
from kgc_core.api import Run
from kgc_core.data.statistics import example_fact
from kgc_core.jobs.queue import MAPS
from kgc_core.jobs.submit import map_pending, submit_map
from kgc_core.runs.trained import load_trained
from kgc_core.ui import caches, pickers, shell, widgets
from kgc_core.ui.charts.embeddings import entity_map
from kgc_core.ui.text import prose


@st.fragment(run_every=2)
def wait_for_map(run: Run) -> None:
    with shell.showing_errors():
        MAPS.wake()
        if not map_pending(run.folder):
            st.rerun()
        st.info("Making the UMAP map; here is PCA meanwhile. The first one takes a minute or two.")


def offer_map(run: Run) -> None:
    if map_pending(run.folder):
        wait_for_map(run)
        return
    if failure := MAPS.failure(run.record.id):
        st.error(prose(failure))
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("This run has no UMAP map yet, so here is PCA.")
        if st.button("Make the UMAP map", type="primary"):
            submit_map(run.folder)
            st.rerun()


with shell.page(
    "Embeddings",
    "Each point is an entity's vector, flattened to a plane. The model is never told what kind of "
    "thing an entity is: any groups come from the facts alone.",
):
    dataset = pickers.dataset_name()
    left, right = st.columns([5, 3], gap="large")
    first, second, third = left.columns([3, 2, 2])
    with first:
        run = pickers.run(dataset, "map-run", "complex")
    data = pickers.dataset(dataset)
    method = second.selectbox("Map", ["UMAP", "PCA"])
    colour_by = third.selectbox(
        "Colour by", ["type", "degree"] if data.entity_types else ["degree"]
    )
    trained, entities = load_trained(run.folder), caches.entity_table(dataset)

    with right:
        marked = pickers.entity(data, "Point out", "marked", example_fact(data)[0])
        st.markdown("**Nearest** in the full space, which a flat map can only hint at")
        nearest = projections.nearest_entities(trained, marked, 10)
        columns = ["name", "type"] if data.entity_types else ["name"]
        cosine = st.column_config.NumberColumn("Cosine", format="%.2f")
        widgets.table(entities.loc[nearest.index, columns].assign(cosine=nearest), cosine=cosine)
    with left:
        plane = projections.saved_umap(run.folder) if method == "UMAP" else None
        if plane is None:
            if method == "UMAP":
                offer_map(run)
            plane = projections.pca_map(trained)
            note = "PCA: the two directions in which the vectors, at unit length, differ most."
        else:
            note = (
                f"UMAP with cosine distance and {projections.UMAP_NEIGHBOURS} neighbours. Close "
                "points are alike; the gaps between groups mean little."
            )
        widgets.chart(entity_map(pd.concat([entities, plane], axis=1), colour_by, marked))
        st.caption(note)
