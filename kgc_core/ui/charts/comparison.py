"""Runs side by side. The tables come from `Comparison`.

A point's `customdata` is its run, then the labels of its group.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kgc_core.data.statistics import CATEGORIES
from kgc_core.methods.aids import labelled
from kgc_core.results.comparison import NOISE
from kgc_core.ui.charts.style import (
    FAINT,
    GREY,
    METRIC_NAMES,
    SEQUENTIAL,
    columns_axis,
    digits,
    rows_axis,
    styled,
)
from kgc_core.ui.text import aided_text, chart_text, without_shared_start

#: A heat map of more columns than this needs the whole width of the page.
FEW_COLUMNS = 8


def _error_bars(rows: pd.DataFrame, column: str, colour: str = GREY) -> dict[str, Any]:
    """Return Plotly's error bars for the interval of this column."""
    above = rows[f"{column}_high"] - rows[column]
    below = rows[column] - rows[f"{column}_low"]
    return {"array": above.tolist(), "arrayminus": below.tolist(), "color": colour, "width": 0}


def _run_labels(table: pd.DataFrame, runs: Sequence[str], width: int | None = None) -> list[str]:
    """Return the names of some of the table's runs, with their aids."""
    aids = _aids(table)
    return aided_text(runs, [aids.get(run, "") for run in runs], width)


def _aids(table: pd.DataFrame) -> dict[str, str]:
    return dict(zip(table["run"], table["aids"], strict=True)) if "aids" in table else {}


def overall(table: pd.DataFrame, metric: str, colours: Mapping[str, str]) -> go.Figure:
    """Return a bar for each run's metric, with its interval."""
    bars = go.Bar(
        x=table[metric],
        orientation="h",
        marker_color=[colours.get(run, FAINT) for run in table["run"]],
        error_x=_error_bars(table, metric),
        customdata=[[run] for run in table["run"]],
        hovertemplate=f"%{{x:{digits(metric)}}}<extra></extra>",
    )
    yaxis = rows_axis(_run_labels(table, list(table["run"]), 40))
    height = 80 + (44 if "aids" in table else 34) * len(table)
    return styled(go.Figure(bars), height, yaxis=yaxis, xaxis_title=METRIC_NAMES[metric])


def heat_map(
    values: pd.DataFrame,
    rows: Sequence[str],
    text: Any,
    aids: Mapping[str, str] = {},
    **kwargs: Any,
) -> go.Figure:
    """Return a heat map with `text` in its cells. A click gives the column and the row's index."""
    y, x = np.indices(values.shape).reshape(2, -1).tolist()
    cells = go.Heatmap(
        z=values.to_numpy(), showscale=False, xgap=2, ygap=2, hoverinfo="skip", **kwargs
    )
    labels = [aids.get(column, "") for column in values.columns]
    columns = aided_text(values.columns, labels)
    numbers = go.Scatter(
        x=x,
        y=y,
        text=np.ravel(text).tolist(),
        mode="markers+text",
        textfont_color="black",
        marker_opacity=0,
        customdata=[[values.columns[i], values.index[j]] for i, j in zip(x, y, strict=True)],
        hovertext=[f"{rows[j]}<br>{columns[i]}" for i, j in zip(x, y, strict=True)],
        hoverinfo="text",
    )
    titles = list(values.columns)
    height = 110 + 27 * len(rows)
    if len(titles) > FEW_COLUMNS:  # and so slanted
        titles = without_shared_start(titles)
        height += 4 * min(34, max(map(len, titles)))
    xaxis = columns_axis(aided_text(titles, labels, 34))
    xaxis |= {"side": "top", "autotickangles": [0, -40, -90]}
    xaxis |= {"ticklabeloverflow": "allow"}  # or slanted names at the edge are dropped
    # A heat map cannot be selected. The nearest number, at any distance, stands for its cell.
    nearest = {"hovermode": "closest", "hoverdistance": -1}
    figure = go.Figure([cells, numbers])
    return styled(figure, height, xaxis=xaxis, yaxis=rows_axis(rows), **nearest)


def relation_rows(table: pd.DataFrame, width: int = 30) -> list[str]:
    """Return a label for each row: its relation, with its number of queries."""
    names = chart_text(table.get("relation_name", table["relation"]), width)
    return [f"{name} <i>n={n:,}</i>" for name, n in zip(names, table["queries"], strict=True)]


def by_relation(
    table: pd.DataFrame, metric: str, relations: list[str], marked: tuple[str, str]
) -> go.Figure:
    """Return a heat map of these relations against all runs, with one (run, relation) marked."""
    runs = table["run"].unique()
    values = table.pivot(index="relation", columns="run", values=metric).loc[relations, runs]
    relation_info = (
        table.drop_duplicates("relation").set_index("relation", drop=False).loc[relations]
    )
    text = values.map(lambda value: format(value, digits(metric, 2)))
    shades = -np.log(values) if metric == "mr" else values
    limits = {} if metric == "mr" else {"zmin": 0, "zmax": 1}
    rows = relation_rows(relation_info)
    figure = heat_map(shades, rows, text, _aids(table), colorscale=SEQUENTIAL, **limits)
    if marked[0] in runs and marked[1] in relations:
        x, y = list(runs).index(marked[0]), list(relations).index(marked[1])
        figure.add_shape(
            x0=x - 0.5, x1=x + 0.5, y0=y - 0.5, y1=y + 0.5, line={"color": "#D55E00", "width": 3}
        )
    return figure


