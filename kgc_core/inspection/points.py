"""What is known about each point of a map: its name, type, degree, cluster and error."""

import warnings

import numpy as np
import pandas as pd
import scipy
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.data.statistics import categories, entity_table
from kgc_core.evaluation.metrics import per_query

CLUSTERS = 8


def describe_points(data: Dataset, of: str, count: int) -> pd.DataFrame:
    """Return `id`, `name`, `type` and `degree` for `count` vectors, ordered as in `directions`.

    A relation's type is its category, and its degree is its number of training facts.
    """
    if of == "entities":
        return entity_table(data).rename(columns={"entity": "id"})
    forward = pd.DataFrame(
        {
            "id": data.relations.ids,
            "name": data.relations.labels,
            "type": categories(data),
            "degree": data.graphs["train"].relation_sizes.numpy(),
        }
    )
    inverse = forward.assign(
        id=forward["id"] + " (inverse)",
        name=forward["name"] + " (inverse)",
        type=forward["type"].str[::-1],  # 1-N becomes N-1
    )
    return pd.concat([forward, inverse], ignore_index=True)[:count]


def clusters(vectors: Tensor) -> np.ndarray:
    """Return the k-means cluster (N,) of vectors (N, k), numbered from 1 by falling size."""
    count = min(CLUSTERS, max(1, len(vectors) // 3))
    with warnings.catch_warnings(action="ignore"):  # about a cluster that stays empty
        _, labels = scipy.cluster.vq.kmeans2(vectors.numpy(), count, iter=20, minit="++", rng=0)
    largest_first = np.argsort(-np.bincount(labels), kind="stable")
    size_rank = 1 + np.argsort(largest_first)
    return size_rank[labels]


def error_per_point(points: pd.DataFrame, of: str, counts: pd.DataFrame) -> pd.Series:
    """Return 1 - MRR over the test queries about each point, and NaN where there are none.

    An entity counts as head and as tail. An inverse relation takes over the head queries.
    """
    error = 1 - per_query(counts)["mrr"]
    if of == "entities":
        error = pd.concat([error, error])
        point_ids = pd.concat([counts["head"], counts["tail"]])
    else:
        inverse = counts["relation"] + " (inverse)"
        uses_inverse = (counts["side"] == "head") & inverse.isin(points["id"])
        point_ids = inverse.where(uses_inverse, counts["relation"])
    return points["id"].map(error.groupby(point_ids.to_numpy()).mean())


def nearest(vectors: Tensor, point: int, count: int) -> pd.Series:
    """Return by index the cosine similarity of the unit vectors (N, k) nearest to one of them."""
    return pd.Series((vectors @ vectors[point]).numpy()).drop(point).nlargest(count)
