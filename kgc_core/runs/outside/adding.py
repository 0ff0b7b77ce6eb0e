"""Making a done run from someone else's scores or ranks. It appears whole, or not at all."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from kgc_core import access, files
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError
from kgc_core.evaluation.report import rank_test_split, score_profiles
from kgc_core.methods.outside import StoredEmbeddings
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import OUTSIDE
from kgc_core.process import configure_process
from kgc_core.runs import store, weights
from kgc_core.runs.counts import write_results
from kgc_core.runs.creation import new_record
from kgc_core.runs.folder import RECORD, STATUS, WEIGHTS, RunFolder
from kgc_core.runs.outside.embeddings import read_embeddings
from kgc_core.runs.outside.ranks import Ranks, read_ranks
from kgc_core.runs.outside.score_matrix import MatrixScores
from kgc_core.runs.outside.scores import FunctionScores, OutsideScores, with_infinities
from kgc_core.runs.records import State

_ALL_QUERIES = 0


def _results(
    data: Dataset,
    source: str,
    content: Any,
    batch_size: int,
    scratch: Path,
    on_progress: Callable[[float], None],
) -> tuple[Ranks, pd.DataFrame | None]:
    """Return the counts of the test queries, and score profiles if there are scores."""
    if source == "ranks":
        return read_ranks(content, data, scratch), None
    predictor: OutsideScores
    if source == "scorer":
        predictor = FunctionScores(content, data, batch_size)
    else:
        predictor = MatrixScores(content, data, batch_size, scratch)
    counts = rank_test_split(predictor, data, _ALL_QUERIES, on_progress)
    profiles = score_profiles(predictor, data, _ALL_QUERIES, counts)
    return Ranks(counts, ties_known=True, given_mrr=None), with_infinities(profiles)


def add_outside_run(
    data: Dataset,
    name: str,
    source: str,
    content: Any,
    embeddings: Any,
    batch_size: int,
    on_progress: Callable[[float], None],
) -> RunFolder:
    """Return a new done run. `source` says what the content is: "scorer", "scores" or "ranks"."""
    access.require_writable("add a run")
    if data.test.empty:
        raise KgcError(f"{data.name} has no test facts, so there is nothing to rank.")
    with store.naming_lock():
        store.require_free(name)  # now, since ranking may take long
    configure_process()
    with store.scratch() as scratch:
        draft = RunFolder(scratch / "run")
        draft.path.mkdir()
        checksum = None
        if embeddings is not None:
            vectors = read_embeddings(embeddings, data, scratch)
            tensors = StoredEmbeddings(data.graphs["train"], vectors).state()
            checksum = weights.write_tensors(draft.path / WEIGHTS, tensors)
        ranks, profiles = _results(data, source, content, batch_size, scratch, on_progress)
        results = write_results(draft, data, ranks.counts, profiles)
        origin = {
            "source": source,
            "ties_known": ranks.ties_known,
            "given_mrr": ranks.given_mrr,
            "embeddings": embeddings is not None,
            "token": uuid.uuid4().hex,
        }
        record = new_record(data, Recipe.from_values(OUTSIDE, origin), preset="")
        state = State(status="done", progress=1, weights_checksum=checksum, **results)
        files.write_json(draft.path / RECORD, record.model_dump())
        files.write_json(draft.path / STATUS, state.model_dump())
        with store.naming_lock():
            store.require_free(name)
            return store.move_in(draft.path, name)