def by_category(table: pd.DataFrame, metric: str, colours: Mapping[str, str]) -> go.Figure:
    """Return bars for each category, with head queries above and tail queries below."""
    titles = ["Predicting the head", "Predicting the tail"]
    figure = make_subplots(2, 1, shared_yaxes="all", subplot_titles=titles, vertical_spacing=0.26)
    tallest = table.loc[table["run"].isin(colours), metric].max()
    for panel, side in enumerate(["head", "tail"], 1):
        for run, colour in colours.items():
            rows = table[(table["run"] == run) & (table["side"] == side)]
            rows = rows.set_index("category").reindex(CATEGORIES)
            sizes = rows["queries"].fillna(0)
            shared = {
                "name": _run_labels(table, [run])[0],
                "x": [f"{name}<br><i>n={n:,.0f}</i>" for name, n in sizes.items()],
                "legendgroup": run,
                "offsetgroup": run,
            }
            bars = go.Bar(
                y=rows[metric],
                error_y=_error_bars(rows, metric) | {"thickness": 1},
                marker_color=colour,
                showlegend=panel == 1,
                hoverinfo="skip",
                **shared,
            )
            targets = go.Bar(  # unseen and of full height, so that a low bar can be clicked too
                y=np.where(sizes > 0, tallest, np.nan),
                marker={"color": colour, "opacity": 0},
                showlegend=False,
                customdata=[[run, category, side] for category in CATEGORIES],
                hovertext=[format(value, digits(metric)) for value in rows[metric]],
                hovertemplate="%{hovertext}",
                **shared,
            )
            figure.add_traces([bars, targets], rows=panel, cols=1)
    figure.update_xaxes(type="category").update_yaxes(title=METRIC_NAMES[metric])
    return styled(figure, 470, legend={"y": 1.08, "tracegroupgap": 0}, hovermode="closest")


def by_degree(table: pd.DataFrame, by: str, metric: str, colours: Mapping[str, str]) -> go.Figure:
    """Return a line for each run's metric over the bands of degree."""
    figure = go.Figure()
    for run, colour in colours.items():
        rows = table[table["run"] == run]
        figure.add_scatter(
            name=_run_labels(table, [run])[0],
            x=[
                f"{band}<br><i>n={n:,}</i>"
                for band, n in zip(rows[by], rows["queries"], strict=True)
            ],
            y=rows[metric],
            error_y=_error_bars(rows, metric, colour) | {"thickness": 1},
            line_color=colour,
            marker_size=10,
            customdata=[[run, band] for band in rows[by]],
            hovertemplate=f"%{{y:{digits(metric)}}}",
        )
    whose = "answer" if by == "answer_degree" else "given entity"
    xaxis = {"type": "category", "title": f"Training facts of the {whose}"}
    layout = {"scattermode": "group", "scattergap": 0.6}
    return styled(figure, 420, xaxis=xaxis, yaxis_title=METRIC_NAMES[metric], **layout)


def paired(
    table: pd.DataFrame,
    rows: Sequence[str],
    by: Sequence[str],
    metric: str,
    colours: Mapping[str, str],
    aids: Mapping[str, str],
) -> go.Figure:
    """Return a gap and its interval in each row: hollow if it is noise, a diamond if it flips."""
    figure = go.Figure()
    table = table.reset_index(drop=True)
    names = zip(colours, chart_text(colours, 40), strict=True)
    short = {run: labelled(name, aids[run]) for run, name in names}
    for (better, flips), part in table.groupby(["better", "flips"]):
        colour = colours.get(str(better), GREY)
        if better not in colours:
            name, symbol = better, "circle-open" if better == NOISE else "square-open"
        elif flips:
            name, symbol = f"{short[str(better)]} is better: the order flips", "diamond"
        else:
            name, symbol = f"{short[str(better)]} is better", "circle"
        figure.add_scatter(
            name=name,
            x=part["difference"],
            y=part.index,
            error_x=_error_bars(part, "difference", colour),
            mode="markers",
            marker={"color": colour, "size": 12, "symbol": symbol},
            customdata=part[["first", *by]].to_numpy().tolist(),
            hovertemplate=f"%{{x:+{digits(metric)}}}<extra></extra>",
        )
    figure.add_vline(0, line={"color": GREY, "width": 1})
    title = f"{METRIC_NAMES[metric]}: first run less second"
    layout: dict[str, Any] = {"xaxis": {"title": title, "side": "top"}, "yaxis": rows_axis(rows)}
    layout["yaxis_showspikes"] = False
    legend = {"x": 1, "xanchor": "right", "y": 0, "yanchor": "top"}
    layout |= {"legend": legend, "showlegend": True, "hovermode": "y unified", "hoverdistance": 10}
    return styled(figure, 150 + 25 * len(rows), **layout)
