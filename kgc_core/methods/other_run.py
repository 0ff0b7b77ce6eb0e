"""Another run's predictor as a method gets it, and the fitting of its twins."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.methods.recipe import Other, Recipe
from kgc_core.models.method import FitContext
from kgc_core.models.predictor import Predictor


class _TwinContext(FitContext):
    """A fit that validates on nothing and stores nothing, but can be watched and stopped."""

    def __init__(
        self, parents: Sequence[Predictor], minutes: float, on_progress: Callable[[float], None]
    ) -> None:
        self.parents, self._on_progress = parents, on_progress
        self._began, self._budget = time.monotonic(), 60 * minutes

    def progress(self, share: float) -> None:
        self._on_progress(share)

    def time_used(self) -> float:
        return (time.monotonic() - self._began) / self._budget if self._budget else 0.0


def _fit_in_memory(recipe: Recipe, graph: Graph, on_progress: Callable[[float], None]) -> Predictor:
    """Return the recipe's predictor, fitted after its parents. Each gets an equal share."""

    def stage(number: int) -> Callable[[float], None]:
        return lambda share: on_progress((number + share) / (len(recipe.parents) + 1))

    on_progress(0)
    parents = [_fit_in_memory(parent, graph, stage(i)) for i, parent in enumerate(recipe.parents)]
    context = _TwinContext(parents, recipe.settings["minutes"], stage(len(parents)))
    return recipe.method.fit(recipe.parsed, graph, context)


@dataclass(frozen=True, eq=False)
class LoadedOther:
    """The `OtherRun` of a recipe's `other`."""

    source: Other
    predictor: Predictor

    @classmethod
    def load(cls, source: Other, graph: Graph, state: Mapping[str, Tensor]) -> "LoadedOther":
        """Return the other run as it answers about the graph."""
        recipe = source.recipe
        return cls(source, recipe.method.load(recipe.parsed, graph, state))

    @property
    def name(self) -> str:
        return self.source.name

    def twin(self, graph: Graph, on_progress: Callable[[float], None]) -> Predictor:
        recipe = self.source.recipe
        if self.source.best_epoch and "epochs" in recipe.settings:
            settings = recipe.settings | {"epochs": self.source.best_epoch, "minutes": 0}
            recipe = recipe.model_copy(update={"settings": settings})
        return _fit_in_memory(recipe, graph, on_progress)


def rebuilt(
    recipe: Recipe, graph: Graph, state: Mapping[str, Tensor], other: LoadedOther | None
) -> Predictor:
    """Return the recipe's predictor from its state, joined to the other run if it uses one."""
    method = recipe.method
    predictor = method.load(recipe.parsed, graph, state)
    return method.joined(predictor, other) if other else predictor
