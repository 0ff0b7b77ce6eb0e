"""Test results in a form that needs neither the model nor the dataset to be read again."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.data.statistics import categories
from kgc_core.evaluation.ranking import checked_scorer, rank, rank_predictor, sample_queries
from kgc_core.models.frequency import FrequencyPredictor
from kgc_core.models.predictor import Predictor

PROFILE_QUERIES = 3
PROFILE_POINTS = 400


def _describe(data: Dataset, queries: Tensor) -> pd.DataFrame:
    """Return for queries (N, 3) their facts, sides, relation categories and degrees."""
    entity, directed, answer = queries.numpy().T
    is_head_query, relation = np.divmod(directed, len(data.relations))
    degree = data.graphs["train"].degree.numpy()
    return pd.DataFrame(
        {
            "head": data.entities.ids[np.where(is_head_query, answer, entity)],
            "relation": data.relations.ids[relation],
            "tail": data.entities.ids[np.where(is_head_query, entity, answer)],
            "relation_name": data.relations.labels[relation],
            "side": np.where(is_head_query, "head", "tail"),
            "category": categories(data)[relation],
            "degree": degree[entity],
            "answer_degree": degree[answer],
        }
    )


def counts_table(data: Dataset, queries: Tensor, ranked: pd.DataFrame) -> pd.DataFrame:
    """Return the ranker's counts for queries (N, 3), with their facts and the baseline's counts."""
    baseline = FrequencyPredictor(data.graphs["train"])
    frequency = rank(baseline.scores, queries, data.graphs["all"])[["better", "tied"]]
    return pd.concat([_describe(data, queries), ranked, frequency.add_prefix("frequency_")], axis=1)


def rank_test_split(
    predictor: Predictor, data: Dataset, sample: int, on_progress: Callable[[float], None]
) -> pd.DataFrame:
    """Return a row of counts for each test query, or for about `sample` of them."""
    queries = sample_queries(data.graphs["test"], sample)
    device = predictor.device
    known = data.graphs["all"].to(device)
    ranked = rank_predictor(predictor, queries.to(device), known, on_progress)
    return counts_table(data, queries, ranked)


def score_profiles(
    predictor: Predictor, data: Dataset, sample: int, counts: pd.DataFrame
) -> pd.DataFrame:
    """Return the sorted, unfiltered scores of a few test queries, the most tied first.

    `query` is the row in `counts`, and `place` a score's rank. Only evenly spaced ranks are kept.
    """
    most_tied = int(counts["tied"].argmax())
    evenly_spaced = np.linspace(0, len(counts) - 1, PROFILE_QUERIES).astype(int).tolist()
    rows = list(dict.fromkeys([most_tied, *evenly_spaced]))
    queries = sample_queries(data.graphs["test"], sample)[rows]
    entity, relation, answer = queries.to(predictor.device).T
    scores = checked_scorer(predictor, entity)(entity, relation).cpu()
    answer_scores = scores[torch.arange(len(rows)), answer.cpu()]
    positions = np.unique(np.linspace(0, scores.shape[1] - 1, PROFILE_POINTS).astype(int))
    return pd.DataFrame(
        {
            "query": np.repeat(rows, len(positions)),
            "place": np.tile(positions + 1, len(rows)),
            "score": scores.sort(1, descending=True).values[:, positions].flatten().numpy(),
            "answer_score": answer_scores.numpy().repeat(len(positions)),
        }
    )
