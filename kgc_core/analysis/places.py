"""Which entities could stand at the start of a directed relation, judged from train alone."""

from functools import lru_cache

import numpy as np
import scipy
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset

AKIN = 0.05


class Places:
    """An entity with a type fits where that type stands in training.

    One without fits if it has a relation that is akin: of the rarer one's entities, at least
    one in twenty has both. So a person may get a first employer, but a skill may not.
    """

    def __init__(self, data: Dataset) -> None:
        self.train = train = data.graphs["train"]
        entity, relation, _ = train.edges.numpy().T
        ones, shape = (
            np.ones(len(entity), np.float32),
            (len(data.entities), 2 * len(data.relations)),
        )
        self._counts = scipy.sparse.csc_array((ones, (entity, relation)), shape)
        self._has = self._counts.sign()
        self._holders, self._roles = self._has.sum(0), self._has.sum(1)
        self._typed = np.array([e in data.entity_types for e in data.entities.ids.tolist()])
        self._kind = data.type_codes
        self._fitting = lru_cache(8)(self._fitting_one)

    def _own(self, relation: int) -> tuple[np.ndarray, np.ndarray]:
        """Its answers for each entity (E,), and the entities it shares with each relation (2R,)."""
        answers = self._counts[:, [relation]].toarray()[:, 0]
        return answers, self._has.T @ np.sign(answers)

    def _fitting_one(self, relation: int) -> Tensor:
        answers, shared = self._own(relation)
        akin = shared > AKIN * np.minimum(self._holders, self._holders[relation])
        by_type = np.isin(self._kind, self._kind[answers > 0]) & (self._roles > 0)
        return torch.from_numpy(np.where(self._typed, by_type, self._has @ akin > 0))

    def fitting(self, relations: Tensor) -> Tensor:
        """(B, E) for directed relations (B,)."""
        distinct, row = relations.unique(return_inverse=True)
        return torch.stack([self._fitting(relation) for relation in distinct.tolist()])[row]

    def promise(self, relation: int) -> Tensor:
        """(E,): a guess at how many answers each query lacks. One with answers lacks more if its
        relation has many; one with none, if entities with the same relations usually have this.
        """
        answers, shared = self._own(relation)
        usual = self._has @ (shared / self._holders.clip(1)) / self._roles.clip(1)
        more = answers * (1 - 1 / max(1, float(self.train.answers_per_query[relation])))
        return torch.from_numpy(np.where(answers > 0, more, usual)).float()
