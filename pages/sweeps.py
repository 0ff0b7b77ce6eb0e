"""The Sweeps page: the results of a grid of runs, or of a search over settings."""

from typing import Any

import pandas as pd
import streamlit as st

from kgc_core import api
from kgc_core.methods.aids import labelled
from kgc_core.results.sweep_tables import (
    CONFIGURATION,
    over_seeds,
    trial_command,
    values_tried,
    with_spread,
)
from kgc_core.runs import sweeps
from kgc_core.ui import shell, url, widgets
from kgc_core.ui.charts import sweeps as charts
from kgc_core.ui.charts.style import METRIC_NAMES
from kgc_core.ui.text import code, escape_markdown
from kgc_core.words import counted

MAX_CHARTED = 20
EXAMPLES = """\
kgc sweep --datasets world --models transe complex --grid dim=32 64 --seeds 3
kgc tune world complex --trials 20"""


def progress_line(statuses: pd.Series, noun: str) -> str:
    """Return a sentence on how many runs or trials have each status."""
    parts = [f"{count:,} {status}" for status, count in statuses.value_counts().items()]
    return f"{counted(len(statuses), noun)}: {', '.join(parts)}."


def means_chart(table: pd.DataFrame, by_run: pd.DataFrame, valid_title: str, metric: str) -> None:
    """Draw the best configurations' validation and test metrics over their seeds."""
    table = table[table["seeds"] > 0]
    if table["dataset"].nunique() > 1:
        dataset = url.choice("Dataset", "on", table["dataset"].unique(), width=260)
        table = table[table["dataset"] == dataset]
    shown = table.sort_values("valid", ascending=False)[:MAX_CHARTED].reset_index(drop=True)
    chart_rows = shown[CONFIGURATION].reset_index(names="row")
    seeds = by_run[by_run["status"] == "done"].merge(chart_rows)
    labels = (shown["model"] + " " + shown["settings"]).tolist()
    titles = {"valid": valid_title, metric: f"Test {METRIC_NAMES[metric]}"}
    with widgets.scrollable("sweep"):
        widgets.chart(charts.configurations(shown, seeds, labels, titles), "sweep-means")
    if len(table) > len(shown):
        st.caption(f"The best {len(shown)} of {len(table):,} on valid. The table has them all.")


def means_table(sweep: api.Sweep, table: pd.DataFrame, by_run: pd.DataFrame, metric: str) -> None:
    """Draw a row for each configuration. A click on one opens its runs."""
    shown = with_spread(table, sweep.metric, [metric])
    if len(table) == 1 or table["chosen"].all():  # nothing had a rival
        shown = shown.drop(columns="chosen")
    names: dict[str, Any] = {f"valid {sweep.metric}": f"Valid {METRIC_NAMES[sweep.metric]}"}
    names[f"test {metric}"] = f"Test {METRIC_NAMES[metric]}"
    row = widgets.table(shown, "sweep-table", clickable=True, download=table, **names)
    note = "Mean ± standard deviation over seeds. Click a row to open its runs."
    if table["sampled"].any():
        note += " Some test figures are from a sample of the queries."
    st.caption(note)
    if row is not None:
        runs = by_run.merge(table.iloc[[row]][CONFIGURATION]).dropna(subset="run")
        tested = runs.dropna(subset="mrr")["run"]
        dataset = table["dataset"].iloc[row]
        if len(tested):
            shell.go_to("Compare", dataset=dataset, run=list(tested))
        elif len(runs):
            shell.go_to("Train", dataset=dataset, run=runs["run"].iloc[0])


def show_grid(sweep: api.Sweep, valid_title: str, metric: str) -> None:
    """Draw a grid's progress and results."""
    by_run = sweep.runs()
    about = escape_markdown(sweep.record.spec.get("about", ""))
    st.markdown(f"{about} {progress_line(by_run['status'], 'run')}")
    if sweep.record.runs_from != "any":  # a reproduction, whose rows do not compete on validation
        shell.link("Papers", "See its tables and findings", source=sweep.name)
        shown = by_run.filter(
            ["dataset", "model", "aids", "seed", "run", "status", metric, "sampled"]
        )
        widgets.table(shown, "reproduction-runs", model="Row")
    else:
        table = over_seeds(by_run)
        if table["seeds"].any():
            means_chart(table, by_run, valid_title, metric)
        means_table(sweep, table, by_run, metric)
    if (by_run["status"] != "done").any():
        with st.expander("Runs that are not done"):
            columns = [*CONFIGURATION, "seed", "status", "error"]
            widgets.table(by_run.loc[by_run["status"] != "done", columns], "sweep-unfinished")


def show_search(sweep: api.Sweep, valid_title: str, metric: str) -> None:
    """Draw a search's trials, its best settings, and which settings matter."""
    trials = sweep.trials()
    spec = sweep.record.spec
    points = sweep.record.trials
    task = f"{code(spec['model'])} on {code(spec['dataset'])}"
    st.markdown(f"A search for {task}. {progress_line(trials['status'], 'trial')}")
    if best := sweep.record.best_trial:
        # A method without epochs has its one score under epoch 0, which makes no curve.
        curves = {
            number: point.curve
            for number, point in enumerate(points)
            if any(epoch > 0 for epoch in point.curve)
        }
        columns = st.columns(2 if curves else 1, gap="large")
        with columns[0]:
            widgets.chart(charts.search_progress(trials, valid_title), "search-course")
        if curves:
            with columns[1]:
                widgets.chart(charts.learning_curves(curves, trials, valid_title), "search-curves")
        st.subheader(labelled(f"The best on valid: trial {best.trial}", best.aids), anchor=False)
        by_run = sweep.runs()
        means_table(sweep, over_seeds(by_run), by_run, metric)
        st.code(trial_command(spec, best), None, wrap_lines=True)
        st.subheader("Which settings matter", anchor=False)
        with widgets.scrollable("settings"):
            widgets.chart(
                charts.by_setting(trials, values_tried(points), valid_title), "search-settings"
            )
    with st.expander("All trials", expanded=not best):
        widgets.table(trials, "search-trials", valid=widgets.number_column(valid_title))


with shell.page(
    "Sweeps",
    "A **grid** trains every combination of some settings, and a **search** looks for the best. "
    "Both choose on the validation split, so the test figure of what they choose can be trusted.",
):
    left, right = st.columns([3, 2], gap="large")
    with left:
        name = url.choice("Sweep", "sweep", list(sweeps.paths()), resets=["on"])
    if len(sweeps.paths()) > 1:
        url.update({"sweep": name})  # to stay with it when another becomes the newest
    with right:
        metric = url.choice("Test metric", "metric", METRIC_NAMES)
    with shell.show_errors():
        sweep = api.load_sweep(name)
        show = show_grid if sweep.kind == "grid" else show_search
        show(sweep, f"Validation {METRIC_NAMES[sweep.metric]}", metric)
    st.subheader("Start your own", anchor=False)
    st.markdown("Sweeps start in a terminal, and appear here as their runs finish.")
    st.code(EXAMPLES, None, wrap_lines=True)
