"""The filter-shape study."""

import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import BLUE, GREEN, GREY, METRIC_NAMES, ORANGE, styled

ROWS = 6


def shapes() -> go.Figure:
    """Three copies of a triple's matrix, each with one filter laid on it."""
    figure = go.Figure()
    for height, colour in enumerate([BLUE, ORANGE, GREEN], 1):
        left = 4 * (height - 1)
        for column, letter in enumerate("hrt"):
            figure.add_annotation(x=left + column + 0.5, y=-0.5, text=f"<i>{letter}</i>")
            for row in range(ROWS):
                figure.add_shape(
                    x0=left + column,
                    x1=left + column + 1,
                    y0=row,
                    y1=row + 1,
                    line={"color": GREY, "width": 1},
                    fillcolor=colour if 1 <= row <= height else None,
                )
        figure.add_annotation(x=left + 1.5, y=ROWS + 0.6, text=f"{height}x3")
    figure.update_annotations(showarrow=False)
    xaxis = {"visible": False, "range": [-0.2, 11.2], "fixedrange": True}
    yaxis = {"visible": False, "range": [ROWS + 1.2, -1], "scaleanchor": "x", "fixedrange": True}
    return styled(figure, 200, xaxis=xaxis, yaxis=yaxis, margin={"t": 0, "b": 0})


def mixes(results: pd.DataFrame, metric: str) -> go.Figure:
    """A bar for each mix's mean, and a dot for each of its runs."""
    means = results.groupby("filters", sort=False)[metric].mean()
    number = ",.0f" if metric == "mr" else ".3f"
    bars = go.Bar(
        y=means.index,
        x=means,
        orientation="h",
        marker_color=BLUE,
        texttemplate=f"%{{x:{number}}}",
        insidetextanchor="start",
        hoverinfo="skip",
    )
    dots = go.Scatter(
        y=results["filters"],
        x=results[metric],
        customdata=results["seed"],
        mode="markers",
        marker={"color": ORANGE, "size": 9},
        hovertemplate=f"Seed %{{customdata}}: %{{x:{number}}}<extra></extra>",
    )
    yaxis = {"type": "category", "autorange": "reversed"}
    height = 90 + 38 * len(means)
    figure = go.Figure([bars, dots])
    return styled(figure, height, showlegend=False, xaxis_title=METRIC_NAMES[metric], yaxis=yaxis)
