"""Negative sampling for calibration: filtered corruptions within a relation's domain and range."""

import numpy as np
import torch
from torch import Tensor

from kgc_core.runs.trained import Trained

_DRAWS = 20
# Where the replacement of a head or tail comes from, in order of preference.
_SAME_RELATION, _ANY_RELATION, _NOT_FOUND = 0, 1, 2


def _draw_candidates(trained: Trained, relation: Tensor, generator: np.random.Generator) -> Tensor:
    """Draw entities (B, 2 * _DRAWS) as answers for directed relations (B,).

    The first _DRAWS of a row are answers of that relation in training, and the rest of any.
    """
    edges = trained.data.graphs["train"].edges
    pairs = edges[trained.knows_facts(edges)][:, [1, 2]].unique(dim=0)  # sorted by relation
    pair_relations, pair_answers = pairs.numpy().T
    start = np.searchsorted(pair_relations, relation.numpy(), "left")
    end = np.searchsorted(pair_relations, relation.numpy(), "right")
    shape = len(relation), _DRAWS
    same_relation = generator.integers(start[:, None], end[:, None], shape)
    any_relation = generator.integers(len(pairs), size=shape)
    return torch.from_numpy(pair_answers[np.hstack([same_relation, any_relation])])


def _draw_false_answers(
    trained: Trained, edges: Tensor, generator: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Draw for edges (B, 3) an answer (B,) that makes neither a known fact nor a self-loop.

    Also return its source (B,). Where that is _NOT_FOUND, the answer must not be used.
    """
    known = trained.data.graphs["all"]
    entity, relation, _ = edges.T.contiguous()
    candidates = _draw_candidates(trained, relation, generator)
    is_known = known.answers.contains(known.query_key(entity, relation)[:, None], candidates)
    usable = ~is_known & (candidates != entity[:, None])
    first_usable = usable.int().argmax(1)
    source = torch.where(first_usable < _DRAWS, _SAME_RELATION, _ANY_RELATION)
    source[~usable.any(1)] = _NOT_FOUND
    return candidates[torch.arange(len(edges)), first_usable], source


def corrupt(trained: Trained, triples: Tensor) -> Tensor:
    """Return negatives (M, 3): each of the triples (N, 3) with its head or its tail replaced.

    The replacement is from the relation's domain or range in training. If all those draws give
    known facts on both sides, it is any training entity. If that fails too, the triple is dropped,
    so M <= N. The draws are the same on every call.
    """
    if not len(triples):
        return triples
    generator = np.random.default_rng(0)
    edges = trained.data.graphs["train"].with_reverse_edges(triples)
    answers, source = _draw_false_answers(trained, edges, generator)
    new_tail, new_head = answers.view(2, -1)
    tail_source, head_source = source.view(2, -1)

    # Corrupt the side with the better source, and a random side if they are equally good.
    tail_draw, head_draw = torch.from_numpy(generator.random((2, len(triples))))
    corrupt_head = torch.where(
        head_source == tail_source, head_draw < tail_draw, head_source < tail_source
    )
    negatives = triples.clone()
    negatives[corrupt_head, 0] = new_head[corrupt_head]
    negatives[~corrupt_head, 2] = new_tail[~corrupt_head]
    return negatives[(head_source != _NOT_FOUND) | (tail_source != _NOT_FOUND)]
