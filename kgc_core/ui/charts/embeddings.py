"""Vectors on a plane, or in space."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import FAINT, PALETTE, styled
from kgc_core.ui.text import chart_text

MAX_SVG_POINTS = 5000
MAX_LABELLED_POINTS = 30

Layer = tuple[str, pd.DataFrame, dict[str, Any]]  # a name, its points, and their marker


def _layers(points: pd.DataFrame, colour_by: str) -> list[Layer]:
    """Return a layer for each type or cluster, or one on a colour scale of degree or error."""
    if colour_by in ("type", "cluster"):
        kinds = points[colour_by].value_counts().index
        order = kinds.sort_values() if colour_by == "cluster" else kinds
        return [
            (str(kind), points[points[colour_by] == kind], {"color": colour})
            for kind, colour in zip(order, cycle(PALETTE))
        ]
    known = points.dropna(subset=colour_by).sort_values(colour_by)
    scale: dict[str, Any]
    if colour_by == "degree":
        shade = np.log10(known["degree"].clip(lower=1))
        ticks = {"tickvals": list(range(5)), "ticktext": [f"{10**power:,}" for power in range(5)]}
        scale = {"colorbar": {"title": "Facts", **ticks}}
    else:
        shade = known["error"]
        scale = {"colorbar": {"title": "1 - MRR"}, "cmin": 0, "cmax": 1}
    viridis = ["#3B528B", "#21918C", "#5EC962", "#E8D21D"]  # without its ends, for both themes
    marker = {"color": np.asarray(shade, np.float32), "colorscale": viridis, **scale}
    layers: list[Layer] = []
    untested = points.drop(known.index)
    if len(untested):
        layers.append(("No test query", untested, {"color": FAINT}))
    layers.append(("", known, marker))
    return layers


def _marker_size(count: int) -> int:
    if count < 300:
        return 12
    return 6 if count <= MAX_SVG_POINTS else 3


def vector_map(
    points: pd.DataFrame, colour_by: str, marked: int, answers: Sequence[int]
) -> tuple[go.Figure, list[pd.Index]]:
    """Return a scatter plot of the points, and the rows of each of its traces.

    `points` has x, y, perhaps z, name and the column to colour by. The row `marked` gets an arrow,
    and the `answers` get rings.
    """
    axes = [axis for axis in "xyz" if axis in points]
    is_3d = len(axes) == 3
    if is_3d:
        trace = go.Scatter3d
    elif len(points) <= MAX_SVG_POINTS:
        trace = go.Scatter
    else:
        trace = go.Scattergl
    size = _marker_size(len(points))
    labelled = len(points) <= MAX_LABELLED_POINTS
    clipping = {"cliponaxis": False} if labelled and not is_3d else {}
    layers = _layers(points, colour_by)
    if len(answers):
        ring = {"symbol": "circle-open", "size": size + 10, "color": "#E0218A", "line_width": 3}
        layers.append(("Top answers", points.loc[list(answers)], ring | {"opacity": 1}))
    figure = go.Figure()
    for name, rows, marker in layers:
        marker = {"size": size, "opacity": 0.8, **marker}
        marker["size"] /= 2 if is_3d else 1  # Plotly draws them larger in 3D
        figure.add_trace(
            trace(
                name=chart_text([name])[0],
                showlegend=bool(name),
                **{axis: rows[axis].to_numpy() for axis in axes},
                text=np.array(chart_text(rows["name"], 60), dtype=object),
                mode="markers+text" if labelled else "markers",
                textposition="top center",
                marker=marker,
                hoverinfo="text",
                **clipping,
            )
        )
    pointer = {
        **{axis: float(points[axis][marked]) for axis in axes},
        "text": "" if labelled else chart_text([points["name"][marked]], 40)[0],
        "font": {"color": "black"},
        "bgcolor": "white",
        "bordercolor": "gray",
        "arrowcolor": "gray",
        "ax": 50,
        "ay": 50 if labelled else -50,
    }
    sides = 40 if labelled else 10
    styled(figure, 480, legend_itemsizing="constant", margin={"l": sides, "r": sides})
    if is_3d:
        bare = {f"{axis}axis": {"showticklabels": False, "title": ""} for axis in axes}
        figure.update_layout(scene=bare | {"annotations": [pointer], "aspectmode": "cube"})
    else:
        hidden = {"visible": False, "fixedrange": False}
        figure.update_layout(xaxis=hidden, yaxis=hidden, annotations=[pointer], dragmode="lasso")
    return figure, [rows.index for _, rows, _ in layers]
