"""Entities and the facts between them, drawn as a network."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import cycle
from textwrap import wrap
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import BLUE, FAINT, GREY, ORANGE, PALETTE, styled
from kgc_core.ui.text import chart_text, path_ends

Positions = Mapping[Hashable, np.ndarray]
_HIDDEN_AXIS = {"visible": False}
_LEGEND_BELOW = {"y": -0.05, "yanchor": "top", "tracegroupgap": 0}


def _arrows(
    pairs: Iterable[Any], positions: Positions, colour: str, width: float, dash: str, **kwargs: Any
) -> go.Scatter:
    """Return lines from source to target, each with an arrowhead on the way."""
    points: list[Any] = []
    for source, target in pairs:
        start, end = positions[source], positions[target]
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
        x=x, y=y, mode="lines+markers", marker=marker, line=line, hoverinfo="skip", **kwargs
    )


def _nodes(positions: Positions, texts: Iterable[str], colours: Any, **kwargs: Any) -> go.Scatter:
    x, y = np.array(list(positions.values())).T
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
        **kwargs,
    )


def _column(count: int) -> np.ndarray:
    """Return points one below the other, to the right of the origin, with shape (count, 2)."""
    return np.column_stack([np.ones(count), (count - 1) / 2 - np.arange(count)])


def _fan_layout(count: int, left: float, right: float) -> dict[str, Any]:
    """Return hidden axes that hold a `_column` of this many points, from `left` to `right`."""
    reach = max(count / 2, 1)
    return {
        "xaxis": _HIDDEN_AXIS | {"range": [left, right]},
        "yaxis": _HIDDEN_AXIS | {"range": [-reach, reach]},
        "margin": {"l": 0, "r": 0, "t": 20, "b": 0},
    }


def _wrapped(name: str) -> str:
    """Return a name in a few short lines."""
    return "<br>".join(chart_text(wrap(name, 9, max_lines=4, placeholder="…")))


def _neighbourhood(facts: pd.DataFrame, centre: str, positions: Positions) -> go.Figure:
    """Return the facts as arrows, coloured by relation and dotted if held out."""
    figure = go.Figure()
    relations = facts["relation"].value_counts().index
    for relation, name, colour in zip(
        relations, chart_text(path_ends(relations), 36), cycle(PALETTE)
    ):
        of_relation = facts[facts["relation"] == relation]
        groups = of_relation.groupby(of_relation["split"] != "train")
        for number, (held_out, part) in enumerate(groups):
            pairs = zip(part["head"], part["tail"], strict=True)
            legend = {"name": name, "showlegend": number == 0}
            dash = "dot" if held_out else "solid"
            figure.add_trace(
                _arrows(pairs, positions, colour, 2, dash, legendgroup=relation, **legend)
            )
    names = [str(name) for name in positions]
    texts = [
        f"<b>{text}</b>" if name == centre else text
        for name, text in zip(names, chart_text(names, 24), strict=True)
    ]
    colours = [ORANGE if name == centre else GREY for name in names]
    figure.add_trace(
        _nodes(
            positions,
            texts,
            colours,
            hovertext=chart_text(names),
            customdata=[[name] for name in names],
        )
    )
    return figure


def neighbourhood(facts: pd.DataFrame, centre: str) -> go.Figure:
    """Return a graph of an entity's facts around it. A click gives an entity's label."""
    graph = nx.Graph(zip(facts["head"], facts["tail"], strict=True))
    positions = nx.kamada_kawai_layout(graph) if len(graph) > 1 else {centre: np.zeros(2)}
    figure = _neighbourhood(facts, centre, positions)
    margin = {"l": 50, "r": 50, "t": 20, "b": 20}
    height = 430 + 10 * facts["relation"].nunique()  # the legend takes its room from the graph
    return styled(
        figure, height, xaxis=_HIDDEN_AXIS, yaxis=_HIDDEN_AXIS, margin=margin, legend=_LEGEND_BELOW
    )


def neighbourhood_fan(facts: pd.DataFrame, centre: str) -> go.Figure:
    """Return `neighbourhood` for a narrow screen: the entity left, and a row a neighbour."""
    others = [
        name for name in pd.unique(facts[["head", "tail"]].to_numpy().ravel()) if name != centre
    ]
    positions = dict(zip(others, _column(len(others)), strict=True)) | {centre: np.zeros(2)}
    figure = _neighbourhood(facts, centre, positions)
    nodes = figure.data[-1]
    nodes.text = [*nodes.text[:-1], f"<b>{_wrapped(centre)}</b>"]
    nodes.textposition = ["middle right"] * len(others) + ["middle left"]
    height = 60 + 28 * max(len(others), 3) + 22 * facts["relation"].nunique()
    return styled(
        figure, height, legend=_LEGEND_BELOW, **_fan_layout(len(others), left=-1.1, right=3.2)
    )


def _attention(
    neighbours: pd.DataFrame, points: np.ndarray, texts: Iterable[str], centre: str
) -> go.Figure:
    """Return neighbours at points of shape (P, 2), with arrows to or from the origin."""
    around = dict(zip(neighbours.index, points, strict=True))
    positions = around | {"centre": np.zeros(2)}
    heaviest = neighbours["weight"].max()
    figure = go.Figure()
    for index, row in neighbours.iterrows():
        pair = (index, "centre") if row["direction"] == "in" else ("centre", index)
        if row["hidden"]:
            arrow = _arrows([pair], positions, FAINT, 1.5, "dot", showlegend=False)
        else:
            width = 1 + 7 * row["weight"] / heaviest
            arrow = _arrows([pair], positions, BLUE, width, "solid", showlegend=False)
        figure.add_trace(arrow)
    nodes = _nodes(
        around,
        texts,
        np.where(neighbours["hidden"], FAINT, BLUE).tolist(),
        hovertext=[
            f"<b>{name}</b><br>{relation} · {weight}"
            for name, relation, weight in _label_parts(neighbours, None, None)
        ],
        customdata=[[str(index)] for index in neighbours.index],
        textfont_size=13,
    )
    label = {"text": f"<b>{centre}</b>", "font_color": "black", "bgcolor": ORANGE, "borderpad": 5}
    return figure.add_trace(nodes).add_annotation(x=0, y=0, showarrow=False, **label)


def _label_parts(
    neighbours: pd.DataFrame, name_width: int | None, relation_width: int | None
) -> Iterable[tuple[str, str, str]]:
    """Return each neighbour's name, relation and weight as text."""
    weights = neighbours["weight"].map("{:.1%}".format).mask(neighbours["hidden"], "hidden")
    names = chart_text(neighbours["name"], name_width)
    relations = chart_text(neighbours["relation_name"], relation_width)
    return zip(names, relations, weights, strict=True)


