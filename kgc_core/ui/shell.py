"""The frame around every page: menu, title, formulas, running jobs, and plain errors."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import streamlit as st

from kgc_core import access
from kgc_core.errors import KgcError, plain_errors
from kgc_core.jobs.submit import tend_queues, under_way
from kgc_core.ui import url
from kgc_core.ui.server import settle_access
from kgc_core.ui.text import code, prose

PAGES = {
    "Home": ("app.py", ":material/home:"),
    "Import": ("pages/import_data.py", ":material/upload_file:"),
    "Dataset": ("pages/dataset.py", ":material/database:"),
    "Train": ("pages/train.py", ":material/model_training:"),
    "Compare": ("pages/compare.py", ":material/bar_chart:"),
    "Sweeps": ("pages/sweeps.py", ":material/tune:"),
    "Filter shapes": ("pages/filter_shapes.py", ":material/grid_view:"),
    "Query": ("pages/query.py", ":material/search:"),
    "Discover": ("pages/discover.py", ":material/lightbulb:"),
    "Attention": ("pages/attention.py", ":material/hub:"),
    "Embeddings": ("pages/embeddings.py", ":material/scatter_plot:"),
    "Ties": ("pages/ties.py", ":material/equal:"),
    "Papers": ("pages/papers.py", ":material/article:"),
}
_HERE = Path(__file__).parent
_FOLLOW_THE_LINK = """<script>{
  const waiting = setInterval(() => {
    const link = document.querySelector(".st-key-leaving a");
    if (link) { clearInterval(waiting); link.click(); }
  }, 20);
  setTimeout(() => clearInterval(waiting), 5000);
}</script>"""


class PageEnds(Exception):
    """The page has said why it has nothing more to show. Unlike st.stop, the frame goes on."""


def _view(name: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """These parameters on the present dataset; without any, the page as it was last left."""
    dataset = url.get("dataset")
    left_as = st.session_state.get("views", {}).get((name, dataset or "world"), {})
    return ({"dataset": dataset} if dataset else {}) | dict(params or left_as)


def _remember(name: str) -> None:
    st.session_state.setdefault("views", {})[name, url.get("dataset") or "world"] = url.params()


def link(page: str, label: str | None = None, /, **params: Any) -> None:
    """Draw a link to another page. For another view of the same page, use `url.put`."""
    script, icon = PAGES[page]
    st.page_link(script, label=label or page, icon=icon, query_params=_view(page, params))


def go_to(page: str, /, **params: Any) -> None:
    """Follow a hidden link. `st.switch_page` would put a wrong view in the browser's history."""
    with st.container(key="leaving"):
        link(page, **params)
        st.html(_FOLLOW_THE_LINK, unsafe_allow_javascript=True)


@contextmanager
def showing_errors() -> Iterator[None]:
    try:
        with plain_errors():
            yield
    except KgcError as error:
        st.error(prose(str(error)))


@st.fragment(run_every=2)
def job_bars(names: list[str]) -> None:
    """Progress bars that move by themselves. When a job ends, the page is drawn again."""
    with showing_errors():
        tend_queues()
    active = under_way()
    if list(active) != names:
        st.rerun()
    for name, state in active.items():
        st.progress(state.progress, f"{code(name)} {prose(state.activity or state.status)}")


def _heading(name: str, lead: str) -> None:
    with st.container(
        horizontal=True, horizontal_alignment="distribute", vertical_alignment="center", key="title"
    ):
        st.header("KGC Explorer" if name == "Home" else name, anchor=False, width="content")
        with st.popover("How it works", icon=":material/function:"):
            st.markdown(
                (_HERE / "notes" / Path(PAGES[name][0]).with_suffix(".md").name).read_text("utf-8")
            )
    st.markdown(lead)


@contextmanager
def page(name: str, lead: str) -> Iterator[None]:
    """Every page's script runs inside this."""
    settle_access()
    st.set_page_config(f"{name} · KGC Explorer", "🕸️", layout="wide", initial_sidebar_state=210)
    st.html(_HERE / "style.css")
    url.enter(name)
    _remember(name)  # here too, since the user may leave before the page is complete
    with st.sidebar.container(gap="xxsmall"):
        for other in PAGES:
            link(other, **url.params() if other == name else {})
    _heading(name, lead)
    stale = st.container(key="stale")
    with showing_errors():
        tend_queues()
    try:
        with showing_errors(), suppress(PageEnds):
            yield
    except Exception:  # but not Streamlit's own signals, after which the widgets stay on screen
        url.leave()
        raise
    url.leave()
    if reasons := url.warnings():
        stale.warning(f"This link is out of date. {' '.join(reasons)} The rest is shown below.")
    _remember(name)
    with st.sidebar:
        if access.read_only():
            st.caption(":material/lock: Read-only")
        if name != "Home" and (active := under_way()):
            st.caption("Jobs")
            job_bars(list(active))
