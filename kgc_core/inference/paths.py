"""Short chains of training facts between two entities, found without any model."""

import numpy as np
import pandas as pd
import torch

from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph

_PER_PATTERN = 2
_TRIED = 500

Path = list[list[int]]  # edges (entity, directed relation, next entity)


def _candidates(edges: np.ndarray, start: int, end: int, cost: np.ndarray) -> list[Path]:
    """Paths of up to three edges that visit no entity twice: shortest, then cheapest first."""
    source, target = edges[:, 0], edges[:, 2]
    between = np.ones(len(cost), bool)
    between[[start, end]] = False
    # For each entity, the row of one edge that reaches it from the start, and of one to the end.
    reach, leave = np.full((2, len(cost)), -1)
    rows = np.flatnonzero((source == start) & between[target])
    reach[target[rows]] = rows
    rows = np.flatnonzero((target == end) & between[source])
    leave[source[rows]] = rows

    direct = np.flatnonzero((source == start) & (target == end))
    via = np.flatnonzero((reach >= 0) & (leave >= 0))
    via = via[np.argsort(cost[via], kind="stable")][:_TRIED]
    middle = np.flatnonzero((reach[source] >= 0) & (leave[target] >= 0) & (source != target))
    middle = middle[np.argsort(cost[source[middle]] + cost[target[middle]], kind="stable")][:_TRIED]
    lengths = [
        [direct],
        [reach[via], leave[via]],
        [reach[source[middle]], middle, leave[target[middle]]],
    ]
    return [path for steps in lengths for path in edges[np.stack(steps, 1)].tolist()]


def _edges_near(graph: Graph, start: int, end: int) -> np.ndarray:
    """The edges that such a path can use: from the start, to the end, or to a neighbour of it."""
    _, to_start = graph.incoming.members(torch.tensor([start]))
    _, to_end = graph.incoming.members(torch.tensor([end]))
    _, to_neighbours = graph.incoming.members(graph.edges[to_end, 0].unique())
    from_start = (to_start + len(graph.triples)) % len(graph.edges)
    return graph.edges[torch.cat([from_start, to_end, to_neighbours]).unique()].numpy()


def training_paths(data: Dataset, start: int, end: int, limit: int = 5) -> pd.DataFrame:
    """A row for each `step` of each `path`, by label: `source`, `relation`, `target`, and
    `forward`, which is false if the fact is (target, relation, source).

    A path through a hub says little, so those through entities of low degree come first. Only
    two follow the same relations.
    """
    graph = data.graphs["train"]
    cost = np.log1p(graph.degree.numpy())
    patterns: list[list[int]] = []
    rows = []
    edges = _edges_near(graph, start, end)
    for path in _candidates(edges, start, end, cost) if start != end else []:
        pattern = [relation for _, relation, _ in path]
        if len(patterns) == limit or patterns.count(pattern) == _PER_PATTERN:
            continue
        patterns.append(pattern)
        for step, (source, directed, target) in enumerate(path, 1):
            backward, relation = divmod(directed, graph.num_relations)
            ends = data.entities.labels[[source, target]]
            names = ends[0], data.relations.labels[relation], ends[1]
            rows.append((len(patterns), step, *names, not backward))
    return pd.DataFrame(rows, columns=["path", "step", "source", "relation", "target", "forward"])
