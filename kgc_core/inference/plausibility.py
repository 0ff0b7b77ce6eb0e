"""One score for a whole fact, which compares across queries as raw scores do not.

A softmax shares one unit among a query's answers, so each of n answers gets about 1 / n however
sure it is. Multiplying by 1 + n, with n counted in train, makes a sure answer score about 0.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from kgc_core.evaluation.ranking import checked_scorer
from kgc_core.runs.trained import Trained

OnProgress = Callable[[float], None]

# Entity scores of a matrix-product model that two cores compute in about ten seconds.
_WORK = 5 * 10**8
_FEWEST_QUERIES, _MOST_QUERIES = 50, 30_000


def part_of(on_progress: OnProgress, start: float, end: float) -> OnProgress:
    return lambda share: on_progress(start + share * (end - start))


def affordable_queries(trained: Trained) -> int:
    """From sizes, not from a clock, so that every machine gives the same answers."""
    predictor = trained.predictor
    queries = _WORK / (predictor.ranking_cost() * predictor.graph.num_entities)
    return int(min(max(queries, _FEWEST_QUERIES), _MOST_QUERIES))


def answer_scores(
    trained: Trained, keys: Tensor, on_progress: OnProgress
) -> Iterator[tuple[int, Tensor]]:
    """Yield chunks of log((1 + n) p(answer)), (B, E), for query keys (N,), after their offsets."""
    predictor, graph = trained.predictor, trained.predictor.graph
    relation, entity = keys // graph.num_entities, keys % graph.num_entities
    score, batch_size = checked_scorer(predictor, entity), min(predictor.ranking_batch_size(), 2048)
    log_count = graph.answers.sizes(keys).log1p()
    for start in range(0, len(keys), batch_size):
        chunk = slice(start, start + batch_size)
        log_p = predictor.log_probabilities(score(entity[chunk], relation[chunk]))
        yield start, log_p.add_(log_count[chunk, None])
        on_progress(min(1, chunk.stop / len(keys)))


def edge_scores(trained: Trained, edges: Tensor, on_progress: OnProgress) -> Tensor:
    """(N,) for edges (N, 3): `answer_scores` at their answers. A query is asked once."""
    keys, order = trained.predictor.graph.query_key(edges[:, 0], edges[:, 1]).sort()
    distinct, row = keys.unique_consecutive(return_inverse=True)
    scores = torch.empty(len(edges), device=edges.device)
    for start, chunk in answer_scores(trained, distinct, on_progress) if len(edges) else ():
        first, last = torch.searchsorted(row, row.new_tensor([start, start + len(chunk)]))
        chosen = order[first:last]
        scores[chosen] = chunk[row[first:last] - start, edges[chosen, 2]]
    return scores


def fact_scores(trained: Trained, triples: Tensor, on_progress: OnProgress) -> Tensor:
    """(N,) for triples (N, 3): the mean of the tail's score and the head's."""
    edges = trained.predictor.graph.with_reverse_edges(triples)
    return edge_scores(trained, edges, on_progress).view(2, -1).mean(0)
