"""Training the network on examples."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_core.reasoner.examples import Examples
from kgc_core.reasoner.network import Inputs, Weighing
from kgc_core.reasoner.settings import ReasonerSettings

BATCH_SIZE = 64
#: A step sets an answer against the first stage's best candidates, and a sample of the others.
BEST_NEGATIVES, SAMPLED_NEGATIVES = 12, 12
MIN_STEPS = 300


def _loss(network: Weighing, examples: Examples, batch: Tensor) -> Tensor:
    """Return the softmax cross-entropy of these answers (B,) against their queries' negatives.

    All entities outside the shortlist are one more class with a score of 0. So a score is the log
    odds of a candidate against all of those, and means the same in every query.
    """
    query, size = examples.query[batch], examples.wrong.shape[1]
    ranks = torch.arange(size).expand(len(batch), -1)
    log_weights = torch.zeros(size)
    if size > BEST_NEGATIVES + SAMPLED_NEGATIVES:
        sampled = torch.randint(BEST_NEGATIVES, size, (len(batch), SAMPLED_NEGATIVES))
        ranks = torch.cat([ranks[:, :BEST_NEGATIVES], sampled], 1)
        log_weights = torch.zeros(ranks.shape[1])
        log_weights[BEST_NEGATIVES:] = math.log((size - BEST_NEGATIVES) / SAMPLED_NEGATIVES)
    chosen = query[:, None], ranks
    rows = torch.cat([examples.answer[batch, None], examples.wrong[chosen]], 1).float()
    figures, context = rows.tensor_split([examples.best.shape[-1]], -1)
    best, total = examples.best[query], examples.total[query]
    scores = network(Inputs(examples.relation[query], figures, best, total, context))
    negatives = scores[:, 1:] + log_weights + examples.log_weight[chosen]
    is_outside = examples.is_outside[batch]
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
    that should be done, which is more under a time budget. Even so it takes MIN_STEPS.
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
        done = min(report(step / steps), step / MIN_STEPS)
        if done >= 1:
            break
        warm_up = min(1, (step + 1) / (0.05 * steps))
        optimizer.param_groups[0]["lr"] = settings.lr * warm_up * (1 - done)
        batches = batches or list(torch.randperm(answers).split(BATCH_SIZE))
        optimizer.zero_grad()
        _loss(network, examples, batches.pop()).backward()
        optimizer.step()
