"""Miao's Table 4: the results of a study, and the form that queues one."""

import pandas as pd
import streamlit as st

from kgc_core import access
from kgc_core.analysis import filters
from kgc_core.analysis.filters import Filters
from kgc_core.api import Run
from kgc_core.evaluation.metrics import METRICS
from kgc_core.jobs.submit import under_way
from kgc_core.jobs.sweeps.grid import plan
from kgc_core.jobs.sweeps.study import EXISTS, study_grid, submit_sweep
from kgc_core.runs import store
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.records import duration
from kgc_core.training.presets import resolve
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import filters as charts
from kgc_core.ui.text import code

RELATIONS_SHOWN = 15


def _study(dataset: str) -> list[Run]:
    """The runs of the chosen study. A link names it by any one of them."""
    groups = filters.studies(dataset)
    of_run = {folder.name: group for group in groups for folder in group}
    if not groups:
        return []
    chosen = of_run[url.read("study", of_run, groups[0][0].name, pickers.why_not)]
    if len(groups) > 1:
        named = url.get("study") or chosen[0].name
        options = {
            named if g is chosen else g[0].name: f"Like {g[0].name} ({len(g)} in all)"
            for g in groups
        }
        url.choice("Study: runs that differ only in filters and seed", "study", options, named)
    return [Run(folder) for folder in chosen]


def _finding(mixes: pd.DataFrame, by_run: pd.DataFrame, metric: str) -> str:
    if len(mixes) == 1 or mixes["seeds"].min() == 1:
        return "A gap counts only if the seeds agree on it, so give every mix several."
    spread = by_run.groupby("filters")[metric].agg(lambda seeds: seeds.max() - seeds.min()).max()
    return (
        f"The means of these mixes span **{mixes[metric].max() - mixes[metric].min():.3f}**, and "
        f"the seeds of one mix up to **{spread:.3f}**. A gap counts only if the seeds agree on it."
    )


def results(dataset: str) -> None:
    left, right = st.columns([3, 2], gap="large")
    with right:
        metric, runs = widgets.metric_choice(), _study(dataset)
        widgets.chart(charts.shapes(), "filter-shapes")
    readable = []
    for run in runs:
        with left, shell.showing_errors():
            caches.result(run)
            readable.append(run)
    if not readable:
        left.info(f"No ConvKB run on {code(dataset)} has finished yet. Run a study to begin.")
        return
    by_run, by_relation = caches.study_tables(*readable)
    mixes = filters.over_seeds(by_run, metric)
    with left:
        st.markdown(_finding(mixes, by_run, metric))
        widgets.chart(charts.mixes(by_run, metric), "filter-study")
        if (state := readable[0].folder.state()).sampled:
            st.caption(f"These figures are for a sample of {state.queries:,} queries.")
    shown = ["filters", "seeds", metric, "sd", *(m for m in METRICS if m != metric), "tie_rate"]
    widgets.table(
        mixes[[*shown, "network_parameters", "multiplications", "seconds"]],
        "filter-mixes",
        download=by_run,
        sd=widgets.number("SD", help="Standard deviation over the seeds."),
        network_parameters=widgets.number("Parameters", "localized", "Apart from the vectors."),
        multiplications=widgets.number("Cost", "localized", "Multiplications for one triple."),
    )
    if len(mixes) == 1:
        return
    st.subheader(f"By relation: the difference from {mixes['filters'][0]}", anchor=False)
    st.markdown(
        "Blue is better. A star says that every seed of one mix beats every seed of the other; "
        "with three seeds, chance does that one time in ten. Click a cell for its queries."
    )

    def runs_of(mix: str) -> list[str]:
        return list(by_run.loc[by_run["filters"] == mix, "run"])

    def compare(point: list[str]) -> None:
        pair = [*runs_of(point[0]), *runs_of(mixes["filters"][0])]
        st.session_state["compare"] = {
            "run": pair,
            "view": "paired",
            "relation": point[1],
            "metric": metric,
        }

    table = filters.differences(by_relation, metric)
    with widgets.wide("differences"):
        figure = charts.differences(table, metric, RELATIONS_SHOWN)
        widgets.chart(figure, "filters-by-relation", compare)
    if params := st.session_state.pop("compare", None):
        shell.go_to("Compare", **params)
    with st.expander("As a table, with all relations"):
        widgets.table(table.drop(columns="relation"), "filters-by-relation-table")


