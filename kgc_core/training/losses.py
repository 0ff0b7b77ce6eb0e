"""The losses, and `batch_loss`, which scores a batch and applies the chosen one.

The first four take the answers' scores `positive` (B, 1), the negatives' scores `negative` (B, K)
and the negatives' `weights` (B, K). Their formulas call these s, n and w. Higher scores are better.
"""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.models.embedding import QueryModel
from kgc_core.models.neural import NeuralModel
from kgc_core.training.sampling import (
    sample_linked_negatives,
    sample_negatives,
    sample_softmax_candidates,
)
from kgc_core.training.settings import Training


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def margin_loss(positive: Tensor, negative: Tensor, weights: Tensor, margin: float) -> Tensor:
    """Return the weighted mean of max(0, margin - s + n) (Bordes et al. 2013)."""
    return _weighted_mean(F.relu(margin - positive + negative), weights)


def softplus_loss(positive: Tensor, negative: Tensor, weights: Tensor, power: int = 1) -> Tensor:
    """Return (mean softplus(-s)^power + weighted mean softplus(n)^power) / 2.

    This is Miao's Equation 6, as a mean in which answers and negatives weigh the same. CapsE
    has a power of 2.
    """
    positive_loss = F.softplus(-positive) ** power
    negative_loss = F.softplus(negative) ** power
    return (positive_loss.mean() + _weighted_mean(negative_loss, weights)) / 2


def adversarial_loss(
    positive: Tensor, negative: Tensor, weights: Tensor, margin: float, temperature: float
) -> Tensor:
    """Return the mean of (softplus(-margin - s) + sum p softplus(margin + n)) / 2.

    A query's p are proportional to w exp(temperature n), and get no gradient. This is the
    self-adversarial loss of Sun et al. 2019, Equations 5 and 6.
    """
    logits = temperature * negative.detach() + weights.log()
    p = logits.softmax(1).nan_to_num()  # NaN where all of a query's negatives weigh 0
    negative_loss = (p * F.softplus(margin + negative)).sum(1)
    positive_loss = F.softplus(-margin - positive)
    return (positive_loss.mean() + negative_loss.mean()) / 2


def softmax_loss(positive: Tensor, negative: Tensor, weights: Tensor) -> Tensor:
    """Return the mean of -log(exp(s) / (exp(s) + sum w exp(n))) (Xie, Equations 13 and 14)."""
    logits = torch.cat([positive, negative + weights.log()], 1)
    return -logits.log_softmax(1)[:, 0].mean()


def _full_softmax_loss(model: NeuralModel, batch: Tensor, settings: Training) -> Tensor:
    """Return the cross-entropy over all entities, as in Xie's code and Lacroix et al. 2018.

    The query's own entity counts 1 + `own_negative` times, unless it is a training answer.
    """
    graph = model.graph
    entity, relation, answer = batch.T
    scores = model(entity, relation, None, model.encode_batch(batch))  # (B, E)
    if settings.score_scale != 1:
        scores = scores.mul_(settings.score_scale)
    if settings.own_negative:
        is_negative = ~graph.answers.contains(graph.query_key(entity, relation), entity)
        log_weight = is_negative * math.log1p(settings.own_negative)
        scores = scores.scatter_add_(1, entity[:, None], log_weight[:, None].to(scores.dtype))
    return F.cross_entropy(scores, answer)


def _binary_loss(model: NeuralModel, batch: Tensor, settings: Training) -> Tensor:
    """Return the binary cross-entropy of every entity being a training answer of the query.

    This is the 1-N scoring of Dettmers et al. 2018. Here a query comes once for each of its
    answers, so its weight is one over their number.
    """
    graph = model.graph
    entity, relation, _ = batch.T
    scores = settings.score_scale * model(entity, relation, None, model.encode_batch(batch))
    all_entities = torch.arange(graph.num_entities, device=batch.device)
    keys = graph.query_key(entity, relation)[:, None]
    labels = graph.answers.contains(keys, all_entities).float()  # (B, E)
    targets = labels * (1 - settings.smoothing) + settings.smoothing / graph.num_entities
    losses = F.binary_cross_entropy_with_logits(scores.float(), targets, reduction="none").mean(1)
    weights = 1 / labels.sum(1)
    return (losses * weights).sum() / weights.sum()


