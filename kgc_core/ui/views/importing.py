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
from kgc_core.ui import shell, url
from kgc_core.ui.text import code, prose
from kgc_core.ui.views.reading_form import ReadingForm, ask, show_top
from kgc_core.words import counted

Value = TypeVar("Value")
PREVIEW_ROWS = 200
_EXAMPLE = "head,relation,tail\nLisbon,capital of,Portugal\nPortugal,borders,Spain"


def uploads(files: Any) -> list[Upload]:
    """What `st.file_uploader` returned, whether none, one or several."""
    given = files if isinstance(files, list) else [files] * (files is not None)
    return [Upload(file.name, file.getvalue()) for file in given]


def last_outcome(slot: str, key: Hashable, work: Callable[[], Value]) -> Value | KgcError:
    """The work's result or error, kept for this tab until the key changes."""
    if st.session_state.get(slot, [None])[0] != key:
        st.session_state.pop(slot, None)
        try:
            st.session_state[slot] = key, work()
        except KgcError as error:
            st.session_state[slot] = key, error.with_traceback(None)
    outcome: Value | KgcError = st.session_state[slot][1]
    return outcome


def _suggested_name(file: str) -> str:
    name = re.sub("[^a-z0-9]+", "-", anyascii(file.split(".", maxsplit=1)[0]).lower()).strip("-")
    name = "" if name in SPLIT_WORDS else name
    return (f"my-{name}" if name in SOURCES else name)[:LONGEST_NAME] or "my-graph"


def _report(imported: Imported) -> None:
    data, report = imported.data, imported.report
    entities = counted(len(data.entities), "entity", "entities")
    st.markdown(
        f"**{counted(report.counts['kept'], 'fact')}** about **{entities}**, in "
        f"**{counted(len(data.relations), 'relation')}**. {prose(report.split)}"
    )
    if lost := [fate for fate in LOSSES if fate in report.counts]:
        rows = counted(sum(report.counts[fate] for fate in lost), "row gives", "rows give")
        st.warning(f"{rows} no fact. The lines are listed below, should you want to mend them.")
    shown = data.facts.sample(min(PREVIEW_ROWS, len(data.facts)), random_state=0).sort_index()
    for end in ("head", "tail") if data.entity_names else ():
        shown[f"{end} name"] = shown[end].map(data.entity_names.get)
    height = 35 * (min(len(shown), 5) + 1) + 3
    st.dataframe(
        shown.rename(columns=str.capitalize), hide_index=True, height=height, placeholder=""
    )
    st.dataframe(report.account().rename(columns=str.capitalize), hide_index=True)
    remarks = [f"Read {file}." for file in report.files]
    remarks += [f'Column "{column}" is not used.' for column in report.unused_columns]
    st.markdown("\n".join(f"- {prose(remark)}" for remark in remarks + report.notes))
    with st.expander("The top of the file"):
        show_top(imported.top)
    if len(report.left_out) > 10:
        st.download_button(
            "Every line that gave no new fact, as CSV",
            lambda: WRITERS["csv"](report.left_out),
            "left-out.csv",
            on_click="ignore",
            type="tertiary",
            icon=":material/download:",
        )


def _keep(imported: Imported | None, file: str, key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", _suggested_name(file), key=f"{key}-name").strip()
        keeping = st.button(
            "Import", type="primary", icon=":material/check:", disabled=not imported
        )
    if imported and keeping:
        with shell.showing_errors(), st.spinner("Storing the dataset…"):
            st.session_state[f"{key}-kept"] = store_import(imported, name).name
            url.put({"dataset": st.session_state[f"{key}-kept"]})
            st.rerun()
    if kept := st.session_state.get(f"{key}-kept"):
        st.success(f"Imported as {code(kept)}.")
        with st.container(horizontal=True):
            shell.link("Train", "Train a model on it", dataset=kept, model="complex")
            shell.link("Dataset", "Browse it", dataset=kept)


def _welcome() -> None:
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
    left, right = st.columns([2, 3], gap="large")
    files = left.file_uploader("Your file, or several", accept_multiple_files=True)
    if not files:
        st.session_state.pop("import-preview", None)
        with right:
            _welcome()
        return
    key = f"import-{'-'.join(file.file_id for file in files)}"
    form = ReadingForm(key, importing=True)
    options = form.options()
    with right, st.spinner("Reading…"):
        outcome = last_outcome(
            "import-preview",
            (key, repr(options)),
            lambda: api.preview_import(uploads(files), **options),
        )
    unclear = outcome if isinstance(outcome, Unclear) else None
    imported = outcome if isinstance(outcome, Imported) else None
    if imported:
        form.remember(imported.places)
        st.session_state[f"{key}-top"] = imported.top
    elif unclear and unclear.sample is not None:
        st.session_state[f"{key}-top"] = unclear.sample
    with left:
        form.draw(st.session_state.get(f"{key}-top", pd.DataFrame()), unclear)
        _keep(imported, files[0].name, key)
    with right:
        if imported:
            _report(imported)
        elif unclear:
            ask(unclear)
        else:
            st.error(prose(str(outcome)))