def attention_ring(neighbours: pd.DataFrame, centre: str) -> go.Figure:
    """Return a ring of neighbours around the entity, with thick edges for large weights.

    The rows come from `Neighbourhood.table_without`. A click gives the neighbour's index.
    """
    angles = np.linspace(0, 2 * np.pi, len(neighbours), endpoint=False)  # clockwise from the top
    x = np.sign(np.sin(angles)) * np.abs(np.sin(angles)) ** 0.7  # labels are wider than tall
    points = np.column_stack([x, np.cos(angles)])
    texts = [
        f"<b>{name}</b> · {weight}<br>{relation}"
        for name, relation, weight in _label_parts(neighbours, 18, 24)
    ]
    figure = _attention(neighbours, points, texts, chart_text([centre], 24)[0])
    axes = {
        "xaxis": _HIDDEN_AXIS | {"range": [-1.35, 1.35]},
        "yaxis": _HIDDEN_AXIS | {"range": [-1.3, 1.3]},
    }
    return styled(figure, 440, margin={"l": 10, "r": 10, "t": 10, "b": 10}, **axes)


def attention_fan(neighbours: pd.DataFrame, centre: str) -> go.Figure:
    """Return `attention_ring` for a narrow screen: the entity left, and a row a neighbour."""
    count = len(neighbours)
    texts = [
        f" <b>{name}</b> · {weight}<br> {relation}"
        for name, relation, weight in _label_parts(neighbours, 22, 30)
    ]
    figure = _attention(neighbours, _column(count), texts, _wrapped(centre))
    figure.data[-1].textposition = "middle right"
    layout = _fan_layout(count, left=-0.5, right=3.5)
    return styled(figure, 20 + 44 * max(count, 2), hovermode="y", **layout)
