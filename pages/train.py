import re

import pandas as pd
import streamlit as st

from kgc_core import access, api
from kgc_core.data.catalogue import SOURCES
from kgc_core.data.dataset import Dataset
from kgc_core.jobs.submit import submit_training, under_way
from kgc_core.methods.estimate import count_parameters
from kgc_core.methods.presets import preset_values, resolve, what_was_chosen
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import describe, model_names
from kgc_core.runs import store
from kgc_core.runs.creation import parents_done
from kgc_core.runs.records import duration
from kgc_core.settings import PRESETS, train_command
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.text import code, prose
from kgc_core.ui.views import monitor
from kgc_core.ui.views.settings_form import EVERY_SETTING, settings_form


def new_run(data: Dataset) -> Recipe:
    left, right = st.columns(2)
    with left:
        usual = "transe" if data.name in SOURCES else "complex"
        model = url.choice("Model", "model", model_names(), usual, resets=EVERY_SETTING)
    with right:
        about = (
            "quick is made for a laptop. paper is as published, and can take days. "
            "best is our own recipe for large graphs, and takes minutes."
        )
        preset = url.choice("Preset", "preset", PRESETS, resets=EVERY_SETTING, help=about)
    st.caption(prose(describe(model)))
    timed = bool(re.search("[1-9]", url.get("minutes") or ""))
    changes = settings_form(model, preset_values(preset, model, data, timed))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        locked = access.read_only()
        name = st.text_input("Name", placeholder="Optional", disabled=locked).strip()
        start = url.submit_button(
            "Start", type="primary", icon=":material/play_arrow:", disabled=locked
        )
    if locked:
        shell.why_locked("start runs", "Run this command on your own computer:")
    recipe = resolve(data, model, preset, changes)
    if start:
        with shell.showing_errors():
            started = submit_training(data, model, preset, changes, name or None).name
            url.put({"run": started})
            if name and name != started:
                st.info(f"The same settings are already under way as {code(started)}.")
    st.code(train_command(data.name, model, preset, changes, name), language=None, wrap_lines=True)
    st.caption(prose(what_was_chosen(preset, model, data, recipe.settings)))
    return recipe


def cost(data: Dataset, recipe: Recipe) -> None:
    size = f"**{count_parameters(data, recipe):,}** parameters."
    if access.read_only():
        st.markdown(size)
        return
    busy = bool(under_way())
    with st.spinner("Timing a few steps…"):
        time = caches.forecast(data, recipe, parents_done(data, recipe), busy)
    warm = f", with {duration(time.warm_start)} for the TransE start" if time.warm_start else ""
    note = f" {caches.TIMED_WHILE_BUSY}" if busy else ""
    st.markdown(f"{size} About **{duration(time.total)}**{warm}.{note}")


def watch(data: Dataset, names: list[str]) -> None:
    monitor.undo_offer()
    if not names:
        st.info("A run's curves will show here.")
        return
    url.read("run", names, why_not=pickers.why_not)
    first = [*under_way(), f"{data.name}-{url.get('model') or 'transe'}"]
    name = url.choice("Run to watch", "run", names, next((n for n in first if n in names), None))
    if name in under_way():
        url.put({"run": name})  # to stay with it when it ends
    monitor.monitor(store.find_folder(name), data)


def listing(dataset: str) -> pd.DataFrame:
    """The runs on the dataset and those too damaged to tell, with the queue first."""
    runs = api.runs_table()
    runs = runs[runs["dataset"].isna() | (runs["dataset"] == dataset)]
    turn = {name: place for place, name in enumerate(under_way(), 1)}
    runs.insert(1, "turn", runs["name"].map(turn).astype("Int64"))
    return runs.sort_values("turn", kind="stable").drop(columns=["dataset", "error"])


def queue(dataset: str) -> None:
    runs = listing(dataset)
    seconds = widgets.number("Seconds with warm start", "%.0f")
    row = widgets.table(runs, "runs", clickable=True, seconds=seconds)
    if row is not None:
        url.put({"run": runs["name"].iloc[row]})
        st.rerun()


with shell.page(
    "Train",
    "The loss should fall and the validation MRR rise; the starred epoch is kept. Runs wait in a "
    "queue, and go on when you close the app.",
):
    data = pickers.dataset(pickers.dataset_name())
    form, curves = st.columns(2, gap="large")
    recipe = None
    with form, shell.showing_errors():
        recipe = new_run(data)
    with curves, shell.showing_errors():
        watch(data, list(listing(data.name)["name"]))
    st.subheader("The queue, and all runs", anchor=False)
    st.fragment(queue, run_every=2 if under_way() else None)(data.name)
    monitor.trash_list()
    with form, shell.showing_errors():  # last, since it can take a moment
        if recipe:
            cost(data, recipe)
