"""The losses. Each takes answers' scores (B, 1), negatives' scores (B, K) and weights (B, K)."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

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


def margin_loss(answer: Tensor, negative: Tensor, weights: Tensor, margin: float) -> Tensor:
    """Bordes et al. 2013: the answer should lead each negative by the margin."""
    return _weighted_mean((margin - answer + negative).relu(), weights)


def softplus_loss(answer: Tensor, negative: Tensor, weights: Tensor, power: int = 1) -> Tensor:
    """Miao, Equation 6, as a mean in which answers and negatives weigh the same. CapsE squares."""
    for_answers, for_negatives = F.softplus(-answer) ** power, F.softplus(negative) ** power
    return (for_answers.mean() + _weighted_mean(for_negatives, weights)) / 2


def adversarial_loss(
    answer: Tensor, negative: Tensor, weights: Tensor, margin: float, temperature: float
) -> Tensor:
    """Sun et al. 2019, Equations 5 and 6: the higher a negative scores, the more it weighs."""
    shares = (temperature * negative.detach() + weights.log()).softmax(1).nan_to_num()
    for_negatives = (shares * F.softplus(margin + negative)).sum(1)
    return (F.softplus(-margin - answer).mean() + for_negatives.mean()) / 2


def softmax_loss(answer: Tensor, negative: Tensor, weights: Tensor) -> Tensor:
    """Xie, Equations 13 and 14."""
    return -torch.cat([answer, negative + weights.log()], 1).log_softmax(1)[:, 0].mean()


def _softmax_over_all(model: NeuralModel, batch: Tensor, settings: Training) -> Tensor:
    """Cross-entropy over every entity, as in Xie's code and Lacroix et al. 2018."""
    entity, relation, answer = batch.T
    scores = model(entity, relation, None, model.encode_batch(batch))
    if settings.score_scale != 1:
        scores = scores.mul_(settings.score_scale)
    if settings.own_negative:
        is_answer = model.graph.answers.contains(model.graph.query_key(entity, relation), entity)
        log_weight = ~is_answer * math.log1p(settings.own_negative)
        scores = scores.scatter_add_(1, entity[:, None], log_weight[:, None].to(scores.dtype))
    return F.cross_entropy(scores, answer)


def _binary_over_all(model: NeuralModel, batch: Tensor, settings: Training) -> Tensor:
    """Dettmers et al. 2018: for every entity, is it one of the query's training answers?

    A query comes once for each of its answers, so it is weighed down by their number.
    """
    graph, (entity, relation, _) = model.graph, batch.T
    scores = settings.score_scale * model(entity, relation, None, model.encode_batch(batch))
    everyone = torch.arange(graph.num_entities, device=batch.device)
    labels = graph.answers.contains(graph.query_key(entity, relation)[:, None], everyone).float()
    targets = labels * (1 - settings.smoothing) + settings.smoothing / graph.num_entities
    each = F.binary_cross_entropy_with_logits(scores.float(), targets, reduction="none").mean(1)
    weights = 1 / labels.sum(1)
    return (each * weights).sum() / weights.sum()


class _LogSumExp(torch.autograd.Function):
    """Over the rows of (B, S). The softmax is kept, so the way back is a single product."""

    @staticmethod
    def forward(context: Any, scores: Tensor) -> Tensor:
        context.save_for_backward(shares := scores.softmax(1, dtype=scores.dtype))
        return scores.amax(1).float() - shares.amax(1).float().log()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (shares,) = context.saved_tensors
        return shares * gradient[:, None].to(shares.dtype)


def _softmax_over_sample(model: QueryModel, batch: Tensor, settings: Training) -> Tensor:
    """Cross-entropy with the sum over entities estimated from one sample for the whole batch.

    The length penalty is the basic form of DURA (Zhang et al. 2020), for any query vector.
    """
    graph, scale, own = model.graph, settings.score_scale, 1 + settings.own_negative
    sample, log_weights = sample_softmax_candidates(
        graph, settings.softmax_sample, settings.by_degree
    )
    rivals, weights = sample_negatives(graph, batch, 0, own, settings.near_negatives)
    if settings.linked_negative:
        linked, shares = sample_linked_negatives(graph, batch, settings.linked_negative)
        rivals, weights = torch.cat([rivals, linked], 1), torch.cat([weights, shares], 1)
    query = model.query(batch[:, 0], batch[:, 1], model.encode_batch(batch))
    table = model.answer_table()
    candidates = table(torch.cat([batch[:, 2:], rivals], 1))
    each = scale * model.meet(query[:, None], candidates)
    scores = model.meet_all(query, table(sample))
    rest = _LogSumExp.apply(log_weights.to(scores.dtype).add(scores, alpha=scale))
    negatives = torch.cat([each[:, 1:], rest[:, None]], 1)
    loss = softmax_loss(each[:, :1], negatives, F.pad(weights, (0, 1), value=1))
    if settings.length_penalty:
        squares = query.float().square().sum() + candidates[:, 0].square().sum()
        loss = loss + settings.length_penalty * squares / len(batch)
    return loss


def batch_loss(model: NeuralModel, batch: Tensor, settings: Training) -> Tensor:
    """The mean loss of edges (B, 3), without the model's penalty."""
    if settings.loss == "binary":
        return _binary_over_all(model, batch, settings)
    if settings.negatives == "all":
        if settings.softmax_sample and isinstance(model, QueryModel):
            return _softmax_over_sample(model, batch, settings)
        return _softmax_over_all(model, batch, settings)
    negatives, weights = sample_negatives(
        model.graph, batch, settings.negatives, settings.own_negative, settings.near_negatives
    )
    candidates = torch.cat([batch[:, 2:], negatives], 1)
    scores = model(batch[:, 0], batch[:, 1], candidates, model.encode_batch(batch))
    answer, negative = (scores.float() * settings.score_scale).tensor_split([1], dim=1)
    if settings.loss == "margin":
        return margin_loss(answer, negative, weights, settings.margin)
    if settings.loss == "adversarial":
        return adversarial_loss(answer, negative, weights, settings.margin, settings.temperature)
    if settings.loss in ("softplus", "squared"):
        return softplus_loss(answer, negative, weights, 2 if settings.loss == "squared" else 1)
    return softmax_loss(answer, negative, weights)
