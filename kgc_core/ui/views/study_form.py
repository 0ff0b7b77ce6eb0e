"""The form that queues a filter-shape study. Its runs have the settings that it shows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import streamlit as st

from kgc_core import access
from kgc_core.api import Run
from kgc_core.data.dataset import Dataset
from kgc_core.jobs.submit import active_runs
from kgc_core.jobs.sweeps.grid import plan
from kgc_core.jobs.sweeps.spec import Grid
from kgc_core.jobs.sweeps.task import PlannedRun
from kgc_core.methods.presets import preset_values, resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.papers import filters, study
from kgc_core.papers.filters import Filters
from kgc_core.runs.creation import parents_done
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.records import ACTIVE, duration
from kgc_core.settings import PRESETS, PresetValue
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.text import code
from kgc_core.ui.views.settings_form import ALL_SETTINGS, changed, settings_form
from kgc_core.words import counted

FILTER_SHAPES = ("1x3", "2x3", "3x3")
WORKER_START_SECONDS = 3


def settings_summary(settings: Mapping[str, Any]) -> str:
    """Return the size, length and warm start of a study's runs, as the end of a sentence."""
    start = "from random vectors"
    if settings["warm_epochs"]:
        start = f"after {counted(settings['warm_epochs'], 'epoch')} of TransE"
        if settings["warm_preset"] != "same":
            start += f" with the preset {settings['warm_preset']}"
    return f"dim {settings['dim']} and {counted(settings['epochs'], 'epoch')}, {start}"


def _shared_presets(data: Dataset, preset: str, minutes: float) -> dict[str, PresetValue]:
    """Return the preset's values for the settings that a study does not vary."""
    values = preset_values(preset, "mf-convkb", data, minutes)
    return {key: value for key, value in values.items() if key not in study.VARIED}


def form_params(run: Run, data: Dataset) -> dict[str, str]:
    """Return the URL parameters that fill the form with this run's settings."""
    preset = run.record.preset if run.record.preset in PRESETS else PRESETS[0]
    presets = _shared_presets(data, preset, run.settings["minutes"])
    return {"view": "new", "preset": preset, **changed(run.settings, presets)}


def _settings(data: Dataset) -> tuple[str, dict[str, Any]]:
    """Draw the widgets for what all runs share. Return the preset, and every such setting."""
    about = "It gives every setting that you do not change, as it does for MF-ConvKB."
    resets = [*ALL_SETTINGS, *FILTER_SHAPES]
    preset = url.choice("Preset", "preset", PRESETS, resets=resets, help=about)
    has_budget = any(digit in (url.get("minutes") or "") for digit in "123456789")
    changes = settings_form("mf-convkb", _shared_presets(data, preset, has_budget))
    return preset, study.study_settings(data, preset, changes)


def _mixes(default_mix: Filters, dim: int) -> list[Filters]:
    """Draw the widgets for the filters, and return the mixes to train."""
    rows = {"five": "The five rows of Miao's Table 4", "own": "Only this mix"}
    chosen = url.choice("Train", "rows", rows, widget=st.radio, label_visibility="collapsed")
    whole_table = chosen == "five"
    counts = []
    for shape, column, count in zip(FILTER_SHAPES, st.columns(3), default_mix, strict=True):
        with column:
            counts.append(url.number(f"{shape} filters", shape, count, 0, 2000))
    mix = tuple(counts)
    size = filters.network_size(mix if whole_table else default_mix, dim)
    about = f"Scale each mix to about {size:,} parameters, apart from the vectors."
    equal_size = url.toggle("At equal parameter counts", "equal", whole_table, help=about)
    if not any(mix):
        st.info("Give at least one filter.")
        raise shell.StopPage
    if whole_table:
        return filters.table_4_mixes(mix, dim, equal_size)
    return [filters.scaled_to(mix, size, dim) if equal_size else mix]


