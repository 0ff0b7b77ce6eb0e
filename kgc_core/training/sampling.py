"""An epoch's queries and their negatives, drawn on the device from training facts alone."""

import torch
from torch import Tensor

from kgc_core.data.graph import Graph

LINKED_SAMPLES = 4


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


def sample_softmax_candidates(graph: Graph, count: int, by_degree: float) -> tuple[Tensor, Tensor]:
    """Entities (S,) that stand in for all in a sum, and the log of how many each counts for."""
    device, edges = graph.triples.device, graph.edges
    popular = int(by_degree * count)
    evenly = torch.randint(graph.num_entities, (count - popular,), device=device)
    drawn = torch.cat([evenly, edges[torch.randint(len(edges), (popular,), device=device), 0]])
    expected = len(evenly) / graph.num_entities + popular * graph.degree[drawn] / len(edges)
    return drawn, -expected.log()


def sample_negatives(
    graph: Graph, batch: Tensor, count: int, own: float, near: int = 0
) -> tuple[Tensor, Tensor]:
    """Entities (B, K) and their weights in the loss (B, K): `count` from anywhere, then `near`
    from one or two steps away, where an answer's hardest rivals are (Ahrabian et al. 2020).

    A draw that is a training answer weighs 0, any other 1. So does a near one that answers the
    query's inverse, as it is a likely fact if the relation is symmetric, or that is the query's own
    entity. With `own`, a last column holds that entity at this weight.
    """
    entity, relation = batch[:, :1], batch[:, 1:2]
    parts = [torch.randint(graph.num_entities, (len(batch), count), device=batch.device)]
    if near:
        next_door = graph.random_neighbours(entity.expand(-1, near))
        parts += [next_door[:, near // 2 :], graph.random_neighbours(next_door[:, : near // 2])]
    negatives = torch.cat([*parts, entity] if own else parts, 1)
    weights = (~graph.answers.contains(graph.query_key(entity, relation), negatives)).float()
    if near:
        inverse, nearby = (
            graph.query_key(entity, graph.inverse(relation)),
            slice(count, count + near),
        )
        spared = graph.answers.contains(inverse, negatives[:, nearby])
        weights[:, nearby] *= ~spared & (negatives[:, nearby] != entity)
    weights[:, count + near :] *= own
    return negatives, weights


def sample_linked_negatives(graph: Graph, batch: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """A few entities (B, K) one step from the query's own, and their shares (B, K) of the weight.

    A draw that is a training answer weighs 0.
    """
    entity, relation = batch[:, :1], batch[:, 1:2]
    linked = graph.random_neighbours(entity.expand(-1, LINKED_SAMPLES))
    wrong = ~graph.answers.contains(graph.query_key(entity, relation), linked)
    return linked, wrong * (weight / LINKED_SAMPLES)
