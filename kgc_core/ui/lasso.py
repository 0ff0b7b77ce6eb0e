"""A map on which points are selected with a lasso, which stays while the points do.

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
    points: str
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


def chart(figure: go.Figure, layers: Sequence[pd.Index], points: str, look: str) -> list[int]:
    """Draw the map, and return the rows inside the lasso. `layers` has the rows of each trace.

    `points` is a text that changes when the points move, and `look` when anything else does.
    """
    lasso = st.session_state.get("lasso")
    if lasso is None or lasso.points != points:
        lasso = st.session_state["lasso"] = _Lasso(points)
    key = f"map-{points}-{look}-{st.session_state.get('lassos-cleared', 0)}"
    if key != lasso.key or key not in st.session_state:
        lasso.key, lasso.restored = key, lasso.outlines
    for path in lasso.restored:
        figure.add_selection(type="path", path=path)

    def selected() -> None:
        if key != lasso.key:
            return  # a late request has brought an earlier chart's selection
        selection: dict[str, Any] = st.session_state[key]["selection"]
        rows = {layers[p["curve_number"]][p["point_index"]] for p in selection["points"]}
        lasso.rows = sorted(rows)
        lasso.outlines = [_svg_path(outline) for outline in selection["lasso"]]

    tools = ["lasso2d", "zoom2d", "pan2d", "resetScale2d"]
    widgets.plot(figure, "map", tools, key=key, on_select=selected)
    return lasso.rows
