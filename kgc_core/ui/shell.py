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
from kgc_core.jobs.submit import active_runs, recover_queues
from kgc_core.runs import store, sweeps
from kgc_core.ui import process, unlocking, url
from kgc_core.ui.server import settle_access
from kgc_core.ui.tab_state import Params
from kgc_core.ui.text import code, escape_markdown

PAGES = {
    "Home": ("app.py", ":material/home:"),
    "Import": ("pages/import_data.py", ":material/upload_file:"),
    "Dataset": ("pages/dataset.py", ":material/database:"),
    "Train": ("pages/train.py", ":material/model_training:"),
    "Compare": ("pages/compare.py", ":material/bar_chart:"),
    "Sweeps": ("pages/sweeps.py", ":material/tune:"),
    "Filter shapes": ("pages/filter_shapes.py", ":material/grid_view:"),
    "Query": ("pages/query.py", ":material/search:"),
    "Reasons": ("pages/reasons.py", ":material/account_tree:"),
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


class StopPage(Exception):
    """Raised by a page that has said why it has no more to show.

    Unlike `st.stop`, it lets the frame draw the rest of the sidebar.
    """


def _link_params(page: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return these parameters, or without any the page's last ones, with the present dataset."""
    dataset = None if page == "Home" else url.get("dataset")
    if not params:
        params = st.session_state.get("views", {}).get((page, dataset or "world"), {})
    return {"dataset": dataset, **params} if dataset else dict(params)


def _remember_view(name: str) -> None:
    """Store the page's parameters, so that a link to it returns to this view."""
    st.session_state.setdefault("views", {})[name, url.get("dataset") or "world"] = url.params()


def link(page: str, label: str | None = None, /, **params: Any) -> None:
    """Draw a link to another page. For another view of the same page, use `url.update`."""
    script, icon = PAGES[page]
    st.page_link(script, label=label or page, icon=icon, query_params=_link_params(page, params))


def go_to(page: str, /, **params: Any) -> None:
    """Go to another page, by having the browser click a hidden link.

    `st.switch_page` would put a wrong view in the browser's history.
    """
    with st.container(key="leaving"):
        link(page, **params)
        st.html(_FOLLOW_THE_LINK, unsafe_allow_javascript=True)


@contextmanager
def show_errors() -> Iterator[None]:
    """Show an expected error as a message, and go on after the block."""
    try:
        with plain_errors():
            yield
    except KgcError as error:
        st.error(escape_markdown(str(error)))


def explain_lock(action: str, if_read_only: str = "") -> None:
    """Tell a visitor why they cannot do this, and show the way in if there is one.

    The action completes "Only the owner can ...".
    """
    if access.read_only_mode():
        st.markdown(f":material/lock: This app is read-only, so it cannot {action}. {if_read_only}")
    else:
        _unlock_box(f"Only the app's owner can {action}. Is that you?", action, url.params())


def _unlock_box(text: str, key: str, params: Params) -> None:
    """Draw a message with an Unlock button, which leads to the view with these parameters."""
    with st.container(horizontal=True, vertical_alignment="center", border=True):
        st.markdown(f":material/lock: {text}", width="stretch")
        unlocking.button(key, params, type="primary")


def _link_warning(reasons: list[str]) -> None:
    """Say what did not fit. To a visitor, a private run looks like one that does not exist."""
    if access.locked() and _names_something_hidden(url.arrival_params()):
        text = (
            "This link names something that is private, or gone. "
            "If the app is yours, unlock it to see your own runs and datasets."
        )
        _unlock_box(text, "link", url.arrival_params())
    else:
        st.warning(f"This link is out of date. {' '.join(reasons)} The rest is shown below.")


def _names_something_hidden(params: Params) -> bool:
    """Return whether the parameters name a dataset, run or sweep that this browser cannot see."""
    runs = [folder.name for folder in store.all_folders()]
    sweep_names = list(sweeps.paths())
    visible = {
        "dataset": list(sources()),
        "run": runs,
        "study": runs,
        "sweep": sweep_names,
        "source": sweep_names,
    }
    return any(name not in visible[param] for param in visible for name in params.get(param, []))


@st.fragment(run_every=2)
def job_bars(names: list[str]) -> None:
    """Draw self-updating progress bars, and rerun the page when the jobs are no longer these."""
    with show_errors():
        recover_queues()
    active = active_runs()
    if list(active) != names:
        st.rerun()
    for name, state in active.items():
        st.progress(
            state.progress, f"{code(name)} {escape_markdown(state.activity or state.status)}"
        )


def _redraw_soon() -> None:
    """Draw the page again in a moment, when the user has seen what it says now."""
    drawn_at = time.monotonic()

    @st.fragment(run_every=2)
    def timer() -> None:
        if time.monotonic() > drawn_at + 1:
            st.rerun()

    timer()


def _heading(name: str, intro: str) -> None:
    """Draw the title, the popover with the page's formulas, and its opening sentences."""
    with st.container(
        horizontal=True, horizontal_alignment="distribute", vertical_alignment="center", key="title"
    ):
        st.header("KGC Explorer" if name == "Home" else name, anchor=False, width="content")
        with st.popover("How it works", icon=":material/function:"):
            script, _ = PAGES[name]
            st.markdown((_HERE / "notes" / f"{Path(script).stem}.md").read_text("utf-8"))
    st.markdown(intro)


def _menu(current_page: str) -> None:
    with st.sidebar.container(gap="xxsmall"):
        for name in PAGES:
            params = url.params() if name == current_page else {}
            link(name, **params)


def _lock_and_jobs(name: str, active_before: set[str]) -> None:
    """Draw whether the app is locked, and the progress of its jobs."""
    if access.read_only_mode():
        st.caption(":material/lock: Read-only")
    elif access.locked():
        about = "For the app's owner: train, import, and see your own runs."
        unlocking.button("menu", url.params(), help=about, width="stretch")
    active = active_runs()
    if name != "Home" and active:
        st.caption("Jobs")
        job_bars(list(active))
    if active_before - active.keys():  # a job has ended while the page was being drawn
        _redraw_soon()


@contextmanager
def page(name: str, intro: str) -> Iterator[None]:
    """Draw the frame around a page. Every page's script runs inside this."""
    process.configure()  # a deep link runs a page's script without app.py
    settle_access()
    st.set_page_config(f"{name} · KGC Explorer", "🕸️", layout="wide", initial_sidebar_state=210)
    st.html(_HERE / "style.css")
    script = PAGES[name][0]
    unlocking.handle_key_in_url(script)
    url.begin_page(name)
    _remember_view(name)  # here too, since the user may leave before the page is complete
    _menu(name)
    _heading(name, intro)
    warning_area = st.container(key="stale")
    active_before: set[str] = set()
    with show_errors():
        active_before = recover_queues()
    try:
        with show_errors(), suppress(StopPage):
            yield
    except Exception:  # but not Streamlit's own signals, after which the widgets stay on screen
        url.end_page()
        raise
    url.end_page()
    if reasons := url.warnings():
        with warning_area:
            _link_warning(reasons)
    _remember_view(name)
    with st.sidebar:
        _lock_and_jobs(name, active_before)
    unlocking.dialog_if_asked("" if name == "Home" else Path(script).stem)
