"""Which entities could stand at the start of a directed relation, judged from train alone."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import scipy
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset

MIN_OVERLAP = 0.05
BLOCK_CELLS = 2**21


class DomainFilter:
    """An entity with a type fits where that type stands in training.

    One without fits if it has a relation that is akin: of the rarer one's entities, at least
    one in twenty has both. So a person may get a first employer, but a skill may not.
    """

    def __init__(self, data: Dataset, entities: np.ndarray, relations: np.ndarray) -> None:
        """`entities` (E,) and `relations` (R,) mark those that may be offered at all."""
        self._entities, self._directed = entities, np.tile(relations, 2)
        self.train = train = data.graphs["train"]
        entity, relation, _ = train.edges.numpy().T
        shape = 2 * len(data.relations), len(data.entities)
        ones = np.ones(len(entity), np.float32)
        self._answers = scipy.sparse.csr_array((ones, (relation, entity)), shape)
        self._has = self._answers.sign()
        self._has_by_entity = self._has.T.tocsr()
        self._holders, self._roles = self._has.sum(1), self._has.sum(0)
        self._typed = np.array([e in data.entity_types for e in data.entities.ids.tolist()])
        self._kind = data.type_codes
        self._kinds = scipy.sparse.csr_array((np.ones(shape[1]), (np.arange(shape[1]), self._kind)))
        # Queries come sorted by relation, so batch after batch asks for the same ones.
        self._fitting = lru_cache(2)(self._fitting_block)

    def blocks(self, relations: Tensor) -> Iterator[Tensor]:
        """Yield the relations in groups that are small enough to be judged at once."""
        yield from relations.split(max(1, BLOCK_CELLS // max(self._has.shape)))

    def _shared(self, relations: np.ndarray) -> "scipy.sparse.coo_array":
        """Return (B, 2R): how many entities each of these relations shares with each other one."""
        return (self._has[relations] @ self._has_by_entity).tocoo()

    def _fitting_block(self, block: tuple[int, ...]) -> Tensor:
        relations = np.array(block)
        akin = self._shared(relations)
        rarer = np.minimum(self._holders[relations[akin.row]], self._holders[akin.col])
        akin.data = (akin.data > MIN_OVERLAP * rarer).astype(np.float32)
        akin.eliminate_zeros()
        by_relation = (akin @ self._has).toarray() > 0
        kinds = (self._has[relations] @ self._kinds).astype(bool).toarray()
        by_type = kinds[:, self._kind] & (self._roles > 0)
        fits = np.where(self._typed, by_type, by_relation)
        return torch.from_numpy(fits & self._entities & self._directed[relations, None])

    def fitting(self, relations: Tensor) -> Tensor:
        """Return (B, E) for directed relations (B,): whether each entity fits."""
        distinct, row = relations.unique(return_inverse=True)
        blocks = [self._fitting(tuple(block.tolist())) for block in self.blocks(distinct)]
        return torch.cat(blocks)[row]

    def promise(self, relations: Tensor) -> Tensor:
        """Return (B, E) for one of `blocks`: a guess at how many answers each query lacks.

        One with answers lacks more if its relation has many; one with none, if entities with the
        same relations usually have this one.
        """
        answers = self._answers[relations.numpy()].toarray()
        shares = self._shared(relations.numpy())
        shares.data = shares.data / self._holders[shares.col]
        usual = (shares @ self._has).toarray() / self._roles.clip(1)
        more = 1 - 1 / self.train.answers_per_query[relations].clamp(min=1).numpy()
        return torch.from_numpy(np.where(answers > 0, answers * more[:, None], usual)).float()
