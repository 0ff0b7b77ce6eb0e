"""Choosing a dataset, runs, entities and whole facts. Every choice is kept in the URL."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import streamlit as st

from kgc_core import access, api
from kgc_core.api import Run
from kgc_core.data.catalogue import load_dataset, sources
from kgc_core.data.dataset import COLUMNS, Dataset, Vocabulary
from kgc_core.errors import KgcError, unknown
from kgc_core.inference.completions import Query
from kgc_core.methods.aids import aid_notes, labelled
from kgc_core.methods.registry import BUILT_IN
from kgc_core.models.abilities import Ability
from kgc_core.papers.experiments import SHIPPED
from kgc_core.runs import store
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.outside.caveats import origin_note
from kgc_core.runs.records import Record
from kgc_core.ui import caches, shell, url
from kgc_core.ui.tab_state import ALL_OTHERS, Changes
from kgc_core.ui.text import code, escape_markdown

MAX_MATCHES = 50


def dataset_name() -> str:
    """Draw the sidebar's choice of dataset, and return the chosen name."""
    with st.sidebar:
        return url.choice("Dataset", "dataset", list(sources()), resets=[ALL_OTHERS])


def dataset(name: str) -> Dataset:
    """Return the dataset. If it is not downloaded, offer that and stop the page."""
    source = sources()[name]
    if not source.ready:
        st.info(f"{code(name)} is not on this computer yet. {source.about}")
        if access.read_only():
            shell.explain_lock("download datasets")
            raise shell.StopPage
        if not st.button("Download from GitHub", type="primary"):
            raise shell.StopPage
        bar = st.progress(0.0, "Connecting…")

        def show_progress(file: str, done: int, total: int) -> None:
            bar.progress(
                done / total, f"{escape_markdown(file)}: {done / 1e6:.1f} of {total / 1e6:.1f} MB"
            )

        load_dataset(name, show_progress)
        st.rerun()
    with st.spinner("Reading the dataset…"):
        return shared_dataset(name)


def why_unavailable(name: str) -> str:
    """Return a sentence on why the run that a link names is not on offer."""
    try:
        run = api.load_run(name)
        if run.has_metrics or run.status != "done":
            run.counts()  # raises if the run is unfinished or damaged
        if run.dataset != (url.get("dataset") or "world"):
            return f"The run {code(name)} is on {code(run.dataset)}, not on this dataset."
        if run.folder.has_weights:
            run.folder.method_and_settings()  # raises if its model's code is not here, or untrusted
    except KgcError as error:
        return escape_markdown(str(error))
    if run.outside:
        held = "results and embeddings" if run.folder.has_weights else "results"
        return (
            f"The run {code(name)} was brought from outside and holds {held} only, "
            "so this view does not apply to it."
        )
    if not run.folder.has_weights:
        return f"The run {code(name)} has results but no weights, so it cannot answer queries."
    if not run.has_metrics:
        return f"The run {code(name)} has no metrics, since no facts were held out from it."
    reason = "" if Ability.EMBEDDINGS in run.abilities else ", which has no embeddings"
    return f"This view does not apply to the run {code(name)}{reason}."


def finished_runs(
    dataset: str,
    needs: Collection[Ability] = (),
    fits: Callable[[Record], bool] = lambda record: True,
    kind: str = "model",
) -> dict[str, Run]:
    """Return the dataset's finished runs that have one of the abilities, or without any, metrics.

    If none `fits`, say that no `kind` has been trained, and stop the page.
    """
    done = [
        Run(folder)
        for folder, record, state in store.readable_runs()
        if record.dataset == dataset and state.status == "done" and fits(record)
    ]
    runs = [run for run in done if (run.abilities & set(needs) if needs else run.has_metrics)]
    if runs:
        return {run.name: run for run in _in_menu_order(runs)}
    if done and not needs:
        st.info(f"The runs on {code(dataset)} have no metrics, since no facts were held out.")
        shell.link("Discover", "Find new facts with them")
    else:
        _suggest_training(dataset, kind, done)
    raise shell.StopPage


