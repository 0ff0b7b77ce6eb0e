"""The frequency baseline, which is also the smallest example of a method."""

from collections.abc import Mapping

import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.models.abilities import Ability
from kgc_core.models.method import FitContext, Method
from kgc_core.models.predictor import Predictor, Scorer
from kgc_core.settings import RunSettings


class FrequencyPredictor(Predictor):
    """Scores a candidate by how often it answers the directed relation in the graph."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        _, relation, answer = graph.edges.T
        sizes = torch.bincount(relation, minlength=2 * graph.num_relations)
        self._answers_by_relation = answer[relation.argsort()].split(sizes.tolist())

    def scores(self, entity: Tensor, relation: Tensor) -> Tensor:
        distinct, row = relation.unique(return_inverse=True)
        counts = [
            self._answers_by_relation[index].bincount(minlength=self.graph.num_entities)
            for index in distinct.tolist()
        ]
        return torch.stack(counts).float()[row]

    def scorer(self, entities: Tensor) -> Scorer:
        """Return `scores` itself, whose results need no copy."""
        return self.scores

    def log_probabilities(self, scores: Tensor) -> Tensor:
        """Return the counts as log shares, with one more count spread over all candidates."""
        return (scores + 1 / scores.shape[1]).log() - scores.sum(1, keepdim=True).log1p()


class Frequency(Method):
    """The baseline: always name the relation's commonest answers, whatever the entity.

    Nothing is learnt, since the counts come from whichever graph is asked about.
    """

    def fit(self, settings: RunSettings, graph: Graph, context: FitContext) -> Predictor:
        return FrequencyPredictor(graph)

    def load(self, settings: RunSettings, graph: Graph, state: Mapping[str, Tensor]) -> Predictor:
        return FrequencyPredictor(graph)

    def abilities(self, settings: RunSettings) -> set[Ability]:
        return {Ability.NEW_ENTITIES, Ability.NEW_RELATIONS}

    def without_effect(self, settings: RunSettings) -> dict[str, str]:
        return settings.without_effect() | {
            "seed": "counting draws nothing at random",
            "minutes": "counting cannot be cut short",
        }
