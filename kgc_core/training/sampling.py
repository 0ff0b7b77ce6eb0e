"""An epoch's queries and their negatives, drawn on the device from training facts alone."""

import torch
from torch import Tensor

from kgc_core.data.graph import Graph


def epoch_edges(graph: Graph, sides: str) -> Tensor:
    """Every fact from both sides (2N, 3), or from one (N, 3).

    The Bernoulli trick (Wang et al. 2014) replaces the head in proportion to the relation's
    tails per head, which makes true facts rare among the negatives. Miao's text has it the
    other way round; ConvKB's code has it this way.
    """
    if sides == "both":
        return graph.edges
    tails_per_head, heads_per_tail = graph.answers_per_query.chunk(2)
    chance = (tails_per_head / (tails_per_head + heads_per_tail))[graph.triples[:, 1]]
    as_tail_query, as_head_query = graph.edges.chunk(2)
    return torch.where((torch.rand_like(chance) < chance)[:, None], as_head_query, as_tail_query)


def draw_negatives(graph: Graph, batch: Tensor, count: int, own: float) -> tuple[Tensor, Tensor]:
    """Entities (B, K) and their weights in the loss (B, K).

    A draw that is a training answer weighs 0, any other 1. With `own`, a last column holds the
    query's own entity at that weight.
    """
    entity, relation = batch[:, :1], batch[:, 1:2]
    negatives = torch.randint(graph.num_entities, (len(batch), count), device=batch.device)
    if own:
        negatives = torch.cat([negatives, entity], 1)
    weights = (~graph.answers.contains(graph.query_key(entity, relation), negatives)).float()
    weights[:, count:] *= own
    return negatives, weights
