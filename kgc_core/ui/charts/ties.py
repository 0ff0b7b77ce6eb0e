"""Tied scores, and what the three rules make of them."""

import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import BLUE, GREEN, GREY, METRIC_NAMES, ORANGE, RED, digits, styled
from kgc_core.ui.text import chart_text

RULE_COLOURS = {"top": ORANGE, "random": BLUE, "bottom": GREEN}
_RULE_WORDS = {"top": "answer first", "random": "a fair draw", "bottom": "answer last"}
_LABELLED = {"textposition": "outside", "cliponaxis": False, "hoverinfo": "none"}


def rules(table: pd.DataFrame, metric: str, aids: str) -> go.Figure:
    """Return a bar for the metric under each tie rule."""
    bars = go.Bar(
        x=[f"<b>{rule}</b><br>{_RULE_WORDS[rule]}" for rule in table["rule"]],
        y=table[metric],
        marker_color=table["rule"].map(RULE_COLOURS),
        texttemplate=f"%{{y:{digits(metric)}}}",
        **_LABELLED,
    )
    return styled(go.Figure(bars), 280, yaxis_title=METRIC_NAMES[metric], xaxis_title=aids)


def per_query(table: pd.DataFrame) -> go.Figure:
    """Return a histogram of queries by their number of ties. A click gives an example query."""
    colours = [GREY] + [RED] * (len(table) - 1)
    bars = go.Bar(
        x=table["tied"],
        y=table["queries"],
        marker_color=colours,
        texttemplate="%{y:,}",
        customdata=[[row] for row in table["example"]],
        **_LABELLED,
    )
    xaxis = {"type": "category", "title": "Wrong candidates tied with the answer"}
    # A bar's whole column takes the click, since most bars are only a few pixels high.
    return styled(go.Figure(bars), 280, xaxis=xaxis, yaxis_title="Queries", hovermode="x")


def sorted_scores(profile: pd.DataFrame, whole: bool) -> go.Figure:
    """Return a query's scores, best first: unless `whole`, only down to its answer's plateau."""
    is_tied = profile["score"] == profile["answer_score"]
    ranks = profile["place"]
    worst_rank = ranks[profile["score"] >= profile["answer_score"]].to_numpy().max(initial=1)
    shown = profile if whole else profile[: max(30, int((ranks <= 3 * worst_rank).sum()))]
    figure = go.Figure()
    for name, rows, colour, width in [
        ("All candidates", shown, BLUE, 2),
        ("Level with the answer", profile[is_tied], RED, 6),
    ]:
        figure.add_scatter(
            name=name,
            x=rows["place"],
            y=rows["score"],
            text=chart_text(rows["name"]) if "name" in rows and len(rows) < 5000 else None,
            mode="lines" if len(rows) > 3 else "lines+markers",
            line={"color": colour, "width": width},
            marker_size=10,
        )
    return styled(figure, 340, xaxis_title="Place, best first", yaxis_title="Score")


def published(table: pd.DataFrame) -> go.Figure:
    """Return bars for each model's published MRR, and for Sun et al.'s under each tie rule."""
    series = {"published": GREY, **RULE_COLOURS}
    bars = [
        go.Bar(
            name="As published" if column == "published" else f"Sun et al., {column}",
            x=table["model"],
            y=table[column],
            marker_color=colour,
            marker_pattern_shape="/" if column == "published" else "",
            texttemplate="%{y:.3f}",
            textangle=-90,
            constraintext="none",
            **_LABELLED,
        )
        for column, colour in series.items()
    ]
    yaxis = {"title": "MRR, from the literature", "range": [0, 1.25 * table["published"].max()]}
    return styled(go.Figure(bars), 420, yaxis=yaxis)
