"""Published, re-evaluated and our own figures, side by side."""

from collections.abc import Mapping, Sequence

import plotly.graph_objects as go

from kgc_core.ui.charts.style import BLUE, GREEN, GREY, ORANGE, rows_axis, styled
from kgc_core.ui.text import chart_text

_LOOKS = {
    "Published: Miao": {"color": ORANGE, "symbol": "square-open", "size": 13, "line_width": 2},
    "Published: Xie": {"color": GREY, "symbol": "diamond-open", "size": 13, "line_width": 2},
    "Re-evaluated": {"color": GREEN, "symbol": "x-thin-open", "size": 11, "line_width": 2},
    "Ours": {"color": BLUE, "symbol": "circle", "size": 12},
}


def side_by_side(names: Mapping[str, str], mrr: Mapping[str, Mapping[str, float]]) -> go.Figure:
    """A line for each of these rows, and on it a mark for each source that has an MRR for it."""
    figure, place = go.Figure(), {row: index for index, row in enumerate(names)}
    for source, values in mrr.items():
        rows = [row for row in names if row in values]
        figure.add_scatter(
            name=source,
            x=[values[row] for row in rows],
            y=[place[row] for row in rows],
            mode="markers",
            marker=_LOOKS[source],
            hovertemplate="%{x:.3f}",
        )
    yaxis = rows_axis(names.values()) | {"showgrid": True}
    return styled(figure, 110 + 28 * len(names), yaxis=yaxis, xaxis_title="Test MRR")


def grouped_bars(
    groups: Sequence[str], series: Mapping[str, Sequence[float]], title: str
) -> go.Figure:
    """Two series, side by side in each group."""
    bars = [
        go.Bar(name=name, x=chart_text(groups, 24), y=values, marker_color=colour)
        for (name, values), colour in zip(series.items(), (BLUE, ORANGE), strict=True)
    ]
    figure = go.Figure(bars).update_traces(hovertemplate="%{y:.3f}")
    return styled(figure, 380, yaxis={"title": title, "range": [0, 1]}, xaxis_type="category")
