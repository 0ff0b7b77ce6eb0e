import pandas as pd
import streamlit as st
from torch import Tensor

from kgc_core.api import Run
from kgc_core.data.dataset import Dataset
from kgc_core.inference import completions
from kgc_core.inference.completions import Query
from kgc_core.inference.paths import training_paths
from kgc_core.inspection.attention import attends
from kgc_core.runs.weights import data_seen
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import attention
from kgc_core.ui.text import code, prose
from kgc_core.ui.views import answers
from kgc_core.words import in_words

MOST_RUNS = 3
LISTED = 50


def restrictions(data: Dataset) -> tuple[bool, bool]:
    what = "of a type that training has" if data.entity_types else "that training has"
    with st.container(gap="xxsmall"):
        return (
            url.switch("Hide known facts", "new"),
            url.switch("Plausible types only", "plausible", help=f"Entities {what} in this place."),
        )


def run_choice(dataset: str, runs: dict[str, Run]) -> tuple[list[Run], list[str]]:
    """The runs to ask, and the names of any further ones in the link."""
    linked = [name for name in dict.fromkeys(url.params().get("run", [])) if name in runs]
    preferred = [f"{dataset}-{model}" for model in ("reinceptione", "transe")]
    return pickers.several_runs(runs, preferred, MOST_RUNS), linked[MOST_RUNS:]


def why_empty(data: Dataset, query: Query, everything: pd.DataFrame, plausible_only: bool) -> str:
    """Why the two switches leave no answer."""
    if not plausible_only:
        return "Every candidate makes a known fact. Switch off *Hide known facts* to see them."
    if completions.shortlist(data, query, everything, False, True).empty:
        return "No candidate is plausible here. Switch off *Plausible types only* to see them all."
    return "Every plausible candidate makes a known fact. Switch off one of the two filters."


def one_run(
    run: Run,
    data: Dataset,
    query: Query,
    scores: Tensor,
    answer: int,
    new_only: bool,
    plausible_only: bool,
) -> None:
    """One run's rank for the chosen answer, and its list of answers."""
    everything = completions.answers_table(data, query, scores)
    rank = completions.filtered_rank(data, query, scores, answer)
    label = query.candidates(data).labels[answer]
    aside = ", true answers aside" if everything["known"].loc[:answer].iloc[:-1].any() else ""
    if completions.in_training(data, query.candidates(data))[answer]:
        st.markdown(f"**{code(run.name)}** ranks {code(label)} at **{rank:,g}**{aside}")
    else:
        st.markdown(f"**{code(run.name)}** cannot rank {code(label)}: it is in no training fact")
    if caveat := run.caveat():
        st.caption(f":material/warning: {prose(caveat)}")
    listed = completions.shortlist(data, query, everything, new_only, plausible_only)[:LISTED]
    if listed.empty:
        st.info(why_empty(data, query, everything, plausible_only))
        return
    clicked = answers.answers_table(data, query, listed, f"answers-{run.name}", clickable=True)
    if clicked is not None:
        url.put(pickers.as_params(data, query, clicked))
        st.rerun()


def chain(path: pd.DataFrame) -> str:
    steps = [
        f" {'—' if forward else '←'} {code(relation)} {'→' if forward else '—'} **{code(target)}**"
        for relation, target, forward in path[["relation", "target", "forward"]].to_numpy()
    ]
    return f"- **{code(path['source'].iloc[0])}**{''.join(steps)}"


def evidence(data: Dataset, query: Query, answer: int) -> None:
    st.subheader("Evidence in the graph", anchor=False)
    head, _, tail = (answer if index is None else index for index in query)
    paths = training_paths(data, *((tail, head) if query.missing == "head" else (head, tail)))
    st.caption("Chains of training facts, found by search. They are not the model's reasoning.")
    if paths.empty:
        st.markdown("No chain of up to three training facts joins the two.")
    else:
        st.markdown("\n".join(chain(path) for _, path in paths.groupby("path")))


def looked_at(runs: list[Run], data: Dataset, query: Query, answer: int) -> None:
    st.subheader("Attention", anchor=False)
    run = next((run for run in runs if attends(run.record)), None)
    if run is None or query.missing == "relation":
        st.markdown("Ask a ReInceptionE or KBGAT run for a head or a tail, to see where it looks.")
        return
    if run.settings.get("local_attention", True):
        with st.spinner("Encoding the neighbours…"):
            neighbours = caches.neighbourhood(run, query).table
        if len(neighbours):
            widgets.chart(attention.weights(neighbours, limit=5), "attention")
    params = pickers.as_params(data, query, answer)
    shell.link("Attention", "See where it looks, and what that changes", run=run.name, **params)


with shell.page(
    "Query",
    "Leave out one part of a fact, and see how models fill it in. Click an answer to follow it.",
):
    dataset = pickers.dataset_name()
    runs = pickers.finished_runs(dataset, with_weights=True)
    data = pickers.dataset(dataset)
    query = pickers.query(data, ["tail", "head", "relation"])
    options, following, choosing = st.columns([3, 5, 6], vertical_alignment="bottom")
    with options:
        only = restrictions(data)
    with choosing:
        chosen, left_out = run_choice(dataset, runs)
    if left_out:
        names = in_words([code(name) for name in left_out])
        st.warning(f"This page shows {MOST_RUNS} runs at most, so it leaves out {names}.")
    columns, scores = st.columns(len(chosen)), {}
    for run, column in zip(chosen, columns, strict=True):
        with column, shell.showing_errors():
            scores[run] = answers.scores(run, query)
    if not scores:
        raise shell.PageEnds
    with following:
        answer = pickers.answer(
            data, query, answers.notable_answer(data, query, next(iter(scores.values())))
        )
    for run, column in zip(chosen, columns, strict=True):
        if run in scores:
            with column:
                one_run(run, data_seen(run.folder, data), query, scores[run], answer, *only)
    st.caption(f"{answers.LEGEND} A rank leaves out other true answers, as the metrics do.")
    left, right = st.columns([3, 2], gap="large")
    with left:
        evidence(data, query, answer)
    with right:
        looked_at(list(scores), data, query, answer)