def _plan_table(runs: Sequence[PlannedRun], statuses: Mapping[str, str], dim: int) -> pd.DataFrame:
    """Return each mix's size and counts of runs. `statuses` has the existing runs, by key."""
    counts: dict[Filters, Counter[str]] = {}
    for planned in runs:
        mix = tuple(planned.point.settings["filters"])
        counts.setdefault(mix, Counter())[statuses.get(planned.point.key, "new")] += 1
    rows = [
        {
            "filters": filters.mix_label(mix),
            "parameters": filters.network_size(mix, dim),
            "to_train": count["new"],
            "to_resume": count["stopped"] + count["interrupted"] + count["failed"],
            "active_runs": count["queued"] + count["running"],
            "done": count["done"],
        }
        for mix, count in counts.items()
    ]
    return pd.DataFrame(rows)


def _estimated_seconds(data: Dataset, recipes: Sequence[Recipe], busy: bool) -> float:
    """Return about how long these runs take. Those of one seed share their warm start."""
    estimate = caches.time_estimate(data, recipes[-1], False, busy)
    by_seed = {recipe.settings["seed"]: recipe for recipe in recipes}
    warm_starts = sum(not parents_done(data, recipe) for recipe in by_seed.values())
    per_run = WORKER_START_SECONDS + estimate.total - estimate.warm_start
    return len(recipes) * per_run + warm_starts * estimate.warm_start


def _stop_button(active: Sequence[RunFolder]) -> None:
    shell.link("Train", "Watch them", run=active[0].name)
    if st.button("Stop them all", icon=":material/stop:"):
        for folder in reversed(active):  # the last first, so that none starts meanwhile
            folder.stop()
        st.rerun()


def _plan(data: Dataset, grid: Grid, settings: Mapping[str, Any]) -> None:
    """Draw what the study takes, with the buttons that queue and stop it."""
    runs = plan(grid)
    existing = study.existing_runs(runs)
    statuses = {key: state.status for key, (_, state) in existing.items()}
    missing = [
        run.recipe for run in runs if statuses.get(run.point.key) not in study.QUEUED_OR_DONE
    ]
    st.markdown(f"Every run has **{settings_summary(settings)}**.")
    widgets.table(_plan_table(runs, statuses, settings["dim"]), "plan")
    locked = access.read_only()
    with st.container(horizontal=True, vertical_alignment="center"):
        label = f"Queue {counted(len(missing), 'run')}"
        if url.submit_button(label, type="primary", disabled=locked or not missing):
            study.submit_study(grid, runs)
            st.rerun()
        folders = {f.name: f for f, state in existing.values() if state.status in ACTIVE}
        active = [folders[name] for name in active_runs() if name in folders]
        active = [folder for folder in active if not folder.stop_requested]
        if active and not locked:
            _stop_button(active)
        done = [folder.name for folder, state in existing.values() if state.status == "done"]
        if done:
            shell.link("Filter shapes", "See the results", study=done[0])
    if locked:
        shell.explain_lock("start runs")
    elif not missing:
        st.markdown("All these runs are done or queued. Add seeds, or change the mix.")
    else:
        busy = bool(active_runs())
        with st.spinner("Timing a few steps…"):
            seconds = _estimated_seconds(data, missing, busy)
        note = f" {caches.TIMED_WHILE_BUSY}" if busy else ""
        st.markdown(f"About **{duration(seconds)}** in all.{note}")
        st.caption("Results join the first tab and Sweeps.")


def new_study(dataset: str) -> None:
    """Draw the form on the left, and the runs that it stands for on the right."""
    data = pickers.dataset(dataset)
    if data.test.empty:
        st.info(f"A study compares test metrics, and {code(dataset)} has no test facts.")
        return
    left, right = st.columns([2, 3], gap="large")
    with left:
        preset, settings = _settings(data)
        default_mix = resolve(data, "mf-convkb", preset, {}).settings["filters"]
        mixes = _mixes(tuple(default_mix), settings["dim"])
        about = "Each mix is trained with seeds 0, 1, 2 and so on, unless that run exists."
        shipped = dataset == "world"  # its study has three already
        seeds = url.number("Seeds", "seeds", 4 if shipped else 3, 1, 20, help=about)
    with right:
        _plan(data, study.study_grid(data, preset, settings, mixes, seeds), settings)
