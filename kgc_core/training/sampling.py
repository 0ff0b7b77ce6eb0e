"""An epoch's queries and their negatives, drawn on the device from training facts alone."""

import torch
from torch import Tensor

from kgc_core.data.graph import Graph

#: How many linked negatives are drawn for a query.
LINKED_SAMPLES = 4


def epoch_edges(graph: Graph, sides: str) -> Tensor:
    """Return every fact as a query from both sides (2N, 3), or from one (N, 3).

    The Bernoulli trick (Wang et al. 2014) replaces the head in proportion to the relation's
    tails per head, which makes true facts rare among the negatives. Miao's text has it the
    other way round; ConvKB's code has it this way.
    """
    if sides == "both":
        return graph.edges
    tails_per_head, heads_per_tail = graph.answers_per_query.chunk(2)
    head_probability = (tails_per_head / (tails_per_head + heads_per_tail))[graph.triples[:, 1]]
    asks_for_head = torch.rand_like(head_probability) < head_probability
    as_tail_query, as_head_query = graph.edges.chunk(2)
    return torch.where(asks_for_head[:, None], as_head_query, as_tail_query)


def sample_softmax_candidates(graph: Graph, count: int, by_degree: float) -> tuple[Tensor, Tensor]:
    """Return negatives (S,) for a whole batch to share, and their log importance weights (S,).

    The share `by_degree` of them is drawn in proportion to degree, and the rest uniformly.
    """
    device, edges = graph.triples.device, graph.edges
    degree_count = int(by_degree * count)
    uniform_count = count - degree_count
    uniform = torch.randint(graph.num_entities, (uniform_count,), device=device)
    edge_indices = torch.randint(len(edges), (degree_count,), device=device)
    drawn = torch.cat([uniform, edges[edge_indices, 0]])
    expected_draws = uniform_count / graph.num_entities + degree_count * graph.degree[drawn] / len(
        edges
    )
    return drawn, -expected_draws.log()


def sample_negatives(
    graph: Graph, batch: Tensor, count: int, own: float, near: int = 0
) -> tuple[Tensor, Tensor]:
    """Return negatives (B, K) for edges (B, 3), and their weights in the loss (B, K).

    The columns are, in this order:
    - `count` uniform draws, of weight 1.
    - `near` entities one or two hops from the query's own, where the hard negatives are (Ahrabian
      et al. 2020). They weigh 1, or 0 if they are that entity itself or answer the inverse query,
      which makes them likely facts if the relation is symmetric.
    - Unless `own` is 0, the query's own entity, with that weight.

    In any column, a training answer weighs 0.
    """
    entity, relation = batch[:, :1], batch[:, 1:2]
    columns = [torch.randint(graph.num_entities, (len(batch), count), device=batch.device)]
    if near:
        one_hop = graph.random_neighbours(entity.expand(-1, near))
        two_hops = graph.random_neighbours(one_hop[:, : near // 2])
        columns += [one_hop[:, near // 2 :], two_hops]
    if own:
        columns.append(entity)
    negatives = torch.cat(columns, 1)

    is_answer = graph.answers.contains(graph.query_key(entity, relation), negatives)
    weights = (~is_answer).float()
    if near:
        near_negatives = negatives[:, count : count + near]
        inverse_key = graph.query_key(entity, graph.inverse(relation))
        answers_inverse = graph.answers.contains(inverse_key, near_negatives)
        weights[:, count : count + near] *= ~answers_inverse & (near_negatives != entity)
    weights[:, count + near :] *= own
    return negatives, weights


def sample_linked_negatives(graph: Graph, batch: Tensor, weight: float) -> tuple[Tensor, Tensor]:
    """Return a few neighbours (B, K) of each query's entity, and their weights (B, K).

    Each weighs `weight` / K, or 0 if it is a training answer.
    """
    entity, relation = batch[:, :1], batch[:, 1:2]
    linked = graph.random_neighbours(entity.expand(-1, LINKED_SAMPLES))
    is_negative = ~graph.answers.contains(graph.query_key(entity, relation), linked)
    return linked, is_negative * (weight / LINKED_SAMPLES)
