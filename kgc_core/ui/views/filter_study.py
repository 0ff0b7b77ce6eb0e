"""Miao's Table 4: the results of a filter-shape study, and what they show."""

import pandas as pd
import streamlit as st

from kgc_core.api import Run
from kgc_core.data.catalogue import sources
from kgc_core.evaluation.metrics import METRICS
from kgc_core.papers import filters
from kgc_core.papers.filters import BETTER, TOO_FEW_SEEDS, WORSE, Study
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import filters as charts
from kgc_core.ui.charts.style import METRIC_NAMES, digits
from kgc_core.ui.text import code
from kgc_core.ui.views import study_form
from kgc_core.words import counted, in_words

RELATIONS_SHOWN = 15


def _study_choice(dataset: str) -> list[Run]:
    """Draw a choice of study if there are several, and return the chosen one's runs.

    A link names a study by any one of its runs.
    """
    studies = filters.studies(dataset)
    if not studies:
        return []
    study_of_run = {folder.name: folders for folders in studies for folder in folders}
    name = url.read("study", study_of_run, studies[0][0].name, pickers.why_unavailable)
    chosen = study_of_run[name]
    if len(studies) > 1:
        options = {}
        for folders in studies:
            option = name if folders is chosen else folders[0].name
            options[option] = f"Like {folders[0].name} ({counted(len(folders), 'run')})"
        url.choice("Study: runs that differ only in filters and seed", "study", options, name)
    return [Run(folder) for folder in chosen]


def _mixes_with(gaps: pd.DataFrame, verdict: str) -> list[str]:
    return list(gaps.loc[gaps["verdict"] == verdict, "filters"])


def _named(mixes: list[str]) -> str:
    return in_words([code(mix) for mix in mixes])


def _winner(study: Study, metric: str) -> str:
    """Return sentences on which mix has the best mean, and whether its lead is clear."""
    best = study.best(metric)
    mean = study.over_seeds(metric).set_index("filters")[metric][best]
    opening = f"{code(best)} has the best mean {METRIC_NAMES[metric]}, {mean:{digits(metric)}}"
    gaps = caches.study_gaps(study, best, metric, None)
    unbeaten = list(gaps.loc[gaps["verdict"] != WORSE, "filters"])
    if not unbeaten:
        return f"**The winner is clear.** {opening}, and clearly beats every other mix."
    if _mixes_with(gaps, TOO_FEW_SEEDS):
        return f"**No verdict yet.** {opening}, but a verdict takes several seeds of each mix."
    rivals = "the others" if len(unbeaten) == len(gaps) > 1 else _named(unbeaten)
    return f"**No clear winner.** {opening}, but its lead over {rivals} may be noise."


def _do_taller_filters_help(study: Study, metric: str) -> str:
    """Return sentences on the mixes with tall filters against the first, if that is all 1x3."""
    gaps = caches.study_gaps(study, study.first, metric, None)
    tall = gaps[gaps["filters"].map(study.has_tall_filters)]
    if study.has_tall_filters(study.first) or tall.empty:
        return ""
    first = code(study.first)
    better = _mixes_with(tall, BETTER)
    if better:
        winners = "every mix with them" if len(better) == len(tall) else _named(better)
        return f"**Taller filters help here.** {first} clearly loses to {winners}."
    if _mixes_with(tall, TOO_FEW_SEEDS):
        return ""
    if len(_mixes_with(tall, WORSE)) == len(tall):
        return f"**Taller filters do harm here.** {first} clearly beats every mix with them."
    return f"**Taller filters do not clearly help here.** No mix with them clearly beats {first}."


def _finding(study: Study, metric: str) -> str:
    if not study.others:
        return "This study has one mix so far, so there is nothing to compare."
    return f"{_do_taller_filters_help(study, metric)}\n\n{_winner(study, metric)}"


def _mixes_table(study: Study, metric: str) -> None:
    table = study.over_seeds(metric)
    shown = ["filters", "seeds", metric, "sd"]
    if study.others:
        gaps = caches.study_gaps(study, study.first, metric, None).drop(columns="queries")
        table = table.merge(gaps, how="left", on="filters")
        table["interval"] = widgets.interval_text(table, "difference", 1 if metric == "mr" else 3)
        shown += ["difference", "interval", "verdict"]
    shown += [other for other in METRICS if other != metric]
    widgets.table(
        table[[*shown, "tie_rate", "network_parameters", "multiplications", "seconds"]],
        "filter-mixes",
        sd=widgets.number_column("SD", help="Standard deviation over the seeds."),
        difference=widgets.number_column("Gap", "%+.3f", f"The mean less that of {study.first}."),
        interval="95% interval",
        network_parameters=widgets.number_column(
            "Parameters", "localized", "Apart from the vectors."
        ),
        multiplications=widgets.number_column(
            "Cost", "localized", "Multiplications for one triple."
        ),
    )
    with st.expander("Each seed"):
        widgets.table(study.by_run, "filter-runs")


def _by_relation(study: Study, metric: str) -> None:
    st.subheader(f"By relation: the difference from {study.first}", anchor=False)
    st.markdown(
        "Blue is better. A star marks a clear gap: both mixes have several seeds, and its 95% "
        "interval over facts and seeds leaves out zero. Up to one cell in twenty gets a star by "
        "chance. Click a cell for its queries."
    )

    def compare(point: list[str]) -> None:
        mix, relation = point
        runs = [result.name for result in [*study.runs[mix], *study.runs[study.first]]]
        params = {"run": runs, "view": "paired", "relation": relation, "metric": metric}
        st.session_state["compare"] = params

    with st.spinner("Resampling the test facts…"):
        table = caches.study_gaps(study, study.first, metric, "relation")
    with widgets.scrollable("differences"):
        figure = charts.differences(table, metric, RELATIONS_SHOWN)
        widgets.chart(figure, "filters-by-relation", compare)
    if "compare" in st.session_state:
        shell.go_to("Compare", **st.session_state.pop("compare"))
    with st.expander("As a table, with all relations"):
        shown = table.drop(columns="relation") if "relation_name" in table else table
        widgets.table(shown, "filters-by-relation-table", download=table)


def _shared_settings_note(run: Run) -> None:
    """Draw what the study's runs share, and a link to the form for more of them."""
    note = f"Every run has {study_form.settings_summary(run.settings)}."
    state = run.folder.state()
    if state.sampled:
        note += (
            f" The figures are for a sample of {counted(state.queries or 0, 'query', 'queries')}."
        )
    st.caption(note)
    if sources()[run.dataset].ready:
        params = study_form.form_params(run, pickers.dataset(run.dataset))
        shell.link("Filter shapes", "Add seeds or mixes with these settings", **params)


def results(dataset: str) -> None:
    """Draw the chosen study's verdict, its mixes over seeds, and their gaps by relation."""
    left, right = st.columns([3, 2], gap="large")
    with right:
        metric = widgets.metric_choice()
        runs = _study_choice(dataset)
        widgets.chart(charts.shapes(), "filter-shapes")
    readable = []
    for run in runs:
        with left, shell.show_errors():
            caches.result(run)
            readable.append(run)
    if not readable:
        left.info(f"No ConvKB run on {code(dataset)} has finished yet. Run a study to begin.")
        return
    study = caches.study(*readable)
    with left:
        with st.spinner("Resampling the test facts…"):
            finding = _finding(study, metric)
        st.markdown(finding)
        widgets.chart(charts.mixes(study.by_run, metric), "filter-study")
    with right:
        _shared_settings_note(readable[0])
    _mixes_table(study, metric)
    if study.others:
        _by_relation(study, metric)
