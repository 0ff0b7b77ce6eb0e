"""The frame around every page: menu, title, formulas, running jobs, and plain errors."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import streamlit as st

from kgc_core import access
from kgc_core.data.catalogue import sources
from kgc_core.errors import KgcError, plain_errors
from kgc_core.jobs.submit import tend_queues, under_way
from kgc_core.runs import store, sweeps
from kgc_core.ui import unlocking, url
from kgc_core.ui.server import settle_access
from kgc_core.ui.tab_state import Params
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
    dataset = None if name == "Home" else url.get("dataset")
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


def why_locked(action: str, if_read_only: str = "") -> None:
    """Tell a visitor why they cannot do this, and show the way in if there is one.

    The action completes "Only the owner can ...".
    """
    if access.read_only_mode():
        st.markdown(f":material/lock: This app is read-only, so it cannot {action}. {if_read_only}")
    else:
        _way_in(f"Only the app's owner can {action}. Is that you?", action, url.params())


def _way_in(text: str, place: str, params: Params) -> None:
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.markdown(f":material/lock: {text}", width="stretch")
        unlocking.button(place, params, type="primary")


def _link_warning(reasons: list[str]) -> None:
    """Say what did not fit. To a visitor, a private run looks like one that does not exist."""
    if access.locked() and _names_something_hidden(url.link_followed()):
        text = (
            "This link names something that is private, or gone. "
            "If the app is yours, unlock it to see your own runs and datasets."
        )
        _way_in(text, "link", url.link_followed())
    else:
        st.warning(f"This link is out of date. {' '.join(reasons)} The rest is shown below.")


def _names_something_hidden(link: Params) -> bool:
    runs = [folder.name for folder in store.all_folders()]
    on_show = {"dataset": sources(), "run": runs, "study": runs}
    on_show |= dict.fromkeys(["sweep", "source"], sweeps.paths())
    return any(name not in on_show[param] for param in on_show for name in link.get(param, []))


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


def _redraw_soon() -> None:
    """Draw the page again in a moment, when the user has seen what it says now."""
    drawn = time.monotonic()

    @st.fragment(run_every=2)
    def timer() -> None:
        if time.monotonic() > drawn + 1:
            st.rerun()

    timer()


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
    script = PAGES[name][0]
    unlocking.take_key(script)
    url.enter(name)
    _remember(name)  # here too, since the user may leave before the page is complete
    with st.sidebar.container(gap="xxsmall"):
        for other in PAGES:
            link(other, **url.params() if other == name else {})
    _heading(name, lead)
    stale = st.container(key="stale")
    active_before: set[str] = set()
    with showing_errors():
        active_before = tend_queues()
    try:
        with showing_errors(), suppress(PageEnds):
            yield
    except Exception:  # but not Streamlit's own signals, after which the widgets stay on screen
        url.leave()
        raise
    url.leave()
    if reasons := url.warnings():
        with stale:
            _link_warning(reasons)
    _remember(name)
    with st.sidebar:
        if access.read_only_mode():
            st.caption(":material/lock: Read-only")
        elif access.locked():
            about = "For the app's owner: train, import, and see your own runs."
            unlocking.button("menu", url.params(), help=about, width="stretch")
        active = under_way()
        if name != "Home" and active:
            st.caption("Jobs")
            job_bars(list(active))
        if active_before - active.keys():  # a job has ended while the page was being drawn
            _redraw_soon()
    unlocking.dialog_if_asked("" if name == "Home" else Path(script).stem)
