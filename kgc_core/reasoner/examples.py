"""What the network learns from: evidence for hidden facts, gathered from the graph without them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.reasoner.adjacency import in_threads
from kgc_core.reasoner.evidence import Evidence

#: Of a shortlist's wrong candidates, the first stage's best are kept, and a sample of the others.
KEPT_BEST, KEPT_OTHERS = 32, 32


class Examples(NamedTuple):
    """Q queries, each with L wrong candidates, and their N hidden answers.

    A candidate's row holds its F figures and then its context, in bfloat16.
    """

    relation: Tensor  # (Q,)
    best: Tensor  # (Q, 1, F)
    total: Tensor  # (Q, 1, F)
    wrong: Tensor  # (Q, L, row)
    log_weight: Tensor  # (Q, L): for how many wrong candidates each one stands, which may be none
    query: Tensor  # (N,)
    answer: Tensor  # (N, row)
    is_outside: Tensor  # (N,): whether the shortlist lacks it, so that its row means nothing


def joined(parts: Sequence[Examples]) -> Examples:
    """Return several sets of examples as one."""
    offsets = np.cumsum([0, *(len(part.relation) for part in parts[:-1])])
    shifted = [
        part._replace(query=part.query + offset)
        for part, offset in zip(parts, offsets, strict=True)
    ]
    return Examples(*map(torch.cat, zip(*shifted, strict=True)))


def _kept_ranks(queries: int, size: int, seed: int) -> tuple[Tensor, Tensor]:
    """Return the ranks (Q, L) to keep of shortlists with this size, and their weights (L,)."""
    ranks, weights = np.tile(np.arange(size), (queries, 1)), np.ones(size, np.float32)
    if size > KEPT_BEST + KEPT_OTHERS:
        ranks[:, KEPT_BEST:] = np.random.default_rng(seed).permuted(ranks[:, KEPT_BEST:], axis=1)
        weights[KEPT_BEST:] = (size - KEPT_BEST) / KEPT_OTHERS
    kept = slice(KEPT_BEST + KEPT_OTHERS)
    return torch.from_numpy(ranks[:, kept]), torch.from_numpy(weights[kept])


def fold_examples(
    evidence: Evidence, hidden: Graph, on_progress: Callable[[float], None]
) -> Examples:
    """Return the examples for hidden facts, given the evidence of a graph that lacks them."""
    entity, relation, _ = hidden.edges.T
    keys = hidden.query_key(entity, relation).unique()
    relations, entities = np.divmod(keys.numpy(), hidden.num_entities)
    hidden_answers = hidden.answers

    def examples_of(task: np.ndarray) -> Examples:
        relation = int(relations[task[0]])
        gathered = evidence.gather(entities[task], relation, known=False)
        inputs = evidence.shortlist_inputs(entities[task], relation, gathered)
        rows = torch.cat([inputs.figures, inputs.context], -1).bfloat16()
        candidates = torch.from_numpy(gathered.candidates).long()
        is_answer = hidden_answers.contains(keys[task, None], candidates) & (candidates >= 0)
        is_wrong = ~is_answer & (candidates >= 0)
        ranks, weights = _kept_ranks(len(task), candidates.shape[1], seed=int(keys[task[0]]))
        kept = torch.arange(len(task))[:, None], ranks

        found, rank = is_answer.nonzero().T
        missed = torch.repeat_interleave(hidden_answers.sizes(keys[task]) - is_answer.sum(1))
        query = torch.cat([found, missed])
        return Examples(
            inputs.relation,
            inputs.best,
            inputs.total,
            rows[kept],
            (is_wrong[kept] * weights).log(),
            query,
            rows[query, torch.cat([rank, torch.zeros_like(missed)])],
            torch.arange(len(query)) >= len(found),
        )

    tasks, parts = list(evidence.tasks(relations)), []
    for part in in_threads(examples_of, tasks):
        parts.append(part)
        on_progress(len(parts) / len(tasks))
    return joined(parts)
