"""An embedding map with a lasso selection that lasts until the points move.

Streamlit makes a new chart of every changed figure, with nothing selected. So the selection is
kept in the session, and its outline is drawn into each new figure of the same points.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from kgc_core.ui import widgets


@dataclass
class _Lasso:
    """The selected rows and their outlines, as SVG paths, for one layout of the points."""

    layout_id: str
    rows: list[int] = field(default_factory=list)
    outlines: list[str] = field(default_factory=list)
    #: The chart on the screen, and the outlines that its figure began with.
    key: str = ""
    restored: list[str] = field(default_factory=list)


def _svg_path(outline: dict[str, list[float]]) -> str:
    corners = [f"{x},{y}" for x, y in zip(outline["x"], outline["y"], strict=True)]
    return f"M{'L'.join(corners)}Z"


def clear() -> None:
    """Forget the selection, and draw the map anew without it."""
    st.session_state.pop("lasso", None)
    st.session_state["lassos-cleared"] = st.session_state.get("lassos-cleared", 0) + 1


def chart(
    figure: go.Figure, trace_rows: Sequence[pd.Index], layout_id: str, style_id: str
) -> list[int]:
    """Draw the map, and return the rows inside the lasso. `trace_rows` has each trace's rows.

    `layout_id` must change when the points move, and `style_id` when anything else does.
    """
    lasso = st.session_state.get("lasso")
    if lasso is None or lasso.layout_id != layout_id:
        lasso = st.session_state["lasso"] = _Lasso(layout_id)
    key = f"map-{layout_id}-{style_id}-{st.session_state.get('lassos-cleared', 0)}"
    if key != lasso.key or key not in st.session_state:
        lasso.key = key
        lasso.restored = lasso.outlines
    for path in lasso.restored:
        figure.add_selection(type="path", path=path)

    def store_selection() -> None:
        if key != lasso.key:
            return  # a late request has brought an earlier chart's selection
        selection: dict[str, Any] = st.session_state[key]["selection"]
        rows = {
            trace_rows[point["curve_number"]][point["point_index"]] for point in selection["points"]
        }
        lasso.rows = sorted(rows)
        lasso.outlines = [_svg_path(outline) for outline in selection["lasso"]]

    tools = ["lasso2d", "zoom2d", "pan2d", "resetScale2d"]
    widgets.plot(figure, "map", tools, key=key, on_select=store_selection)
    return lasso.rows
