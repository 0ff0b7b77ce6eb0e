"""Choosing a dataset, runs and entities. A choice is kept from page to page."""

import streamlit as st

from kgc_core.api import Run
from kgc_core.data.catalogue import SOURCES, load_dataset
from kgc_core.data.dataset import Dataset
from kgc_core.models import MODELS
from kgc_core.runs import store
from kgc_core.runs.folder import WEIGHTS
from kgc_core.ui import caches, shell
from kgc_core.ui.text import code, prose

MATCHES = 50


def dataset_name() -> str:
    return st.sidebar.selectbox("Dataset", list(SOURCES), key="dataset", persist_state="session")


def dataset(name: str) -> Dataset:
    """The dataset. One that is not here yet ends the page with an offer to download it."""
    if not SOURCES[name].ready:
        st.info(f"{code(name)} is not on this computer yet. {SOURCES[name].about}")
        if not st.button("Download from GitHub", type="primary", icon=":material/download:"):
            raise shell.PageEnds
        bar = st.progress(0.0, "Connecting…")

        def show(file: str, done: int, total: int) -> None:
            bar.progress(done / total, f"{prose(file)}: {done / 1e6:.1f} of {total / 1e6:.1f} MB")

        load_dataset(name, show)
        st.rerun()
    return caches.dataset(name)


def finished_runs(name: str, with_weights: bool = False) -> list[Run]:
    """The user's, newest first, then the shipped ones. With none, the page ends with a hint."""
    runs = [
        Run(folder)
        for folder, record, state in store.readable_runs()
        if record.dataset == name and state.status == "done"
        if not with_weights or (folder.path / WEIGHTS).exists()
    ]
    if not runs:
        st.info(f"No model has been trained on {code(name)} yet.")
        shell.link("Train", "Train one")
        raise shell.PageEnds
    own = sorted((r for r in runs if not r.folder.shipped), key=lambda r: r.record.created)
    place = {f"{name}-{model}": index for index, model in enumerate(MODELS)}
    shipped = [run for run in runs if run.folder.shipped]
    return own[::-1] + sorted(shipped, key=lambda run: place.get(run.name, len(place)))


def run(name: str, key: str, preferred: str) -> Run:
    """One run that has weights; at first, the shipped one of the preferred model."""
    runs = {run.name: run for run in finished_runs(name, with_weights=True)}
    first = f"{name}-{preferred}"
    index = list(runs).index(first) if first in runs else 0
    return runs[
        st.selectbox("Run", list(runs), index, key=f"{key}-{name}", persist_state="session")
    ]


def entity(data: Dataset, label: str, key: str, default: int) -> int:
    """An entity's index. The search runs on the server, since there may be 41,000 of them."""
    key = f"{key}-{data.name}"
    left, right = st.columns(2)
    text = left.text_input(
        label,
        data.entities.labels[default],
        key=f"{key}-search",
        placeholder="Part of a name",
        type="search",
        live=True,
        persist_state="session",
    )
    found = data.entities.search(text, data.graphs["train"].degree.numpy(), MATCHES)
    if not len(found):
        st.warning(f"No entity's name contains {code(text)}.")
        raise shell.PageEnds
    index_of = dict(zip(data.entities.labels[found], found.tolist(), strict=True))
    return index_of[right.selectbox("Matches", list(index_of), key=f"{key}-match-{text}")]
