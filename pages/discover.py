from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import pandas as pd
import streamlit as st

from kgc_core import access
from kgc_core.api import Run
from kgc_core.api.training import all_facts_name, all_facts_settings
from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.errors import KgcError
from kgc_core.importing.reading import Unclear
from kgc_core.importing.sources import Upload
from kgc_core.inference.discovery import MOST_FACTS
from kgc_core.jobs.submit import submit_training, under_way
from kgc_core.results.tables import WRITERS, to_zip
from kgc_core.runs.records import ACTIVE
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts.calibration import reliability_curve
from kgc_core.ui.text import code, path_end, prose
from kgc_core.ui.views.importing import last_outcome, uploads
from kgc_core.ui.views.reading_form import ReadingForm, ask

VIEWS = {"new": "New facts", "score": "Score a list", "check": "Probabilities", "export": "Export"}
SCOPES = {"graph": "The whole graph", "relation": "One relation", "entity": "One entity"}
EXPORTS = {
    "embeddings": "Vectors with ids and names, as Parquet and NumPy files.",
    "projector": "The entities' vectors for TensorBoard's projector.",
    "ranks": "The rank of each test query, as CSV and Parquet.",
    "tables": "Test metrics beside the baselines, as CSV and LaTeX.",
    "run": "The whole run with any imported facts, for another person to open under Import.",
}
FIGURES = {
    "score": widgets.number("Score", "%.2f", "From about 0 up, it is as sure as a known fact."),
    "probability": widgets.number(
        "Probability", "%.3f", "If half of the facts asked about are true."
    ),
}


@contextmanager
def progress(text: str) -> Iterator[Callable[[float], None]]:
    bar, shown = st.progress(0.0, text), [0.0]

    def show(share: float) -> None:
        if share > shown[0] + 0.02:
            shown[0] = share
            bar.progress(min(share, 1.0), text)

    try:
        yield show
    finally:
        bar.empty()


def download(label: str, make: Callable[[], bytes], file: str, primary: bool = False) -> None:
    st.download_button(
        label,
        access.with_callers_rights(make),  # Streamlit calls it in a thread of its own
        file,
        on_click="ignore",
        type="primary" if primary else "secondary",
        icon=":material/download:",
    )


def results(table: pd.DataFrame, shown: pd.DataFrame, name: str, **more: object) -> int | None:
    shown = shown.drop(columns=["probability"] * bool(table["probability"].isna().all()))
    row = widgets.table(shown, name, rows=10, download=table, **FIGURES, **more)  # type: ignore[arg-type]
    st.caption(prose(" ".join(table.attrs["notes"])))
    return row


def all_facts_offer(run: Run, data: Dataset) -> None:
    if access.read_only() or run.settings.get("all_facts") or not data.holds_out:
        return
    about = "Adds the valid and test facts to training. That run has no metrics or probabilities."
    if st.button("Train on all facts", help=about, icon=":material/model_training:"):
        settings, stem = all_facts_settings(run), all_facts_name(run)
        exists = (*ACTIVE, "done")
        folder = submit_training(data, run.model, run.record.preset, settings, None, exists, stem)
        st.session_state["all-facts"] = folder.name
        if folder.state().status == "done":
            url.put({"run": folder.name})
        st.rerun()


def new_facts(run: Run, data: Dataset) -> None:
    head, relation, _ = caches.example_fact(data)
    first, second, third, fourth = st.columns([3, 6, 2, 3], vertical_alignment="bottom")
    with first:
        scope = url.choice("Search", "scope", SCOPES, resets=["relation", "entity"])
    with second:
        of_relation = pickers.relation(data, relation) if scope == "relation" else None
        of_entity = pickers.entity(data, "Entity", "entity", head) if scope == "entity" else None
    with third:
        top = url.number("Facts", "top", 100, 1, MOST_FACTS, step=100)
    about = "Such as a second capital, where no country in the data has two."
    with second if scope == "graph" else st.container():
        conflicts = url.switch("Also facts that conflict with known ones", "conflicts", help=about)
    with progress("Searching the graph…") as show:
        table = caches.discovered(
            run,
            None if of_relation is None else data.relations.ids[of_relation],
            None if of_entity is None else data.entities.ids[of_entity],
            top,
            conflicts,
            on_progress=show,
        )
    if table.empty:
        st.info("Nothing is left to propose here: other facts would not fit, or would conflict.")
        return
    with fourth:
        download("Download for Excel", partial(WRITERS["xlsx"], table), "new-facts.xlsx", True)
    shown = table.drop(columns=COLUMNS).rename(columns={f"{c}_name": c for c in COLUMNS})
    shown["relation"] = shown["relation"].map(path_end)
    about = "Chains of training facts, not the model's reasoning. Click a row for more."
    evidence = st.column_config.TextColumn("Evidence", width=720, help=about)
    row = results(table, shown, "new-facts", clickable=True, evidence=evidence)
    if row is not None:
        shell.go_to("Query", run=run.name, ask="tail", **table.iloc[row][COLUMNS])


