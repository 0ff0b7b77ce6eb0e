"""The Discover page: new facts, scores for a list of facts, calibration, and exports."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from kgc_core import access
from kgc_core.api import Run
from kgc_core.api.training import all_facts_name, all_facts_settings
from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.errors import KgcError
from kgc_core.importing.reading import Unclear
from kgc_core.importing.sources import Upload
from kgc_core.inference.discovery import MAX_TOP
from kgc_core.jobs.submit import active_runs, submit_training
from kgc_core.models.abilities import Ability
from kgc_core.results.tables import WRITERS, to_zip
from kgc_core.runs.records import ACTIVE
from kgc_core.ui import caches, pickers, shell, url, widgets
from kgc_core.ui.charts.calibration import reliability_curve
from kgc_core.ui.text import code, escape_markdown, path_end
from kgc_core.ui.views.importing import cached_outcome, uploads
from kgc_core.ui.views.reading_form import ReadingForm, show_question
from kgc_core.ui.views.reasons import COMPILING

VIEWS = {"new": "New facts", "score": "Score a list", "check": "Probabilities", "export": "Export"}
MAX_EXPLAINED = 100
SCOPES = {"graph": "The whole graph", "relation": "One relation", "entity": "One entity"}
EXPORTS = {
    "embeddings": "Vectors with ids and names, as Parquet and NumPy files.",
    "projector": "The entities' vectors for TensorBoard's projector.",
    "ranks": "The rank of each test query, as CSV and Parquet.",
    "tables": "Test metrics beside the baselines, as CSV and LaTeX.",
    "run": "The whole run with any imported facts, for another person to open under Import.",
}
SCORE_COLUMNS = {
    "score": widgets.number_column(
        "Score", "%.2f", "From about 0 up, it is as sure as a known fact."
    ),
    "probability": widgets.number_column(
        "Probability", "%.3f", "If half of the facts asked about are true."
    ),
}


@contextmanager
def progress_bar(text: str) -> Iterator[Callable[[float], None]]:
    """Show a bar during the block, and yield a callback that takes the share done."""
    bar = st.progress(0.0, text)
    shown = 0.0

    def show(share: float) -> None:
        nonlocal shown
        if share > shown + 0.02:
            shown = share
            bar.progress(min(share, 1.0), text)

    try:
        yield show
    finally:
        bar.empty()


def download_button(
    label: str, make: Callable[[], bytes], file: str, primary: bool = False
) -> None:
    """Draw a button that calls `make` for the file's content when it is clicked."""
    st.download_button(
        label,
        access.with_callers_rights(make),  # Streamlit calls it in a thread of its own
        file,
        on_click="ignore",
        type="primary" if primary else "secondary",
        icon=":material/download:",
    )


def results_table(table: pd.DataFrame, shown: pd.DataFrame, name: str, **kwargs: Any) -> int | None:
    """Draw `shown`, with `table` to download and its notes. Return the row just clicked."""
    if table["probability"].isna().all():
        shown = shown.drop(columns="probability")
    row = widgets.table(shown, name, rows=10, download=table, **SCORE_COLUMNS, **kwargs)
    st.caption(escape_markdown(" ".join(table.attrs["notes"])))
    return row


def all_facts_offer(run: Run, data: Dataset) -> None:
    """Draw a button that trains the run again on all facts, where that is possible."""
    if access.read_only() or run.settings.get("all_facts") or not data.holds_out:
        return
    if run.record.other:  # that run would have to be trained on all facts first
        return
    about = "Adds the valid and test facts to training. That run has no metrics or probabilities."
    if st.button("Train on all facts", help=about, icon=":material/model_training:"):
        settings = all_facts_settings(run)
        stem = all_facts_name(run)
        reusable = (*ACTIVE, "done")
        folder = submit_training(data, run.model, run.record.preset, settings, None, reusable, stem)
        st.session_state["all-facts"] = folder.name
        if folder.state().status == "done":
            url.update({"run": folder.name})
        st.rerun()


