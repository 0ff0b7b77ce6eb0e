"""A graph as plain arrays, for the compiled loops."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from kgc_core.data.graph import Graph
from kgc_core.training.devices import cpu_threads

Item = TypeVar("Item")
Result = TypeVar("Result")


class Adjacency(NamedTuple):
    """The M edges, sorted by entity, then directed relation, then target.

    Entity x has the edges start[x] to start[x + 1]. Those with one relation form a *run*, and the
    run of edge j ends before run_end[j]. `reverse_run[j]` is the first edge of the run that leads
    back from j's target, whose own targets are all the entities that share j's relation and target.
    """

    start: np.ndarray  # (E + 1,)
    relation: np.ndarray  # (M,)
    target: np.ndarray  # (M,)
    run_end: np.ndarray  # (M,)
    reverse_run: np.ndarray  # (M,)
    directed_relations: int  # 2R

    @property
    def num_entities(self) -> int:
        return len(self.start) - 1

    def inverse(self, relation: int) -> int:
        """Return the same directed relation, read the other way."""
        return (relation + self.directed_relations // 2) % self.directed_relations


def adjacency_of(graph: Graph) -> Adjacency:
    """Return the graph's edges as an `Adjacency`."""
    entity, relation, target = graph.edges.cpu().numpy().T
    directed = 2 * graph.num_relations
    order = np.lexsort((target, entity * directed + relation))
    entity, relation, target = entity[order], relation[order], target[order]
    run_key = entity * directed + relation
    reverse_key = target * directed + (relation + graph.num_relations) % directed
    return Adjacency(
        start=np.searchsorted(entity, np.arange(graph.num_entities + 1)).astype(np.int32),
        relation=relation.astype(np.int32),
        target=target.astype(np.int32),
        run_end=np.searchsorted(run_key, run_key, "right").astype(np.int32),
        reverse_run=np.searchsorted(run_key, reverse_key).astype(np.int32),
        directed_relations=directed,
    )


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield the results in order, computed in as many threads as torch has.

    Meanwhile torch's own operations take one thread each, so no sum depends on their number.
    """
    threads = min(torch.get_num_threads(), len(items))
    with cpu_threads(1):
        if threads <= 1:
            yield from map(work, items)
            return
        pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        try:
            yield from pool.map(work, items)
        finally:
            pool.shutdown(cancel_futures=True)
