"""The home page. Start the app with `streamlit run app.py`."""

import streamlit as st

from kgc_core import api
from kgc_core.data.statistics import example_fact
from kgc_core.training.devices import choose_device
from kgc_core.ui import caches, shell, widgets
from kgc_core.ui.text import code

EXAMPLE_RUN = "world-reinceptione"
TOUR = {
    "Dataset": "Browse a graph: its relations, their categories, any entity's facts.",
    "Train": "Train any of the models, and watch the curves.",
    "Compare": "See which model wins on which relation.",
    "Filter shapes": "Find out whether taller filters help ConvKB.",
    "Query": "Ask for completions, and see what ReInceptionE attends to.",
    "Embeddings": "Look at a map of the entities' vectors.",
}

with shell.page(
    "KGC Explorer",
    "A knowledge graph is a list of facts: *head, relation, tail*. **Completion** is guessing the "
    "facts that are missing, by scoring every entity as the answer to a question.",
):
    example, tour = st.columns(2, gap="large")
    with tour:
        st.subheader("Where to go", anchor=False)
        for name, summary in TOUR.items():
            left, right = st.columns([2, 4], vertical_alignment="center")
            with left:
                shell.link(name)
            right.markdown(summary)
        st.caption(f"Models train on this computer's {choose_device().type.upper()}.")
    with example:
        st.subheader("An example", anchor=False)
        world = caches.dataset("world")
        h, r, t = example_fact(world)
        head, relation, tail = world.entities.ids[h], world.relations.ids[r], world.entities.ids[t]
        st.markdown(
            f"The fact {code(head)} {code(relation)} {code(tail)} was hidden from the model "
            "ReInceptionE. Asked for the tail, it answers:"
        )
        widgets.answers_table(api.load_run(EXAMPLE_RUN).predict(head, relation, top=5))
        st.markdown(
            "A model is judged by where it ranks such hidden answers. Several published figures "
            "were inflated by putting the true answer first among equal scores. Here a tie counts "
            "as a fair draw, and no model ever sees a test fact."
        )
