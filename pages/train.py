"""The Train page: a form for a new run, the curves of any run, and the queue."""

import re

import pandas as pd
import streamlit as st

from kgc_core import access, api
from kgc_core.data.catalogue import SOURCES
from kgc_core.data.dataset import Dataset
from kgc_core.jobs.submit import active_runs, submit_training
from kgc_core.methods.aids import labelled
from kgc_core.methods.estimate import count_parameters
from kgc_core.methods.presets import no_effect_notes, preset_values, resolve, what_was_chosen
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import DEFAULT_MODEL, describe, model_names
from kgc_core.models.abilities import Ability
from kgc_core.results.tables import with_aids
from kgc_core.runs import store
from kgc_core.runs.creation import parents_done
from kgc_core.runs.other_run import usable_runs, with_other_run
from kgc_core.runs.records import duration
from kgc_core.settings import PRESETS, train_command
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.text import code, escape_markdown
from kgc_core.ui.views import monitor
from kgc_core.ui.views.reasons import COMPILING
from kgc_core.ui.views.settings_form import ALL_SETTINGS, settings_form


def run_form(data: Dataset) -> Recipe:
    """Draw the form, queue its run if Start was pressed, and return its recipe."""
    left, right = st.columns(2)
    with left:
        default_model = "transe" if data.name in SOURCES else DEFAULT_MODEL
        model = url.choice("Model", "model", model_names(), default_model, resets=ALL_SETTINGS)
    with right:
        about = (
            "quick is made for a laptop. paper is as published, and can take days. "
            "best is our own recipe for large graphs, and takes minutes."
        )
        preset = url.choice("Preset", "preset", PRESETS, resets=ALL_SETTINGS, help=about)
    st.caption(escape_markdown(describe(model)))
    has_budget = bool(re.search("[1-9]", url.get("minutes") or ""))
    changes = settings_form(
        model,
        preset_values(preset, model, data, has_budget),
        lambda: usable_runs(data, all_facts=url.get("all_facts") == "true"),
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        locked = access.read_only()
        name = st.text_input("Name", placeholder="Optional", disabled=locked).strip()
        start = url.submit_button(
            "Start", type="primary", icon=":material/play_arrow:", disabled=locked
        )
    if locked:
        shell.explain_lock("start runs", "Run this command on your own computer:")
    recipe = with_other_run(data, resolve(data, model, preset, changes))
    for note in no_effect_notes(recipe, changes):
        st.warning(escape_markdown(note))
    if start:
        with shell.show_errors():
            started = submit_training(data, model, preset, changes, name or None).name
            url.update({"run": started})
            if name and name != started:
                st.info(f"The same settings are already under way as {code(started)}.")
    st.code(train_command(data.name, model, preset, changes, name), language=None, wrap_lines=True)
    st.caption(escape_markdown(what_was_chosen(preset, model, data, recipe.settings)))
    return recipe


def size_and_time(data: Dataset, recipe: Recipe) -> None:
    """Draw the number of parameters, and how long training would take."""
    parameters = count_parameters(data, recipe)
    size = f"**{parameters:,}** parameters." if parameters else ""
    if access.read_only():
        st.markdown(size)
        return
    busy = bool(active_runs())
    with st.spinner("Timing a few steps…"):
        estimate = caches.time_estimate(data, recipe, parents_done(data, recipe), busy)
    if not estimate.total:  # its method gives no estimate
        compiles = Ability.REASONS in recipe.method.abilities(recipe.parsed)
        st.markdown(f"{size} {COMPILING}" if compiles else size)
        return
    warm = (
        f", with {duration(estimate.warm_start)} for the TransE start"
        if estimate.warm_start
        else ""
    )
    note = f" {caches.TIMED_WHILE_BUSY}" if busy else ""
    st.markdown(f"{size} About **{duration(estimate.total)}**{warm}.{note}")


def watch(data: Dataset, runs: pd.DataFrame) -> None:
    """Draw a choice among these runs, and the chosen one's status and curves."""
    monitor.undo_offer()
    names = {name: labelled(name, aids) for name, aids in runs[["name", "aids"]].to_numpy()}
    if not names:
        st.info("A run's progress and result will show here.")
        return
    url.read("run", names, why_unavailable=pickers.why_unavailable)
    preferred = [*active_runs(), f"{data.name}-{url.get('model') or 'transe'}"]
    default = next((name for name in preferred if name in names), None)
    name = url.choice("Run to watch", "run", names, default)
    if name in active_runs():
        url.update({"run": name})  # to stay with it when it ends
    monitor.monitor(store.find_folder(name), data)


def runs_table(dataset: str) -> pd.DataFrame:
    """Return the runs on the dataset and those too damaged to tell, with the queue first."""
    runs = api.runs_table()
    runs = runs[runs["dataset"].isna() | (runs["dataset"] == dataset)]
    turn = {name: position for position, name in enumerate(active_runs(), 1)}
    runs.insert(1, "turn", runs["name"].map(turn).astype("Int64"))
    return runs.sort_values("turn", kind="stable").drop(columns=["dataset", "error"])


def queue(dataset: str) -> None:
    """Draw the table of runs. A click on one makes it the run to watch."""
    runs = runs_table(dataset)
    runs = with_aids(runs.drop(columns="aids"), runs["aids"], after="mrr")
    seconds = widgets.number_column("Seconds with warm start", "%.0f")
    row = widgets.table(runs, "runs", clickable=True, seconds=seconds)
    if row is not None:
        url.update({"run": runs["name"].iloc[row]})
        st.rerun()


with shell.page(
    "Train",
    "Runs wait in a queue, and go on when you close the app. With epochs, the loss should fall "
    "and the validation MRR rise; the starred one is kept.",
):
    data = pickers.dataset(pickers.dataset_name())
    form, curves = st.columns(2, gap="large")
    recipe = None
    with form, shell.show_errors():
        recipe = run_form(data)
    with curves, shell.show_errors():
        watch(data, runs_table(data.name))
    st.subheader("The queue, and all runs", anchor=False)
    st.fragment(queue, run_every=2 if active_runs() else None)(data.name)
    monitor.trash_list()
    with form, shell.show_errors():  # last, since it can take a moment
        if recipe:
            size_and_time(data, recipe)
