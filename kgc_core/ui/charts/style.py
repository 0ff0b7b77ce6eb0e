"""Colours and layout that all charts share. All are readable on white and on near-black."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from kgc_core.methods.registry import BUILT_IN, OUTSIDE

# Okabe and Ito's palette, which colour-blind readers can tell apart, with grey for its black.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
GREY, SKY = "#7F7F7F", "#56B4E9"
PALETTE = [BLUE, ORANGE, GREEN, "#CC79A7", SKY, RED, "#C9BC1F", GREY]
#: The papers' own models and their three usual baselines, which have the colours of the palette.
_PAPER_MODELS = (
    *("transe", "distmult", "complex", "convkb", "mf-convkb", "dp-convkb"),
    *("inceptione", "reinceptione"),
)
#: The models that a comparison opens on.
MAIN_MODELS = (*_PAPER_MODELS, "reasoner")
_OTHER_COLOURS = ["#882255", "#44AA99", "#6F5BD6", "#999933", "#AA4499", "#B5793F", "#CC6677"]
_OTHER_COLOURS += ["#117733", "#6699CC", "#EE3377", "#33BBAA"]
_COLOURS = dict(zip(_PAPER_MODELS, PALETTE, strict=True)) | {"reasoner": "#A833FF"}
_COLOURS |= zip((model for model in BUILT_IN if model not in MAIN_MODELS), cycle(_OTHER_COLOURS))
_OUTSIDE_COLOURS = ["#8C564B", "#7B68AE", "#5F8A3C", "#B0476B"]
FAINT = "rgba(127,127,127,0.35)"

# Heat maps are pale enough for black text throughout.
SEQUENTIAL = ["#F7F9FB", "#CBE3F3", "#3D9BD6"]
DIVERGING = ["#E8902F", "#F7F7F7", "#3D9BD6"]

METRIC_NAMES = {
    "mrr": "MRR",
    "mr": "MR",
    "hits@1": "Hits@1",
    "hits@3": "Hits@3",
    "hits@10": "Hits@10",
}
_FONT_SIZE = 14
_FINGER_PIXELS = 40


def digits(metric: str, decimals: int = 3) -> str:
    """Return a metric's number format."""
    return ",.0f" if metric == "mr" else f".{decimals}f"


def model_colour(model: str) -> str:
    """Return a model's colour, the same on every page whichever other models are shown."""
    return _COLOURS.get(model, "#8A6F8A")


def run_colours(models: Mapping[str, str]) -> dict[str, str]:
    """Return each run's colour: its model's, paler for each further run of that model.

    Runs from outside are of different models, so they take turns among colours of their own.
    """
    seen: Counter[str] = Counter()
    colours = {}
    outside_colours = cycle(_OUTSIDE_COLOURS)
    for run, model in models.items():
        if model == OUTSIDE:
            colours[run] = next(outside_colours)
            continue
        red, green, blue = hex_to_rgb(model_colour(model))
        colours[run] = f"rgba({red},{green},{blue},{max(0.3, 0.6 ** seen[model]):.2f})"
        seen[model] += 1
    return colours


def pair_colours(models: Mapping[str, str]) -> dict[str, str]:
    """Return two runs' model colours, or blue and orange if those would be the same."""
    colours = [model_colour(model) for model in models.values()]
    return dict(
        zip(models, colours if len(set(colours)) == len(colours) else [BLUE, ORANGE], strict=False)
    )


def rows_axis(labels: Iterable[str]) -> dict[str, Any]:
    """Return a y axis with these labels at 0, 1, 2 ..., from the top. Equal ones stay apart."""
    texts = list(labels)
    ticks = {"tickvals": list(range(len(texts))), "ticktext": texts}
    return ticks | {"range": [len(texts) - 0.5, -0.5], "showgrid": False, "zeroline": False}


def columns_axis(labels: Iterable[str]) -> dict[str, Any]:
    """Return an x axis with these labels at 0, 1, 2 ..., from the left."""
    axis = rows_axis(labels)
    return axis | {"range": axis["range"][::-1]}


def styled(figure: go.Figure, height: int, **layout: Any) -> go.Figure:
    """Return the figure with the app's fonts, margins and legend, and axes that do not zoom."""
    axis = {"tickfont_size": _FONT_SIZE, "title_font_size": _FONT_SIZE, "fixedrange": True}
    figure.update_xaxes(**axis).update_yaxes(**axis)
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "font_size": _FONT_SIZE}
    margin = {"l": 10, "r": 10, "t": 30, "b": 10}
    figure.update_layout(height=height, margin=margin, legend=legend, font_size=_FONT_SIZE)
    return figure.update_layout(hoverlabel_font_size=_FONT_SIZE, **layout)


def widen_click_targets(figure: go.Figure) -> None:
    """Let a bar's whole row or column take a click, and a point all that is a finger's width away.

    A bar of length zero could not be clicked otherwise. A figure that sets its own `hovermode` is
    left as it is.
    """
    if figure.layout.hovermode:
        return
    bars = [trace for trace in figure.data if trace.type == "bar"]
    if bars:
        figure.update_layout(hovermode="y" if bars[0].orientation == "h" else "x")
    else:
        figure.update_layout(hoverdistance=_FINGER_PIXELS)
