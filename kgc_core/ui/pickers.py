"""Choosing a dataset, runs, entities and whole facts. Every choice is kept in the URL."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import streamlit as st

from kgc_core import access, api
from kgc_core.api import Run
from kgc_core.data.catalogue import load_dataset, sources
from kgc_core.data.dataset import COLUMNS, Dataset, Vocabulary
from kgc_core.errors import KgcError, unknown
from kgc_core.inference.completions import Query
from kgc_core.models import MODELS
from kgc_core.papers.experiments import SHIPPED
from kgc_core.runs import store
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.records import Record
from kgc_core.ui import caches, shell, url
from kgc_core.ui.tab_state import OTHERS, Changes
from kgc_core.ui.text import code, prose

MATCHES = 50


def dataset_name() -> str:
    with st.sidebar:
        return url.choice("Dataset", "dataset", list(sources()), resets=[OTHERS])


def dataset(name: str) -> Dataset:
    """The dataset. One that is not here yet ends the page with an offer to download it."""
    if not (source := sources()[name]).ready:
        st.info(f"{code(name)} is not on this computer yet. {source.about}")
        if access.read_only():
            shell.why_locked("download datasets")
            raise shell.PageEnds
        if not st.button("Download from GitHub", type="primary"):
            raise shell.PageEnds
        bar = st.progress(0.0, "Connecting…")

        def show(file: str, done: int, total: int) -> None:
            bar.progress(done / total, f"{prose(file)}: {done / 1e6:.1f} of {total / 1e6:.1f} MB")

        load_dataset(name, show)
        st.rerun()
    with st.spinner("Reading the dataset…"):
        return shared_dataset(name)


def why_not(name: str) -> str:
    """Why a run that a link names is not on offer."""
    try:
        run = api.load_run(name)
        if run.has_metrics or run.status != "done":
            run.counts()
        if run.dataset != (url.get("dataset") or "world"):
            return f"The run {code(name)} is on {code(run.dataset)}, not on this dataset."
    except KgcError as error:
        return prose(str(error))
    if not run.folder.has_weights:
        return f"The run {code(name)} has results but no weights, so it cannot answer queries."
    if not run.has_metrics:
        return f"The run {code(name)} has no metrics, since no facts were held out from it."
    return f"This view does not apply to the run {code(name)}."


def finished_runs(
    dataset: str,
    with_weights: bool = False,
    fits: Callable[[Record], bool] = lambda record: True,
    kind: str = "model",
) -> dict[str, Run]:
    """The user's, newest first, then the shipped ones. With none, the page ends with a hint.

    They have weights, or else metrics.
    """
    done = [
        Run(folder)
        for folder, record, state in store.readable_runs()
        if record.dataset == dataset and state.status == "done" and fits(record)
    ]
    runs = [run for run in done if (run.folder.has_weights if with_weights else run.has_metrics)]
    if done and not (runs or with_weights):
        st.info(f"The runs on {code(dataset)} have no metrics, since no facts were held out.")
        shell.link("Discover", "Find new facts with them")
        raise shell.PageEnds
    if not runs:
        for name in url.params().get("run", []):
            st.warning(why_not(name))
        only_results = " The runs that are here have results, but no weights." * bool(done)
        st.info(f"No {kind} has been trained on {code(dataset)} yet.{only_results}")
        if access.locked():
            shell.why_locked("train models, or see their own runs")
        elif not access.read_only():
            shell.link("Train", "Train one", **{"model": kind} if kind in MODELS else {})
        raise shell.PageEnds
    own = sorted((r for r in runs if not r.folder.shipped), key=lambda r: r.record.created)
    own.sort(key=lambda run: f"{run.dataset}-transe-start" not in run.name)  # warm starts go last
    shipped = [run for run in runs if run.folder.shipped]
    shipped.sort(key=lambda run: list(MODELS).index(run.model) if is_main(run) else len(MODELS))
    return {run.name: run for run in own[::-1] + shipped}


def is_main(run: Run) -> bool:
    """Whether it is the first of its model on its dataset, by its name."""
    return run.name.removeprefix(f"{SHIPPED}-") == f"{run.dataset}-{run.model}"


def _pin(runs: Sequence[Run]) -> None:
    """The user's runs come and go, so a link has to name them even when they are the default."""
    if url.get("run") is None and not all(run.folder.shipped for run in runs):
        url.put({"run": [run.name for run in runs]})


