"""The paths from one entity that visit no entity twice, grouped by the relations that they follow.

That sequence of directed relations is a rule's *body*. It is coded as one integer, whose digits in
base 2R + 1 are the relations plus one.
"""

from typing import NamedTuple

import numpy as np

from kgc_core.kernels.compiling import compiled
from kgc_core.reasoner.adjacency import Adjacency


class Paths(NamedTuple):
    """Work space that `walk` fills. Path 0 and group 0 are the empty path.

    A path is its `parent` path and one more step to its `end`. `probability` is that of a random
    walk along its body, and `back_probability` that of one from its end.
    Group g has the paths first[g] to last[g], all with body[g].
    """

    end: np.ndarray
    parent: np.ndarray
    probability: np.ndarray
    back_probability: np.ndarray
    body: np.ndarray
    length: np.ndarray
    first: np.ndarray
    last: np.ndarray
    group_of_relation: np.ndarray  # (2R,), and -1 between uses


def longest_body(directed_relations: int) -> int:
    """Return the greatest length at which a body and a rule's relation fit in one integer."""
    return int(62 / np.log2(directed_relations + 1)) - 1


def decode_body(body: int, directed_relations: int) -> list[int]:
    """Return a body's directed relations, from the first step to the last."""
    relations: list[int] = []
    while body:
        body, digit = divmod(body, directed_relations + 1)
        relations.insert(0, digit - 1)
    return relations


def path_entities(paths: Paths, path: int) -> list[int]:
    """Return the entities along a path, from its source to its end."""
    entities: list[int] = []
    while path >= 0:
        entities.insert(0, int(paths.end[path]))
        path = paths.parent[path]
    return entities


def new_paths(graph: Adjacency, max_length: int, budget: int) -> Paths:
    """Return work space for walks of up to this length, with this many paths of each length."""
    size = 1 + int(np.diff(graph.start).max()) + (max_length - 1) * budget
    return Paths(
        end=np.empty(size, np.int32),
        parent=np.empty(size, np.int32),
        probability=np.empty(size, np.float32),
        back_probability=np.empty(size, np.float32),
        body=np.empty(size, np.int64),
        length=np.empty(size, np.int32),
        first=np.empty(size, np.int32),
        last=np.empty(size, np.int32),
        group_of_relation=np.full(graph.directed_relations, -1, np.int32),
    )


@compiled
def _degree_limit(graph: Adjacency, paths: Paths, groups: range, budget: int) -> int:
    """Return the power of two below which all these groups' ends can be left within the budget."""
    start, end = graph.start, paths.end
    edges_by_bits = np.zeros(33, np.int64)
    for group in groups:
        for path in range(paths.first[group], paths.last[group]):
            degree = start[end[path] + 1] - start[end[path]]
            bits = 0
            while degree >> bits:
                bits += 1
            edges_by_bits[bits] += degree
    total = 0
    for bits in range(33):
        total += edges_by_bits[bits]
        if total > budget:
            return 1 << (bits - 1)
    return 1 << 32


@compiled
def _extend(
    graph: Adjacency, paths: Paths, parents: range, limit: int, groups: int, size: int
) -> tuple[int, int]:
    """Add a step to the paths of the `parents` groups, but not from an end of degree >= limit.

    There are so many `groups`, and `size` paths. Return both numbers afterwards.
    """
    start, relation, target, run_end, reverse_run, directed = graph
    end, parent, probability, back_probability, body, length, first, last, group_of_relation = paths
    for group in parents:
        # Make a group for each relation that leaves these ends, and count its edges in `last`.
        children = groups
        for path in range(first[group], last[group]):
            edge, stop = start[end[path]], start[end[path] + 1]
            if stop - edge >= limit:
                continue
            while edge < stop:
                if group_of_relation[relation[edge]] < 0:
                    group_of_relation[relation[edge]] = groups
                    body[groups] = body[group] * (directed + 1) + relation[edge] + 1
                    length[groups] = length[group] + 1
                    last[groups] = 0
                    groups += 1
                last[group_of_relation[relation[edge]]] += run_end[edge] - edge
                edge = run_end[edge]
        for child in range(children, groups):
            first[child] = size
            size += last[child]
            last[child] = first[child]

        for path in range(first[group], last[group]):
            edge, stop = start[end[path]], start[end[path] + 1]
            if stop - edge >= limit:
                continue
            while edge < stop:
                child = group_of_relation[relation[edge]]
                step_probability = probability[path] / np.float32(run_end[edge] - edge)
                new = last[child]
                for step in range(edge, run_end[edge]):
                    earlier = path
                    while earlier >= 0 and end[earlier] != target[step]:
                        earlier = parent[earlier]
                    if earlier < 0:
                        end[new], parent[new], probability[new] = (
                            target[step],
                            path,
                            step_probability,
                        )
                        fan_in = run_end[reverse_run[step]] - reverse_run[step]
                        back_probability[new] = back_probability[path] / np.float32(fan_in)
                        new += 1
                last[child] = new
                edge = run_end[edge]
        for child in range(children, groups):
            group_of_relation[body[child] % (directed + 1) - 1] = -1
    return groups, size


@compiled
def walk(graph: Adjacency, source: int, max_length: int, budget: int, paths: Paths) -> int:
    """Fill `paths` with those from the source, and return the number of groups. Some are empty.

    If the paths of one length above 1 would pass the budget, those through the widest hubs go.
    """
    paths.end[0], paths.parent[0], paths.probability[0] = source, -1, 1
    paths.back_probability[0] = 1
    paths.body[0], paths.length[0], paths.first[0], paths.last[0] = 0, 0, 0, 1
    done, groups, size = 0, 1, 1
    for length in range(max_length):
        parents = range(done, groups)
        limit = _degree_limit(graph, paths, parents, budget) if length else 1 << 32
        done = groups
        groups, size = _extend(graph, paths, parents, limit, groups, size)
    return groups
