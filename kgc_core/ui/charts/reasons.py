"""The reasons for an answer: their facts as a graph, and their parts of the score as bars."""

from collections import Counter
from collections.abc import Mapping
from textwrap import wrap

import networkx as nx
import numpy as np
import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import BLUE, GREY, ORANGE, RED, rows_axis, styled
from kgc_core.ui.text import chart_text, path_ends

# A label is a pale box with black text, which reads the same in the light and the dark theme.
_ENTITY_BOX = {"bgcolor": "#CBE3F3", "font_color": "black", "borderpad": 5}
_END_BOX = _ENTITY_BOX | {"bgcolor": ORANGE}
_RELATION_BOX = {"bgcolor": "#F7F9FB", "font_color": "black", "font_size": 13, "borderpad": 1}
_SCORE = "+z.1f"


def _layout(facts: pd.DataFrame, given: str, answer: str) -> dict[str, np.ndarray]:
    """Return each entity's position: along the chains from 0 to 1, and across them in rows."""
    graph = nx.Graph(zip(facts["head"], facts["tail"], strict=True))
    graph.add_nodes_from([given, answer])
    between = [name for name in graph if name not in (given, answer)]
    steps = nx.shortest_path_length(graph.subgraph([given, *between]), given)
    depths = {name: steps.get(name, 1) for name in between}
    last = max(depths.values(), default=0) + 1
    depths |= {answer: last, given: 0}
    positions = {}
    for depth, layer in nx.utils.groups(depths).items():
        names = [name for name in depths if name in layer]
        for row, name in enumerate(names):
            positions[name] = np.array([depth / last, (len(names) - 1) / 2 - row])
    return positions


def _add_arrow(figure: go.Figure, points: np.ndarray, tip: int, colour: str, dash: str) -> None:
    """Add a line through points (P, 2), with an arrowhead at the one with the index `tip`."""
    sizes = [0] * len(points)
    sizes[tip] = 14
    figure.add_scatter(
        x=points[:, 0].tolist(),
        y=points[:, 1].tolist(),
        mode="lines+markers",
        line={"color": colour, "width": 2, "dash": dash},
        marker={
            "symbol": "arrow",
            "angleref": "previous",
            "size": sizes,
            "opacity": 1,
            "line_width": 0,
        },
        hoverinfo="skip",
    )


def _add_label(figure: go.Figure, point: np.ndarray, text: str, box: Mapping[str, object]) -> None:
    figure.add_annotation(x=point[0], y=point[1], text=text, showarrow=False, **box)


def _route(start: np.ndarray, end: np.ndarray, bend: float) -> tuple[np.ndarray, int, np.ndarray]:
    """Return a fact's points (4, 2), the index of its arrowhead, and the point for its label.

    The label is nearer to the end that is further from the middle row, where there is more room.
    """
    share = 0.5 + 0.13 * np.sign(abs(end[1]) - abs(start[1]))
    label = start + share * (end - start) + np.array([0, bend])
    if share > 0.5:
        return np.array([start, 0.3 * start + 0.7 * label, label, end]), 1, label
    return np.array([start, label, 0.45 * label + 0.55 * end, end]), 2, label


