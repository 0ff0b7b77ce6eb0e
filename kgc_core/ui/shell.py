"""The frame around every page: menu, title, running jobs, and errors as plain sentences."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import streamlit as st

from kgc_core.errors import KgcError, plain_errors
from kgc_core.jobs.submit import tend_queues
from kgc_core.runs import store
from kgc_core.runs.records import ACTIVE
from kgc_core.ui.server import keep_offline
from kgc_core.ui.text import code, prose

PAGES = {
    "Home": ("app.py", ":material/home:"),
    "Dataset": ("pages/dataset.py", ":material/database:"),
    "Train": ("pages/train.py", ":material/model_training:"),
    "Compare": ("pages/compare.py", ":material/bar_chart:"),
    "Filter shapes": ("pages/filter_shapes.py", ":material/grid_view:"),
    "Query": ("pages/query.py", ":material/search:"),
    "Embeddings": ("pages/embeddings.py", ":material/scatter_plot:"),
}
_STYLE = "<style>.stMainBlockContainer { padding: 2.5rem min(3rem, 4vw) 4rem }</style>"

keep_offline()


class PageEnds(Exception):
    """The page has said why it has nothing more to show. Unlike st.stop, the frame goes on."""


def link(name: str, label: str | None = None) -> None:
    script, icon = PAGES[name]
    st.page_link(script, label=label or name, icon=icon)


@contextmanager
def showing_errors() -> Iterator[None]:
    try:
        with plain_errors():
            yield
    except KgcError as error:
        st.error(prose(str(error)))


def _active() -> dict[str, tuple[float, str]]:
    return {
        folder.name: (state.progress, state.activity or state.status)
        for folder, _, state in store.readable_runs()
        if state.status in ACTIVE
    }


@st.fragment(run_every=2)
def _jobs(names: set[str]) -> None:
    """Progress bars that move by themselves. When a job ends, the page is drawn again."""
    with showing_errors():
        tend_queues()
    active = _active()
    if active.keys() != names:
        st.rerun()
    for name, (progress, activity) in active.items():
        st.progress(progress, f"{code(name)} {prose(activity)}")


@contextmanager
def page(title: str, lead: str) -> Iterator[None]:
    """Every page's script runs inside this."""
    st.set_page_config(
        f"{title} · KGC Explorer" if title in PAGES else title,
        "🕸️",
        layout="wide",
        initial_sidebar_state=230,
    )
    st.html(_STYLE)
    with st.sidebar:
        for name in PAGES:
            link(name)
    st.header(title, anchor=False)
    st.markdown(lead)
    with showing_errors():
        tend_queues()
    with showing_errors(), suppress(PageEnds):
        yield
    if active := _active():
        with st.sidebar:
            st.caption("Jobs")
            _jobs(set(active))
