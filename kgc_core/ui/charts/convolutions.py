"""One triple inside a ConvKB model. Blue is above zero, and orange below."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kgc_core.inspection.convolutions import FilterBank
from kgc_core.ui.charts.style import BLUE, DIVERGING, GREY, ORANGE, RED, SEQUENTIAL, styled

_PARTS = ["h", "r", "t"]
_FRAME = {"mode": "lines", "line": {"color": RED, "width": 3}, "hoverinfo": "skip"}


def _signed_heat_map(
    values: np.ndarray, limit: float | None = None, **kwargs: Any
) -> dict[str, Any]:
    """Return a heat map trace coloured from -limit to limit, by default the largest magnitude."""
    limit = limit or float(np.abs(values).max()) or 1
    limits = {"zmin": -limit, "zmax": limit, "colorscale": DIVERGING, "showscale": False}
    return {
        "type": "heatmap",
        "z": values.tolist(),
        "hovertemplate": "%{z:.3f}<extra></extra>",
        **limits,
        **kwargs,
    }


def _outline(width: int, row: int, height: int, **kwargs: Any) -> dict[str, Any]:
    """Return a trace that frames `height` rows of a heat map, from the index `row` on."""
    left, right, top, bottom = -0.5, width - 0.5, row + 0.5, row + height + 0.5
    corners = {"x": [left, right, right, left, left], "y": [top, top, bottom, bottom, top]}
    return {"type": "scatter", **corners, **_FRAME, **kwargs}


def _moving_traces(
    matrix: np.ndarray, bank: FilterBank, index: int, row: int
) -> list[dict[str, Any]]:
    """Return the traces that change as the filter moves, with its window at this row."""
    weights = bank.filters[index]
    window = matrix[row : row + len(weights)]
    total = (window * weights).sum()
    bias = bank.biases[index]
    score_weight = bank.score_weights[row, index]
    lines = [
        f"Sum of products <b>{total:.3f}</b>",
        f"+ bias {bias:.3f} = <b>{total + bias:.3f}</b>",
        f"ReLU: feature <b>{bank.features[row, index]:.3f}</b>",
        f"× worth {score_weight:.3f} = <b>{bank.shares[row, index]:+z.3f}</b> of score",  # noqa: RUF001
    ]
    numbers: dict[str, Any] = {
        "texttemplate": "%{z:.3f}",
        "textfont": {"color": "black", "size": 14},
        "xgap": 2,
        "ygap": 2,
    }
    rows = f"Row {row + 1}" if len(weights) == 1 else f"Rows {row + 1} to {row + len(weights)}"
    text = {
        "type": "scatter",
        "mode": "text",
        "hoverinfo": "skip",
        "xaxis": "x6",
        "yaxis": "y6",
        "cliponaxis": False,
    }
    return [
        _outline(3, row, len(weights)),
        _outline(1, row, 1, xaxis="x2"),
        _signed_heat_map(window, np.abs(matrix).max(), xaxis="x3", yaxis="y3", **numbers),
        _signed_heat_map(weights, xaxis="x4", yaxis="y4", **numbers),
        _signed_heat_map(window * weights, xaxis="x5", yaxis="y5", **numbers),
        text
        | {
            "x": [0.5] * 7,
            "y": [1, 0.745, 0.49, 0.235, 0.165, 0.095, 0.025],
            "text": [f"{rows} of the matrix", "× the filter, cell by cell", "=", *lines],  # noqa: RUF001
        },
    ]


def sliding_filter(matrix: np.ndarray, bank: FilterBank, index: int, row: int) -> go.Figure:
    """Return the (dim, 3) matrix and a filter's feature map, with the arithmetic at one row.

    The figure's Play button moves that row down the matrix.
    """
    dims = len(matrix)
    positions = len(bank.features)
    fixed_traces = [
        _signed_heat_map(matrix, y0=1),
        {
            **_signed_heat_map(bank.features[:, [index]], y0=1, xaxis="x2"),
            "zmin": 0,
            "colorscale": SEQUENTIAL,
        },
    ]
    stride = math.ceil(positions / 100)  # a hundred frames at most
    frames = [
        {
            "data": _moving_traces(matrix, bank, index, position),
            "traces": list(range(2, 8)),
            "name": str(position),
        }
        for position in range(0, positions, stride)
    ]
    right = [0.42, 1]
    hidden_axis = {"visible": False}
    layout: dict[str, Any] = {
        "xaxis": {
            "domain": [0, 0.22],
            "side": "top",
            "tickvals": [0, 1, 2],
            "ticktext": _PARTS,
            "range": [-0.6, 2.6],
        },
        "xaxis2": {
            "domain": [0.27, 0.35],
            "side": "top",
            "tickvals": [0],
            "ticktext": ["map"],
            "range": [-0.6, 0.6],
        },
        "yaxis": {"range": [dims + 0.7, 0.3], "title": "Dimension", "showgrid": False},
        "xaxis6": hidden_axis | {"domain": right, "range": [0, 1], "anchor": "y6"},
        "yaxis6": hidden_axis | {"range": [0, 1], "anchor": "x6"},
    }
    for axis, top in zip((3, 4, 5), (0.965, 0.71, 0.455), strict=True):
        layout[f"xaxis{axis}"] = hidden_axis | {"domain": right, "anchor": f"y{axis}"}
        layout[f"yaxis{axis}"] = hidden_axis | {
            "domain": [top - 0.18, top],
            "autorange": "reversed",
            "anchor": f"x{axis}",
        }
    timing = {"frame": {"duration": 600}, "transition": {"duration": 0}, "fromcurrent": True}
    buttons = [
        {"label": "▶ Play", "method": "animate", "args": [None, timing]},
        {"label": "Pause", "method": "animate", "args": [[None], {"mode": "immediate"}]},
    ]
    menu = {"type": "buttons", "direction": "right", "buttons": buttons, "showactive": False}
    menu |= {
        "x": 0,
        "xanchor": "left",
        "y": -0.02,
        "yanchor": "top",
        "bgcolor": "#EAF2F8",
        "font": {"color": "black"},
    }
    figure = go.Figure(fixed_traces + _moving_traces(matrix, bank, index, row), layout, frames)
    return styled(figure, 420, showlegend=False, updatemenus=[menu], plot_bgcolor="rgba(0,0,0,0)")


def shares(parts: pd.Series, score: float) -> go.Figure:
    """Return a waterfall chart that adds each part in turn, from zero to the score."""
    steps = go.Waterfall(
        x=[*parts.index, "<b>score</b>"],
        y=[*parts, score],
        measure=["relative"] * len(parts) + ["total"],
        text=[f"{value:+.3f}" for value in (*parts, score)],
        textposition="outside",
        cliponaxis=False,
        increasing_marker_color=BLUE,
        decreasing_marker_color=ORANGE,
        totals_marker_color=GREY,
        connector_line_color=GREY,
        hoverinfo="skip",
    )
    return styled(go.Figure(steps), 230, yaxis_title="Share of the score")


def feature_maps(banks: Sequence[FilterBank], as_shares: bool) -> go.Figure:
    """Return a heat map for each filter shape, with a column for each filter."""
    maps = [bank.shares if as_shares else bank.features for bank in banks]
    widths = [max(2, values.shape[1]) for values in maps]
    titles = [f"{bank.shape} filters" for bank in banks]
    figure = make_subplots(
        1, len(maps), shared_yaxes=True, subplot_titles=titles, column_widths=widths
    )
    limit = max(float(np.abs(values).max()) for values in maps)
    for column, values in enumerate(maps, 1):
        heat = _signed_heat_map(values, limit, x0=1, y0=1, xgap=1)
        heat["hovertemplate"] = "Filter %{x}, row %{y}: %{z:.3f}<extra></extra>"
        figure.add_trace(heat, 1, column)
        figure.update_xaxes(
            title="Filter", dtick=math.ceil(values.shape[1] / 8), tick0=1, row=1, col=column
        )
    figure.update_yaxes(autorange="reversed", showgrid=False)
    return styled(figure, 400, yaxis_title="Row")


def activity(table: pd.DataFrame) -> go.Figure:
    """Return a bar for how often each filter is active. A click gives its shape and number."""
    bars = go.Bar(
        x=[table["shape"].tolist(), table["filter"].astype(str).tolist()],
        y=table["active"],
        text=np.where(table["dead"], "dead", ""),
        textposition="outside",
        textangle=-90,
        marker_color=BLUE,
        customdata=table[["shape", "filter"]].astype(str).to_numpy().tolist(),
        hovertemplate="%{y:.1%}<extra></extra>",
    )
    yaxis = {"title": "Places at which it is active", "tickformat": ".0%", "range": [0, 1]}
    return styled(go.Figure(bars), 300, yaxis=yaxis)


def pyramid(levels: Sequence[np.ndarray], marked: int) -> go.Figure:
    """Return the levels side by side, each as tall as it has rows. A click gives its number."""
    tallest, width = levels[0].shape
    pitch = 1.2 * width + 0.5
    figure = go.Figure()
    for number, level in enumerate(levels):
        left, top = number * pitch, (tallest - len(level)) / 2
        heat = _signed_heat_map(level, x0=left + 0.5, y0=top + 0.5) | {
            "hoverinfo": "skip",
            "hovertemplate": None,
        }
        outline = {"color": RED, "width": 3} if number == marked else {"color": GREY, "width": 1}
        figure.add_trace(heat).add_shape(
            x0=left, x1=left + width, y0=top, y1=top + len(level), line=outline
        )
    middles = [number * pitch + width / 2 for number in range(len(levels))]
    figure.add_bar(  # a heat map itself cannot be clicked
        x=middles,
        y=[tallest] * len(levels),
        opacity=0,
        customdata=[[str(number)] for number in range(len(levels))],
        hoverinfo="none",
    )
    names = [f"{number}<br><i>{len(level)}</i>" for number, level in enumerate(levels)]
    xaxis = {
        "tickvals": middles,
        "ticktext": names,
        "title": "Level, and its <i>rows</i>",
        "zeroline": False,
    }
    return styled(
        figure, 360, xaxis=xaxis, yaxis={"visible": False, "range": [tallest + 0.5, -0.5]}
    )


def level(values: np.ndarray) -> go.Figure:
    """Return a heat map of one level of the pyramid, whose values have shape (rows, channels)."""
    heat = _signed_heat_map(values, x0=1, y0=1, xgap=1, ygap=1) | {"showscale": True}
    yaxis = {
        "title": "Row",
        "autorange": "reversed",
        "dtick": math.ceil(len(values) / 8),
        "tick0": 1,
        "showgrid": False,
    }
    return styled(
        go.Figure([heat]), min(360, 130 + 30 * len(values)), xaxis_title="Channel", yaxis=yaxis
    )
