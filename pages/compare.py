import streamlit as st

from kgc_core.analysis.comparison import compare
from kgc_core.api import Run
from kgc_core.errors import KgcError
from kgc_core.evaluation.metrics import METRICS, TIE_RULES
from kgc_core.ui import caches, pickers, shell, widgets
from kgc_core.ui.charts import comparison as charts
from kgc_core.ui.charts.style import run_colours

OWN_RUNS_AT_FIRST = 3
RELATIONS_AT_FIRST = 30


def first_choice(runs: dict[str, Run]) -> list[str]:
    """The user's newest runs, and one of each model. A sample would shrink every other run."""
    states = {name: run.folder.state() for name, run in runs.items()}
    starts = {state.warm_start for state in states.values()}
    names = [name for name in runs if name not in starts]
    names = [name for name in names if not states[name].sampled] or names
    own = [name for name in names if not runs[name].folder.shipped]
    main = [name for name in names if name == f"{runs[name].dataset}-{runs[name].model}"]
    return list(dict.fromkeys(own[:OWN_RUNS_AT_FIRST] + main))


with shell.page(
    "Compare",
    "Where each model ranks the hidden test answers among all entities, other true answers aside.",
):
    dataset = pickers.dataset_name()
    runs = {run.name: run for run in pickers.finished_runs(dataset)}
    chosen = st.multiselect("Runs", list(runs), first_choice(runs), key=f"compare-{dataset}")
    left, right, _ = st.columns([1, 1, 2])
    with left:
        metric = widgets.metric_choice()
    ties = right.selectbox(
        "Ties",
        TIE_RULES,
        help="The answer's place among equal scores: random is fair, top flatters, bottom harms.",
    )
    if len({runs[name].record.fingerprint for name in chosen}) > 1:
        raise KgcError("These runs were trained on different facts, so they cannot be compared.")
    counts = {}
    for name in chosen:
        with shell.showing_errors():
            counts[name] = caches.counts(runs[name])
    if not counts:
        st.info("Choose at least one run.")
        raise shell.PageEnds

    overall = compare(counts, ties=ties, baselines=True)
    if any(runs[name].folder.state().sampled for name in counts):
        st.warning(
            "Not every run here ranked the whole test set. All figures are for the "
            f"{overall['queries'].iloc[0]:,} queries that they share."
        )
    overall_tab, relation_tab, category_tab = st.tabs(["Overall", "By relation", "By category"])
    with overall_tab:
        overall = overall.sort_values(metric, ascending=metric == "mr")
        widgets.table(overall[["run", *METRICS, "tie_rate", "queries"]], rows=16)
        st.caption(
            "The frequency baseline answers with the relation's commonest entities, and chance "
            "guesses. A model has learnt something only if it beats both."
        )
    with relation_tab:
        table = compare(counts, "relation", ties)
        total = table["relation"].nunique()
        st.markdown("Darker is better. *n* counts the queries: trust a small *n* less.")
        every = total <= RELATIONS_AT_FIRST or st.toggle(f"Show all {total} relations")
        widgets.chart(charts.by_relation(table, metric, None if every else RELATIONS_AT_FIRST))
    with category_tab:
        st.markdown("Look at the many sides: the head of M-1, and the tail of 1-M.")
        colours = run_colours({name: runs[name].model for name in counts})
        widgets.chart(
            charts.by_category(compare(counts, ["category", "side"], ties), metric, colours)
        )
