"""A run's predictor together with the dataset that it answers about, in a bounded cache."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Condition

import numpy as np
import torch
from cachetools import LRUCache, cached

from kgc_core.data.dataset import Dataset, Vocabulary
from kgc_core.errors import KgcError
from kgc_core.methods.other_run import LoadedOther
from kgc_core.methods.recipe import Recipe
from kgc_core.models.abilities import Ability
from kgc_core.models.neural import NeuralModel, NeuralPredictor
from kgc_core.models.predictor import Predictor
from kgc_core.runs import weights
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.folder import RunFolder
from kgc_core.training.devices import answering_device

CACHE_BYTES = 2**30
# Every entry counts as at least this much, since it keeps a graph's indexes alive too.
_SMALLEST_ENTRY = CACHE_BYTES // 128


def in_training(data: Dataset, kind: str) -> np.ndarray:
    """Return whether each "entity", or each "relation", is in a training fact."""
    train = data.graphs["train"]
    return (train.degree if kind == "entity" else train.relation_sizes).numpy() > 0


@dataclass(frozen=True, eq=False)
class Trained:
    """A predictor whose indices are those of `data`. Threads share it, so nothing may change it."""

    data: Dataset
    recipe: Recipe
    predictor: Predictor
    other: LoadedOther | None = field(default=None, kw_only=True)

    #: Why the predictor cannot answer for what it does not know, after the thing's name.
    why_unknown = "is in no training fact"

    @cached_property
    def abilities(self) -> set[Ability]:
        return abilities_of(self.recipe)

    @property
    def model(self) -> NeuralModel:
        """The neural model behind the predictor, for looking inside it."""
        if not isinstance(self.predictor, NeuralPredictor):
            raise KgcError(f"This {self.recipe.model} run has no network to look into.")
        return self.predictor.model

    def vectors(self, kind: str) -> torch.Tensor:
        """Return the "entity" or "relation" embeddings on the CPU, or say that there are none."""
        if Ability.EMBEDDINGS not in self.abilities:
            raise KgcError(f"This {self.recipe.model} run has no embeddings.")
        vectors = getattr(self.predictor.embeddings(), kind)
        if vectors is None:
            raise KgcError(f"This {self.recipe.model} run has embeddings of its entities only.")
        return vectors.detach().cpu()

    @property
    def embedded_kinds(self) -> list[str]:
        """Of "entity" and "relation", those that have `vectors`."""
        if Ability.EMBEDDINGS not in self.abilities:
            return []
        embeddings = self.predictor.embeddings()._asdict()
        return [kind for kind, vectors in embeddings.items() if vectors is not None]

    def knows(self, vocabulary: Vocabulary) -> np.ndarray:
        """Return whether the predictor can answer for each entity, or each relation, of `data`."""
        return in_training(self.data, vocabulary.kind)

    def knows_facts(self, triples: torch.Tensor) -> torch.Tensor:
        """Return (N,): whether it can answer for all three parts of triples or edges (N, 3)."""
        entities = torch.from_numpy(self.knows(self.data.entities))
        relations = torch.from_numpy(self.knows(self.data.relations)).repeat(2)
        return entities[triples[:, 0]] & relations[triples[:, 1]] & entities[triples[:, 2]]

    def was_fitted_on(
        self, triples: torch.Tensor, splits: Sequence[str] = ("train",)
    ) -> torch.Tensor:
        """Return (N,): whether facts (N, 3) that `data` holds out were in the run's own splits."""
        return torch.zeros(len(triples), dtype=torch.bool)

    def tensor(self, indices: list[int]) -> torch.Tensor:
        """Return indices as a tensor on the predictor's device."""
        return torch.tensor(indices, dtype=torch.long, device=self.predictor.device)


def abilities_of(recipe: Recipe) -> set[Ability]:
    """Return what a fitted predictor of this recipe can do."""
    method = recipe.method
    abilities = set(method.abilities(recipe.parsed))
    if recipe.other:  # it carries over only as far as the run that it uses
        carries_over = {Ability.NEW_ENTITIES, Ability.NEW_RELATIONS}
        abilities -= carries_over - abilities_of(recipe.other.recipe)
    return abilities | {Ability.ANSWERS} if method.answers_queries else abilities


def run_abilities(folder: RunFolder) -> set[Ability]:
    """Return what can be asked of a run here: nothing without its weights or its model's code."""
    if not folder.has_weights:
        return set()
    try:
        return abilities_of(folder.record().recipe)
    except KgcError:
        return set()


def cached_bytes(trained: Trained) -> int:
    """Return what an entry counts for in a cache of CACHE_BYTES."""
    predictors = [trained.predictor, *([trained.other.predictor] if trained.other else [])]
    state = sum(tensor.nbytes for each in predictors for tensor in each.state().values())
    return min(CACHE_BYTES, max(_SMALLEST_ENTRY, state))


@cached(
    LRUCache(CACHE_BYTES, cached_bytes),
    key=lambda folder: (folder.path, folder.weights_version()),
    condition=Condition(),
)
def load_trained(folder: RunFolder) -> Trained:
    """Return the run's predictor on its own dataset."""
    folder.require_weights()  # before its dataset is fetched for nothing
    record = folder.record()
    data = record.recipe.view(shared_dataset(record.dataset))
    predictor, other = weights.load_with_other(folder, data, answering_device())
    return Trained(data, record.recipe, predictor, other=other)