def chains(facts: pd.DataFrame, asked: tuple[str, str, str], side: str, narrow: bool) -> go.Figure:
    """Return facts as arrows between the given entity and the answer, with the asked fact dashed.

    `facts` has labels for head, relation and tail, and a `key`, which a click on a fact gives.
    The chains run from left to right, or downwards if they are long or the screen is `narrow`.
    """
    head, relation, tail = asked
    given, answer = (head, tail) if side == "tail" else (tail, head)
    positions = _layout(facts, given, answer)
    reach = max(point[1] for point in positions.values())
    steps = len({point[0] for point in positions.values()}) - 1
    upright = narrow or steps > 2
    to_screen = np.array([[0, -1], [-1, 0]]) if upright else np.eye(2)
    names = chart_text(path_ends([relation, *facts["relation"]]), 15 if narrow else 22)
    figure = go.Figure()

    detour = -reach - 0.8  # the row in which the asked fact passes all others
    start, end = positions[head][0], positions[tail][0]
    around = np.array([[start, 0], [start, detour], [end, detour], [end, detour / 2], [end, 0]])
    _add_arrow(figure, around @ to_screen, 3, ORANGE, "dash")
    box = _RELATION_BOX | {"textangle": 90 if upright else 0}
    _add_label(figure, np.array([0.5, detour]) @ to_screen, f"<b>{names[0]}?</b>", box)

    middles = []
    drawn: Counter[frozenset[str]] = Counter()
    for source, target, name in zip(facts["head"], facts["tail"], names[1:], strict=True):
        pair = frozenset((source, target))
        points, tip, label = _route(positions[source], positions[target], 0.3 * drawn[pair])
        drawn[pair] += 1
        _add_arrow(figure, points @ to_screen, tip, BLUE, "solid")
        middles.append(label @ to_screen)
        _add_label(figure, middles[-1], name, _RELATION_BOX)
    sentences = chart_text(facts["head"] + " " + facts["relation"] + " " + facts["tail"])
    figure.add_scatter(
        x=[point[0] for point in middles],
        y=[point[1] for point in middles],
        mode="markers",
        marker={"size": 12, "color": BLUE},
        hovertext=[f"Hide: {sentence}" for sentence in sentences],
        hoverinfo="text",
        customdata=[[key] for key in facts["key"]],
    )
    for name, point in positions.items():
        lines = wrap(name, 11 if narrow else 14, max_lines=3, placeholder="…")
        box = _END_BOX if name in (given, answer) else _ENTITY_BOX
        _add_label(figure, point @ to_screen, "<br>".join(chart_text(lines)), box)

    if upright:
        x_range, y_range = [-reach - 0.6, -detour + 0.2], [-1.12, 0.12]
        height = 60 + (150 if narrow else 120) * steps
    else:
        x_range, y_range = [-0.1, 1.1], [detour - 0.2, reach + 0.45]
        height = int(100 * (reach - detour + 0.9))
    return styled(
        figure,
        height,
        showlegend=False,
        xaxis={"visible": False, "range": x_range},
        yaxis={"visible": False, "range": y_range},
        margin={"l": 0, "r": 0, "t": 10, "b": 0},
    )


def _score_axis(values: np.ndarray) -> dict[str, object]:
    """Return an axis that holds zero and these values, with room for their labels."""
    low, high = min(values.min(), 0), max(values.max(), 0)
    room = 0.25 * (high - low) or 1
    return {"range": [low - room, high + room], "zeroline": True, "zerolinecolor": GREY}


def waterfall(contributions: pd.Series) -> go.Figure:
    """Return the parts, by name, as bars that each begin where the last ended, and their sum."""
    score = contributions.sum()
    bars = go.Waterfall(
        orientation="h",
        y=list(range(len(contributions) + 1)),
        x=[*contributions, score],
        measure=["relative"] * len(contributions) + ["total"],
        text=[*(f"{value:{_SCORE}}" for value in contributions), f"<b>{score:z.1f}</b>"],
        textposition="outside",
        increasing_marker_color=BLUE,
        decreasing_marker_color=RED,
        totals_marker_color=ORANGE,
        connector_line={"color": GREY, "width": 1},
        hoverinfo="skip",
    )
    return styled(
        go.Figure(bars),
        100 + 45 * len(contributions),
        xaxis=_score_axis(contributions.cumsum().to_numpy()),
        yaxis=rows_axis([*chart_text(contributions.index), "<b>Score</b>"]),
    )


def side_by_side(contributions: pd.DataFrame) -> go.Figure:
    """Return bars of two answers' parts and scores, from a row a part and a column an answer."""
    table = pd.concat([contributions, contributions.sum().to_frame().T])
    figure = go.Figure()
    names = chart_text(table.columns, 30)
    for column, name, colour in zip(table.columns, names, (ORANGE, GREY), strict=True):
        figure.add_bar(
            orientation="h",
            y=list(range(len(table))),
            x=table[column].tolist(),
            name=name,
            text=[f"{value:{_SCORE}}" for value in table[column]],
            textposition="outside",
            marker_color=colour,
            hoverinfo="skip",
        )
    return styled(
        figure,
        80 + 52 * len(table),
        xaxis=_score_axis(table.to_numpy()),
        yaxis=rows_axis([*chart_text(contributions.index), "<b>Score</b>"]),
    )
