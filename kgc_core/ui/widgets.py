"""Charts and tables, drawn the same way on every page. A `name` is also that of the download."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kgc_core.analysis.tables import WRITERS
from kgc_core.ui import url
from kgc_core.ui.charts.style import METRIC_NAMES
from kgc_core.ui.text import prose

MOST_ROWS = 2000
_HELP = {
    "mrr": "Mean of 1 / rank of the true answer. 1 is perfect.",
    "mr": "Mean rank of the true answer. Lower is better.",
    "hits@1": "Share of queries whose true answer comes first.",
    "hits@3": "Share of queries whose true answer is in the top 3.",
    "hits@10": "Share of queries whose true answer is in the top 10.",
}


def number(label: str, layout: str = "%.3f", help: str | None = None, **more: Any) -> Any:
    return st.column_config.NumberColumn(label, format=layout, help=help, **more)


def _plot(figure: go.Figure, name: str, tools: list[str], **more: Any) -> Any:
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage", *tools]],
        "toImageButtonOptions": {"filename": name, "scale": 2},
    }
    return st.plotly_chart(figure, config=config, alt=name.replace("-", " ").capitalize(), **more)


def chart(figure: go.Figure, name: str, on_click: Callable[[Any], None] | None = None) -> None:
    """`on_click` gets the `customdata` of the point that was clicked."""
    if on_click is None:
        _plot(figure, name, [])
        return
    clicks = st.session_state.get(f"clicks-{name}", 0)
    key = f"{name}-{clicks}"  # a new chart after each click, so that nothing stays selected

    def clicked() -> None:
        st.session_state[f"clicks-{name}"] = clicks + 1
        for point in st.session_state[key]["selection"]["points"][:1]:
            if "customdata" in point:
                on_click(point["customdata"])

    _plot(figure, name, [], key=key, on_select=clicked, selection_mode="points")


def wide(name: str) -> DeltaGenerator:
    """A place for a chart that a phone scrolls sideways, since it cannot be squeezed."""
    return st.container(key=f"wide-{name}")


def map_chart(figure: go.Figure, name: str, key: str | None) -> list[tuple[int, int]]:
    """A chart to zoom in. With a key, it returns the trace and index of each selected point."""
    if key is None:
        _plot(figure, name, ["orbitRotation", "pan3d", "zoom3d", "resetCameraDefault3d"])
        return []
    tools = ["lasso2d", "zoom2d", "pan2d", "resetScale2d"]
    event = _plot(figure, name, tools, key=key, on_select="rerun")
    return [(point["curve_number"], point["point_index"]) for point in event["selection"]["points"]]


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
    bounds = zip(table[f"{figure}_low"], table[f"{figure}_high"], strict=True)
    return [
        "" if pd.isna(low) else f"{low:,.{digits}f} to {high:,.{digits}f}" for low, high in bounds
    ]


def page_of(table: pd.DataFrame, rows: int, search: bool = False) -> pd.DataFrame:
    """One page of a long table, with the widgets that turn pages and find relations."""
    if len(table) <= rows:
        return table
    with st.container(horizontal=True, vertical_alignment="center"):
        if search:
            options: dict[str, Any] = {
                "type": "search",
                "label_visibility": "collapsed",
                "width": 220,
            }
            text = url.text(
                "Find", "find", resets=["page"], placeholder="Find a relation", **options
            )
            names = table.get("relation_name", table["relation"])
            table = table[names.str.contains(text.strip(), case=False, regex=False)]
        page = url.pager("page", max(1, -(-len(table) // rows)))
    return table[page * rows :][:rows]
