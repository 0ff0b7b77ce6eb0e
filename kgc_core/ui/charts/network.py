"""Entities and the facts between them, drawn as a network."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import cycle
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import BLUE, FAINT, GREY, ORANGE, PALETTE, styled
from kgc_core.ui.text import chart_text, path_end

Places = Mapping[Hashable, np.ndarray]
_HIDDEN = {"visible": False}


def _arrows(
    pairs: Iterable[Any], places: Places, colour: str, width: float, dash: str, **more: Any
) -> go.Scatter:
    """Lines from source to target, each with an arrowhead on the way."""
    points: list[Any] = []
    for source, target in pairs:
        start, end = places[source], places[target]
        points += [start, 0.35 * start + 0.65 * end, end, (None, None)]
    x, y = zip(*points, strict=True)
    sizes = [0, 10 + 2 * width, 0, 0] * (len(points) // 4)
    marker = {
        "symbol": "arrow",
        "angleref": "previous",
        "size": sizes,
        "opacity": 1,
        "line_width": 0,
    }
    line = {"color": colour, "width": width, "dash": dash}
    return go.Scatter(
        x=x, y=y, mode="lines+markers", marker=marker, line=line, hoverinfo="skip", **more
    )


def _nodes(places: Places, texts: Iterable[str], colours: Any, **more: Any) -> go.Scatter:
    x, y = np.array(list(places.values())).T
    return go.Scatter(
        x=x,
        y=y,
        text=list(texts),
        mode="markers+text",
        textposition=np.where(y < -0.01, "bottom center", "top center"),
        marker={"size": 18, "color": colours},
        hoverinfo="text",
        cliponaxis=False,
        showlegend=False,
        **more,
    )


def neighbourhood(facts: pd.DataFrame, centre: str) -> go.Figure:
    """Facts, coloured by relation and dotted if held out. A click gives an entity's label."""
    graph = nx.Graph(zip(facts["head"], facts["tail"], strict=True))
    places = nx.kamada_kawai_layout(graph) if len(graph) > 1 else {centre: np.zeros(2)}
    figure = go.Figure()
    for relation, colour in zip(facts["relation"].value_counts().index, cycle(PALETTE)):
        of_relation = facts[facts["relation"] == relation]
        for place, (held_out, part) in enumerate(
            of_relation.groupby(of_relation["split"] != "train")
        ):
            pairs = zip(part["head"], part["tail"], strict=True)
            legend = {"name": chart_text([path_end(relation)], 36)[0], "showlegend": place == 0}
            dash = "dot" if held_out else "solid"
            figure.add_trace(
                _arrows(pairs, places, colour, 2, dash, legendgroup=relation, **legend)
            )
    names = [str(name) for name in places]
    texts = [
        f"<b>{t}</b>" if n == centre else t
        for n, t in zip(names, chart_text(names, 24), strict=True)
    ]
    colours = [ORANGE if name == centre else GREY for name in names]
    figure.add_trace(
        _nodes(places, texts, colours, hovertext=chart_text(names), customdata=[[n] for n in names])
    )
    margin = {"l": 50, "r": 50, "t": 20, "b": 20}
    legend_below = {"y": -0.05, "yanchor": "top", "tracegroupgap": 0}
    height = 430 + 10 * facts["relation"].nunique()  # the legend takes its room from the graph
    return styled(figure, height, xaxis=_HIDDEN, yaxis=_HIDDEN, margin=margin, legend=legend_below)


def attention(neighbours: pd.DataFrame, centre: str, hidden: Iterable[int] = ()) -> go.Figure:
    """Rows of `Neighbourhood.table` around the entity, each edge as thick as its weight is heavy.

    A click gives the neighbour's place.
    """
    ring = list(neighbours.index)
    angles = np.linspace(0, 2 * np.pi, len(ring), endpoint=False)  # clockwise from the top
    around = dict(zip(ring, np.column_stack([np.sin(angles), np.cos(angles)]), strict=True))
    places = around | {"centre": np.zeros(2)}
    heaviest, figure = neighbours["weight"].max(), go.Figure()
    off = neighbours.index.isin(list(hidden))
    for place, inward, weight, is_off in zip(
        ring, neighbours["direction"] == "in", neighbours["weight"], off, strict=True
    ):
        pair = (place, "centre") if inward else ("centre", place)
        look = (FAINT, 1.5, "dot") if is_off else (BLUE, 1 + 7 * weight / heaviest, "solid")
        figure.add_trace(_arrows([pair], places, *look, showlegend=False))
    weights = [
        "hidden" if o else f"{w:.1%}" for w, o in zip(neighbours["weight"], off, strict=True)
    ]

    def texts(width: int | None) -> list[str]:
        names, relations = (chart_text(neighbours[c], width) for c in ("name", "relation_name"))
        return [
            f"<b>{n}</b><br>{r} · {w}" for n, r, w in zip(names, relations, weights, strict=True)
        ]

    clicks = [[str(place)] for place in ring]
    colours = np.where(off, FAINT, BLUE).tolist()
    figure.add_trace(
        _nodes(
            around, texts(18), colours, hovertext=texts(None), customdata=clicks, textfont_size=13
        )
    )
    label = {
        "text": f"<b>{chart_text([centre], 24)[0]}</b>",
        "font_color": "black",
        "bgcolor": ORANGE,
    }
    figure.add_annotation(x=0, y=0, showarrow=False, borderpad=5, **label)
    axes = {axis: _HIDDEN | {"range": [-1.1, 1.1]} for axis in ("xaxis", "yaxis")}
    return styled(figure, 420, margin={"l": 60, "r": 60, "t": 36, "b": 36}, **axes)
