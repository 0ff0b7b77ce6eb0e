"""Charts and tables, drawn the same way on every page. A `name` is also that of the download."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kgc_core.results.comparison import decimals_for
from kgc_core.results.tables import WRITERS
from kgc_core.ui import url
from kgc_core.ui.charts.style import METRIC_NAMES, widen_targets
from kgc_core.ui.text import code, prose

MOST_ROWS = 2000
_POINTER_SCRIPT = Path(__file__).with_name("pointer.js").read_text("utf-8")
_HELP = {
    "mrr": "Mean of 1 / rank of the true answer. 1 is perfect.",
    "mr": "Mean rank of the true answer. Lower is better.",
    "hits@1": "Share of queries whose true answer comes first.",
    "hits@3": "Share of queries whose true answer is in the top 3.",
    "hits@10": "Share of queries whose true answer is in the top 10.",
}


def number(label: str, layout: str = "%.3f", help: str | None = None, **more: Any) -> Any:
    return st.column_config.NumberColumn(label, format=layout, help=help, **more)


def plot(figure: go.Figure, name: str, tools: list[str], **more: Any) -> None:
    """Draw a figure with a download button and these tools. Keywords go to `st.plotly_chart`."""
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage", *tools]],
        "toImageButtonOptions": {"filename": name, "scale": 2},
    }
    st.plotly_chart(figure, config=config, alt=name.replace("-", " ").capitalize(), **more)


def chart(figure: go.Figure, name: str, on_click: Callable[[Any], None] | None = None) -> None:
    """Draw a chart. `on_click` gets the `customdata` of the point that was clicked or tapped."""
    clicks = st.session_state.get(f"clicks-{name}", 0)
    key = f"{name}-{clicks}"  # a new chart after each click, so that nothing stays selected

    def clicked() -> None:
        if st.session_state.get(f"clicks-{name}", 0) != clicks:
            return  # a late request has brought the same click again
        st.session_state[f"clicks-{name}"] = clicks + 1
        points = st.session_state[key]["selection"]["points"]
        if on_click and points and "customdata" in points[0]:
            on_click(points[0]["customdata"])

    with st.container(gap=None, key=f"chart-{name}"):
        st.html(f"<script>{_POINTER_SCRIPT}</script>", unsafe_allow_javascript=True)
        if on_click is None:
            plot(figure, name, [])
        else:
            widen_targets(figure)
            plot(figure, name, [], key=key, on_select=clicked, selection_mode="points")


def chart_by_width(
    roomy: go.Figure, narrow: go.Figure, name: str, on_click: Callable[[Any], None]
) -> None:
    """Draw whichever of two forms of a chart suits the width that it gets in the browser."""
    with st.container(gap=None, key=f"by-width-{name}"):
        chart(roomy, name, on_click)
        chart(narrow, f"{name}-narrow", on_click)


def wide(name: str) -> DeltaGenerator:
    """A place for a chart that a phone scrolls sideways, since it cannot be squeezed."""
    return st.container(key=f"wide-{name}")


def _columns(frame: pd.DataFrame) -> dict[str, Any]:
    config: dict[str, Any] = {name: name.replace("_", " ").capitalize() for name in frame.columns}
    for name in frame.select_dtypes("number").columns:
        config[name] = number(
            config[name], "%.3f" if frame[name].dtype.kind == "f" else "localized"
        )
    config |= {
        name: number(label, "%.1f" if name == "mr" else "%.3f", _HELP[name])
        for name, label in METRIC_NAMES.items()
    }
    tie_rate = "Share of queries whose answer ties with a wrong one."
    seconds = "For training and ranking, without any warm start, on the computer that ran it."
    return config | {
        "tie_rate": number("Tie rate", "percent", tie_rate),
        "seconds": number("Seconds", "%.0f", seconds),
    }


def _download(label: str, frame: pd.DataFrame, name: str) -> None:
    st.download_button(
        label,
        lambda: WRITERS["csv"](frame),
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )


def text_table(frame: pd.DataFrame, name: str) -> None:
    """A table of text, shown whole: long cells wrap, though never within "0.4 / 12 / 0.5"."""
    cells = frame.map(lambda cell: prose(cell.replace("`", "").replace(" / ", "\xa0/\xa0")))
    with st.container(gap=None, key=f"text-table-{name}", horizontal_alignment="right"):
        st.table(cells, hide_index=True)
        _download("CSV", frame, name)


def table(
    frame: pd.DataFrame,
    name: str,
    /,
    rows: int = 10,
    clickable: bool = False,
    download: pd.DataFrame | None = None,
    **columns: Any,
) -> int | None:
    """At most `rows` rows high, with a CSV button. Returns the place of a row just clicked.

    Keywords configure columns, and metrics are known already.
    """
    clicks = st.session_state.get(f"clicks-{name}", 0)
    selecting = {"key": f"{name}-{clicks}", "on_select": "rerun", "selection_mode": "single-cell"}
    with st.container(gap=None, key=f"table-{name}", horizontal_alignment="right"):
        event: Any = st.dataframe(
            frame[:MOST_ROWS],
            hide_index=True,
            height=35 * (min(rows, max(1, len(frame))) + 1) + 3,
            column_config=_columns(frame) | columns,
            placeholder="",
            **selecting if clickable else {},  # type: ignore[call-overload]
        )
        label = "CSV" if len(frame) <= MOST_ROWS else f"All {len(frame):,} rows as CSV"
        _download(label, frame if download is None else download, name)
    if not (clickable and event["selection"]["cells"]):
        return None
    st.session_state[f"clicks-{name}"] = clicks + 1
    return int(event["selection"]["cells"][0][0])


def metric_choice() -> str:
    return url.choice("Metric", "metric", METRIC_NAMES)


def interval_text(table: pd.DataFrame, figure: str, digits: int = 3) -> list[str]:
    """Each row's interval for this figure, as "low to high", or an empty text if it has none."""
    texts = []
    for low, high in zip(table[f"{figure}_low"], table[f"{figure}_high"], strict=True):
        form = f"z,.{decimals_for(low, high, digits)}f"
        texts.append("" if pd.isna(low) else f"{low:{form}} to {high:{form}}")
    return texts


def _found(table: pd.DataFrame) -> pd.DataFrame:
    """The rows whose relation contains what is typed into a search box."""
    look: dict[str, Any] = {"type": "search", "label_visibility": "collapsed", "width": 220}
    text = url.text("Find", "find", resets=["page"], placeholder="Find a relation", **look).strip()
    names = table.get("relation_name", table["relation"])
    found = table[names.str.contains(text, case=False, regex=False)]
    if found.empty:
        st.info(f"No tested relation has {code(text)} in its name.")
    return found


def page_of(table: pd.DataFrame, rows: int, search: bool = False) -> pd.DataFrame:
    """One page of a long table, with the widgets that turn pages and find relations."""
    if len(table) <= rows:
        return table
    with st.container(horizontal=True, vertical_alignment="center"):
        if search:
            table = _found(table)
        page = url.pager("page", max(1, math.ceil(len(table) / rows)))
    return table[page * rows :][:rows]
