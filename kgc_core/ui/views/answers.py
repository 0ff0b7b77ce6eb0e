"""A query's answers, and the choice of one to follow."""

import time

import numpy as np
import pandas as pd
import streamlit as st
from torch import Tensor

from kgc_core.api import Run
from kgc_core.data.dataset import Dataset
from kgc_core.inference.completions import Query, known_in
from kgc_core.models.abilities import Ability
from kgc_core.runs.trained import in_training
from kgc_core.ui import caches, widgets
from kgc_core.ui.text import code
from kgc_core.ui.views.reasons import COMPILING

SPLIT_MARKS = {"": "", "train": "● train", "valid": "★ valid", "test": "★ test"}
LEGEND = "● The model was trained on this fact. ★ The fact is true, and was hidden from it."
_PROGRESS_DELAY_SECONDS = 0.3


def query_markdown(data: Dataset, query: Query) -> str:
    """Return the query in Markdown, with a question mark for its missing part."""
    vocabularies = (data.entities, data.relations, data.entities)
    return " ".join(
        "**?**" if index is None else code(vocabulary.labels[index])
        for vocabulary, index in zip(vocabularies, query, strict=True)
    )


def scores(run: Run, query: Query) -> Tensor:
    """Return the candidates' scores, shape (candidates,), with a progress bar if that is slow."""
    placeholder = st.empty()
    began = time.monotonic()

    def show_progress(share: float) -> None:
        if time.monotonic() > began + _PROGRESS_DELAY_SECONDS:
            placeholder.progress(share, "Scoring every relation against every entity…")

    note = f" {COMPILING}" if Ability.REASONS in run.abilities else ""
    with placeholder, st.spinner(f"Scoring every candidate…{note}"):
        found = caches.scores(run, query, on_progress=show_progress)
    placeholder.empty()
    return found


def default_answer(data: Dataset, query: Query, values: Tensor) -> int:
    """Return the best-scored test answer; else a validation one, a training one, or any."""
    split = known_in(data, query)
    preference = [split == name for name in ("train", "valid", "test")]
    trained = in_training(data, query.candidates(data).kind)
    # The last key sorts first: trained candidates, then by split, then by score.
    return int(np.lexsort((values.cpu().numpy(), *preference, trained))[-1])


def answers_table(
    data: Dataset, query: Query, answers: pd.DataFrame, name: str, clickable: bool = False
) -> int | None:
    """Draw rows of `completions.answers_table`. Return the index of an answer just clicked."""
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
        place=widgets.number_column("#", "%d", width=44, pinned=True),
        score=widgets.number_column(
            "Score", "%.2f", "Higher is better, within one query and run only."
        ),
    )
    return None if row is None else int(answers.index[row])