def run(runs: dict[str, Run], preferred: str, resets: Iterable[str] = ()) -> Run:
    url.read("run", runs, why_not=why_not)
    if preferred not in runs and all(other.folder.shipped for other in runs.values()):
        preferred = f"{SHIPPED}-{preferred}"
    chosen = runs[url.choice("Run", "run", list(runs), preferred, resets)]
    _pin([chosen])
    return chosen


def several_runs(
    runs: dict[str, Run],
    preferred: Sequence[str],
    most: int | None = None,
    resets: Iterable[str] = (),
) -> list[Run]:
    default = [name for name in preferred if name in runs] or list(runs)[:1]
    chosen = [
        runs[name]
        for name in url.choices("Runs", "run", list(runs), default, why_not, most, resets)
    ]
    if not chosen:
        st.info("Choose at least one run.")
        raise shell.PageEnds
    _pin(chosen)
    return chosen


def linked(known: Vocabulary, param: str, default: int) -> int:
    """The index that the URL names, by id or, in a link written by hand, by name."""
    if (text := url.get(param)) is None:
        return default
    try:
        index = known.find(text)
    except KgcError as error:
        url.warn(prose(str(error)))
        url.put({param: None})
        return default
    url.put({param: known.ids[index]})
    return index


def relation(
    data: Dataset,
    default: int,
    resets: Iterable[str] = (),
    label: str = "Relation",
    also: Mapping[str, str] = {},
) -> int:
    known = data.relations
    index = linked(known, "relation", default)
    options = dict(zip(known.ids, known.labels, strict=True))
    url.choice(label, "relation", options, known.ids[index], resets, also, filter_mode="contains")
    return index


def entity(
    data: Dataset,
    label: str,
    param: str,
    default: int,
    resets: Iterable[str] = (),
    also: Mapping[str, str] = {},
) -> int:
    """An entity's index. The search runs on the server, since there may be 41,000 of them."""
    known = data.entities
    index = linked(known, param, default)

    def search(text: str) -> list[int]:
        return list(known.search(text, data.graphs["train"].degree.numpy(), MATCHES))

    def still_fits(text: str) -> bool:
        return not text or index in (search(text) or [index])

    def take_best(text: str) -> Changes:
        found = search(text) if text.strip() else []
        return {**also, param: known.ids[found[0]]} if found else {}

    left, right = st.columns(2, gap="xsmall", wrap=False)
    with left:
        text = url.search_box(
            label, f"search-{param}", known.labels[index], still_fits, take_best, resets
        )
    found = search(text)
    with right:
        offered = found if index in found else [index, *found]
        matches = {known.ids[i]: known.labels[i] for i in offered}
        url.choice("Matches", param, matches, known.ids[index], resets, also)
    if not found:
        reason = prose(str(unknown("entity", text, known.labels)))
        st.warning(f"{reason} Showing {code(known.labels[index])}.")
    return index


def part(
    data: Dataset,
    name: str,
    default: int,
    resets: Iterable[str] = (),
    label: str = "",
    also: Mapping[str, str] = {},
) -> int:
    """The head, the relation or the tail."""
    if name == "relation":
        return relation(data, default, resets, label or "Relation", also)
    return entity(data, label or name.capitalize(), name, default, resets, also)


def query(data: Dataset, askable: Sequence[str], resets: Sequence[str] = ()) -> Query:
    """One row of widgets: which part to ask for, and the two others."""
    example = dict(zip(COLUMNS, caches.example_fact(data), strict=True))
    left_out = next((name for name in askable if url.get(name) is None), None)
    ask, *columns = st.columns([1, 3, 3])
    with ask:
        # Asking for another part keeps the whole fact that is on the page.
        shown = st.session_state.setdefault("fact", {})
        missing = url.choice("Ask for the", "ask", askable, left_out, resets, also=shown)
    given = {}
    for name, column in zip((c for c in COLUMNS if c != missing), columns, strict=True):
        with column:
            given[name] = part(data, name, example[name], [missing, *resets])
    asked = Query(*map(given.get, COLUMNS))
    shown.clear()
    shown.update(as_params(data, asked))
    return asked


def answer(data: Dataset, query: Query, default: int) -> int:
    """A candidate for the part that `query` leaves out."""
    index = part(data, query.missing, default, label="Answer", also={"ask": query.missing})
    st.session_state["fact"].update(as_params(data, query, index))
    return index


def as_params(data: Dataset, query: Query, answer: int | None = None) -> dict[str, str]:
    """The link that `query` reads back as this query, with its chosen answer."""
    indices = query._replace(**{query.missing: answer})
    parts = zip(COLUMNS, (data.entities, data.relations, data.entities), indices, strict=True)
    return {"ask": query.missing} | {c: known.ids[i] for c, known, i in parts if i is not None}
