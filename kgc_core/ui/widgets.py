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
from kgc_core.ui.charts.style import METRIC_NAMES, widen_click_targets
from kgc_core.ui.text import code, escape_markdown

MAX_ROWS = 2000
_ROW_PIXELS = 35
_BORDER_PIXELS = 3
_POINTER_SCRIPT = Path(__file__).with_name("pointer.js").read_text("utf-8")
_HELP = {
    "mrr": "Mean of 1 / rank of the true answer. 1 is perfect.",
    "mr": "Mean rank of the true answer. Lower is better.",
    "hits@1": "Share of queries whose true answer comes first.",
    "hits@3": "Share of queries whose true answer is in the top 3.",
    "hits@10": "Share of queries whose true answer is in the top 10.",
}


def number_column(
    label: str, number_format: str = "%.3f", help: str | None = None, **kwargs: Any
) -> Any:
    """Return the configuration of a table's column of numbers."""
    return st.column_config.NumberColumn(label, format=number_format, help=help, **kwargs)


def plot(figure: go.Figure, name: str, tools: list[str], **kwargs: Any) -> None:
    """Draw a figure with a download button and these tools. Keywords go to `st.plotly_chart`."""
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage", *tools]],
        "toImageButtonOptions": {"filename": name, "scale": 2},
    }
    st.plotly_chart(figure, config=config, alt=name.replace("-", " ").capitalize(), **kwargs)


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
            widen_click_targets(figure)
            plot(figure, name, [], key=key, on_select=clicked, selection_mode="points")


def responsive_chart(
    wide: go.Figure, narrow: go.Figure, name: str, on_click: Callable[[Any], None]
) -> None:
    """Draw whichever of two forms of a chart suits the width that it gets in the browser."""
    with st.container(gap=None, key=f"by-width-{name}"):
        chart(wide, name, on_click)
        chart(narrow, f"{name}-narrow", on_click)


def scrollable(name: str) -> DeltaGenerator:
    """Return a container for a chart that a phone scrolls sideways, and does not squeeze."""
    return st.container(key=f"wide-{name}")


def _column_config(frame: pd.DataFrame) -> dict[str, Any]:
    """Return a default title and number format for each column."""
    config: dict[str, Any] = {name: name.replace("_", " ").capitalize() for name in frame.columns}
    for name in frame.select_dtypes("number").columns:
        is_float = frame[name].dtype.kind == "f"
        config[name] = number_column(config[name], "%.3f" if is_float else "localized")
    config |= {
        name: number_column(label, "%.1f" if name == "mr" else "%.3f", _HELP[name])
        for name, label in METRIC_NAMES.items()
    }
    tie_rate = "Share of queries whose answer ties with a wrong one."
    seconds = "For training and ranking, without any warm start, on the computer that ran it."
    return config | {
        "tie_rate": number_column("Tie rate", "percent", tie_rate),
        "seconds": number_column("Seconds", "%.0f", seconds),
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
    """Draw a whole table of text. Long cells wrap, though never within "0.4 / 12 / 0.5"."""
    cells = frame.map(
        lambda cell: escape_markdown(cell.replace("`", "").replace(" / ", "\xa0/\xa0"))
    )
    with st.container(gap=None, key=f"text-table-{name}", horizontal_alignment="right"):
        st.table(cells, hide_index=True)
        _download("CSV", frame, name)


def table_height(rows: int) -> int:
    """Return the height in pixels of a table with a header and this many rows."""
    return _ROW_PIXELS * (rows + 1) + _BORDER_PIXELS


def table(
    frame: pd.DataFrame,
    name: str,
    /,
    rows: int = 10,
    clickable: bool = False,
    download: pd.DataFrame | None = None,
    **columns: Any,
) -> int | None:
    """Draw a table `rows` high, with a CSV button. Return the index of a row just clicked.

    Keywords configure columns, and metrics are known already.
    """
    clicks = st.session_state.get(f"clicks-{name}", 0)
    selection: dict[str, Any] = {}
    if clickable:
        key = f"{name}-{clicks}"  # a new table after each click, so that nothing stays selected
        selection = {"key": key, "on_select": "rerun", "selection_mode": "single-cell"}
    with st.container(gap=None, key=f"table-{name}", horizontal_alignment="right"):
        event: Any = st.dataframe(
            frame[:MAX_ROWS],
            hide_index=True,
            height=table_height(min(rows, max(1, len(frame)))),
            column_config=_column_config(frame) | columns,
            placeholder="",
            **selection,
        )
        label = "CSV" if len(frame) <= MAX_ROWS else f"All {len(frame):,} rows as CSV"
        _download(label, frame if download is None else download, name)
    if not (clickable and event["selection"]["cells"]):
        return None
    st.session_state[f"clicks-{name}"] = clicks + 1
    return int(event["selection"]["cells"][0][0])


def metric_choice() -> str:
    """Draw a choice of metric, and return its id."""
    return url.choice("Metric", "metric", METRIC_NAMES)


def interval_text(table: pd.DataFrame, column: str, digits: int = 3) -> list[str]:
    """Return each row's interval for this column as "low to high", or "" if it has none."""
    texts = []
    for low, high in zip(table[f"{column}_low"], table[f"{column}_high"], strict=True):
        number_format = f"z,.{decimals_for(low, high, digits)}f"
        texts.append("" if pd.isna(low) else f"{low:{number_format}} to {high:{number_format}}")
    return texts


def _filter_by_relation(table: pd.DataFrame) -> pd.DataFrame:
    """Draw a search box, and return the rows whose relation contains its text."""
    style: dict[str, Any] = {"type": "search", "label_visibility": "collapsed", "width": 220}
    text = url.text("Find", "find", resets=["page"], placeholder="Find a relation", **style).strip()
    names = table.get("relation_name", table["relation"])
    found = table[names.str.contains(text, case=False, regex=False)]
    if found.empty:
        st.info(f"No tested relation has {code(text)} in its name.")
    return found


def paginate(table: pd.DataFrame, rows: int, search: bool = False) -> pd.DataFrame:
    """Draw the widgets that turn pages and find relations, and return the open page's rows."""
    if len(table) <= rows:
        return table
    with st.container(horizontal=True, vertical_alignment="center"):
        if search:
            table = _filter_by_relation(table)
        page = url.pager("page", max(1, math.ceil(len(table) / rows)))
    return table[page * rows :][:rows]
