"""From uploaded files, through a preview and its report, to a stored dataset."""

import re
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import pandas as pd
import streamlit as st
from anyascii import anyascii

from kgc_core import api
from kgc_core.api.datasets import store_import
from kgc_core.data.catalogue import SOURCES
from kgc_core.errors import KgcError
from kgc_core.importing.assemble import Imported
from kgc_core.importing.headers import SPLIT_WORDS
from kgc_core.importing.reading import Unclear
from kgc_core.importing.report import LOSSES
from kgc_core.importing.sources import Upload
from kgc_core.results.tables import WRITERS
from kgc_core.runs.datasets import LONGEST_NAME
from kgc_core.ui import shell, url, widgets
from kgc_core.ui.text import code, escape_markdown
from kgc_core.ui.views.reading_form import ReadingForm, show_first_rows, show_question
from kgc_core.words import counted

Value = TypeVar("Value")
PREVIEW_ROWS = 200
_EXAMPLE = "head,relation,tail\nLisbon,capital of,Portugal\nPortugal,borders,Spain"


def uploads(files: Any) -> list[Upload]:
    """Return what `st.file_uploader` gave as a list, whether none, one or several."""
    if files is None:
        return []
    if not isinstance(files, list):
        files = [files]
    return [Upload(file.name, file.getvalue()) for file in files]


def cached_outcome(slot: str, key: Hashable, compute: Callable[[], Value]) -> Value | KgcError:
    """Return the result or error of `compute`, cached in the session until `key` changes."""
    if st.session_state.get(slot, [None])[0] != key:
        st.session_state.pop(slot, None)
        try:
            st.session_state[slot] = key, compute()
        except KgcError as error:
            st.session_state[slot] = key, error.with_traceback(None)
    outcome: Value | KgcError = st.session_state[slot][1]
    return outcome


def _suggested_name(file: str) -> str:
    """Return a valid dataset name, made from a file's name."""
    stem = file.split(".", maxsplit=1)[0]
    name = re.sub("[^a-z0-9]+", "-", anyascii(stem).lower()).strip("-")
    if not name or name in SPLIT_WORDS:
        return "my-graph"
    if name in SOURCES:
        name = f"my-{name}"
    return name[:LONGEST_NAME]


def _report(imported: Imported) -> None:
    """Draw a sample of the facts, and what became of every row."""
    data = imported.data
    report = imported.report
    entities = counted(len(data.entities), "entity", "entities")
    st.markdown(
        f"**{counted(report.counts['kept'], 'fact')}** about **{entities}**, in "
        f"**{counted(len(data.relations), 'relation')}**. {escape_markdown(report.split)}"
    )
    if lost := [reason for reason in LOSSES if reason in report.counts]:
        rows = counted(sum(report.counts[reason] for reason in lost), "row gives", "rows give")
        st.warning(f"{rows} no fact. The lines are listed below, should you want to mend them.")
    shown = data.facts.sample(min(PREVIEW_ROWS, len(data.facts)), random_state=0).sort_index()
    if data.entity_names:
        for side in ("head", "tail"):
            shown[f"{side} name"] = shown[side].map(data.entity_names.get)
    height = widgets.table_height(min(len(shown), 5))
    st.dataframe(
        shown.rename(columns=str.capitalize), hide_index=True, height=height, placeholder=""
    )
    st.dataframe(report.account().rename(columns=str.capitalize), hide_index=True)
    remarks = [f"Read {file}." for file in report.files]
    remarks += [f'Column "{column}" is not used.' for column in report.unused_columns]
    st.markdown("\n".join(f"- {escape_markdown(remark)}" for remark in remarks + report.notes))
    with st.expander("The top of the file"):
        show_first_rows(imported.top)
    if len(report.left_out) > 10:
        st.download_button(
            "Every line that gave no new fact, as CSV",
            lambda: WRITERS["csv"](report.left_out),
            "left-out.csv",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )


def _store_form(imported: Imported | None, file: str, key: str) -> None:
    """Draw the dataset's name and the button that stores it."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", _suggested_name(file), key=f"{key}-name").strip()
        clicked = st.button(
            "Import", type="primary", icon=":material/check:", disabled=not imported
        )
    if imported and clicked:
        with shell.show_errors(), st.spinner("Storing the dataset…"):
            st.session_state[f"{key}-stored"] = store_import(imported, name).name
            url.update({"dataset": st.session_state[f"{key}-stored"]})
            st.rerun()
    if stored := st.session_state.get(f"{key}-stored"):
        st.success(f"Imported as {code(stored)}.")
        with st.container(horizontal=True):
            shell.link("Train", "Train a model on it", dataset=stored)
            shell.link("Dataset", "Browse it", dataset=stored)


def _accepted_formats() -> None:
    st.markdown("A table with a head, a relation and a tail in each row is enough:")
    st.code(_EXAMPLE, language=None)
    st.markdown(
        "- **Tables:** CSV, TSV, Excel (xlsx) or Parquet, also gzipped or zipped.\n"
        "- **RDF:** N-Triples or Turtle.\n"
        "- **From other tools:** Neo4j, OpenKE, PyKEEN, DGL-KE, Hetionet, PrimeKG.\n"
        "- **Your own split:** files called train, valid and test.\n"
        "- **Names and types:** a second table with the columns id, name and type.\n\n"
        "Files stay on the computer that runs this app. For larger ones, use `kgc import`."
    )


def facts_from_files() -> None:
    """Draw the uploader, the import options, and a preview of what they give."""
    left, right = st.columns([2, 3], gap="large")
    files = left.file_uploader("Your file, or several", accept_multiple_files=True)
    if not files:
        st.session_state.pop("import-preview", None)
        with right:
            _accepted_formats()
        return
    key = f"import-{'-'.join(file.file_id for file in files)}"
    form = ReadingForm(key, importing=True)
    options = form.options()
    with right, st.spinner("Reading…"):
        outcome = cached_outcome(
            "import-preview",
            (key, repr(options)),
            lambda: api.preview_import(uploads(files), **options),
        )
    unclear = outcome if isinstance(outcome, Unclear) else None
    imported = outcome if isinstance(outcome, Imported) else None
    if imported:
        form.remember_detected(imported.places)
        st.session_state[f"{key}-top"] = imported.top
    elif unclear and unclear.sample is not None:
        st.session_state[f"{key}-top"] = unclear.sample
    with left:
        form.draw(st.session_state.get(f"{key}-top", pd.DataFrame()), unclear)
        _store_form(imported, files[0].name, key)
    with right:
        if imported:
            _report(imported)
        elif unclear:
            show_question(unclear)
        else:
            st.error(escape_markdown(str(outcome)))