class _LogSumExp(torch.autograd.Function):
    """`logsumexp` of each row of (B, S), whose backward pass reuses the saved softmax."""

    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        softmax = scores.softmax(1, dtype=scores.dtype)
        context.save_for_backward(softmax)
        return scores.amax(1).float() - softmax.amax(1).float().log()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (softmax,) = context.saved_tensors
        return softmax * gradient[:, None].to(softmax.dtype)


def _hard_negatives(graph: Graph, batch: Tensor, settings: Training) -> tuple[Tensor, Tensor]:
    """Return each query's near, own and linked negatives (B, K), and their weights (B, K)."""
    own_weight = 1 + settings.own_negative
    negatives, weights = sample_negatives(graph, batch, 0, own_weight, settings.near_negatives)
    if settings.linked_negative:
        linked, linked_weights = sample_linked_negatives(graph, batch, settings.linked_negative)
        negatives = torch.cat([negatives, linked], 1)
        weights = torch.cat([weights, linked_weights], 1)
    return negatives, weights


def _sampled_softmax_loss(model: QueryModel, batch: Tensor, settings: Training) -> Tensor:
    """Return `softmax_loss` against each query's hard negatives and an estimate of all others.

    That estimate of the sum of exp(score) over all entities comes from one importance sample,
    which the batch shares. The length penalty is the basic form of DURA (Zhang et al. 2020), for
    any query vector.
    """
    scale = settings.score_scale
    shared, log_weights = sample_softmax_candidates(
        model.graph, settings.softmax_sample, settings.by_degree
    )
    hard_negatives, weights = _hard_negatives(model.graph, batch, settings)

    query = model.query(batch[:, 0], batch[:, 1], model.encode_batch(batch))  # (B, k)
    table = model.answer_table()
    candidates = table(torch.cat([batch[:, 2:], hard_negatives], 1))  # (B, 1 + K, k)
    scores = scale * model.meet(query[:, None], candidates)  # (B, 1 + K)
    shared_scores = model.meet_all(query, table(shared))  # (B, S)
    shared_logits = log_weights.to(shared_scores.dtype).add(shared_scores, alpha=scale)
    log_partition = _LogSumExp.apply(shared_logits)  # (B,)

    # The estimate enters as one more negative, of weight 1.
    negative = torch.cat([scores[:, 1:], log_partition[:, None]], 1)
    loss = softmax_loss(scores[:, :1], negative, F.pad(weights, (0, 1), value=1))
    if settings.length_penalty:
        squared_lengths = query.float().square().sum() + candidates[:, 0].square().sum()
        loss = loss + settings.length_penalty * squared_lengths / len(batch)
    return loss


def _negative_sampling_loss(model: NeuralModel, batch: Tensor, settings: Training) -> Tensor:
    """Return the chosen loss against negatives that are drawn for each query."""
    assert settings.negatives != "all"
    negatives, weights = sample_negatives(
        model.graph, batch, settings.negatives, settings.own_negative, settings.near_negatives
    )
    candidates = torch.cat([batch[:, 2:], negatives], 1)  # (B, 1 + K)
    scores = model(batch[:, 0], batch[:, 1], candidates, model.encode_batch(batch))
    positive, negative = (scores.float() * settings.score_scale).tensor_split([1], dim=1)
    if settings.loss == "margin":
        return margin_loss(positive, negative, weights, settings.margin)
    if settings.loss == "adversarial":
        return adversarial_loss(positive, negative, weights, settings.margin, settings.temperature)
    if settings.loss == "softplus":
        return softplus_loss(positive, negative, weights)
    if settings.loss == "squared":
        return softplus_loss(positive, negative, weights, power=2)
    return softmax_loss(positive, negative, weights)


def batch_loss(model: NeuralModel, batch: Tensor, settings: Training) -> Tensor:
    """Return the mean loss of edges (B, 3), without the model's penalty."""
    if settings.loss == "binary":
        return _binary_loss(model, batch, settings)
    if settings.negatives != "all":
        return _negative_sampling_loss(model, batch, settings)
    if settings.softmax_sample and isinstance(model, QueryModel):
        return _sampled_softmax_loss(model, batch, settings)
    return _full_softmax_loss(model, batch, settings)