def score_list(run: Run, data: Dataset) -> None:
    left, right = st.columns([1, 3], gap="medium")
    with left:
        file = None if access.read_only() else st.file_uploader("A table of facts")
        example = data.train.head(2).to_csv(index=False).strip()
        typed = "" if file else st.text_area("Or type some", placeholder=example, max_chars=10_000)
        if access.locked():
            st.caption("To score a file, unlock the app.")
    if not (files := uploads(file) or [Upload("the list", typed.encode())] * bool(typed.strip())):
        right.info("Every row gets a score, a rank and a probability, or the reason why not.")
        return
    form = ReadingForm(key := f"score-{file.file_id if file else 'typed'}", importing=False)
    options = form.options()
    with right, progress("Scoring…") as show:
        outcome = last_outcome(
            "scored",
            (run.record.id, key, typed, repr(options)),
            lambda: run.score(files, on_progress=show, **options),
        )
    unclear = outcome if isinstance(outcome, Unclear) else None
    if unclear and unclear.sample is not None:
        st.session_state[f"{key}-top"] = unclear.sample
    if unclear or options or f"{key}-top" in st.session_state:
        with left:
            form.draw(st.session_state.get(f"{key}-top", pd.DataFrame()), unclear)
    with right:
        if unclear:
            ask(unclear)
        elif isinstance(outcome, KgcError):
            st.error(prose(str(outcome)))
        else:
            ranks = {
                "rank": widgets.number("Tail's rank", "localized", "Other true answers aside."),
                "reason": st.column_config.TextColumn("Why no score", width=230),
                "head_rank": widgets.number("Head's rank", "localized"),
            }
            first = [*COLUMNS, *["reason"] * bool(outcome["reason"].any())]
            shown = outcome[[*first, "probability", "score", "rank", "head_rank", "split"]]
            results(outcome, shown, "scores", **ranks)
            download("Download for Excel", partial(WRITERS["xlsx"], outcome), "scores.xlsx", True)


def probabilities(run: Run, data: Dataset) -> None:
    left, right = st.columns([3, 2], gap="large")
    with right:
        about = "Without a file, false facts are made from the test facts, as for calibrating."
        file = (
            None if access.read_only() else st.file_uploader("Facts known to be false", help=about)
        )
    with left, progress("Scoring true and false facts…") as show:
        found = last_outcome(
            "reliability",
            (run.record.id, file and file.file_id),
            lambda: run.reliability(uploads(file) or None, on_progress=show),
        )
    if isinstance(found, KgcError):
        left.info(prose(str(found)))
        return
    with left:
        widgets.chart(reliability_curve(found.curve), "reliability")
    with right:
        st.markdown(
            f"On {found.true_facts:,} test facts and {found.false_facts:,} false ones, "
            f"**{found.accuracy:.1%}** fall on the right side of 0.5, and probabilities are off "
            f"by **{found.error:.3f}** on average. Dots below the line mean overconfidence."
        )
        st.caption(prose(found.note))
        with st.expander("As a table"):
            widgets.table(found.curve, "reliability-table")


def export(run: Run, data: Dataset) -> None:
    for kind, files in run.files().items():
        button, about = st.columns([1, 4], vertical_alignment="center")
        whole = files.get(f"{run.name}.zip")
        with button:
            name = f"{run.name}{'' if whole else f'-{kind}'}.zip"
            download(kind.capitalize(), whole or partial(to_zip, files), name)
        about.markdown(EXPORTS[kind])
    st.code(f"kgc export {run.name}", language=None)


with shell.page(
    "Discover",
    "Facts that the graph lacks and a model finds plausible: leads to check, not findings.",
):
    dataset = pickers.dataset_name()
    runs = pickers.finished_runs(dataset, with_weights=True)
    data = pickers.dataset(dataset)
    choosing, judging, retraining = st.columns([4, 7, 3], vertical_alignment="bottom")
    if (awaited := st.session_state.get("all-facts")) in runs:
        url.put({"run": st.session_state.pop("all-facts")})
    with choosing:
        run = pickers.run(runs, f"{dataset}-complex")
    if awaited and awaited in under_way():
        judging.info(f"{code(awaited)} is training, and will be used here when it is done.")
    elif not run.has_metrics:
        judging.caption(run.caveat())
    else:
        verdict = caches.verdict(run)
        (judging.caption if verdict.better else judging.warning)(verdict.text)
    with retraining:
        all_facts_offer(run, data)
    views = dict(zip(VIEWS, (new_facts, score_list, probabilities, export), strict=True))
    views[url.tabs(VIEWS)](run, data)
