"""A predictor: all that ranking and inference see of a fitted model.

Shapes: B queries, K candidates a query, E entities, R relations.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.memory import chunk_size
from kgc_core.models.abilities import Attention, Embeddings, Reason, Rule

#: Entities (B,) and directed relations (B,) to scores (B, E), which the caller may overwrite.
Scorer = Callable[[Tensor, Tensor], Tensor]


class Predictor:
    """Answers queries about one graph. Write `scores`, and `state` if anything was learnt.

    Tabs of the app share a predictor, so answering must not change it.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @property
    def device(self) -> torch.device:
        return self.graph.triples.device

    def scores(self, entity: Tensor, relation: Tensor) -> Tensor:
        """Return finite scores (B, E) for entities (B,) and directed relations (B,).

        Higher is better. The relation is r for a tail query and r + R for a head query.
        """
        raise NotImplementedError

    def state(self) -> dict[str, Tensor]:
        """Return what was learnt. It is stored, and given back to the method's `load`."""
        return {}

    def log_probabilities(self, scores: Tensor) -> Tensor:
        """Return each row of scores (B, E) as a log distribution. By default they are logits."""
        return scores.log_softmax(1)

    # Abilities. The method says which of these its predictors have.

    def embeddings(self) -> Embeddings:
        """Return the vectors of entities and relations."""
        raise NotImplementedError

    def attention(self, entity: Tensor, relation: Tensor, local: bool) -> dict[str, Attention]:
        """Return where each attention goes, under "neighbours", "heads" or "tails".

        Without `local`, the neighbours may be left out, which saves time on a hub.
        """
        raise NotImplementedError

    def reasons(self, entity: int, relation: int, candidate: int) -> list[Reason]:
        """Return the parts that add up to a candidate's score, under a directed relation."""
        raise NotImplementedError

    def rules(self, relation: int | None, top: int | None) -> list[Rule]:
        """Return the `top` surest rules, for both sides of one relation or of all."""
        raise NotImplementedError

    # Speed. The defaults suit a predictor that is about as fast as a matrix product.

    def scorer(self, entities: Tensor) -> Scorer:
        """Return a scorer for queries about these entities, with any shared work done once."""
        return lambda entity, relation: self.scores(entity, relation).to(torch.float32, copy=True)

    def candidate_scores(self, entity: Tensor, relation: Tensor, candidates: Tensor) -> Tensor:
        """Return the scores (B, K) of some candidates (B, K) only."""
        return self.scorer(entity)(entity, relation).gather(1, candidates)

    def for_new_answers(self) -> "Predictor":
        """Return a predictor that may save time by giving the graph's own answers any score."""
        return self

    def ranking_batch_size(self) -> int:
        """Return how many queries to score together."""
        return chunk_size(self.device, self.graph.num_entities, at_least=32)

    def ranking_cost(self) -> float:
        """Return about what scoring one candidate costs, where DistMult's cost is 1."""
        return 1
