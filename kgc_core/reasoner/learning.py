"""Learning to weigh: evidence for hidden facts, gathered from the graph without them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.reasoner.adjacency import in_threads
from kgc_core.reasoner.evidence import Evidence, tasks_by_relation
from kgc_core.reasoner.network import Totals, Weighing
from kgc_core.reasoner.settings import ReasonerSettings

BATCH_SIZE = 64
#: A step sets an answer against the first stage's best candidates, and a sample of the others.
BEST_NEGATIVES, SAMPLED_NEGATIVES = 12, 12
MIN_STEPS = 300


class Examples(NamedTuple):
    """Q queries, each with its shortlist, and their N hidden answers.

    `is_negative` (Q, K) is false for padding and for every hidden answer. An answer is the
    candidate `rank` (N,) of the query `query` (N,), or outside its shortlist if the rank is -1.
    """

    relation: Tensor  # (Q,)
    figures: Tensor  # (Q, K, F), in bfloat16
    best: Tensor  # (Q, 1, F)
    total: Tensor  # (Q, 1, F)
    context: Tensor  # (Q, K, CONTEXT_COUNT), in bfloat16
    is_negative: Tensor
    query: Tensor
    rank: Tensor


def joined(parts: Sequence[Examples]) -> Examples:
    """Return several sets of examples as one."""
    offsets = np.cumsum([0, *(len(part.relation) for part in parts[:-1])])
    shifted = [
        part._replace(query=part.query + offset)
        for part, offset in zip(parts, offsets, strict=True)
    ]
    return Examples(*map(torch.cat, zip(*shifted, strict=True)))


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
        gathered = evidence.gather(entities[task], relation, everything=False)
        context = evidence.context(entities[task, None], relation, gathered.candidates)
        candidates = torch.from_numpy(gathered.candidates).long()
        is_answer = hidden_answers.contains(keys[task, None], candidates) & (candidates >= 0)
        query, rank = is_answer.nonzero().T
        missed = torch.repeat_interleave(hidden_answers.sizes(keys[task]) - is_answer.sum(1))
        figures = torch.from_numpy(gathered.figures)
        return Examples(
            torch.full((len(figures),), relation),
            figures.bfloat16(),
            *Totals.of(figures),
            torch.from_numpy(context).bfloat16(),
            ~is_answer & (candidates >= 0),
            torch.cat([query, missed]),
            torch.cat([rank, torch.full_like(missed, -1)]),
        )

    tasks, parts = list(tasks_by_relation(relations)), []
    for part in in_threads(examples_of, tasks):
        parts.append(part)
        on_progress(len(parts) / len(tasks))
    return joined(parts)


def _loss(network: Weighing, examples: Examples, batch: Tensor) -> Tensor:
    """Return the softmax cross-entropy of these answers (B,) against their queries' negatives.

    All entities outside the shortlist are one more class with a score of 0. So a score is the log
    odds of a candidate against all of those, and means the same in every query.
    """
    query, size = examples.query[batch], examples.figures.shape[1]
    ranks = torch.arange(size).expand(len(batch), -1)
    log_weights = torch.zeros(size)
    if size > BEST_NEGATIVES + SAMPLED_NEGATIVES:
        sampled = torch.randint(BEST_NEGATIVES, size, (len(batch), SAMPLED_NEGATIVES))
        ranks = torch.cat([ranks[:, :BEST_NEGATIVES], sampled], 1)
        log_weights = torch.zeros(ranks.shape[1])
        log_weights[BEST_NEGATIVES:] = math.log((size - BEST_NEGATIVES) / SAMPLED_NEGATIVES)
    chosen = query[:, None], torch.cat([examples.rank[batch, None], ranks], 1)
    totals = Totals(examples.best[query], examples.total[query])
    figures, context = examples.figures[chosen].float(), examples.context[chosen].float()
    scores = network(examples.relation[query], figures, totals, context)
    negatives = (scores[:, 1:] + log_weights).masked_fill(
        ~examples.is_negative[query[:, None], ranks], -torch.inf
    )
    is_outside = examples.rank[batch] < 0
    answer = scores[:, :1].masked_fill(is_outside[:, None], -torch.inf)
    classes = torch.cat([answer, torch.zeros_like(answer), negatives], 1)
    return F.cross_entropy(classes, is_outside.long())


def train_network(
    network: Weighing,
    examples: Examples,
    settings: ReasonerSettings,
    report: Callable[[float], float],
) -> None:
    """Train with AdamW, whose rate rises briefly and then falls to zero.

    `report` is given the share of the steps that is done. It returns the share of the schedule
    that should be done, which is more under a time budget.
    """
    answers = len(examples.query)
    if not answers:
        return
    steps = max(MIN_STEPS, settings.passes * answers // BATCH_SIZE)
    optimizer = torch.optim.AdamW(
        network.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True
    )
    batches: list[Tensor] = []
    for step in range(steps):
        done = report(step / steps)
        if done >= 1:
            break
        warm_up = min(1, (step + 1) / (0.05 * steps))
        optimizer.param_groups[0]["lr"] = settings.lr * warm_up * (1 - done)
        batches = batches or list(torch.randperm(answers).split(BATCH_SIZE))
        optimizer.zero_grad()
        _loss(network, examples, batches.pop()).backward()
        optimizer.step()
