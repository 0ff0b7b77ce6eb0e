"""A run's model together with its dataset, in a cache that is bounded in bytes."""

from dataclasses import dataclass
from threading import Lock

import torch
from cachetools import LRUCache, cached

from kgc_core.data.catalogue import load_dataset
from kgc_core.data.dataset import Dataset
from kgc_core.models.base import Model
from kgc_core.runs import weights
from kgc_core.runs.folder import WEIGHTS, RunFolder
from kgc_core.training.devices import choose_device
from kgc_core.training.settings import Recipe

CACHE_BYTES = 2**30


@dataclass(frozen=True)
class Trained:
    """Shared between threads, so nothing may change it."""

    data: Dataset
    recipe: Recipe
    model: Model

    def tensor(self, indices: list[int]) -> torch.Tensor:
        return torch.tensor(indices, dtype=torch.long, device=self.model.graph.triples.device)


def _size(trained: Trained) -> int:
    facts = 200 * len(trained.data.facts)  # roughly: the tables, tensors and indexes of a fact
    return facts + sum(parameter.nbytes for parameter in trained.model.parameters())


def weights_version(folder: RunFolder) -> str:
    """Changes whenever the weights do, also when a new run takes a deleted one's name."""
    path = folder.path / WEIGHTS
    return f"{folder.record().id}-{path.stat().st_mtime_ns if path.exists() else 0}"


@cached(LRUCache(CACHE_BYTES, _size), key=lambda f: (f.path, weights_version(f)), lock=Lock())
def load_trained(folder: RunFolder) -> Trained:
    data = load_dataset(folder.record().dataset)
    model = weights.load_model(folder, data, choose_device())
    return Trained(data, weights.recipe_of(folder), model)
