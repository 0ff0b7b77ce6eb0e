import shlex

import streamlit as st

from kgc_core import api
from kgc_core.data.dataset import Dataset
from kgc_core.jobs.submit import submit_training
from kgc_core.models import MODELS, describe
from kgc_core.runs import store
from kgc_core.runs.experiment import warm_start_ready
from kgc_core.runs.records import ACTIVE, duration
from kgc_core.training.estimate import count_parameters
from kgc_core.training.presets import PRESETS, preset_values, resolve
from kgc_core.ui import caches, pickers, shell, widgets
from kgc_core.ui.monitor import monitor
from kgc_core.ui.settings_form import settings_form
from kgc_core.ui.text import code, prose


def new_run(data: Dataset) -> None:
    left, right = st.columns(2)
    model = left.selectbox("Model", list(MODELS), key="model", persist_state="session")
    preset = right.selectbox(
        "Preset",
        PRESETS,
        help="quick is made for a laptop. paper is as published, and can take days.",
    )
    st.caption(prose(describe(model)))
    changes = settings_form(
        model, preset_values(preset, model, data), f"{data.name}-{model}-{preset}"
    )
    name = st.text_input("Name", placeholder="Optional").strip()
    recipe = resolve(data, model, preset, changes)

    forecast = st.empty()
    if st.button("Start", type="primary", icon=":material/play_arrow:"):
        with shell.showing_errors():
            started = submit_training(data, model, preset, changes, name or None).name
            st.session_state["watch"] = started
            if name and name != started:
                st.info(f"The same settings are already under way as {code(started)}.")
    command = ["kgc", "train", data.name, model]
    command += ["--preset", preset] * (preset != "quick") + ["--name", name] * bool(name)
    command += ["--set", *(f"{key}={value}" for key, value in changes.items())] * bool(changes)
    st.code(shlex.join(command), language=None, wrap_lines=True)
    with forecast.container():
        time = caches.forecast(data.name, recipe, warm_start_ready(data, recipe))
        warm = f", with {duration(time.warm_start)} for the TransE start" if time.warm_start else ""
        size = count_parameters(data, recipe)
        st.markdown(f"{size:,} parameters. About **{duration(time.total)}**{warm}.")


with shell.page("Train", "Runs are queued, and go on when you close this page or the app."):
    dataset = pickers.dataset_name()
    data = pickers.dataset(dataset)
    form, watch = st.columns(2, gap="large")
    with form, shell.showing_errors():
        new_run(data)
    runs = api.runs_table()
    runs = runs[runs["dataset"].isna() | (runs["dataset"] == dataset)]
    with watch:
        if runs.empty:
            st.info("A run's curves will show here.")
            raise shell.PageEnds
        names = runs.sort_values("status", key=lambda s: ~s.isin(ACTIVE), kind="stable")["name"]
        monitor(
            store.find_folder(
                st.selectbox("Run to watch", list(names), key="watch", persist_state="session")
            )
        )
    st.subheader("Runs", anchor=False)
    seconds = st.column_config.NumberColumn("Seconds", format="%.0f")
    widgets.table(runs.drop(columns=["dataset", "error"]), seconds=seconds)
