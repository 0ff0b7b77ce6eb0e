"""Attention weights. The tables come from `Run.explain`."""

import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import styled
from kgc_core.ui.text import chart_text


def weights(table: pd.DataFrame, entity: str, colour: str, limit: int = 10) -> go.Figure:
    """The heaviest rows of one attention; a neighbour is written as the fact that it is."""
    top = table.head(limit)
    names, relations = chart_text(top["name"], 30), chart_text(top["relation_name"], 26)
    own = chart_text([entity], 20)[0]
    layouts = {"in": "<b>{0}</b> · {1} · {2}", "out": "{2} · {1} · <b>{0}</b>", "": "{0}"}
    labels = [
        layouts[direction].format(name, relation, own)
        for name, relation, direction in zip(names, relations, top["direction"], strict=True)
    ]
    bars = go.Bar(
        x=top["weight"],
        orientation="h",
        marker_color=colour,
        texttemplate="%{x:.1%}" if top["weight"].min() >= 0.01 else "%{x:.2%}",
        textposition="outside",
        cliponaxis=False,
        hovertext=chart_text(top["name"]),
        hoverinfo="text",
    )
    yaxis = {"tickvals": list(range(len(top))), "ticktext": labels, "range": [limit - 0.5, -0.5]}
    xaxis = {"visible": False, "range": [0, 1.25 * top["weight"].max()]}
    return styled(go.Figure(bars), 32 * limit, xaxis=xaxis, yaxis=yaxis, margin={"t": 0})
