"""The losses. Each takes answers' scores (B, 1), negatives' scores (B, K) and weights (B, K)."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_core.models.base import Model, QueryModel
from kgc_core.training.sampling import draw_negatives
from kgc_core.training.settings import Training


def _weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def margin_loss(answer: Tensor, negative: Tensor, weights: Tensor, margin: float) -> Tensor:
    """Bordes et al. 2013: the answer should lead each negative by the margin."""
    return _weighted_mean((margin - answer + negative).relu(), weights)


def softplus_loss(answer: Tensor, negative: Tensor, weights: Tensor) -> Tensor:
    """Miao, Equation 6, as a mean in which answers and negatives weigh the same."""
    return (F.softplus(-answer).mean() + _weighted_mean(F.softplus(negative), weights)) / 2


def softmax_loss(answer: Tensor, negative: Tensor, weights: Tensor) -> Tensor:
    """Xie, Equations 13 and 14."""
    return -torch.cat([answer, negative + weights.log()], 1).log_softmax(1)[:, 0].mean()


def _softmax_over_all(model: Model, batch: Tensor, settings: Training) -> Tensor:
    """Cross-entropy over every entity, as in Xie's code and Lacroix et al. 2018."""
    entity, relation, answer = batch.T
    scores = model(entity, relation, None, model.encode_batch(batch))
    if settings.score_scale != 1:
        scores = scores.mul_(settings.score_scale)
    if settings.own_negative:
        is_answer = model.graph.answers.contains(model.graph.query_key(entity, relation), entity)
        log_weight = ~is_answer * math.log1p(settings.own_negative)
        scores = scores.scatter_add_(1, entity[:, None], log_weight[:, None])
    return F.cross_entropy(scores, answer)


def _softmax_over_sample(model: QueryModel, batch: Tensor, settings: Training) -> Tensor:
    """The same, with the sum over entities estimated from one sample for the whole batch."""
    entity, relation, answer = batch.T
    graph, count = model.graph, settings.softmax_sample
    sample = torch.randint(graph.num_entities, (count,), device=batch.device)
    query = settings.score_scale * model.query(entity, relation, model.encode_batch(batch))
    answers, own, drawn = model.answer_table()(torch.cat([answer, entity, sample])).split(
        [len(batch), len(batch), count]
    )
    target = (query * answers).sum(1)
    rest = (query @ drawn.T).logsumexp(1) + math.log(graph.num_entities / count)
    own_weight = ~graph.answers.contains(graph.query_key(entity, relation), entity)
    own_term = (query * own).sum(1) + (own_weight * (1.0 + settings.own_negative)).log()
    return (torch.stack([target, rest, own_term]).logsumexp(0) - target).mean()


def batch_loss(model: Model, batch: Tensor, settings: Training) -> Tensor:
    """The mean loss of edges (B, 3), without the model's penalty."""
    if settings.negatives == "all":
        if settings.softmax_sample and isinstance(model, QueryModel):
            return _softmax_over_sample(model, batch, settings)
        return _softmax_over_all(model, batch, settings)
    negatives, weights = draw_negatives(
        model.graph, batch, settings.negatives, settings.own_negative
    )
    candidates = torch.cat([batch[:, 2:], negatives], 1)
    scores = model(batch[:, 0], batch[:, 1], candidates, model.encode_batch(batch))
    answer, negative = (scores * settings.score_scale).tensor_split([1], dim=1)
    if settings.loss == "margin":
        return margin_loss(answer, negative, weights, settings.margin)
    if settings.loss == "softplus":
        return softplus_loss(answer, negative, weights)
    return softmax_loss(answer, negative, weights)
