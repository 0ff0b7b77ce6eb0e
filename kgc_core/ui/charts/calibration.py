"""Whether facts given a probability are true that often."""

import pandas as pd
import plotly.graph_objects as go

from kgc_core.ui.charts.style import BLUE, GREY, styled


def reliability_curve(curve: pd.DataFrame) -> go.Figure:
    """Return a chart of the share of true facts against the probability that they were given."""
    figure = go.Figure()
    line = {"color": GREY, "dash": "dot"}
    figure.add_scatter(
        x=[0, 1], y=[0, 1], mode="lines", line=line, name="Perfect", hoverinfo="skip"
    )
    figure.add_scatter(
        x=curve["probability"],
        y=curve["share_true"],
        customdata=curve["facts"],
        mode="lines+markers",
        name="This run; larger dots hold more facts",
        line_color=BLUE,
        marker_size=6 + 18 * (curve["facts"] / curve["facts"].max()) ** 0.5,
        hovertemplate="%{customdata:,} facts at about %{x:.2f}: %{y:.0%} true<extra></extra>",
    )
    figure.update_xaxes(title="Probability given", range=[-0.04, 1.04])
    figure.update_yaxes(title="Share that is true", range=[-0.05, 1.05], tickformat=".0%")
    return styled(figure, 380)
