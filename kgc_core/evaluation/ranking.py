"""The filtered ranker. It counts the candidates that beat each answer, and that tie with it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from threading import RLock
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from kgc_core import memory
from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.evaluation.metrics import OWN_BETTER, OWN_TIED
from kgc_core.kernels.checks import counting_works
from kgc_core.models.predictor import Predictor, Scorer

# The precision switch is one for the whole process, and the app has a thread for each tab.
_PRECISION_LOCK = RLock()


class NotFiniteError(KgcError):
    """A score or a loss is infinite or not a number."""


@contextmanager
def without_autocast() -> Iterator[None]:
    """Turn off any autocast that the caller has turned on."""
    with ExitStack() as stack:
        for device_type in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(device_type, enabled=False))
        yield


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute without gradients and in full float32, whatever the caller has set.

    The lower precision of TF32 and of autocast would make ties.
    """
    untyped: Any = torch.backends  # torch's type stubs lack these attributes
    backends = untyped.cuda.matmul, untyped.cudnn.conv, untyped.mkldnn.matmul, untyped.mkldnn.conv
    with ExitStack() as stack:
        if torch.cuda.is_available():
            stack.enter_context(_PRECISION_LOCK)
        stack.enter_context(torch.no_grad())
        stack.enter_context(without_autocast())
        for backend in backends:
            stack.callback(setattr, backend, "fp32_precision", backend.fp32_precision)
            backend.fp32_precision = "ieee"
        yield


def checked_scorer(predictor: Predictor, entities: Tensor) -> Scorer:
    """Return the scorer behind every rank and prediction, for queries about these entities.

    It computes in full precision, and refuses scores of the wrong shape or that are not finite.
    """
    with full_precision():
        unchecked = predictor.scorer(entities)

    def score(entity: Tensor, relation: Tensor) -> Tensor:
        with full_precision():
            scores = unchecked(entity, relation)
        expected_shape = len(entity), predictor.graph.num_entities
        if scores.shape != expected_shape:
            raise KgcError(
                f"The model gives scores of shape {tuple(scores.shape)}, not {expected_shape}: "
                "a row for each query, and a column for each entity."
            )
        if not scores.sum(1).isfinite().all():  # one NaN or infinity spoils its row's sum
            raise NotFiniteError(
                "The model gives scores that are not finite, so nothing is ranked."
            )
        return scores

    return score


def _better_and_tied(scores: Tensor, row: Tensor, target: Tensor) -> Tensor:
    """Return (N, 2): how many of scores[row] lie above each target (N,), and how many equal it."""
    counts = row.new_empty(len(row), 2)
    if scores.is_cpu and counting_works():
        from kgc_core.kernels import counting  # noqa: PLC0415  (it loads numba)

        counting.better_and_tied(scores, row, target, counts)
        return counts
    for start in range(0, len(row), len(scores)):
        chunk = slice(start, start + len(scores))
        candidate_scores = scores[row[chunk]]
        counts[chunk, 0] = (candidate_scores > target[chunk, None]).sum(1, dtype=torch.int32)
        counts[chunk, 1] = (candidate_scores == target[chunk, None]).sum(1, dtype=torch.int32)
    return counts


def _filtered_counts(
    scores: Tensor, keys: Tensor, row: Tensor, answer: Tensor, known: Graph
) -> Tensor:
    """Return the columns (N, 4) of `rank`, for answers (N,) to the queries keys[row].

    The scores (B, E) of the queries with these keys (B,) are overwritten.
    """
    answer_score = scores[row, answer]
    scores[known.answers.members(keys)] = torch.nan  # neither better nor tied
    better, tied = _better_and_tied(scores, row, answer_score).T
    # An answer that `known` lacks was not filtered out, and has tied with itself.
    unfiltered = (scores[row, answer] == answer_score).long()
    # Every known answer is taken away, and the one that is asked for is put back.
    candidates = known.num_entities + 1 - known.answers.sizes(keys)[row] - unfiltered

    entity, _ = known.split_key(keys[row])
    own_score = scores[row, entity].masked_fill(entity == answer, torch.nan)
    own = OWN_BETTER * (own_score > answer_score) + OWN_TIED * (own_score == answer_score)
    return torch.stack([candidates, better, tied - unfiltered, own], 1)


def rank(
    score: Scorer,
    queries: Tensor,
    known: Graph,
    at_once: int | None = None,
    on_progress: Callable[[float], None] = lambda share: None,
) -> pd.DataFrame:
    """Return counts for edges (N, 3), with the other answers in the `known` graph filtered out.

    `candidates` is how many entities are left, the answer included. `better` and `tied` count
    the others. `own` is 2 if the query's own entity is among the better, 1 if among the tied.
    A query is scored once, however many of the edges answer it, in batches of `at_once` queries.
    """
    batch_size = at_once or memory.chunk_size(queries.device, known.num_entities)
    keys, order = known.query_key(queries[:, 0], queries[:, 1]).sort(stable=True)
    distinct, query_index = keys.unique_consecutive(return_inverse=True)
    starts = range(0, len(distinct), batch_size)
    # Where each batch of distinct queries begins and ends among the sorted edges.
    bounds = torch.searchsorted(query_index, query_index.new_tensor([*starts, len(distinct)]))
    counts = queries.new_empty(len(queries), 4)
    for start, (first, last) in zip(starts, pairwise(bounds.tolist()), strict=True):
        batch_keys = distinct[start : start + batch_size]
        scores = score(*known.split_key(batch_keys))
        edge_index = order[first:last]
        row = query_index[first:last] - start
        answer = queries[edge_index, 2]
        counts[edge_index] = _filtered_counts(scores, batch_keys, row, answer, known)
        on_progress((start + len(batch_keys)) / len(distinct))
    return pd.DataFrame(counts.cpu().numpy(), columns=["candidates", "better", "tied", "own"])


def _filters_own_facts(graph: Graph, queries: Tensor, known: Graph) -> bool:
    """Return whether no fact of the graph is ranked: all are `known`, and none is asked for."""

    def is_in(edges: Tensor, facts: Graph) -> Tensor:
        return facts.answers.contains(facts.query_key(edges[:, 0], edges[:, 1]), edges[:, 2])

    return bool(is_in(graph.triples, known).all() and not is_in(queries, graph).any())


def rank_predictor(
    predictor: Predictor,
    queries: Tensor,
    known: Graph,
    on_progress: Callable[[float], None] = lambda share: None,
) -> pd.DataFrame:
    """Return the counts of `rank` under a predictor's scores."""
    faster = predictor.for_new_answers()
    if faster is not predictor and _filters_own_facts(predictor.graph, queries, known):
        predictor = faster
    score = checked_scorer(predictor, queries[:, 0])
    return rank(score, queries, known, predictor.ranking_batch_size(), on_progress)


def sample_queries(split: Graph, size: int) -> Tensor:
    """Return about `size` of a split's edges (N, 3), or all of them if `size` is 0.

    They are the tail queries and then the head queries of the same facts, whatever the run's seed.
    """
    num_facts = len(split.triples)
    if size == 0 or size >= 2 * num_facts:
        return split.edges
    order = torch.randperm(num_facts, generator=torch.Generator().manual_seed(0))
    chosen = order[: (size + 1) // 2].sort().values
    return split.edges[torch.cat([chosen, chosen + num_facts]).to(split.triples.device)]
