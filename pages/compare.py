"""The Compare page: the test metrics of several runs, overall and by group."""

import streamlit as st

from kgc_core.api import Run
from kgc_core.evaluation.metrics import TIE_RULES
from kgc_core.results.comparison import tie_caveats
from kgc_core.runs.outside.caveats import check_protocol
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts.style import MAIN_MODELS
from kgc_core.ui.text import escape_markdown
from kgc_core.ui.views.comparison import ComparisonViews

VIEWS = {
    "overall": "Overall",
    "relation": "By relation",
    "category": "By category and side",
    "degree": "By degree",
    "paired": "Two runs, paired",
}
DEFAULT_OWN_RUNS = 3


def default_runs(runs: dict[str, Run]) -> list[str]:
    """Return the user's newest runs, and one of each main model.

    Runs tested on a sample are left out if there are others, since a comparison uses only the
    queries that all its runs share.
    """
    states = {name: run.folder.state() for name, run in runs.items()}
    warm_starts = {state.warm_start for state in states.values()}
    names = [name for name in runs if name not in warm_starts]
    names = [name for name in names if not states[name].sampled] or names
    own = [name for name in names if not runs[name].folder.shipped]
    main = [name for name in names if pickers.is_main_run(runs[name])]
    main = [name for name in main if runs[name].model in MAIN_MODELS]
    return list(dict.fromkeys(own[:DEFAULT_OWN_RUNS] + main))


with shell.page("Compare", "Where each model ranks the hidden test answers among all entities."):
    runs = pickers.finished_runs(pickers.dataset_name())
    with st.sidebar:
        metric = widgets.metric_choice()
        about = "The answer's place among equal scores: random is fair, top flatters, bottom harms."
        ties = url.choice("Ties", "ties", TIE_RULES, help=about)
        about = "Xie's variant: the entity that is asked about is no candidate. It flatters."
        remove_own = url.toggle("Remove own entity", "remove-own", help=about)
    chosen = pickers.several_runs(runs, default_runs(runs), resets=["of", "first", "second"])
    readable = []
    for run in chosen:
        with shell.show_errors():
            caches.result(run)
            check_protocol(run.name, run.record, ties, remove_own)
            readable.append(run)
    if not readable:
        raise shell.StopPage
    comparison = caches.comparison(remove_own, *readable)
    for caveat in comparison.caveats + tie_caveats(ties):
        st.warning(escape_markdown(caveat))
    views = ComparisonViews(comparison, metric, ties)
    draw_view = {
        "overall": views.overall,
        "relation": views.relation,
        "category": views.category,
        "degree": views.degree,
        "paired": views.paired,
    }
    draw_view[url.tabs(VIEWS, resets=["page"])]()
