"""A sweep's configurations with their spread over seeds, and the trials of a search."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kgc_core.ui.charts.style import BLUE, GREY, ORANGE, rows_axis, styled
from kgc_core.ui.text import aided_text, chart_text

_TRIAL_STYLES = {
    "done": {"name": "Finished", "marker": {"color": BLUE, "size": 11}},
    "pruned": {"name": "Pruned", "marker": {"color": GREY, "size": 9, "symbol": "x"}},
}
_STAR = {"color": ORANGE, "size": 19, "symbol": "star"}


def configurations(
    table: pd.DataFrame, by_run: pd.DataFrame, labels: Sequence[str], titles: Mapping[str, str]
) -> go.Figure:
    """Return each configuration's mean and seeds, in a panel for each column in `titles`.

    `by_run` has the `row` of the table that a run belongs to.
    """
    figure = make_subplots(1, len(titles), shared_yaxes=True, horizontal_spacing=0.05)
    for panel, (column, title) in enumerate(titles.items(), 1):
        means = go.Scatter(
            name="Mean ± SD",
            x=table[column],
            error_x={"array": table[f"{column}_sd"], "color": BLUE, "thickness": 2, "width": 5},
            marker={"color": BLUE, "size": 10, "symbol": "diamond"},
            hovertemplate="Mean %{x:.4f}<extra></extra>",
        )
        seeds = go.Scatter(
            name="One seed",
            x=by_run[column],
            y=by_run["row"] + 0.22,
            text=by_run["seed"],
            marker={"color": GREY, "size": 7},
            hovertemplate="Seed %{text}: %{x:.4f}<extra></extra>",
        )
        chosen = table[table["chosen"]]
        stars = go.Scatter(
            name="Chosen on valid",
            x=chosen[column],
            y=chosen.index,
            marker=_STAR,
            hoverinfo="skip",
        )
        for trace in (means, seeds, stars):
            figure.add_trace(trace.update(mode="markers", showlegend=panel == 1), 1, panel)
        figure.update_xaxes(title=title, nticks=5, col=panel)
    names = aided_text(labels, table.get("aids", [""] * len(table)), 60)
    figure.update_yaxes(rows_axis(names) | {"showgrid": True})
    return styled(figure, 130 + 42 * len(table))


def _trial_points(trials: pd.DataFrame, x: str, legend: bool) -> list[go.Scatter]:
    """Return traces for the finished trials, the pruned ones and the best, against column `x`."""
    hover = "Trial %{customdata}: %{y:.4f}<br>%{text}<extra></extra>"
    groups: list[tuple[pd.DataFrame, Mapping[str, Any]]] = [
        (trials[trials["status"] == status], style) for status, style in _TRIAL_STYLES.items()
    ]
    groups.append((groups[0][0].nlargest(1, "valid"), {"name": "Best", "marker": _STAR}))
    return [
        go.Scatter(
            x=rows[x],
            y=rows["valid"],
            text=chart_text(rows["settings"]),
            customdata=rows["trial"],
            mode="markers",
            hovertemplate=hover,
            showlegend=legend,
            **style,
        )
        for rows, style in groups
    ]


def search_progress(trials: pd.DataFrame, title: str) -> go.Figure:
    """Return each trial's score in the order of the search, with a line for the best so far."""
    best = trials["valid"].where(trials["status"] == "done").cummax().ffill()
    line = {"color": ORANGE, "shape": "hv", "width": 2}
    so_far = go.Scatter(
        name="Best so far", x=trials["trial"], y=best, mode="lines", line=line, hoverinfo="skip"
    )
    figure = go.Figure([so_far, *_trial_points(trials, "trial", legend=True)])
    xaxis = {
        "title": "Trial",
        "dtick": 1 if len(trials) < 12 else None,
        "zeroline": False,
    }
    return styled(figure, 340, xaxis=xaxis, yaxis_title=title)


def learning_curves(
    curves: Mapping[int, Mapping[int, float]], trials: pd.DataFrame, title: str
) -> go.Figure:
    """Return each trial's score by epoch. A pruned one ends in a cross."""
    figure = go.Figure()
    done = trials[trials["status"] == "done"]
    best = set(done.nlargest(1, "valid")["trial"])
    for number, curve in sorted(curves.items(), key=lambda item: item[0] in best):
        finished = number in set(done["trial"])
        if number in best:
            line = {"color": ORANGE, "width": 3}
        else:
            line = {"color": BLUE if finished else GREY, "width": 1}
        figure.add_scatter(
            x=list(curve),
            y=list(curve.values()),
            mode="lines+markers",
            line=line,
            marker={"size": [0] * (len(curve) - 1) + [8], "symbol": "circle" if finished else "x"},
            hovertemplate=f"Trial {number}, epoch %{{x}}: %{{y:.4f}}<extra></extra>",
        )
    last = max((max(curve, default=1) for curve in curves.values()), default=1)
    xaxis = {"title": "Epoch", "dtick": 1 if last < 8 else None}
    return styled(figure, 340, xaxis=xaxis, yaxis_title=title, showlegend=False)


def by_setting(trials: pd.DataFrame, values: pd.DataFrame, title: str) -> go.Figure:
    """Return a panel for each setting: the trials' scores against the `values` that they had."""
    rows = math.ceil(values.shape[1] / 4)
    columns = math.ceil(values.shape[1] / rows)
    figure = make_subplots(
        rows, columns, shared_yaxes=True, horizontal_spacing=0.04, vertical_spacing=0.3 / rows
    )
    for panel, (key, column) in enumerate(values.items()):
        row, col = panel // columns + 1, panel % columns + 1
        for trace in _trial_points(trials.assign(value=column), "value", legend=False):
            figure.add_trace(trace, row, col)
        if column.dtype.kind not in "if":
            axis = {"type": "category"}
        elif 0 < 10 * column.min() <= column.max():
            axis = {"type": "log", "dtick": "D2", "minorloglabels": "complete"}
        else:
            axis = {"type": "linear"}
        figure.update_xaxes(
            title=chart_text([str(key)])[0], zeroline=False, row=row, col=col, **axis
        )
    return styled(figure.update_yaxes(title=title, col=1), 40 + 250 * rows)