def with_reasons(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    """Return the new facts, the first of them with the strongest reason for their tail."""
    facts = tuple(table[COLUMNS][:MAX_EXPLAINED].itertuples(index=False, name=None))
    with st.spinner("Finding the reasons…"):
        texts = caches.strongest_rules(run, facts)
    return table.assign(reason=texts + [""] * (len(table) - len(texts)))


def new_facts(run: Run, data: Dataset) -> None:
    """Draw the most plausible missing facts of the graph, a relation or an entity."""
    head, relation, _ = caches.example_fact(data)
    scope_column, subject_column, count_column, download_column = st.columns(
        [3, 6, 2, 3], vertical_alignment="bottom"
    )
    with scope_column:
        scope = url.choice("Search", "scope", SCOPES, resets=["relation", "entity"])
    with subject_column:
        of_relation = pickers.relation(data, relation) if scope == "relation" else None
        of_entity = pickers.entity(data, "Entity", "entity", head) if scope == "entity" else None
    with count_column:
        top = url.number("Facts", "top", 100, 1, MAX_TOP, step=100)
    about = "Such as a second capital, where no country in the data has two."
    with subject_column if scope == "graph" else st.container():
        conflicts = url.toggle("Also facts that conflict with known ones", "conflicts", help=about)
    has_reasons = Ability.REASONS in run.abilities
    note = f" {COMPILING}" if has_reasons else ""
    with progress_bar(f"Searching the graph…{note}") as show:
        table = caches.new_facts(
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
    if has_reasons:
        table = with_reasons(run, table)
    with download_column:
        download_button(
            "Download for Excel", partial(WRITERS["xlsx"], table), "new-facts.xlsx", True
        )
    shown = table.drop(columns=COLUMNS).rename(columns={f"{part}_name": part for part in COLUMNS})
    shown["relation"] = shown["relation"].map(path_end)
    if has_reasons:
        shown = shown.drop(columns="evidence")
    about_chains = "Chains of training facts, not the model's reasoning. Click a row for more."
    about_reason = f"Given for the first {MAX_EXPLAINED} facts. Click any row for all its reasons."
    row = results_table(
        table,
        shown,
        "new-facts",
        clickable=True,
        evidence=st.column_config.TextColumn("Evidence", width=720, help=about_chains),
        reason=st.column_config.TextColumn("Strongest reason", width=720, help=about_reason),
    )
    if has_reasons:
        label = "See the reasons for the first fact, or click any row"
        shell.link("Reasons", label, run=run.name, ask="tail", **table.iloc[0][COLUMNS])
    if row is not None:
        page = "Reasons" if has_reasons else "Query"
        shell.go_to(page, run=run.name, ask="tail", **table.iloc[row][COLUMNS])


def scores_table(scores: pd.DataFrame) -> None:
    """Draw the scored facts, with a column of reasons if any has no score."""
    column_config = {
        "rank": widgets.number_column("Tail's rank", "localized", "Other true answers aside."),
        "reason": st.column_config.TextColumn("Why no score", width=230),
        "head_rank": widgets.number_column("Head's rank", "localized"),
    }
    columns = list(COLUMNS)
    if scores["reason"].any():
        columns.append("reason")
    columns += ["probability", "score", "rank", "head_rank", "split"]
    results_table(scores, scores[columns], "scores", **column_config)
    download_button("Download for Excel", partial(WRITERS["xlsx"], scores), "scores.xlsx", True)


def score_list(run: Run, data: Dataset) -> None:
    """Draw inputs for a file or a typed list of facts, beside their scores."""
    left, right = st.columns([1, 3], gap="medium")
    with left:
        file = None if access.read_only() else st.file_uploader("A table of facts")
        example = data.train.head(2).to_csv(index=False).strip()
        typed = "" if file else st.text_area("Or type some", placeholder=example, max_chars=10_000)
        if access.locked():
            st.caption("To score a file, unlock the app.")
    files = [Upload("the list", typed.encode())] if typed.strip() else uploads(file)
    if not files:
        right.info("Every row gets a score, a rank and a probability, or the reason why not.")
        return
    key = f"score-{file.file_id if file else 'typed'}"
    form = ReadingForm(key, importing=False)
    options = form.options()
    with right, progress_bar("Scoring…") as show:
        outcome = cached_outcome(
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
            show_question(unclear)
        elif isinstance(outcome, KgcError):
            st.error(escape_markdown(str(outcome)))
        else:
            scores_table(outcome)


def probabilities(run: Run, data: Dataset) -> None:
    """Draw how well the run's probabilities are calibrated."""
    left, right = st.columns([3, 2], gap="large")
    with right:
        about = "Without a file, false facts are made from the test facts, as for calibrating."
        file = (
            None if access.read_only() else st.file_uploader("Facts known to be false", help=about)
        )
    with left, progress_bar("Scoring true and false facts…") as show:
        reliability = cached_outcome(
            "reliability",
            (run.record.id, file.file_id if file else None),
            lambda: run.reliability(uploads(file) or None, on_progress=show),
        )
    if isinstance(reliability, KgcError):
        left.info(escape_markdown(str(reliability)))
        return
    with left:
        widgets.chart(reliability_curve(reliability.curve), "reliability")
    with right:
        st.markdown(
            f"On {reliability.true_facts:,} test facts and {reliability.false_facts:,} false ones, "
            f"**{reliability.accuracy:.1%}** fall on the right side of 0.5, and probabilities "
            f"are off by **{reliability.error:.3f}** on average. "
            "Dots below the line mean overconfidence."
        )
        st.caption(escape_markdown(reliability.note))
        with st.expander("As a table"):
            widgets.table(reliability.curve, "reliability-table")


def export(run: Run, data: Dataset) -> None:
    """Draw a download button for each kind of export."""
    for kind, files in run.files().items():
        button, about = st.columns([1, 4], vertical_alignment="center")
        run_zip = f"{run.name}.zip"
        with button:
            if run_zip in files:
                download_button(kind.capitalize(), files[run_zip], run_zip)
            else:
                download_button(kind.capitalize(), partial(to_zip, files), f"{run.name}-{kind}.zip")
        about.markdown(EXPORTS[kind])
    st.code(f"kgc export {run.name}", language=None)


with shell.page(
    "Discover",
    "Facts that the graph lacks and a model finds plausible: leads to check, not findings.",
):
    dataset = pickers.dataset_name()
    runs = pickers.finished_runs(dataset, [Ability.ANSWERS])
    data = pickers.dataset(dataset)
    run_column, verdict_column, button_column = st.columns([4, 7, 3], vertical_alignment="bottom")
    awaited = st.session_state.get("all-facts")
    if awaited in runs:
        url.update({"run": st.session_state.pop("all-facts")})
    with run_column:
        run = pickers.run(runs, f"{dataset}-complex")
    if awaited and awaited in active_runs():
        verdict_column.info(f"{code(awaited)} is training, and will be used here when it is done.")
    elif not run.has_metrics:
        verdict_column.caption(run.caveat())
    else:
        verdict = caches.verdict(run)
        if verdict.better:
            verdict_column.caption(verdict.text)
        else:
            verdict_column.warning(verdict.text)
    with verdict_column:
        pickers.mark_if_aided(run)
    with button_column:
        all_facts_offer(run, data)
    draw_view = {"new": new_facts, "score": score_list, "check": probabilities, "export": export}
    draw_view[url.tabs(VIEWS)](run, data)