def _mixes(usual: Filters, dim: int) -> list[Filters]:
    rows = {"five": "The five rows of Miao's Table 4", "own": "Only this mix"}
    five = (
        url.choice("Train", "rows", rows, widget=st.radio, label_visibility="collapsed") == "five"
    )
    counts = []
    for height, (column, count) in enumerate(zip(st.columns(3), usual, strict=True), 1):
        with column:
            counts.append(url.number(f"{height}x3 filters", f"{height}x3", count, 0, 2000))
    mix = tuple(counts)
    size = filters.network_size(mix if five else usual, dim)
    about = f"Scale each mix to about {size:,} parameters, apart from the vectors."
    equal = url.switch("At equal parameter counts", "equal", five, help=about)
    if not any(mix):
        st.info("Give at least one filter.")
        raise shell.PageEnds
    if five:
        return filters.table_4_mixes(mix, dim, equal)
    return [filters.scaled_to(mix, size, dim) if equal else mix]


def _stop_button(active: list[RunFolder]) -> None:
    if not active:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        shell.link("Train", "Watch them", run=active[0].name)
        if st.button("Stop them all", icon=":material/stop:"):
            for folder in reversed(active):
                folder.stop()
            st.rerun()


def new_study(dataset: str) -> None:
    """New runs take the chosen study's other settings, so that they join it."""
    data = pickers.dataset(dataset)
    if data.test.empty:
        st.info(f"A study compares test metrics, and {code(dataset)} has no test facts.")
        return
    left, right = st.columns([2, 3], gap="large")
    with left:
        like = next(iter(_study(dataset)), None)
        preset = like.record.preset if like else "quick"
        usual = resolve(data, "mf-convkb", preset, {}).settings
        settings = like.settings if like else usual
        mixes = _mixes(tuple(usual["filters"]), settings["dim"])
        about = "Each mix is trained with seeds 0, 1, 2 and so on, unless that run exists."
        shipped = dataset == "world"  # its study has three already
        seeds = url.number("Seeds", "seeds", 4 if shipped else 3, 1, 20, help=about)
    runs = plan(grid := study_grid(data, preset, settings, mixes, seeds))
    have = {
        record.key: folder
        for folder, record, state in store.readable_runs()
        if state.status in EXISTS and not record.received
    }
    missing = [planned.recipe for planned in runs if planned.point.key not in have]
    table = pd.DataFrame(
        {
            "filters": map(filters.mix_label, mixes),
            "parameters": [filters.network_size(mix, settings["dim"]) for mix in mixes],
            "to_train": [
                sum(tuple(r.settings["filters"]) == mix for r in missing) for mix in mixes
            ],
        }
    )
    with right:
        widgets.table(table.assign(have=seeds - table["to_train"]), "plan", have="Done or queued")
        locked = access.read_only()
        if st.button(
            f"Queue {len(missing)} run{'s' * (len(missing) != 1)}",
            type="primary",
            disabled=locked or not missing,
        ):
            submit_sweep(grid, runs, "filter-shapes")
            st.rerun()
        if locked:
            st.markdown("This app is read-only, so it starts no runs.")
            return
        active, folders = under_way(), [have[p.key] for p, *_ in runs if p.key in have]
        _stop_button([f for f in folders if f.name in active and not f.stop_requested])
        if not missing:
            st.markdown("All these runs are done or queued. Add seeds, or change the mix.")
        else:
            with st.spinner("Timing a few steps…"):
                each = caches.forecast(data, missing[-1], False, bool(active)).total
            st.markdown(
                f"About **{duration(each * len(missing))}** in all. Results join the first tab, "
                "and the Sweeps page."
            )
