"""Checks that a done run's files are sound and belong together, before it is packed or opened.

No plug-in is loaded, so a plug-in's own settings and the shapes of its weights go unchecked.
"""

import json
import math
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset, indices_in
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import checked_scorer
from kgc_core.methods.estimate import count_parameters
from kgc_core.methods.origin import Origin
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import BUILT_IN
from kgc_core.models.predictor import Predictor
from kgc_core.runs import weights
from kgc_core.runs.counts import read_counts, read_profiles
from kgc_core.runs.folder import COUNTS, PROFILES, RECORD, STATUS, WEIGHTS, RunFolder
from kgc_core.settings import PRESETS, RunSettings
from kgc_core.training.settings import Training

CONTROLS = "[\x00-\x09\x0b-\x1f\x7f-\x9f]"
RERANKED_QUERIES = 24
_LARGEST_FIGURE = 10**12
_ROUNDING = 0.01  # of a query's largest score, since another machine ranked them


def _damaged(folder: RunFolder, fault: str) -> KgcError:
    return KgcError(f"The run {folder.name!r} is damaged: {fault}.")


def is_built_in(folder: RunFolder) -> bool:
    """Return whether the run's model is one of ours, as is that of any run that it uses."""
    return folder.record().recipe.is_built_in


def _leaves(value: Any) -> Iterator[Any]:
    """Yield the keys and the plain values within nested JSON."""
    if isinstance(value, dict):
        yield from _leaves([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _has_controls(value: Any) -> bool:
    return any(isinstance(leaf, str) and re.search(CONTROLS, leaf) for leaf in _leaves(value))


def _parsed_settings(folder: RunFolder) -> dict[str, Any]:
    """Return a run's settings as they parse: all of a built-in model's, or else the shared ones."""
    record = folder.record()
    if record.outside or record.model.casefold() in BUILT_IN:
        folder.method_and_settings()  # says what is wrong with them
        return Recipe.from_values(record.model, record.settings).settings
    by_gradients = record.settings.keys() >= {"optimizer", "negatives", "validate_every"}
    shared = Training if by_gradients else RunSettings
    return shared(**{key: record.settings[key] for key in shared.model_fields}).model_dump()


def _check_record(folder: RunFolder) -> None:
    """Refuse a record with odd values. Pages read its settings without parsing them."""
    record = folder.record()
    with folder.reading(RECORD):
        datetime.fromisoformat(record.created)
        presets = [""] if record.outside else PRESETS
        if record.preset not in presets or not re.fullmatch(r"[\w.:-]{1,200}", record.model):
            raise ValueError("no preset's or model's name")
        if _has_controls(record.model_dump()):
            raise ValueError("control characters")
        for key, value in _parsed_settings(folder).items():
            if record.settings[key] != value:
                raise ValueError(key)
        json.dumps(record.settings, allow_nan=False)


def _check_state(folder: RunFolder) -> None:
    """Refuse a status with figures that no run could have reached."""
    state = folder.stored_state()
    with folder.reading(STATUS):
        figures = [state.seconds, state.warm_seconds, state.best_epoch, state.queries]
        shares = [state.mrr, state.progress, *state.valid.values()]
        for epoch in state.history:
            figures.append(epoch.epoch)
            shares += [epoch.valid_mrr, epoch.valid_hits10]
        for values, most in ((figures, _LARGEST_FIGURE), (shares, 1 + 1e-9)):
            if not all(value is None or 0 <= value <= most for value in values):
                raise ValueError("out of range")
        if not all(math.isfinite(epoch.loss) for epoch in state.history):
            raise ValueError("a loss is not finite")
        if _has_controls([state.hardware, state.advice]):
            raise ValueError("control characters")


def _check_outside_run(folder: RunFolder, origin: Origin) -> None:
    """Refuse a run from outside whose files are not those that its record speaks of."""
    state = folder.stored_state()
    if origin.embeddings != folder.has_weights or (
        origin.embeddings and state.weights_checksum is None
    ):
        raise _damaged(folder, "its embeddings do not fit its record")
    if state.mrr is None:
        raise _damaged(folder, f"{STATUS} lacks the results on test")
    if (origin.source != "ranks") != (folder.path / PROFILES).exists():
        raise _damaged(folder, f"{PROFILES} does not fit its record")


def check_files(folder: RunFolder) -> None:
    """Refuse a done run of which a file is damaged. This needs no dataset."""
    _check_record(folder)
    _check_state(folder)
    if origin := folder.record().outside:
        _check_outside_run(folder, origin)
    if folder.has_weights:
        weights.read_weights(folder)
        if folder.record().other:
            weights.read_other_weights(folder)
    if folder.stored_state().mrr is None:
        return
    queries = len(read_counts(folder))
    if (folder.path / PROFILES).exists() and read_profiles(folder)["query"].max() >= queries:
        raise _damaged(folder, f"{PROFILES} holds other results")


def _ranked_edges(folder: RunFolder, counts: pd.DataFrame, data: Dataset) -> Tensor:
    """Return the edges (N, 3) that the counts are of, having checked that they are test's."""
    test = data.graphs["test"]
    known = data.graphs["all"]
    ids = {"head": data.entities.ids, "relation": data.relations.ids, "tail": data.entities.ids}
    triples = torch.from_numpy(np.stack([indices_in(counts[part], ids[part]) for part in ids], 1))
    wants_head = torch.tensor((counts["side"] == "head").to_numpy())
    edges = torch.where(wants_head[:, None], test.reverse_edges(triples), triples)
    keys = test.query_key(edges[:, 0], edges[:, 1])
    all_in_test = (
        len(test.edges) > 0
        and (triples >= 0).all()
        and test.answers.contains(keys, edges[:, 2]).all()
    )
    distinct = len(edges.unique(dim=0)) == len(edges)
    sampled_as_stated = (len(edges) < len(test.edges)) == folder.stored_state().sampled
    candidates = len(data.entities) + 1 - known.answers.sizes(keys)
    same_filter = (counts["candidates"] == candidates.numpy()).all()
    if not (all_in_test and distinct and sampled_as_stated and same_filter):
        raise _damaged(folder, f"{COUNTS} is not of this dataset's test queries")
    return edges


def _gives_counts(predictor: Predictor, data: Dataset, edges: Tensor, counts: pd.DataFrame) -> bool:
    """Return whether the predictor ranks a few of the edges as the counts say, up to rounding."""
    known = data.graphs["all"]
    rows = np.unique(np.linspace(0, len(edges) - 1, RERANKED_QUERIES).astype(int))
    score = checked_scorer(predictor, edges[rows, 0])
    wrong = 0
    for row in rows:
        entity, relation, answer = edges[row, :, None]
        scores = score(entity, relation)[0]
        margin = _ROUNDING * scores.abs().max()
        gaps = scores - scores[answer]
        _, known_answers = known.answers.members(known.query_key(entity, relation))
        gaps[known_answers] = -torch.inf
        better, tied = counts[["better", "tied"]].to_numpy()[row]
        if (gaps > margin).sum() > better or (gaps >= -margin).sum() < better + tied:
            wrong += 1
    return wrong <= len(rows) // 8


def check_size(folder: RunFolder, data: Dataset) -> None:
    """Refuse weights of another size than the settings give, before any model is built."""
    with folder.reading(RECORD):
        parameters = count_parameters(data, folder.record().recipe)
    if 2 * parameters > (folder.path / WEIGHTS).stat().st_size:
        raise _damaged(folder, "its weights do not fit its settings")
    if parameters != folder.record().parameters:
        raise _damaged(folder, "its number of parameters does not fit its settings")


def check_on_dataset(folder: RunFolder, data: Dataset) -> None:
    """Refuse a run whose weights or counts are not of this dataset, or not of each other.

    The dataset is as the run has it, and the run has passed `check_files`.
    """
    folder.check_data(data)
    predictor = None
    if folder.has_weights and is_built_in(folder):
        predictor = weights.load_predictor(folder, data, torch.device("cpu"))
    elif folder.has_weights and folder.record().outside:
        weights.load_predictor(folder, data, torch.device("cpu"))  # checks the vectors' shapes
    if folder.stored_state().mrr is None:
        if len(data.test):
            raise _damaged(folder, f"{STATUS} lacks the results on test")
        return
    counts = read_counts(folder)
    edges = _ranked_edges(folder, counts, data)
    if predictor and not _gives_counts(predictor, data, edges, counts):
        raise _damaged(folder, "its weights and its results are of different runs")
