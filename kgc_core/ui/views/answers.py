"""A query's answers, and the choice of one to follow."""

import time

import numpy as np
import pandas as pd
import streamlit as st
from torch import Tensor

from kgc_core.api import Run
from kgc_core.data.dataset import Dataset
from kgc_core.inference.completions import Query, in_training, known_in
from kgc_core.ui import caches, widgets
from kgc_core.ui.text import code

SPLIT_MARKS = {"": "", "train": "● train", "valid": "★ valid", "test": "★ test"}
LEGEND = "● The model was trained on this fact. ★ The fact is true, and was hidden from it."
_PATIENCE_SECONDS = 0.3


def asked(data: Dataset, query: Query) -> str:
    """The query in Markdown, with a question mark for its missing part."""
    parts = zip((data.entities, data.relations, data.entities), query, strict=True)
    return " ".join("**?**" if i is None else code(known.labels[i]) for known, i in parts)


def scores(run: Run, query: Query) -> Tensor:
    """With a progress bar, if they take a while."""
    place, began = st.empty(), time.monotonic()

    def show(share: float) -> None:
        if time.monotonic() > began + _PATIENCE_SECONDS:
            place.progress(share, "Scoring every relation against every entity…")

    with place, st.spinner("Scoring every candidate…"):
        found = caches.scores(run, query, on_progress=show)
    place.empty()
    return found


def notable_answer(data: Dataset, query: Query, values: Tensor) -> int:
    """The best-scored test answer; failing that a validation one, a training one, or any."""
    split = known_in(data, query)
    preference = [split == name for name in ("train", "valid", "test")]
    trained = in_training(data, query.candidates(data))
    return int(np.lexsort((values.cpu().numpy(), *preference, trained))[-1])


def answers_table(
    data: Dataset, query: Query, answers: pd.DataFrame, name: str, clickable: bool = False
) -> int | None:
    """Rows of `completions.answers_table`. Returns the index of an answer just clicked."""
    shown = pd.DataFrame(
        {
            "place": range(1, len(answers) + 1),
            "answer": query.candidates(data).labels[answers.index],
            "known": answers["split"].map(SPLIT_MARKS).to_numpy(),
            "score": answers["score"].to_numpy(),
        }
    )
    row = widgets.table(
        shown,
        name,
        rows=7,
        clickable=clickable,
        download=answers.assign(place=range(1, len(answers) + 1)),
        place=widgets.number("#", "%d", width=44, pinned=True),
        score=widgets.number("Score", "%.2f", "Higher is better, within one query and run only."),
    )
    return None if row is None else int(answers.index[row])
