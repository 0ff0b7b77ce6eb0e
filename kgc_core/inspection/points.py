"""What is known about each point of a map: its name, kind, degree, cluster and error."""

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
    """`id`, `name`, `type` and `degree` for `count` vectors, in the order of `directions`.

    A relation's type is its category, and its degree is its number of training facts.
    """
    if of == "entities":
        return entity_table(data).rename(columns={"entity": "id"})
    facts = np.bincount(data.graphs["train"].triples[:, 1].numpy(), minlength=len(data.relations))
    forward = pd.DataFrame(
        {
            "id": data.relations.ids,
            "name": data.relations.labels,
            "type": categories(data),
            "degree": facts,
        }
    )
    inverse = forward.assign(
        id=forward["id"] + " (inverse)",
        name=forward["name"] + " (inverse)",
        type=forward["type"].str[::-1],
    )
    return pd.concat([forward, inverse], ignore_index=True)[:count]


def clusters(vectors: Tensor) -> np.ndarray:
    """(N,): k-means in the full space, numbered from 1, the largest first."""
    count = min(CLUSTERS, max(1, len(vectors) // 3))
    with warnings.catch_warnings(action="ignore"):  # about a cluster that stays empty
        _, labels = scipy.cluster.vq.kmeans2(vectors.numpy(), count, iter=20, minit="++", rng=0)
    return 1 + np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def errors(points: pd.DataFrame, of: str, counts: pd.DataFrame) -> pd.Series:
    """1 - MRR over the test queries about each point, and NaN where there are none.

    An entity counts as head and as tail. An inverse relation takes over the head queries.
    """
    error = 1 - per_query(counts)["mrr"]
    if of == "entities":
        error, about = pd.concat([error, error]), pd.concat([counts["head"], counts["tail"]])
    else:
        inverse = counts["relation"] + " (inverse)"
        about = inverse.where((counts["side"] == "head") & inverse.isin(points["id"]))
        about = about.fillna(counts["relation"])
    return points["id"].map(error.groupby(about.to_numpy()).mean())


def nearest(vectors: Tensor, point: int, count: int) -> pd.Series:
    """Cosine similarity in the full space, by index, for the points most like this one."""
    return pd.Series((vectors @ vectors[point]).numpy()).drop(point).nlargest(count)