def _suggest_training(dataset: str, kind: str, unsuitable: Sequence[Run]) -> None:
    """Say that the page has no run to show, and link to the Train page if that is open."""
    not_loadable = [run.name for run in unsuitable if run.folder.has_weights and not run.abilities]
    for name in url.params().get("run", not_loadable[:1]):
        st.warning(why_unavailable(name))
    message = f"No {kind} has been trained on {code(dataset)} yet."
    if unsuitable and not any(run.folder.has_weights for run in unsuitable):
        message += " The runs that are here have results, but no weights."
    st.info(message)
    if access.locked():
        shell.explain_lock("train models, or see their own runs")
    elif not access.read_only():
        params = {"model": kind} if kind in BUILT_IN else {}
        shell.link("Train", "Train one", **params)


def _in_menu_order(runs: Sequence[Run]) -> list[Run]:
    """Return the user's runs, newest first and warm starts last, then the shipped ones by model."""
    own = [run for run in runs if not run.folder.shipped]
    own.sort(key=lambda run: (f"{run.dataset}-transe-start" not in run.name, run.record.created))
    shipped = [run for run in runs if run.folder.shipped]
    shipped.sort(
        key=lambda run: list(BUILT_IN).index(run.model) if is_main_run(run) else len(BUILT_IN)
    )
    return [*reversed(own), *shipped]


def is_main_run(run: Run) -> bool:
    """Return whether the run has the name of its model's first run on its dataset."""
    return run.name.removeprefix(f"{SHIPPED}-") == f"{run.dataset}-{run.model}"


def _write_to_url(runs: Sequence[Run]) -> None:
    """Name the user's runs in the URL even if they are the default, which can change."""
    if url.get("run") is None and not all(run.folder.shipped for run in runs):
        url.update({"run": [run.name for run in runs]})


def _options(runs: Mapping[str, Run]) -> dict[str, str]:
    return {name: labelled(name, run.aids) for name, run in runs.items()}


def run(runs: dict[str, Run], preferred: str, resets: Iterable[str] = ()) -> Run:
    """Draw a choice of one run, and return it. `preferred` names the default."""
    url.read("run", runs, why_unavailable=why_unavailable)
    if preferred not in runs and all(other.folder.shipped for other in runs.values()):
        preferred = f"{SHIPPED}-{preferred}"
    chosen = runs[url.choice("Run", "run", _options(runs), preferred, resets)]
    _write_to_url([chosen])
    return chosen


def mark_if_outside(run: Run) -> None:
    """Say so if the run was brought from outside."""
    if run.outside:
        st.caption(f":material/input: {escape_markdown(origin_note(run.name, run.record))}")


def mark_if_aided(run: Run) -> None:
    """Say so if the run has aids."""
    for note in aid_notes(run.name, run.aids):
        st.caption(f":material/info: {escape_markdown(note)}")


def several_runs(
    runs: dict[str, Run],
    preferred: Sequence[str],
    limit: int | None = None,
    resets: Iterable[str] = (),
) -> list[Run]:
    """Draw a choice of up to `limit` runs, and return them. With none chosen, stop the page."""
    default = [name for name in preferred if name in runs] or list(runs)[:1]
    names = url.choices("Runs", "run", _options(runs), default, why_unavailable, limit, resets)
    if not names:
        st.info("Choose at least one run.")
        raise shell.StopPage
    chosen = [runs[name] for name in names]
    _write_to_url(chosen)
    return chosen


def _index_in_url(vocabulary: Vocabulary, param: str, default: int) -> int:
    """Return the index that the URL names, by id or, in a link written by hand, by name."""
    text = url.get(param)
    if text is None:
        return default
    try:
        index = vocabulary.find(text)
    except KgcError as error:
        url.warn(escape_markdown(str(error)))
        url.update({param: None})
        return default
    url.update({param: vocabulary.ids[index]})
    return index


