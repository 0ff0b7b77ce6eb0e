"""The filter-shape study."""

import pandas as pd
import plotly.graph_objects as go

from kgc_core.papers.filters import BETTER, WORSE
from kgc_core.ui.charts.comparison import heat_map, relation_rows
from kgc_core.ui.charts.style import (
    BLUE,
    DIVERGING,
    GREEN,
    GREY,
    METRIC_NAMES,
    ORANGE,
    digits,
    rows_axis,
    styled,
)

ROWS = 6


def shapes() -> go.Figure:
    """Return a diagram of three copies of a triple's matrix, each with one filter laid on it."""
    cells, labels = [], []
    for height, colour in enumerate([BLUE, ORANGE, GREEN], 1):
        left = 4 * (height - 1)
        for x, letter in enumerate("hrt", left):
            labels.append({"x": x + 0.5, "y": -0.5, "text": f"<i>{letter}</i>"})
            for row in range(ROWS):
                corners = {"x0": x, "x1": x + 1, "y0": row, "y1": row + 1}
                fill = colour if 1 <= row <= height else None
                cells.append(corners | {"line": {"color": GREY, "width": 1}, "fillcolor": fill})
        labels.append({"x": left + 1.5, "y": ROWS + 0.6, "text": f"{height}x3"})
    annotations = [label | {"showarrow": False} for label in labels]
    figure = go.Figure(layout={"shapes": cells, "annotations": annotations})
    xaxis = {"visible": False, "range": [-0.2, 11.2], "fixedrange": True}
    yaxis = {"visible": False, "range": [ROWS + 1.2, -1], "scaleanchor": "x", "fixedrange": True}
    return styled(figure, 200, xaxis=xaxis, yaxis=yaxis, margin={"t": 0, "b": 0})


def mixes(by_run: pd.DataFrame, metric: str) -> go.Figure:
    """Return a row for each mix, with a dot for each seed and a tick at their mean."""
    means = by_run.groupby("filters", sort=False)[metric].mean()
    seeds = go.Scatter(
        name="One seed, by its number",
        x=by_run[metric],
        y=means.index.get_indexer(pd.Index(by_run["filters"])),
        text=by_run["seed"],
        mode="markers+text",
        textfont={"color": "white", "size": 12},
        marker={"color": BLUE, "size": 19, "line": {"color": "white", "width": 1}},
        hovertemplate=f"Seed %{{text}}: %{{x:{digits(metric)}}}<extra></extra>",
    )
    ticks = go.Scatter(
        name="Mean",
        x=means,
        mode="markers",
        marker={"symbol": "line-ns", "size": 32, "line": {"color": ORANGE, "width": 4}},
        hoverinfo="skip",
    )
    yaxis = rows_axis(means.index.str.replace(" + ", "<br>+ ", n=1)) | {"showgrid": True}
    layout = {"xaxis_title": METRIC_NAMES[metric], "yaxis": yaxis}
    return styled(go.Figure([ticks, seeds]), 110 + 46 * len(means), **layout)


def differences(table: pd.DataFrame, metric: str, limit: int) -> go.Figure:
    """Return a heat map of the largest relations against the mixes. A star marks a clear gap."""
    largest = table.drop_duplicates("relation").nlargest(limit, "queries")
    values, verdicts = (
        table.pivot(index="relation", columns="filters", values=column).loc[
            largest["relation"], table["filters"].unique()
        ]
        for column in ("difference", "verdict")
    )
    text = values.map(lambda value: format(value, f"+z{digits(metric, 2)}"))
    text = text.mask(verdicts.isin([BETTER, WORSE]), "<b>" + text + " *</b>")
    shades = -values if metric == "mr" else values
    figure = heat_map(shades, relation_rows(largest), text, colorscale=DIVERGING, zmid=0)
    names = values.columns.str.replace(" + ", "<br>", regex=False)
    return figure.update_xaxes(ticktext=list(names), tickangle=0)
