"""What a graph looks like. A click on a relation gives its id."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kgc_core.data.statistics import CATEGORIES, MANY
from kgc_core.ui.charts.style import BLUE, GREEN, GREY, ORANGE, PALETTE, RED, rows_axis, styled
from kgc_core.ui.text import chart_text
from kgc_core.words import counted

_LOG_AXIS = {"type": "log", "dtick": 1}


def _click_data(relations: pd.DataFrame) -> list[list[str]]:
    return [[relation] for relation in relations["relation"]]


def _share_bars(relations: pd.DataFrame, column: str, name: str, colour: str) -> go.Bar:
    """Return a bar for each relation, as long as its share in this column."""
    return go.Bar(
        name=name,
        x=relations[column],
        orientation="h",
        marker_color=colour,
        hovertext=chart_text(relations["name"]),
        customdata=_click_data(relations),
        hovertemplate="%{hovertext}: %{x:.1%}",
    )


def split_shares(relations: pd.DataFrame) -> go.Figure:
    """Return bars for each relation's share of train and of test, as in Miao's Figure 3."""
    bars = [
        _share_bars(relations, "train_share", "Train", GREEN),
        _share_bars(relations, "test_share", "Test", ORANGE),
    ]
    title = "Share of the split's facts"
    xaxis = {"title": title, "tickformat": ".0%", "rangemode": "tozero", "showgrid": True}
    yaxis = rows_axis(chart_text(relations["name"], 34)) | {"showspikes": False}
    layout = {"xaxis": xaxis, "yaxis": yaxis, "hovermode": "y unified"}
    return styled(go.Figure(bars), 110 + 27 * len(relations), **layout)


def _percent(share: float) -> str:
    """Return a bar's label, which is empty for a share of zero."""
    if share >= 0.01:
        return f"{share:.0%}"
    return "&lt;1%" if share > 0 else ""


def symmetry_and_leaks(relations: pd.DataFrame, name_width: int) -> go.Figure:
    """Return three panels of bars for each relation: symmetric, inverse and leaked facts."""
    panels = [
        ("symmetry", "Symmetric", BLUE),
        ("inverse_share", "Has an<br>inverse", GREEN),
        ("giveaway_share", "Test facts<br>given away", RED),
    ]
    titles = [title for _, title, _ in panels]
    figure = make_subplots(1, 3, shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.03)
    for panel, (column, title, colour) in enumerate(panels, 1):
        bars = _share_bars(relations, column, title, colour)
        shares = [_percent(share) for share in relations[column]]
        bars.update(text=shares, textposition="auto", textangle=0, constraintext="none")
        figure.add_trace(bars.update(cliponaxis=False), 1, panel)
    figure.update_annotations(font_size=13)
    figure.update_xaxes(range=[0, 1], showticklabels=False, showgrid=False)
    figure.update_yaxes(rows_axis(chart_text(relations["name"], name_width)) | {"showgrid": True})
    return styled(figure, 80 + 30 * len(relations), showlegend=False, margin={"t": 70})


def category_shares(categories: pd.DataFrame) -> go.Figure:
    """Return bars for each category's share of relations, training facts and test facts."""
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
    """Return a dot for each relation: its heads per tail against its tails per head."""
    figure = go.Figure()
    for category, colour in zip(CATEGORIES, PALETTE, strict=False):
        group = relations[relations["category"] == category]
        figure.add_scatter(
            name=category,
            x=group["tails_per_head"],
            y=group["heads_per_tail"],
            text=chart_text(group["name"]),
            customdata=_click_data(group),
            mode="markers",
            marker={"color": colour, "size": 14 if len(relations) < 50 else 8, "opacity": 0.8},
            hovertemplate="%{text}<br>%{x:.2f} tails per head<br>%{y:.2f} heads per tail",
        )
    boundary = {"color": GREY, "dash": "dot", "width": 1}
    figure.add_vline(MANY, line=boundary).add_hline(MANY, line=boundary)

    def axis(column: str) -> dict[str, object]:
        top = np.log10(max(10, relations[column].max())) + 0.15
        return {"title": column.replace("_", " ").capitalize(), "range": [-0.1, top], **_LOG_AXIS}

    return styled(figure, 320, xaxis=axis("tails_per_head"), yaxis=axis("heads_per_tail"))


def degrees(entities: pd.DataFrame) -> go.Figure:
    """Return the degree distribution on log axes. A click gives the degree."""
    counts = entities.loc[entities["degree"] > 0, "degree"].value_counts()
    points = go.Scatter(
        x=counts.index,
        y=counts,
        mode="markers",
        marker={"color": BLUE, "size": 9},
        customdata=[[str(degree)] for degree in counts.index],
        hovertext=[
            f"{counted(count, 'entity is', 'entities are')} in {counted(degree, 'fact')}"
            for degree, count in zip(counts.index, counts, strict=True)
        ],
        hoverinfo="text",
    )
    xaxis = {"title": "Training facts an entity is in", **_LOG_AXIS}
    return styled(go.Figure(points), 380, xaxis=xaxis, yaxis={"title": "Entities", **_LOG_AXIS})
