"""A run's history."""

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kgc_core.ui.charts.style import BLUE, GREEN, ORANGE, styled


def curves(history: pd.DataFrame, epochs: int, best_epoch: int | None) -> go.Figure:
    panels = 1 + bool(history["valid_mrr"].notna().any())
    figure = make_subplots(1, panels, subplot_titles=["Training loss", "Validation MRR"][:panels])
    for column, (name, colour) in enumerate([("loss", BLUE), ("valid_mrr", GREEN)][:panels], 1):
        points = history.dropna(subset=name)
        figure.add_scatter(
            x=points["epoch"],
            y=points[name],
            mode="lines+markers" if len(points) <= 40 else "lines",
            line_color=colour,
            hovertemplate="Epoch %{x}: %{y:.4f}<extra></extra>",
            row=1,
            col=column,
        )
    best = history[history["epoch"] == best_epoch]
    figure.add_scatter(
        x=best["epoch"],
        y=best["valid_mrr"],
        mode="markers",
        marker={"symbol": "star", "size": 15, "color": ORANGE},
        hovertemplate="Best, and kept: epoch %{x}<extra></extra>",
        row=1,
        col=panels,
    )
    figure.update_xaxes(title="Epoch", range=[0, epochs * 1.07], dtick=1 if epochs < 8 else None)
    return styled(figure, 280, showlegend=False)
