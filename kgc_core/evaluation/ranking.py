"""The filtered ranker. It counts the candidates above and level with each answer, nothing more."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from threading import RLock

import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.models.base import Model

Scorer = Callable[[Tensor, Tensor], Tensor]  # entities (B,), directed relations (B,) -> (B, E)

# The precision switch is one for the whole process, and the app has a thread for each tab.
_PRECISION = RLock()


class NotFiniteError(KgcError):
    """A score or a loss is infinite or not a number."""


@contextmanager
def exact() -> Iterator[None]:
    """No gradients, and no TF32, whose 10-bit products would make ties."""
    backends = torch.backends.cuda.matmul, torch.backends.cudnn.conv  # type: ignore[attr-defined]
    with _PRECISION if torch.cuda.is_available() else nullcontext(), torch.no_grad():
        before = [backend.fp32_precision for backend in backends]
        try:
            for backend in backends:
                backend.fp32_precision = "ieee"
            yield
        finally:
            for backend, precision in zip(backends, before, strict=True):
                backend.fp32_precision = precision


def scorer_for(model: Model, entities: Tensor) -> Scorer:
    """The scores behind every rank and every prediction, for queries about these entities."""
    model.eval()
    with exact():
        context = model.encode_graph(entities)

    def score(entity: Tensor, relation: Tensor) -> Tensor:
        with exact():
            scores: Tensor = model(entity, relation, None, context)
        if not scores.sum(1).isfinite().all():
            raise NotFiniteError(
                "The model gives scores that are not finite, so nothing is ranked."
            )
        return scores

    return score


def _count(scores: Tensor, queries: Tensor, known: Graph) -> Tensor:
    """For scores (B, E), which are overwritten: the four columns (B, 4) of `rank`."""
    entity, relation, answer = queries.T
    target = scores.gather(1, answer[:, None])
    row, filtered = known.answers.members(known.query_key(entity, relation))
    scores[row, filtered] = torch.nan  # neither better nor tied
    scores.scatter_(1, answer[:, None], torch.nan)
    own = scores.gather(1, entity[:, None])
    columns = [
        known.num_entities + 1 - torch.bincount(row, minlength=len(queries)),
        (scores > target).sum(1, dtype=torch.int32),
        (scores == target).sum(1, dtype=torch.int32),
        (2 * (own > target) + (own == target))[:, 0],
    ]
    return torch.stack([column.long() for column in columns], 1)


def rank(
    score: Scorer,
    queries: Tensor,
    known: Graph,
    at_once: int = 256,
    on_progress: Callable[[float], None] = lambda share: None,
) -> pd.DataFrame:
    """Counts for edges (N, 3) of the `known` graph, whose other answers are filtered out.

    `candidates` is how many entities are left, the answer included. `better` and `tied` count
    the others. `own` is 2 if the query's own entity is among the better, 1 if among the tied.
    """
    keys, order = known.query_key(queries[:, 0], queries[:, 1]).sort(stable=True)
    counts = queries.new_empty(len(queries), 4)
    for start in range(0, len(queries), at_once):
        chunk = slice(start, start + at_once)
        distinct, row = keys[chunk].unique(return_inverse=True)
        scores = score(distinct % known.num_entities, distinct // known.num_entities)
        counts[order[chunk]] = _count(scores[row], queries[order[chunk]], known)
        on_progress(min(1, chunk.stop / len(queries)))
    return pd.DataFrame(counts.cpu().numpy(), columns=["candidates", "better", "tied", "own"])


def rank_model(
    model: Model,
    queries: Tensor,
    known: Graph,
    on_progress: Callable[[float], None] = lambda share: None,
) -> pd.DataFrame:
    """`rank`, with a model's scores."""
    score = scorer_for(model, queries[:, 0])
    return rank(score, queries, known, model.queries_at_once(), on_progress)


def sample_queries(split: Graph, size: int) -> Tensor:
    """About `size` queries (0 for all): both sides of the same facts, whatever the run's seed."""
    facts = len(split.triples)
    if size == 0 or size >= 2 * facts:
        return split.edges
    order = torch.randperm(facts, generator=torch.Generator().manual_seed(0))
    chosen = order[: (size + 1) // 2].sort().values
    return split.edges[torch.cat([chosen, chosen + facts]).to(split.triples.device)]
