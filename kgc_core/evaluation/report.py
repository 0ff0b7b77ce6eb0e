"""Test results in a form that needs neither the model nor the dataset to be read again."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.data.statistics import categories
from kgc_core.evaluation.baselines import frequency_scorer
from kgc_core.evaluation.ranking import rank, rank_model, sample_queries, scorer_for
from kgc_core.models.base import Model

COUNT_COLUMNS = (
    *("head", "relation", "tail", "relation_name", "side", "category", "degree", "answer_degree"),
    *("candidates", "better", "tied", "own", "frequency_better", "frequency_tied"),
)
PROFILE_QUERIES = 3
PROFILE_POINTS = 400


def _describe(data: Dataset, queries: Tensor) -> pd.DataFrame:
    entity, directed, answer = queries.numpy().T
    wants_head, relation = np.divmod(directed, len(data.relations))
    degree = data.graphs["train"].degree.numpy()
    return pd.DataFrame(
        {
            "head": data.entities.ids[np.where(wants_head, answer, entity)],
            "relation": data.relations.ids[relation],
            "tail": data.entities.ids[np.where(wants_head, entity, answer)],
            "relation_name": data.relations.labels[relation],
            "side": np.where(wants_head, "head", "tail"),
            "category": categories(data)[relation],
            "degree": degree[entity],
            "answer_degree": degree[answer],
        }
    )


def _profiles(model: Model, queries: Tensor, rows: list[int]) -> pd.DataFrame:
    """For some queries, the unfiltered scores, best first, at evenly spread places."""
    entity, relation, answer = queries[rows].T
    scores = scorer_for(model, entity)(entity, relation).cpu()
    places = np.unique(np.linspace(0, scores.shape[1] - 1, PROFILE_POINTS).astype(int))
    return pd.DataFrame(
        {
            "query": np.repeat(rows, len(places)),
            "place": np.tile(places + 1, len(rows)),
            "score": scores.sort(1, descending=True).values[:, places].flatten().numpy(),
            "answer_score": scores[torch.arange(len(rows)), answer.cpu()]
            .numpy()
            .repeat(len(places)),
        }
    )


def rank_test_split(
    model: Model, data: Dataset, sample: int, on_progress: Callable[[float], None]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row of counts for each test query, and the score profiles of a few, the most tied first."""
    device = model.device
    queries, known = sample_queries(data.graphs["test"], sample), data.graphs["all"]
    counts = rank_model(model, queries.to(device), known.to(device), on_progress)
    frequency = rank(frequency_scorer(data.graphs["train"]), queries, known)
    table = pd.concat(
        [_describe(data, queries), counts, frequency[["better", "tied"]].add_prefix("frequency_")],
        axis=1,
    )
    spread = np.linspace(0, len(queries) - 1, PROFILE_QUERIES).astype(int).tolist()
    rows = list(dict.fromkeys([int(counts["tied"].argmax()), *spread]))
    return table, _profiles(model, queries.to(device), rows)
