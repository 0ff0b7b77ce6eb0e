"""What a graph looks like. A click on a relation gives its id."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from kgc_core.data.statistics import CATEGORIES, MANY
from kgc_core.ui.charts.style import BLUE, GREEN, GREY, ORANGE, PALETTE, RED, rows_axis, styled
from kgc_core.ui.text import chart_text

_DECADES = {"type": "log", "dtick": 1}


def _clicks(relations: pd.DataFrame) -> list[list[str]]:
    return [[relation] for relation in relations["relation"]]


def _shares_by_relation(
    relations: pd.DataFrame, series: dict[str, tuple[str, str]], title: str
) -> go.Figure:
    """A group of bars for each row; `series` gives each column's name and colour."""
    bars = [
        go.Bar(
            name=name,
            x=relations[column],
            orientation="h",
            marker_color=colour,
            text=chart_text(relations["name"]),
            textposition="none",
            customdata=_clicks(relations),
            hovertemplate="%{text}: %{x:.1%}",
        )
        for column, (name, colour) in series.items()
    ]
    xaxis = {"title": title, "tickformat": ".0%", "rangemode": "tozero", "showgrid": True}
    yaxis = rows_axis(chart_text(relations["name"], 34))
    return styled(go.Figure(bars), 90 + 27 * len(relations), xaxis=xaxis, yaxis=yaxis)


def split_shares(relations: pd.DataFrame) -> go.Figure:
    """Miao's Figure 3."""
    series = {"train_share": ("Train", GREEN), "test_share": ("Test", ORANGE)}
    return _shares_by_relation(relations, series, "Share of the split's facts")


def mirrors(relations: pd.DataFrame) -> go.Figure:
    series = {
        "symmetry": ("Symmetric", BLUE),
        "inverse_share": ("Has an inverse", GREEN),
        "giveaway_share": ("Test facts given away", RED),
    }
    return _shares_by_relation(relations, series, "Share of the relation's facts")


def category_shares(categories: pd.DataFrame) -> go.Figure:
    bars = [
        go.Bar(
            name=name,
            x=categories["category"],
            y=categories[column] / categories[column].sum(),
            text=[f"{count:,}" for count in categories[column]],
            texttemplate="%{y:.0%}",
            textposition="outside",
            cliponaxis=False,
            marker_color=colour,
            hovertemplate="%{text} (%{y:.1%})",
        )
        for name, column, colour in [
            ("Relations", "relations", BLUE),
            ("Training facts", "train", GREEN),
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
            customdata=_clicks(group),
            mode="markers",
            marker={"color": colour, "size": 14 if len(relations) < 50 else 8, "opacity": 0.8},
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
        marker={"color": BLUE, "size": 9},
        customdata=[[str(degree)] for degree in counts.index],
        hovertemplate="%{y:,} entities are in %{x:,} facts<extra></extra>",
    )
    xaxis = {"title": "Training facts an entity is in", **_DECADES}
    return styled(go.Figure(points), 380, xaxis=xaxis, yaxis={"title": "Entities", **_DECADES})
