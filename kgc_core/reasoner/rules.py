"""Path rules, counted on a graph: "r(x, y) if a path with this body leads from x to y".

They are the cyclic rules of AnyBURL (Meilicke et al. 2019), found by enumeration and not by
sampling. A *case* is a distinct pair (x, y) that the body links, where x has the relation at all.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kgc_core.kernels.compiling import compiled
from kgc_core.reasoner.adjacency import Adjacency, in_threads
from kgc_core.reasoner.paths import Paths, new_paths, walk

#: Beyond this many rules, those with the fewest hits are dropped.
MAX_RULES = 600_000
SOURCES_PER_TASK = 256
#: Added to a rule's tries, so that one which was seldom tried has a low confidence.
PRIOR_TRIES = 10

#: Distinct rule keys, and how many sources have a hit for each.
Counted = tuple[np.ndarray, np.ndarray]


class Rules(NamedTuple):
    """Rules sorted by relation, then body. Each array has an entry for each rule.

    The rule is true in `hits` of its `cases`. `tries` counts as ranking does: each known answer
    in turn is the hidden one, and competes with every wrong entity that the body reaches.
    """

    relation: np.ndarray
    body: np.ndarray
    hits: np.ndarray
    cases: np.ndarray
    tries: np.ndarray

    @property
    def confidence(self) -> np.ndarray:
        return (self.hits / (self.tries + PRIOR_TRIES)).astype(np.float32)

    def of_relation(self, relation: int) -> "Rules":
        """Return the rules for one directed relation."""
        first, last = np.searchsorted(self.relation, [relation, relation + 1])
        return Rules(*(column[first:last] for column in self))


@compiled
def _link_targets(
    graph: Adjacency, source: int, edge_to: np.ndarray, next_edge: np.ndarray
) -> None:
    """Chain the source's edges by target: edge_to[y] is one to y, next_edge[j] the next or -1."""
    for edge in range(graph.start[source], graph.start[source + 1]):
        next_edge[edge] = edge_to[graph.target[edge]]
        edge_to[graph.target[edge]] = edge


@compiled
def _count(
    graph: Adjacency,
    sources: np.ndarray,
    max_length: int,
    budget: int,
    paths: Paths,
    rule_keys: np.ndarray,
    counts: np.ndarray,
) -> list[np.int64]:
    """Walk from the sources. A rule's key is body * 2R + relation.

    With no `rule_keys`, return a key for each source and rule that has a hit there. Otherwise add
    those sorted rules' hits, cases and tries to `counts` (rules, 3).
    """
    start, relation, target, _, _, directed = graph
    end, body, first, last = paths.end, paths.body, paths.first, paths.last
    found = [np.int64(0) for _ in range(0)]
    edge_to = np.full(len(start), -1, np.int32)
    next_edge = np.empty(len(target), np.int32)
    reached_in = np.full(len(start), -1, np.int64)  # the last group that reached each entity
    answers, hits = np.zeros(directed, np.int64), np.zeros(directed, np.int64)
    hit_relations = np.empty(directed, np.int32)
    visit = 0
    for source in sources:
        _link_targets(graph, source, edge_to, next_edge)
        for edge in range(start[source], start[source + 1]):
            answers[relation[edge]] += 1
        for group in range(1, walk(graph, source, max_length, budget, paths)):
            visit += 1
            reached, hit_count = 0, 0
            for path in range(first[group], last[group]):
                if reached_in[end[path]] == visit:
                    continue
                reached_in[end[path]] = visit
                reached += 1
                edge = edge_to[end[path]]
                while edge >= 0:
                    if hits[relation[edge]] == 0:
                        hit_relations[hit_count] = relation[edge]
                        hit_count += 1
                    hits[relation[edge]] += 1
                    edge = next_edge[edge]
            base = body[group] * directed
            if reached and len(rule_keys):
                rule = np.searchsorted(rule_keys, base)
                while rule < len(rule_keys) and rule_keys[rule] < base + directed:
                    head = rule_keys[rule] - base
                    if answers[head]:
                        counts[rule, 0] += hits[head]
                        counts[rule, 1] += reached
                        counts[rule, 2] += answers[head] * (reached - hits[head]) + hits[head]
                    rule += 1
            for index in range(hit_count):
                head = hit_relations[index]
                hits[head] = 0
                if not len(rule_keys) and body[group] != head + 1:  # a fact does not prove itself
                    found.append(base + head)
        for edge in range(start[source], start[source + 1]):
            answers[relation[edge]] = 0
            edge_to[target[edge]] = -1
    return found


@compiled
def _rules_with_hits(
    graph: Adjacency, sources: np.ndarray, max_length: int, budget: int, paths: Paths
) -> np.ndarray:
    no_keys, no_counts = np.zeros(0, np.int64), np.zeros((0, 3), np.int64)
    return np.array(_count(graph, sources, max_length, budget, paths, no_keys, no_counts))


def _commonest(parts: list[Counted], most: int) -> Counted:
    """Return the distinct keys, sorted, with their summed counts: at most the `most` commonest."""
    keys, counts = map(np.concatenate, zip(*parts, strict=True))
    distinct, index = np.unique(keys, return_inverse=True)
    sums = np.bincount(index, counts)
    if len(distinct) <= most:
        return distinct, sums
    kept = np.sort(np.argsort(-sums, kind="stable")[:most])
    return distinct[kept], sums[kept]


def count_rules(
    graph: Adjacency,
    sources: np.ndarray,
    max_length: int,
    budget: int,
    on_progress: Callable[[float], None],
) -> Rules:
    """Return every rule with a hit among the cases that start from these sources.

    One pass finds the rules, and a second counts them. No table of bodies by relations is made.
    """
    tasks = np.array_split(sources, max(1, len(sources) // SOURCES_PER_TASK))

    def find(task: np.ndarray) -> Counted:
        paths = new_paths(graph, max_length, budget)
        return np.unique(
            _rules_with_hits(graph, task, max_length, budget, paths), return_counts=True
        )

    found = [(np.zeros(0, np.int64), np.zeros(0))]
    for number, part in enumerate(in_threads(find, tasks), 1):
        found.append(part)
        if sum(len(keys) for keys, _ in found) > 8 * MAX_RULES:
            found = [_commonest(found, 4 * MAX_RULES)]
        on_progress(0.5 * number / len(tasks))
    keys, _ = _commonest(found, MAX_RULES)

    def count(task: np.ndarray) -> np.ndarray:
        counts = np.zeros((len(keys), 3), np.int64)
        _count(graph, task, max_length, budget, new_paths(graph, max_length, budget), keys, counts)
        return counts

    totals = np.zeros((len(keys), 3), np.int64)
    tasks = np.array_split(sources, min(len(tasks), 16)) if len(keys) else []
    for number, counts in enumerate(in_threads(count, tasks), 1):
        totals += counts
        on_progress(0.5 + 0.5 * number / len(tasks))
    body, relation = np.divmod(keys, graph.directed_relations)
    order = np.argsort(relation, kind="stable")
    return Rules(relation[order], body[order], *np.ascontiguousarray(totals[order].T))
