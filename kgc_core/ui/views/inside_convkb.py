"""One triple inside a model of the ConvKB family."""

import numpy as np
import pandas as pd
import streamlit as st

from kgc_core.api import Run
from kgc_core.data.dataset import COLUMNS
from kgc_core.inspection import convolutions
from kgc_core.models.abilities import Ability
from kgc_core.results.recipes import FAMILY
from kgc_core.runs.trained import load_trained
from kgc_core.ui import caches, pickers, url, widgets
from kgc_core.ui.charts import convolutions as charts
from kgc_core.ui.text import code
from kgc_core.words import counted


def _run_and_triple(dataset: str, models: tuple[str, ...]) -> tuple[Run, list[int]]:
    """Draw a choice of run and of triple, and return both, the triple as indices."""
    runs = pickers.finished_runs(
        dataset, [Ability.ANSWERS], lambda record: record.model in models, models[-1]
    )
    data = pickers.dataset(dataset)
    left, middle, right = st.columns([2, 4, 2], vertical_alignment="bottom")
    with left:
        run = pickers.run(runs, f"{dataset}-{models[-1]}", resets=["filter", "row", "level"])
    with right, st.popover("Another triple", icon=":material/edit:", width="stretch"):
        parts = zip(COLUMNS, caches.example_fact(data), strict=True)
        triple = [pickers.triple_part(data, name, default) for name, default in parts]
    head, relation, tail = triple
    labels = data.entities.labels[head], data.relations.labels[relation], data.entities.labels[tail]
    middle.markdown(" ".join(map(code, labels)))
    return run, triple


def _filter_id(shape: str, number: int | str) -> str:
    return f"{shape}-{number}"


def one_triple(dataset: str) -> None:
    """Draw a filter sliding over one triple, the feature maps, and which filters are dead."""
    run, triple = _run_and_triple(dataset, FAMILY)
    inside = convolutions.forward_pass(load_trained(run.folder), triple)
    filters = {
        _filter_id(bank.shape, index + 1): (bank, index)
        for bank in inside.banks
        for index in range(len(bank.filters))
    }
    largest_share = {
        name: np.abs(bank.shares[:, index]).max() for name, (bank, index) in filters.items()
    }
    tallest = [name for name, (bank, _) in filters.items() if bank is inside.banks[-1]]
    left, right = st.columns([3, 2], gap="large")
    with right:
        st.markdown("The filter meets each window of the matrix in turn. Press **Play**, or drag.")
        options = {name: name.replace("-", " filter ") for name in filters}
        strongest = max(tallest, key=largest_share.__getitem__)
        bank, index = filters[url.choice("Filter", "filter", options, strongest, resets=["row"])]
        rows = len(bank.features)
        row = 1 + int(np.abs(bank.shares[:, index]).argmax())
        if rows > 1:
            row = url.number("Row", "row", row, 1, rows, st.slider)
        widgets.chart(charts.shares(inside.shares, inside.score), "shares-of-the-score")
    with left:
        widgets.chart(charts.sliding_filter(inside.matrix, bank, index, row - 1), "sliding-filter")

    left, right = st.columns([3, 2], gap="large")
    with left:
        st.subheader("Feature maps", anchor=False)
        as_shares = url.toggle("Times their worth: each feature's share of the score", "shares")
        widgets.chart(charts.feature_maps(inside.banks, as_shares), "feature-maps")
    with right:
        st.subheader("Dead filters", anchor=False)
        with st.spinner("Running a sample of triples…"):
            activity = caches.filter_activity(run)
        st.markdown(
            f"Dead: **{activity['dead'].sum()} of {counted(len(activity), 'filter')}**. A dead one "
            "never fires on a sample of training facts, nor on those with a random tail. "
            "Click a bar to slide that filter."
        )
        widgets.chart(
            charts.activity(activity),
            "filter-activity",
            lambda point: url.update({"filter": _filter_id(*point)}, resets=["row"]),
        )
    with st.expander("As a table"):
        shares = [bank.shares[:, index].sum() for bank, index in filters.values()]
        widgets.table(activity.assign(share_of_the_score=shares), "filters")


def pyramid(dataset: str) -> None:
    """Draw one triple at each level of DP-ConvKB's pyramid."""
    run, triple = _run_and_triple(dataset, ("dp-convkb",))
    levels, score = convolutions.pyramid(load_trained(run.folder), triple)
    steps = ["ConvKB's feature maps", "A residual block"]
    steps += ["Pooling, then a residual block"] * (len(levels) - 2)
    left, right = st.columns([3, 2], gap="large")
    with right:
        level = url.number("Level", "level", min(2, len(levels) - 1), 0, len(levels) - 1, st.slider)
        st.markdown(f"**{steps[level]}:** {len(levels[level])} by {levels[level].shape[1]}.")
        widgets.chart(charts.level(levels[level]), "pyramid-level")
    with left:
        st.markdown(
            "Pooling halves the rows again and again, until one row sees every dimension. "
            f"Its weighted sum is the score, **{score:.3f}**. Click a level."
        )
        widgets.chart(
            charts.pyramid(levels, level), "pyramid", lambda point: url.update({"level": point[0]})
        )
    with st.expander("As a table"):
        table = pd.DataFrame(
            levels[level], columns=[f"channel_{c + 1}" for c in range(levels[0].shape[1])]
        )
        widgets.table(table, "pyramid-level-table")
