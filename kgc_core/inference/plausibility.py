"""One score for a whole fact, which compares across queries as raw scores do not.

A softmax shares one unit among a query's answers, so each of n answers gets about 1 / n however
sure it is. Multiplying by 1 + n, with n counted in train, makes a sure answer score about 0.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from kgc_core.evaluation.ranking import scorer_for
from kgc_core.runs.trained import Trained

OnProgress = Callable[[float], None]

# Entity scores of a matrix-product model that two cores compute in about ten seconds.
_WORK = 5 * 10**8
_FEWEST_QUERIES, _MOST_QUERIES = 50, 30_000


def part_of(on_progress: OnProgress, start: float, end: float) -> OnProgress:
    return lambda share: on_progress(start + share * (end - start))


def affordable_queries(trained: Trained) -> int:
    """From sizes, not from a clock, so that every machine gives the same answers."""
    model = trained.model
    queries = _WORK / (model.ranking_cost() * model.graph.num_entities)
    return int(min(max(queries, _FEWEST_QUERIES), _MOST_QUERIES))


def answer_scores(
    trained: Trained, keys: Tensor, on_progress: OnProgress
) -> Iterator[tuple[int, Tensor]]:
    """For query keys (N,), in chunks: the first one's place, and log (1 + n) p(answer), (B, E)."""
    model, scale = trained.model, trained.recipe.training.score_scale
    relation, entity = keys // model.graph.num_entities, keys % model.graph.num_entities
    score, at_once = scorer_for(model, entity), min(model.ranking_batch_size(), 2048)
    log_count = model.graph.answers.sizes(keys).log1p()
    for start in range(0, len(keys), at_once):
        chunk = slice(start, start + at_once)
        log_p = (scale * score(entity[chunk], relation[chunk])).log_softmax(1)
        yield start, log_p.add_(log_count[chunk, None])
        on_progress(min(1, chunk.stop / len(keys)))


def edge_scores(trained: Trained, edges: Tensor, on_progress: OnProgress) -> Tensor:
    """(N,) for edges (N, 3): `answer_scores` at their answers. A query is asked once."""
    keys, order = trained.model.graph.query_key(edges[:, 0], edges[:, 1]).sort()
    distinct, row = keys.unique_consecutive(return_inverse=True)
    scores = torch.empty(len(edges), device=edges.device)
    for start, chunk in answer_scores(trained, distinct, on_progress) if len(edges) else ():
        first, last = torch.searchsorted(row, row.new_tensor([start, start + len(chunk)]))
        chosen = order[first:last]
        scores[chosen] = chunk[row[first:last] - start, edges[chosen, 2]]
    return scores


def fact_scores(trained: Trained, triples: Tensor, on_progress: OnProgress) -> Tensor:
    """(N,) for triples (N, 3): the mean of the tail's score and the head's."""
    edges = trained.model.graph.with_reverse_edges(triples)
    return edge_scores(trained, edges, on_progress).view(2, -1).mean(0)
