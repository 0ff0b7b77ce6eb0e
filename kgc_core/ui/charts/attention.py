"""Attention weights. The tables come from `Run.explain` and `Neighbourhood`."""

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kgc_core.ui.charts.style import (
    BLUE,
    GREEN,
    GREY,
    PALETTE,
    RED,
    columns_axis,
    rows_axis,
    styled,
)
from kgc_core.ui.text import chart_text


def neighbour_labels(table: pd.DataFrame) -> list[str]:
    """As in Xie's Table 5: (relation, tail) if the entity is the head, else (head, relation)."""
    parts = zip(table["name"], table["relation_name"], table["direction"], strict=True)
    layouts = {"in": "({0}, {1})", "out": "({1}, {0})", "": "{0}"}
    return [layouts[direction].format(name, relation) for name, relation, direction in parts]


def _rows(table: pd.DataFrame, width: int = 20) -> list[str]:
    short = {column: chart_text(table[column], width) for column in ("name", "relation_name")}
    return neighbour_labels(table.assign(**short))


def _bars(values: pd.Series, colour: object, layout: str, **more: object) -> go.Bar:
    labels = {"texttemplate": f"%{{x:{layout}}}", "textposition": "auto", "cliponaxis": False}
    return go.Bar(
        x=values, orientation="h", marker_color=colour, hoverinfo="text", **labels, **more
    )


def weights(table: pd.DataFrame, colour: str = BLUE, limit: int = 10) -> go.Figure:
    """The heaviest rows of one attention."""
    top = table.head(limit)
    bars = _bars(top["weight"], colour, ".2~%", hovertext=chart_text(neighbour_labels(top)))
    layout = {"xaxis": {"visible": False}, "yaxis": rows_axis(_rows(top, 24))}
    return styled(go.Figure(bars), 30 + 30 * len(top), **layout)


def effects(table: pd.DataFrame) -> go.Figure:
    """Each neighbour's weight beside its effect. A click gives the neighbour's place."""
    figure = make_subplots(1, 2, shared_yaxes=True, subplot_titles=["Weight", "Measured effect"])
    shared = {
        "hovertext": chart_text(neighbour_labels(table)),
        "customdata": [[str(place)] for place in table.index],
    }
    colours = [GREEN if effect >= 0 else RED for effect in table["effect"]]
    figure.add_trace(_bars(table["weight"], BLUE, ".1%", **shared), 1, 1)
    figure.add_trace(_bars(100 * table["effect"], colours, "+.2f", **shared), 1, 2)
    figure.update_xaxes(showticklabels=False, zeroline=True, zerolinecolor=GREY)
    figure.update_yaxes(rows_axis(_rows(table, 16)))
    return styled(
        figure, 50 + 30 * len(table), showlegend=False, uniformtext={"minsize": 13, "mode": "show"}
    )


def order_by_relation(weights: pd.DataFrame, neighbours: pd.DataFrame) -> go.Figure:
    """A line for each of these neighbours: its place by weight under each relation asked."""
    places = weights.loc[neighbours.index].rank(ascending=False, method="first")
    figure = go.Figure()
    for (place, row), name, colour in zip(
        places.iterrows(), _rows(neighbours), PALETTE, strict=False
    ):
        figure.add_scatter(
            name=name,
            y=row,
            text=[f"{weight:.1%}" for weight in weights.loc[[place]].iloc[0]],
            line={"color": colour, "width": 3},
            marker_size=10,
            mode="lines+markers",
            hoverinfo="text+name",
        )
    xaxis = columns_axis(chart_text(weights.columns, 18))
    xaxis |= {"title": "Relation asked", "tickangle": -45}
    yaxis = rows_axis(str(place + 1) for place in range(len(places)))
    yaxis |= {"tickvals": list(range(1, len(places) + 1)), "range": [len(places) + 0.5, 0.5]}
    return styled(figure, 400, xaxis=xaxis, yaxis=yaxis | {"title": "Place by weight"})
