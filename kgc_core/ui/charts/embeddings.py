"""Vectors on a plane, or in space."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import FAINT, PALETTE, styled
from kgc_core.ui.text import chart_text

MOST_WITHOUT_WEBGL = 5000
MOST_WITH_LABELS = 30

Layer = tuple[str, pd.DataFrame, dict[str, Any]]  # a name, its points, and their marker


def _layers(points: pd.DataFrame, colour_by: str) -> list[Layer]:
    if colour_by in ("type", "cluster"):
        kinds = points[colour_by].value_counts().index
        order = kinds.sort_values() if colour_by == "cluster" else kinds
        return [
            (str(kind), points[points[colour_by] == kind], {"color": colour})
            for kind, colour in zip(order, cycle(PALETTE))
        ]
    known = points.dropna(subset=colour_by).sort_values(colour_by)
    if colour_by == "degree":
        shade = np.log10(known["degree"].clip(lower=1))
        ticks = {"tickvals": list(range(5)), "ticktext": [f"{10**power:,}" for power in range(5)]}
        scale = {"colorbar": {"title": "Facts", **ticks}}
    else:
        shade, scale = known["error"], {"colorbar": {"title": "1 - MRR"}, "cmin": 0, "cmax": 1}  # type: ignore[dict-item]
    viridis = ["#3B528B", "#21918C", "#5EC962", "#E8D21D"]  # without its ends, for both themes
    marker = {"color": np.asarray(shade, np.float32), "colorscale": viridis, **scale}
    untested = points.drop(known.index)
    return [("No test query", untested, {"color": FAINT})] * (len(untested) > 0) + [
        ("", known, marker)
    ]


def vector_map(
    points: pd.DataFrame, colour_by: str, marked: int, answers: Sequence[int]
) -> tuple[go.Figure, list[pd.Index]]:
    """`points` has x, y, perhaps z, name and the column to colour by.

    One row is pointed out, and the answers are ringed. Also returns each trace's rows.
    """
    axes, count = [axis for axis in "xyz" if axis in points], len(points)
    flat = go.Scatter if count <= MOST_WITHOUT_WEBGL else go.Scattergl
    trace = flat if len(axes) == 2 else go.Scatter3d
    size = 12 if count < 300 else 6 if count <= MOST_WITHOUT_WEBGL else 3
    layers, labelled = _layers(points, colour_by), count <= MOST_WITH_LABELS
    if len(answers):
        ring = {"symbol": "circle-open", "size": size + 10, "color": "#E0218A", "line_width": 3}
        layers.append(("Top answers", points.loc[list(answers)], ring | {"opacity": 1}))
    figure = go.Figure()
    for name, rows, marker in layers:
        marker = {"size": size, "opacity": 0.8, **marker}
        marker["size"] /= len(axes) - 1  # Plotly draws them larger in space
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
                **{"cliponaxis": False} if labelled and len(axes) == 2 else {},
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
    if len(axes) == 2:
        hidden = {"visible": False, "fixedrange": False}
        figure.update_layout(xaxis=hidden, yaxis=hidden, annotations=[pointer], dragmode="lasso")
    else:
        bare = {f"{axis}axis": {"showticklabels": False, "title": ""} for axis in axes}
        figure.update_layout(scene=bare | {"annotations": [pointer], "aspectmode": "cube"})
    return figure, [rows.index for _, rows, _ in layers]
