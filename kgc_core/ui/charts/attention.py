"""Attention weights. The tables come from `Run.explain` and `Neighbourhood`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kgc_core.ui.charts.style import (
    BLUE,
    FAINT,
    GREEN,
    GREY,
    PALETTE,
    RED,
    columns_axis,
    rows_axis,
    styled,
)
from kgc_core.ui.text import chart_text

#: In percentage points. The effects' axis reaches this far at least, so a tiny one looks tiny.
_MIN_EFFECT_MARGIN = 0.1


def neighbour_labels(table: pd.DataFrame) -> list[str]:
    """Return (relation, tail) if the entity is the head, else (head, relation), as Xie does."""
    parts = zip(table["name"], table["relation_name"], table["direction"], strict=True)
    layouts = {"in": "({0}, {1})", "out": "({1}, {0})", "": "{0}"}
    return [layouts[direction].format(name, relation) for name, relation, direction in parts]


def _chart_labels(table: pd.DataFrame, width: int = 20) -> list[str]:
    """Return `neighbour_labels` for a chart, with names and relations cut to `width`."""
    short = {column: chart_text(table[column], width) for column in ("name", "relation_name")}
    return neighbour_labels(table.assign(**short))


def weights(table: pd.DataFrame, colour: str = BLUE, limit: int = 10) -> go.Figure:
    """Return a bar chart of the largest weights of one attention."""
    top = table.head(limit)
    bars = go.Bar(
        x=top["weight"],
        orientation="h",
        marker_color=colour,
        texttemplate="%{x:.2~%}",
        textposition="auto",
        cliponaxis=False,
        hovertext=chart_text(neighbour_labels(top)),
        hoverinfo="text",
    )
    layout = {"xaxis": {"visible": False}, "yaxis": rows_axis(_chart_labels(top, 24))}
    return styled(go.Figure(bars), 30 + 30 * len(top), **layout)


def effects(table: pd.DataFrame, hidden: Sequence[int]) -> go.Figure:
    """Return each neighbour's weight beside its effect. A click gives the neighbour's index.

    Names stand above their bars, which leaves room for both panels on a phone.
    """
    titles = ["Weight", "Measured effect"]
    figure = make_subplots(1, 2, shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.04)
    is_hidden = table.index.isin(hidden)
    effect = 100 * table["effect"]
    shared = {
        "hovertext": chart_text(neighbour_labels(table)),
        "customdata": [[str(index)] for index in table.index],
        "marker_opacity": np.where(is_hidden, 0.35, 1).tolist(),
        "selected_marker_opacity": 1,  # with a list of opacities, Plotly fails on a click without
        "width": 0.36,
        "textposition": "outside",
        "textfont_size": 13,
        "constraintext": "none",
        "cliponaxis": False,
        "orientation": "h",
        "hoverinfo": "text",
    }
    is_zero = effect.round(2) == 0
    colours = np.select([is_zero, effect > 0], [GREY, GREEN], RED).tolist()
    numbers = effect.map("{:+.2f}".format).mask(is_zero, "0.00")
    weight_bars = go.Bar(x=table["weight"], marker_color=BLUE, texttemplate="%{x:.1%}", **shared)
    effect_bars = go.Bar(x=effect, marker_color=colours, text=numbers.tolist(), **shared)
    ends = go.Scatter(  # an effect of zero has no bar to see
        x=effect,
        mode="markers",
        marker={"symbol": "line-ns", "size": 11, "line": {"color": colours, "width": 3}},
        hoverinfo="skip",
    )
    figure.add_traces([weight_bars, effect_bars, ends], rows=1, cols=[1, 2, 2])
    for row, (label, struck) in enumerate(zip(_chart_labels(table, 24), is_hidden, strict=True)):
        text = f"<s>{label}</s> hidden" if struck else label
        position = {"xref": "paper", "x": 0, "xanchor": "left", "y": row - 0.42}
        figure.add_annotation(text=text, showarrow=False, borderpad=0, **position)
        figure.add_shape(
            type="line",
            xref="paper",
            x0=0,
            x1=1,
            y0=row + 0.32,
            y1=row + 0.32,
            line={"color": FAINT, "width": 1},
        )
    low, high = min(effect.min(), 0), max(effect.max(), 0)
    margin = max(0.6 * (high - low), _MIN_EFFECT_MARGIN)  # for the numbers beside the bars
    figure.update_xaxes(visible=False, range=[0, 1.4 * table["weight"].max()], col=1)
    figure.update_xaxes(visible=False, range=[low - margin, high + margin], col=2)
    figure.update_yaxes(visible=False, range=[len(table) - 0.6, -0.7])
    return styled(figure, 45 + 44 * len(table), showlegend=False, margin={"l": 0, "r": 0})


def order_by_relation(weights: pd.DataFrame, neighbours: pd.DataFrame) -> go.Figure:
    """Return a line for each neighbour: its rank by weight under each relation asked."""
    ranks = weights.loc[neighbours.index].rank(ascending=False, method="first")
    figure = go.Figure()
    for (index, row), name, colour in zip(
        ranks.iterrows(), _chart_labels(neighbours), PALETTE, strict=False
    ):
        figure.add_scatter(
            name=name,
            y=row,
            text=[f"{weight:.1%}" for weight in weights.loc[[index]].iloc[0]],
            line={"color": colour, "width": 3},
            marker_size=10,
            mode="lines+markers",
            hoverinfo="text+name",
        )
    xaxis = columns_axis(chart_text(weights.columns, 18))
    xaxis |= {"title": "Relation asked", "tickangle": -45}
    yaxis = rows_axis(str(rank) for rank in range(1, len(ranks) + 1))
    yaxis |= {"tickvals": list(range(1, len(ranks) + 1)), "range": [len(ranks) + 0.5, 0.5]}
    return styled(figure, 400, xaxis=xaxis, yaxis=yaxis | {"title": "Place by weight"})
