"""Short paths of training facts between two entities, found without any model."""

import numpy as np
import pandas as pd
import torch

from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph

_MAX_PER_PATTERN = 2
_MAX_PER_LENGTH = 500

Path = list[list[int]]  # edges (entity, directed relation, next entity)


def _cheapest(items: np.ndarray, costs: np.ndarray) -> np.ndarray:
    return items[np.argsort(costs, kind="stable")][:_MAX_PER_LENGTH]


def _simple_paths(edges: np.ndarray, start: int, end: int, cost: np.ndarray) -> list[Path]:
    """Return paths of up to three edges that visit no entity twice: shortest, then cheapest first.

    A path costs the sum of `cost` (E,) over the entities between its start and its end.
    """
    if start == end:
        return []
    source, target = edges[:, 0], edges[:, 2]
    is_inner = np.ones(len(cost), bool)
    is_inner[[start, end]] = False

    # For each entity, the row of one edge to it from the start, and of one to the end; or -1.
    from_start, to_end = np.full((2, len(cost)), -1)
    rows = np.flatnonzero((source == start) & is_inner[target])
    from_start[target[rows]] = rows
    rows = np.flatnonzero((target == end) & is_inner[source])
    to_end[source[rows]] = rows

    one_hop = np.flatnonzero((source == start) & (target == end))[:, None]

    via = np.flatnonzero((from_start >= 0) & (to_end >= 0))
    via = _cheapest(via, cost[via])
    two_hops = np.stack([from_start[via], to_end[via]], 1)

    middle = np.flatnonzero((from_start[source] >= 0) & (to_end[target] >= 0) & (source != target))
    middle = _cheapest(middle, cost[source[middle]] + cost[target[middle]])
    three_hops = np.stack([from_start[source[middle]], middle, to_end[target[middle]]], 1)

    return [*edges[one_hop].tolist(), *edges[two_hops].tolist(), *edges[three_hops].tolist()]


def _edges_near(graph: Graph, start: int, end: int) -> np.ndarray:
    """Return the edges (N, 3) that leave the start, or reach the end or a neighbour of it."""
    _, to_start = graph.incoming.members(torch.tensor([start]))
    _, to_end = graph.incoming.members(torch.tensor([end]))
    _, to_neighbours = graph.incoming.members(graph.edges[to_end, 0].unique())
    from_start = (to_start + len(graph.triples)) % len(graph.edges)  # the same edges, reversed
    return graph.edges[torch.cat([from_start, to_end, to_neighbours]).unique()].numpy()


def training_paths(data: Dataset, start: int, end: int, limit: int = 5) -> pd.DataFrame:
    """Return up to `limit` paths between two entities, as a row for each `step` of each `path`.

    `source`, `relation` and `target` are labels. `forward` is false if the fact is (target,
    relation, source). A path through a hub says little, so those through entities of low degree
    come first. At most two follow the same pattern, which is their sequence of relations.
    """
    graph = data.graphs["train"]
    cost = np.log1p(graph.degree.numpy())
    patterns: list[list[int]] = []
    rows = []
    for path in _simple_paths(_edges_near(graph, start, end), start, end, cost):
        if len(patterns) == limit:
            break
        pattern = [relation for _, relation, _ in path]
        if patterns.count(pattern) == _MAX_PER_PATTERN:
            continue
        patterns.append(pattern)
        for step, (source, directed, target) in enumerate(path, 1):
            is_inverse, relation = divmod(directed, graph.num_relations)
            source_label, target_label = data.entities.labels[[source, target]]
            labels = source_label, data.relations.labels[relation], target_label
            rows.append((len(patterns), step, *labels, not is_inverse))
    return pd.DataFrame(rows, columns=["path", "step", "source", "relation", "target", "forward"])


def evidence(data: Dataset, head: int, relation: int, tail: int) -> str:
    """Return as text up to two training paths from head to tail, or else how common the tail is."""
    texts = []
    for _, steps in training_paths(data, head, tail, limit=2).groupby("path"):
        arrows = [
            f" — {name} → {target}" if forward else f" ← {name} — {target}"
            for name, target, forward in steps[["relation", "target", "forward"]].to_numpy()
        ]
        texts.append(data.entities.labels[head] + "".join(arrows))
    if texts:
        return "; ".join(texts)
    train = data.graphs["train"]
    head_query = train.query_key(torch.tensor([tail]), train.inverse(torch.tensor([relation])))
    known_heads = int(train.answers.sizes(head_query))
    return f"No short chain. Training facts with this relation and tail: {known_heads:,}."