def relation(
    data: Dataset,
    default: int,
    resets: Iterable[str] = (),
    label: str = "Relation",
    also: Mapping[str, str] = {},
) -> int:
    """Draw a choice of relation, and return its index."""
    relations = data.relations
    index = _index_in_url(relations, "relation", default)
    options = dict(zip(relations.ids, relations.labels, strict=True))
    url.choice(
        label, "relation", options, relations.ids[index], resets, also, filter_mode="contains"
    )
    return index


def entity(
    data: Dataset,
    label: str,
    param: str,
    default: int,
    resets: Iterable[str] = (),
    also: Mapping[str, str] = {},
) -> int:
    """Draw a search box with its matches, and return the chosen entity's index.

    The search runs on the server, since a menu of 41,000 entities is slow in the browser.
    """
    entities = data.entities
    index = _index_in_url(entities, param, default)

    def search(text: str) -> list[int]:
        return list(entities.search(text, data.graphs["train"].degree.numpy(), MAX_MATCHES))

    def still_fits(text: str) -> bool:
        if not text:
            return True
        found = search(text)
        return not found or index in found

    def choose_best_match(text: str) -> Changes:
        found = search(text) if text.strip() else []
        return {**also, param: entities.ids[found[0]]} if found else {}

    left, right = st.columns(2, gap="xsmall", wrap=False)
    with left:
        text = url.search_box(
            label, f"search-{param}", entities.labels[index], still_fits, choose_best_match, resets
        )
    found = search(text)
    with right:
        offered = found if index in found else [index, *found]
        matches = {entities.ids[i]: entities.labels[i] for i in offered}
        url.choice("Matches", param, matches, entities.ids[index], resets, also)
    if not found:
        reason = escape_markdown(str(unknown("entity", text, entities.labels)))
        st.warning(f"{reason} Showing {code(entities.labels[index])}.")
    return index


def triple_part(
    data: Dataset,
    name: str,
    default: int,
    resets: Iterable[str] = (),
    label: str = "",
    also: Mapping[str, str] = {},
) -> int:
    """Draw a choice of the head, the relation or the tail, and return its index."""
    if name == "relation":
        return relation(data, default, resets, label or "Relation", also)
    return entity(data, label or name.capitalize(), name, default, resets, also)


def query(
    data: Dataset,
    askable: Sequence[str],
    resets: Sequence[str] = (),
    default: tuple[int, int, int] | None = None,
) -> Query:
    """Draw a choice of the part to ask for and of the two others, and return the query.

    It opens on the `default` fact, or else on the dataset's usual example.
    """
    example = dict(zip(COLUMNS, default or caches.example_fact(data), strict=True))
    left_out = next((name for name in askable if url.get(name) is None), None)
    ask_column, *columns = st.columns([1, 3, 3])
    with ask_column:
        # Asking for another part keeps the whole fact that is on the page.
        fact_params = st.session_state.setdefault("fact", {})
        missing = url.choice("Ask for the", "ask", askable, left_out, resets, also=fact_params)
    given = {}
    given_names = [name for name in COLUMNS if name != missing]
    for name, column in zip(given_names, columns, strict=True):
        with column:
            given[name] = triple_part(data, name, example[name], [missing, *resets])
    asked = Query(*map(given.get, COLUMNS))
    fact_params.clear()
    fact_params.update(as_params(data, asked))
    return asked


def answer(data: Dataset, query: Query, default: int) -> int:
    """Draw a choice of candidate for the part that `query` leaves out, and return its index."""
    index = triple_part(data, query.missing, default, label="Answer", also={"ask": query.missing})
    st.session_state["fact"].update(as_params(data, query, index))
    return index


def as_params(data: Dataset, query: Query, answer: int | None = None) -> dict[str, str]:
    """Return the URL parameters that stand for this query and its chosen answer."""
    indices = query._replace(**{query.missing: answer})
    vocabularies = (data.entities, data.relations, data.entities)
    params = {"ask": query.missing}
    for name, vocabulary, index in zip(COLUMNS, vocabularies, indices, strict=True):
        if index is not None:
            params[name] = vocabulary.ids[index]
    return params
