"""A run's history."""

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kgc_core.ui.charts.style import BLUE, GREEN, ORANGE, styled


def curves(history: pd.DataFrame, epochs: int, best_epoch: int | None) -> go.Figure:
    """Return charts by epoch of the loss, and of the validation metric that the run selects by."""
    if "valid_hits10" in history:
        score, metric = "valid_hits10", "Hits@10"
    else:
        score, metric = "valid_mrr", "MRR"
    panels = 2 if history[score].notna().any() else 1
    titles = ["Training loss", f"Validation {metric}"]
    figure = make_subplots(1, panels, subplot_titles=titles[:panels])
    for column, (name, colour) in enumerate([("loss", BLUE), (score, GREEN)][:panels], 1):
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
        y=best[score],
        mode="markers",
        marker={"symbol": "star", "size": 15, "color": ORANGE},
        hovertemplate="Best, and kept: epoch %{x}<extra></extra>",
        row=1,
        col=panels,
    )
    figure.update_xaxes(title="Epoch", range=[0, epochs * 1.07], dtick=1 if epochs < 8 else None)
    if history[score].count() <= 1:  # Plotly would centre a lone point
        figure.update_yaxes(rangemode="nonnegative")
    return styled(figure, 280, showlegend=False)
