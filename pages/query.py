"""The Query page: several runs' answers to one query, with evidence from the graph."""

import pandas as pd
import streamlit as st
from torch import Tensor

from kgc_core.api import Run
from kgc_core.data.dataset import Dataset
from kgc_core.inference import completions
from kgc_core.inference.completions import Query
from kgc_core.inference.paths import training_paths
from kgc_core.inspection.attention import ATTENTION
from kgc_core.models.abilities import Ability
from kgc_core.runs.trained import Trained
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts import attention
from kgc_core.ui.explaining import Question
from kgc_core.ui.text import code, escape_markdown
from kgc_core.ui.views import answers, reasons
from kgc_core.words import in_words

MAX_RUNS = 3
MAX_LISTED = 50
MAX_REASONS = 3


def answer_filters(data: Dataset) -> tuple[bool, bool]:
    """Draw the two toggles. Return whether to list only new, and only plausible, answers."""
    what = "of a type that training has" if data.entity_types else "that training has"
    with st.container(gap="xxsmall"):
        return (
            url.toggle("Hide known facts", "new"),
            url.toggle("Plausible types only", "plausible", help=f"Entities {what} in this place."),
        )


def run_choice(dataset: str, runs: dict[str, Run]) -> tuple[list[Run], list[str]]:
    """Draw a choice of runs. Return them, and the names of any further ones in the link."""
    linked = [name for name in dict.fromkeys(url.params().get("run", [])) if name in runs]
    preferred = [f"{dataset}-{model}" for model in ("reinceptione", "transe")]
    return pickers.several_runs(runs, preferred, MAX_RUNS), linked[MAX_RUNS:]


def why_empty(
    trained: Trained, query: Query, all_answers: pd.DataFrame, plausible_only: bool
) -> str:
    """Return a sentence on why the two filters leave no answer."""
    if not plausible_only:
        return "Every candidate makes a known fact. Switch off *Hide known facts* to see them."
    if completions.shortlist(trained, query, all_answers, False, True).empty:
        return "No candidate is plausible here. Switch off *Plausible types only* to see them all."
    return "Every plausible candidate makes a known fact. Switch off one of the two filters."


def run_answers(
    run: Run,
    query: Query,
    scores: Tensor,
    answer: int,
    new_only: bool,
    plausible_only: bool,
) -> None:
    """Draw one run's rank for the chosen answer, and its list of answers."""
    trained = run.trained()
    data = trained.data
    all_answers = completions.answers_table(data, query, scores)
    rank = completions.filtered_rank(data, query, scores, answer)
    label = query.candidates(data).labels[answer]
    known_above = all_answers["known"].loc[:answer].iloc[:-1]
    aside = ", true answers aside" if known_above.any() else ""
    if trained.knows(query.candidates(data))[answer]:
        st.markdown(f"**{code(run.name)}** ranks {code(label)} at **{rank:,g}**{aside}")
    else:
        st.markdown(f"**{code(run.name)}** cannot rank {code(label)}: it is in no training fact")
    if caveat := run.caveat():
        st.caption(f":material/warning: {escape_markdown(caveat)}")
    listed = completions.shortlist(trained, query, all_answers, new_only, plausible_only)[
        :MAX_LISTED
    ]
    if listed.empty:
        st.info(why_empty(trained, query, all_answers, plausible_only))
        return
    clicked = answers.answers_table(data, query, listed, f"answers-{run.name}", clickable=True)
    if clicked is not None:
        url.update(pickers.as_params(data, query, clicked))
        st.rerun()


def path_markdown(path: pd.DataFrame) -> str:
    """Return a path of training facts as an item of a Markdown list."""
    steps = [
        f" {'—' if forward else '←'} {code(relation)} {'→' if forward else '—'} **{code(target)}**"
        for relation, target, forward in path[["relation", "target", "forward"]].to_numpy()
    ]
    return f"- **{code(path['source'].iloc[0])}**{''.join(steps)}"


def evidence(data: Dataset, query: Query, answer: int) -> None:
    """Draw the paths of training facts from the given entity to the answer."""
    st.subheader("Evidence in the graph", anchor=False)
    head, _, tail = (answer if index is None else index for index in query)
    source, target = (tail, head) if query.missing == "head" else (head, tail)
    paths = training_paths(data, source, target)
    st.caption("Chains of training facts, found by search. They are not the model's reasoning.")
    if paths.empty:
        st.markdown("No chain of up to three training facts joins the two.")
    else:
        st.markdown("\n".join(path_markdown(path) for _, path in paths.groupby("path")))


def strongest_reasons(run: Run, data: Dataset, query: Query, answer: int) -> None:
    """Draw the largest parts of the score that the run gives the answer."""
    st.subheader("The strongest reasons", anchor=False)
    params = pickers.as_params(data, query, answer)
    side = "head" if query.missing == "head" else "tail"
    given = params["tail" if side == "head" else "head"]
    question = Question(given, params["relation"], side)
    parts = caches.score_parts(run, question, params[side])
    largest = parts["contribution"].abs().nlargest(MAX_REASONS).index.sort_values()
    st.caption(f"The largest parts of the score that {code(run.name)} gives this fact's {side}.")
    reasons.parts_list(data, parts.loc[largest], question.fact(params[side]))
    label = "See the chains, and what would change the answer"
    shell.link("Reasons", label, run=run.name, **params | {"ask": side})


def top_attention(runs: list[Run], data: Dataset, query: Query, answer: int) -> None:
    """Draw the largest attention weights of the first of these runs that has attention."""
    st.subheader("Attention", anchor=False)
    run = next((run for run in runs if run.abilities & ATTENTION), None)
    if run is None or query.missing == "relation":
        st.markdown("Ask a ReInceptionE or KBGAT run for a head or a tail, to see where it looks.")
        return
    if Ability.LOCAL_ATTENTION in run.abilities:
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
    runs = pickers.finished_runs(dataset, [Ability.ANSWERS])
    data = pickers.dataset(dataset)
    query = pickers.query(data, ["tail", "head", "relation"])
    filter_column, answer_column, run_column = st.columns([3, 5, 6], vertical_alignment="bottom")
    with filter_column:
        new_only, plausible_only = answer_filters(data)
    with run_column:
        chosen, left_out = run_choice(dataset, runs)
    if left_out:
        names = in_words([code(name) for name in left_out])
        st.warning(f"This page shows {MAX_RUNS} runs at most, so it leaves out {names}.")
    columns = st.columns(len(chosen))
    scores = {}
    for run, column in zip(chosen, columns, strict=True):
        with column, shell.show_errors():
            scores[run] = answers.scores(run, query)
    if not scores:
        raise shell.StopPage
    with answer_column:
        first_scores = next(iter(scores.values()))
        answer = pickers.answer(data, query, answers.default_answer(data, query, first_scores))
    for run, column in zip(chosen, columns, strict=True):
        if run in scores:
            with column:
                run_answers(run, query, scores[run], answer, new_only, plausible_only)
    st.caption(f"{answers.LEGEND} A rank leaves out other true answers, as the metrics do.")
    left, right = st.columns([3, 2], gap="large")
    reasoning = next((run for run in scores if Ability.REASONS in run.abilities), None)
    with left, shell.show_errors():
        if reasoning:
            strongest_reasons(reasoning, data, query, answer)
        else:
            evidence(data, query, answer)
    with right:
        top_attention(list(scores), data, query, answer)
