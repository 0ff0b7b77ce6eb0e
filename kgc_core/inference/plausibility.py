"""One score for a whole fact, which compares across queries as raw scores do not.

A softmax shares one unit among a query's answers, so each of n answers gets about 1 / n however
sure it is. Multiplying by 1 + n, with n counted in train, makes a sure answer score about 0.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from kgc_core.evaluation.ranking import checked_scorer
from kgc_core.inference.progress import OnProgress
from kgc_core.runs.trained import Trained

# Entity scores of a matrix-product model that two cores compute in about ten seconds.
_SCORE_BUDGET = 5 * 10**8
_MIN_QUERIES, _MAX_QUERIES = 50, 30_000
_MAX_BATCH_SIZE = 2048


def query_budget(trained: Trained) -> int:
    """Return how many queries the run can answer in about ten seconds.

    That is estimated from sizes and never timed, so that every machine gives the same answers.
    """
    predictor = trained.predictor
    queries = _SCORE_BUDGET / (predictor.ranking_cost() * predictor.graph.num_entities)
    return int(min(max(queries, _MIN_QUERIES), _MAX_QUERIES))


def answer_scores(
    trained: Trained, keys: Tensor, on_progress: OnProgress
) -> Iterator[tuple[int, Tensor]]:
    """Yield for each batch of query keys (N,) its offset, and log((1 + n) p(answer)) as (B, E)."""
    predictor = trained.predictor
    graph = predictor.graph
    relation, entity = keys // graph.num_entities, keys % graph.num_entities
    score = checked_scorer(predictor, entity)
    batch_size = min(predictor.ranking_batch_size(), _MAX_BATCH_SIZE)
    log_count = graph.answers.sizes(keys).log1p()
    for start in range(0, len(keys), batch_size):
        batch = slice(start, start + batch_size)
        log_p = predictor.log_probabilities(score(entity[batch], relation[batch]))
        yield start, log_p.add_(log_count[batch, None])
        on_progress(min(1, batch.stop / len(keys)))


def edge_scores(trained: Trained, edges: Tensor, on_progress: OnProgress) -> Tensor:
    """Return the `answer_scores` (N,) of edges (N, 3), scoring each distinct query once."""
    scores = torch.empty(len(edges), device=edges.device)
    if not len(edges):
        return scores
    keys, order = trained.predictor.graph.query_key(edges[:, 0], edges[:, 1]).sort()
    distinct, query_index = keys.unique_consecutive(return_inverse=True)
    for start, batch in answer_scores(trained, distinct, on_progress):
        batch_bounds = query_index.new_tensor([start, start + len(batch)])
        first, last = torch.searchsorted(query_index, batch_bounds)
        edge_index = order[first:last]
        scores[edge_index] = batch[query_index[first:last] - start, edges[edge_index, 2]]
    return scores


def fact_scores(trained: Trained, triples: Tensor, on_progress: OnProgress) -> Tensor:
    """Return scores (N,) for triples (N, 3): the mean of the tail's score and the head's."""
    edges = trained.predictor.graph.with_reverse_edges(triples)
    return edge_scores(trained, edges, on_progress).view(2, -1).mean(0)
