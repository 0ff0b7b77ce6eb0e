"""Colours and layout that all charts share."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from kgc_core.models import MODELS

# Okabe and Ito's palette, which colour-blind readers can tell apart, with grey for its black.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
GREY = "#7F7F7F"
PALETTE = [BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", RED, "#D5C92B", GREY]

METRIC_NAMES = {
    "mrr": "MRR",
    "mr": "MR",
    "hits@1": "Hits@1",
    "hits@3": "Hits@3",
    "hits@10": "Hits@10",
}


def run_colours(models: Mapping[str, str]) -> dict[str, str]:
    """Each run has its model's colour, paler for each further run of that model."""
    seen: Counter[str] = Counter()
    colours = {}
    for run, model in models.items():
        place = list(MODELS).index(model) if model in MODELS else -1
        red, green, blue = hex_to_rgb(PALETTE[place % len(PALETTE)])
        colours[run] = f"rgba({red},{green},{blue},{max(0.2, 0.6 ** seen[model]):.2f})"
        seen[model] += 1
    return colours


def styled(figure: go.Figure, height: int, **layout: Any) -> go.Figure:
    figure.update_layout(
        height=height,
        margin={"l": 10, "r": 10, "t": 30, "b": 10},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom", "title": None},
        font_size=13,
    )
    return figure.update_layout(**layout)
