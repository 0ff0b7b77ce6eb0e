import streamlit as st

from kgc_core.api import Run
from kgc_core.evaluation.metrics import TIE_RULES
from kgc_core.results.comparison import tie_caveats
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts.style import MAIN_MODELS
from kgc_core.ui.text import prose
from kgc_core.ui.views.comparison import Views

VIEWS = {
    "overall": "Overall",
    "relation": "By relation",
    "category": "By category and side",
    "degree": "By degree",
    "paired": "Two runs, paired",
}
OWN_RUNS_AT_FIRST = 3


def first_choice(runs: dict[str, Run]) -> list[str]:
    """The user's newest runs, and one of each main model. A sample would shrink all the others."""
    states = {name: run.folder.state() for name, run in runs.items()}
    starts = {state.warm_start for state in states.values()}
    names = [name for name in runs if name not in starts]
    names = [name for name in names if not states[name].sampled] or names
    own = [name for name in names if not runs[name].folder.shipped]
    main = [name for name in names if pickers.is_main(runs[name])]
    main = [name for name in main if runs[name].model in MAIN_MODELS]
    return list(dict.fromkeys(own[:OWN_RUNS_AT_FIRST] + main))


with shell.page("Compare", "Where each model ranks the hidden test answers among all entities."):
    runs = pickers.finished_runs(pickers.dataset_name())
    with st.sidebar:
        metric = widgets.metric_choice()
        about = "The answer's place among equal scores: random is fair, top flatters, bottom harms."
        ties = url.choice("Ties", "ties", TIE_RULES, help=about)
        about = "Xie's variant: the entity that is asked about is no candidate. It flatters."
        remove_own = url.switch("Remove own entity", "remove-own", help=about)
    chosen = pickers.several_runs(runs, first_choice(runs), resets=["of", "first", "second"])
    readable = []
    for run in chosen:
        with shell.showing_errors():
            caches.result(run)
            readable.append(run)
    comparison = caches.comparison(remove_own, *readable)
    for caveat in comparison.caveats + tie_caveats(ties):
        st.warning(prose(caveat))
    getattr(Views(comparison, metric, ties), url.tabs(VIEWS, resets=["page"]))()
