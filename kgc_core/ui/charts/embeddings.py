"""Entities on a plane."""

from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import PALETTE, styled
from kgc_core.ui.text import chart_text

MOST_WITHOUT_WEBGL = 5000


def entity_map(points: pd.DataFrame, colour_by: str, marked: int) -> go.Figure:
    """`points` has x, y, name, type and degree. The marked row is pointed out."""
    small = len(points) <= MOST_WITHOUT_WEBGL

    def layer(group: pd.DataFrame, name: str, **marker: object) -> go.Scatter:
        return (go.Scatter if small else go.Scattergl)(
            name=chart_text([name])[0],
            x=group["x"],
            y=group["y"],
            text=chart_text(group["name"]),
            mode="markers",
            marker={"size": 6 if small else 3, "opacity": 0.75, **marker},
            hoverinfo="text+name" if name else "text",
        )

    if colour_by == "type":
        kinds = zip(points["type"].value_counts().index, cycle(PALETTE))
        layers = [layer(points[points["type"] == kind], kind, color=c) for kind, c in kinds]
    else:
        points = points.sort_values("degree")
        bar = {"title": "Degree", "tickvals": [0, 1, 2, 3], "ticktext": ["1", "10", "100", "1,000"]}
        shade = np.log10(points["degree"].clip(lower=1)).astype("float32")
        layers = [layer(points, "", color=shade, colorscale="Viridis", colorbar=bar)]
    figure = go.Figure(layers)
    x, y, name = (points[column][marked] for column in ("x", "y", "name"))
    label = {"text": chart_text([name])[0], "bgcolor": "white", "font_color": "black"}
    figure.add_annotation(x=x, y=y, arrowhead=2, ax=40, ay=-40, bordercolor="black", **label)
    hidden = {"visible": False}
    return styled(figure, 520, xaxis=hidden, yaxis=hidden, legend_itemsizing="constant")
