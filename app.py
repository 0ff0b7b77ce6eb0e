"""The home page. Start the app with `streamlit run app.py`."""

# ruff: noqa: E402

from kgc_core.ui import process

process.configure()  # before the imports below, which it speeds up

import streamlit as st

from kgc_core import access, api
from kgc_core.inference.completions import Query, answers_table
from kgc_core.jobs.submit import active_runs
from kgc_core.training.devices import choose_device
from kgc_core.ui import caches, pickers, shell, url
from kgc_core.ui.views import answers

EXAMPLE_RUN = "world-reinceptione"
TOUR = {
    "Import": "Can I use my own facts?",
    "Dataset": "What does the graph hold?",
    "Train": "How does a model learn it?",
    "Compare": "Which model wins, and where?",
    "Sweeps": "Which settings are best?",
    "Filter shapes": "What does a ConvKB filter see?",
    "Query": "How does a model fill in a fact?",
    "Reasons": "Why this answer, and not another?",
    "Discover": "What is missing from the graph?",
    "Attention": "Which neighbours matter?",
    "Embeddings": "Which entities end up alike?",
    "Ties": "How were published figures inflated?",
    "Papers": "Do the papers' results hold?",
}


def live_query() -> None:
    """Draw a query that the user can change, with an example run's top answers."""
    url.update({"dataset": None})
    world = pickers.dataset("world")
    head, relation, _ = caches.example_fact(world)
    left, right = st.columns([2, 1], gap="xsmall")
    with left:
        head = pickers.entity(world, "Head", "head", head)
    with right:
        query = Query(head, pickers.relation(world, relation), None)
    st.markdown(f"The model ReInceptionE answers {answers.query_markdown(world, query)}")
    scores = answers.scores(api.load_run(EXAMPLE_RUN), query)
    answers.answers_table(world, query, answers_table(world, query, scores)[:5], "answers")
    st.caption(f"{answers.LEGEND} The others are its guesses.")
    shell.link("Query", "Look into this answer", **pickers.as_params(world, query))


def this_computer() -> None:
    """Draw which device runs the models, and the progress of any jobs."""
    active = active_runs()
    if access.read_only_mode():
        mode = "This app is read-only."
    elif access.locked() or active:
        mode = ""
    else:
        mode = "No job is running."
    st.caption(f"Models run on this computer's {choose_device().type.upper()}. {mode}")
    if active:
        shell.job_bars(list(active))


with shell.page(
    "Home",
    "A knowledge graph is a list of facts: *head, relation, tail*. **Completion** guesses the "
    "missing ones, by scoring every entity as the answer to a question. Type another city below, "
    "and see whether the model knows its country.",
):
    example, tour = st.columns([5, 4], gap="large")
    with tour:
        st.subheader("A short tour", anchor=False)
        with st.container(gap="xxsmall"):
            for name, question in TOUR.items():
                shell.link(name, f"**{name}.** {question}")
        this_computer()
    with example:
        st.subheader("Ask a question", anchor=False)
        live_query()
