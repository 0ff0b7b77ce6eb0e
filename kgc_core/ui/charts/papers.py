"""Published, re-evaluated and our own figures, side by side."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import BLUE, GREEN, GREY, ORANGE, rows_axis, styled
from kgc_core.ui.charts.ties import RULE_COLOURS
from kgc_core.ui.text import chart_text

_MARKERS = {
    "Published: Miao": {"color": ORANGE, "symbol": "square-open", "size": 13, "line_width": 2},
    "Published: Xie": {"color": GREY, "symbol": "diamond-open", "size": 13, "line_width": 2},
    "Re-evaluated": {"color": GREEN, "symbol": "x-thin-open", "size": 11, "line_width": 2},
    "Ours": {"color": BLUE, "symbol": "circle", "size": 12},
}


def side_by_side(names: Mapping[str, str], mrr: Mapping[str, Mapping[str, float]]) -> go.Figure:
    """Return a line for each of these rows, with a mark for each source that has its MRR."""
    figure = go.Figure()
    y_of_row = {row: index for index, row in enumerate(names)}
    for source, values in mrr.items():
        rows = [row for row in names if row in values]
        figure.add_scatter(
            name=source,
            x=[values[row] for row in rows],
            y=[y_of_row[row] for row in rows],
            mode="markers",
            marker=_MARKERS[source],
            hovertemplate="%{x:.3f}",
        )
    yaxis = rows_axis(names.values()) | {"showgrid": True}
    return styled(figure, 110 + 28 * len(names), yaxis=yaxis, xaxis_title="Test MRR")


def grouped_bars(mrr: pd.DataFrame) -> go.Figure:
    """Return a group of bars for each row, one for each column. Published ones are hatched."""
    figure = go.Figure()
    colours = iter((BLUE, ORANGE))
    for name in mrr.columns:
        published = name.startswith("Published")
        rule = name.removeprefix("Ours: ")
        figure.add_bar(
            name=name,
            x=chart_text(mrr.index, 24),
            y=mrr[name],
            marker_color=GREY if published else RULE_COLOURS.get(rule) or next(colours),
            marker_pattern_shape="/" if published else "",
            hovertemplate="%{y:.3f}",
        )
    return styled(figure, 360, yaxis_title="Test MRR", xaxis_type="category")
