"""A run's model together with its dataset, in a cache that is bounded in bytes."""

from dataclasses import dataclass
from threading import Condition

import torch
from cachetools import LRUCache, cached

from kgc_core.data.catalogue import load_dataset, sources
from kgc_core.data.dataset import Dataset
from kgc_core.models.base import Model
from kgc_core.runs import weights
from kgc_core.runs.folder import WEIGHTS, RunFolder
from kgc_core.training.devices import answering_device
from kgc_core.training.settings import Recipe

CACHE_BYTES = 2**30
DATASETS_KEPT = 5


@dataclass(frozen=True)
class Trained:
    """Shared between threads, so nothing may change it."""

    data: Dataset
    recipe: Recipe
    model: Model

    def tensor(self, indices: list[int]) -> torch.Tensor:
        return torch.tensor(indices, dtype=torch.long, device=self.model.device)


def _size(trained: Trained) -> int:
    return min(CACHE_BYTES, sum(parameter.nbytes for parameter in trained.model.parameters()))


@cached(
    LRUCache(DATASETS_KEPT), key=lambda name: (name, sources().get(name)), condition=Condition()
)
def shared_dataset(name: str) -> Dataset:
    """One copy for all runs and tabs, so nothing may change it."""
    return load_dataset(name)


def weights_version(folder: RunFolder) -> str:
    """Changes whenever the weights do, also when a new run takes a deleted one's name."""
    path = folder.path / WEIGHTS
    return f"{folder.record().id}-{path.stat().st_mtime_ns if path.exists() else 0}"


@cached(
    LRUCache(CACHE_BYTES, _size), key=lambda f: (f.path, weights_version(f)), condition=Condition()
)
def load_trained(folder: RunFolder) -> Trained:
    weights.require_weights(folder)  # before its dataset is fetched for nothing
    data = weights.data_seen(folder, shared_dataset(folder.record().dataset))
    model = weights.load_model(folder, data, answering_device())
    return Trained(data, weights.recipe_of(folder), model)
