import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from kgc_core.analysis.filters import Filters, mix_label, studies, study_tables, table_4_mixes
from kgc_core.api import Run
from kgc_core.data.dataset import Dataset
from kgc_core.evaluation.metrics import METRICS
from kgc_core.jobs.submit import submit_training
from kgc_core.runs.records import ACTIVE
from kgc_core.training.presets import resolve
from kgc_core.ui import caches, pickers, shell, widgets
from kgc_core.ui.charts import comparison, filters
from kgc_core.ui.text import code

MODEL = "mf-convkb"


def results(runs: list[Run], details: DeltaGenerator) -> None:
    metric = widgets.metric_choice()
    by_run, by_relation = study_tables([(run.name, run.record, caches.counts(run)) for run in runs])
    widgets.chart(filters.mixes(by_run, metric))
    if by_run["filters"].is_unique:
        st.caption("With one seed for each mix, these gaps may be noise. Train other seeds to see.")
    else:
        st.caption(
            "A bar is the mean, a dot is one seed. A gap counts only if the dots agree on it."
        )
    with details:
        st.subheader("By relation", anchor=False)
        widgets.chart(comparison.by_relation(by_relation, metric, 30))
        widgets.table(
            by_run[["filters", "seed", *METRICS, "tie_rate", "queries", "parameters", "run"]]
        )


def try_a_mix(data: Dataset, like: Run | None) -> None:
    """New runs take the study's other settings, so that they join it."""
    preset = like.record.preset if like else "quick"
    settings = like.settings if like else resolve(data, MODEL, preset, {}).settings
    columns = st.columns(3)
    one, two, three = (
        column.number_input(f"{height}x3 filters", 0, 1000, count)
        for height, column, count in zip((1, 2, 3), columns, (4, 8, 4), strict=True)
    )
    seed = st.number_input(
        "Seed", 0, 9999, 0, help="Repeat a mix with other seeds to see the noise."
    )
    mixes: list[Filters] = []
    with st.container(horizontal=True):
        if st.button("Train this mix", type="primary"):
            mixes = [(one, two, three)]
        total = sum(settings["filters"])
        if st.button(
            "Train the paper's five", help=f"The rows of Miao's Table 4, with {total} filters each."
        ):
            mixes = table_4_mixes(total)
    for mix in mixes:
        model = MODEL if any(mix[1:]) else "convkb"
        changes = settings | {"filters": mix, "seed": seed}
        folder = submit_training(data, model, preset, changes, unless=(*ACTIVE, "done"))
        st.markdown(f"{mix_label(mix)}: {code(folder.name)} is {folder.state().status}.")


with shell.page(
    "Filter shapes",
    "ConvKB slides 1x3 filters down a fact's three vectors, so a filter sees one dimension at a "
    "time. MF-ConvKB adds taller ones. Do they help? These runs differ only in filters and seed.",
):
    dataset = pickers.dataset_name()
    data = pickers.dataset(dataset)
    left, right = st.columns([3, 2], gap="large")
    details = st.container()
    groups = {
        f"Settings of {g[0].name} ({len(g)} in all)": list(map(Run, g)) for g in studies(dataset)
    }
    with left, shell.showing_errors():
        runs = groups[st.selectbox("Study", list(groups))] if len(groups) > 1 else []
        runs = runs or next(iter(groups.values()), [])
        if runs:
            results(runs, details)
        else:
            st.info(f"No ConvKB run on {code(dataset)} has finished yet. Train a mix to begin.")
    with right, shell.showing_errors():
        widgets.chart(filters.shapes())
        try_a_mix(data, runs[0] if runs else None)
