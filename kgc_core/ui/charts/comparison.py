"""Runs side by side. The tables come from `analysis.comparison.compare`."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kgc_core.data.statistics import CATEGORIES
from kgc_core.ui.charts.style import METRIC_NAMES, styled
from kgc_core.ui.text import chart_text


def _number(metric: str) -> str:
    return ",.0f" if metric == "mr" else ".2f"


def by_relation(table: pd.DataFrame, metric: str, limit: int | None = None) -> go.Figure:
    """A heat map of relations, those with most queries first, against runs."""
    label = "relation_name" if "relation_name" in table else "relation"
    sizes = table.groupby(label)["queries"].first().sort_values(ascending=False, kind="stable")
    sizes, runs = sizes.iloc[:limit], table["run"].unique()
    values = table.pivot(index=label, columns="run", values=metric).loc[sizes.index, runs]
    rows = [
        f"{name}  (n={n:,})" for name, n in zip(chart_text(sizes.index, 45), sizes, strict=True)
    ]
    heat = go.Heatmap(
        z=values.to_numpy(),
        x=chart_text(runs),
        customdata=[[name] * len(runs) for name in chart_text(sizes.index)],
        texttemplate=f"%{{z:{_number(metric)}}}",
        hovertemplate=f"%{{customdata}}<br>%{{x}}: %{{z:{_number(metric)}}}<extra></extra>",
        textfont_color="black",
        colorscale=["#FFFFFF", "#CBE3F3", "#3D9BD6"],  # pale enough for black text throughout
        reversescale=metric == "mr",
        zmin=0,
        zmax=None if metric == "mr" else 1,
        showscale=False,
        xgap=2,
        ygap=2,
    )
    yaxis = {"tickvals": list(range(len(rows))), "ticktext": rows, "autorange": "reversed"}
    return styled(
        go.Figure(heat),
        90 + 28 * len(rows),
        xaxis={"side": "top", "type": "category"},
        yaxis=yaxis | {"showgrid": False, "zeroline": False},
    )


def by_category(table: pd.DataFrame, metric: str, colours: Mapping[str, str]) -> go.Figure:
    """Bars for each category, with head queries on the left and tail queries on the right."""
    titles = ["Predicting the head", "Predicting the tail"]
    figure = make_subplots(1, 2, shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.04)
    for column, side in enumerate(["head", "tail"], 1):
        for run, colour in colours.items():
            rows = table[(table["run"] == run) & (table["side"] == side)]
            rows = rows.set_index("category").reindex(CATEGORIES)
            figure.add_bar(
                name=chart_text([run])[0],
                x=[f"{name}<br>n={n:,.0f}" for name, n in rows["queries"].fillna(0).items()],
                y=rows[metric],
                marker_color=colour,
                legendgroup=run,
                showlegend=column == 1,
                hovertemplate=f"%{{y:{_number(metric)}}}",
                row=1,
                col=column,
            )
    figure.update_xaxes(type="category")
    legend = {"y": -0.2, "yanchor": "top"}
    return styled(figure, 420, yaxis_title=METRIC_NAMES[metric], legend=legend)
