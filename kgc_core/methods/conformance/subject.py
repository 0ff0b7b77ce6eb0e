"""The model under check, and the small graph on which it is checked."""

from collections.abc import Callable

import torch

from kgc_core.data.graph import Graph
from kgc_core.data.texts import shared_texts
from kgc_core.evaluation.metrics import per_query
from kgc_core.evaluation.ranking import rank_predictor
from kgc_core.methods.recipe import Recipe
from kgc_core.models.method import FitContext
from kgc_core.models.neural import NeuralModel, NeuralPredictor
from kgc_core.models.predictor import Predictor
from kgc_core.training.devices import CPU, seeded
from kgc_core.training.method import GradientSettings

ENTITIES, RELATIONS, FACTS = 40, 3, 60


class UnmetError(Exception):
    """A check's requirement does not hold."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise UnmetError(otherwise)


def random_graph(entities: int = ENTITIES, relations: int = RELATIONS) -> Graph:
    """Return a fixed random graph whose last entity is in no fact, as in real test sets."""
    generator = torch.Generator().manual_seed(0)
    sizes = entities - 1, relations, entities - 1
    columns = [torch.randint(size, (FACTS,), generator=generator) for size in sizes]
    names = [f"entity {number}" for number in range(entities)]
    descriptions = [f"of kind {number % 5}" if number % 4 else "" for number in range(entities)]
    triples = torch.stack(columns, 1).unique(dim=0)
    return Graph(triples, entities, relations, shared_texts(names, descriptions))


class _ValidatingContext(FitContext):
    """Validates on further random facts, so that a method which tunes has figures to go by."""

    def validate(self, predictor: Predictor) -> dict[str, float]:
        graph = predictor.graph
        head, relation, tail = graph.triples[:10].T
        queries = graph.with_reverse_edges(torch.stack([head, relation, tail.roll(1)], 1))
        means = per_query(rank_predictor(predictor, queries, graph)).mean()
        return {metric: float(means[metric]) for metric in ("mrr", "hits@10")}


class Subject:
    """A recipe, from which each check makes the models that it needs."""

    def __init__(self, recipe: Recipe) -> None:
        self.method, self.settings = recipe.method, recipe.parsed
        self.is_neural = isinstance(self.settings, GradientSettings)

    def noisy_model(self) -> NeuralModel:
        """Return a new neural model with noise on every weight, so that none hides at zero."""
        with seeded(CPU, 1, 0):  # not the seed with which a stored model is rebuilt
            model = self.settings.build(random_graph())
            for parameter in model.parameters():
                parameter.data += 0.2 * torch.randn_like(parameter)
        return model

    def predictor(self, stream: int = 0) -> Predictor:
        """Return a noisy neural model's predictor, or what another method fits.

        `stream` sets the state of torch's generator, on which a method's result must not depend.
        """
        if self.is_neural:
            return NeuralPredictor(self.noisy_model())
        with seeded(CPU, 0, stream):
            return self.method.fit(self.settings, random_graph(), _ValidatingContext())


Check = Callable[[Subject], None]
