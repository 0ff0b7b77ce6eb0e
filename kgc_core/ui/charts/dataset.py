"""What a graph looks like."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from kgc_core.data.statistics import CATEGORIES, MANY
from kgc_core.ui.charts.style import BLUE, GREY, ORANGE, PALETTE, styled
from kgc_core.ui.text import chart_text

_DECADES = {"type": "log", "dtick": 1}


def category_shares(categories: pd.DataFrame) -> go.Figure:
    bars = [
        go.Bar(
            name=name,
            x=categories["category"],
            y=categories[column] / categories[column].sum(),
            text=[f"{count:,}" for count in categories[column]],
            textposition="outside",
            cliponaxis=False,
            marker_color=colour,
            hovertemplate="%{text} (%{y:.1%})",
        )
        for name, column, colour in [
            ("Relations", "relations", BLUE),
            ("Test facts", "test", ORANGE),
        ]
    ]
    axes = {"xaxis": {"type": "category", "title": "Category"}, "yaxis": {"tickformat": ".0%"}}
    return styled(go.Figure(bars), 320, **axes)


def cardinalities(relations: pd.DataFrame) -> go.Figure:
    figure = go.Figure()
    for category, colour in zip(CATEGORIES, PALETTE, strict=False):
        group = relations[relations["category"] == category]
        figure.add_scatter(
            name=category,
            x=group["tails_per_head"],
            y=group["heads_per_tail"],
            text=chart_text(group["name"]),
            mode="markers",
            marker={"color": colour, "size": 12 if len(relations) < 50 else 7, "opacity": 0.8},
            hovertemplate="%{text}<br>%{x:.2f} tails per head<br>%{y:.2f} heads per tail",
        )
    boundary = {"color": GREY, "dash": "dot", "width": 1}
    figure.add_vline(MANY, line=boundary).add_hline(MANY, line=boundary)

    def axis(column: str) -> dict[str, object]:
        top = np.log10(max(10, relations[column].max())) + 0.15
        return {"title": column.replace("_", " ").capitalize(), "range": [-0.1, top], **_DECADES}

    return styled(figure, 320, xaxis=axis("tails_per_head"), yaxis=axis("heads_per_tail"))


def degrees(entities: pd.DataFrame) -> go.Figure:
    counts = entities.loc[entities["degree"] > 0, "degree"].value_counts()
    points = go.Scatter(
        x=counts.index,
        y=counts,
        mode="markers",
        marker_color=BLUE,
        hovertemplate="%{y:,} entities are in %{x:,} facts<extra></extra>",
    )
    xaxis = {"title": "Training facts an entity is in", **_DECADES}
    return styled(go.Figure(points), 320, xaxis=xaxis, yaxis={"title": "Entities", **_DECADES})
