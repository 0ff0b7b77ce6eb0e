"""The domain of each directed relation, estimated from train alone.

The domain of an inverse relation is the range of the relation itself.
"""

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
    """Decides which entities may be the subject of a directed relation.

    A typed entity may if an entity of its type is such a subject in training. An untyped one may
    if it is the subject of an overlapping relation: more than MIN_OVERLAP of the rarer relation's
    subjects have both. So a person may get a first employer, but a skill may not.
    """

    def __init__(self, data: Dataset, entities: np.ndarray, relations: np.ndarray) -> None:
        """Index the training graph. Masks (E,) and (R,) mark what may be offered at all."""
        self.train = data.graphs["train"]
        self._entity_mask = entities
        self._relation_mask = np.tile(relations, 2)

        num_entities = len(data.entities)
        entity, relation, _ = self.train.edges.numpy().T
        self._answer_counts = scipy.sparse.csr_array(
            (np.ones(len(entity), np.float32), (relation, entity)),
            shape=(2 * len(data.relations), num_entities),
        )
        self._is_subject = self._answer_counts.sign()  # (2R, E)
        self._is_subject_transposed = self._is_subject.T.tocsr()
        self._subjects_per_relation = self._is_subject.sum(1)
        self._relations_per_entity = self._is_subject.sum(0)

        self._is_typed = np.array([id_ in data.entity_types for id_ in data.entities.ids.tolist()])
        self._type_codes = data.type_codes
        self._one_hot_types = scipy.sparse.csr_array(
            (np.ones(num_entities), (np.arange(num_entities), self._type_codes))
        )
        # Queries come sorted by relation, so batch after batch asks for the same ones.
        self._cached_domains = lru_cache(2)(self._domains)

    def blocks(self, relations: Tensor) -> Iterator[Tensor]:
        """Yield the relations in groups whose dense matrices have about BLOCK_CELLS at most."""
        yield from relations.split(max(1, BLOCK_CELLS // max(self._is_subject.shape)))

    def _shared_subjects(self, relations: np.ndarray) -> "scipy.sparse.coo_array":
        """Return (B, 2R): how many subjects each of the relations (B,) shares with every other."""
        return (self._is_subject[relations] @ self._is_subject_transposed).tocoo()

    def _domains_by_overlap(self, relations: np.ndarray) -> np.ndarray:
        """Return (B, E): whether each entity is the subject of an overlapping relation."""
        overlaps = self._shared_subjects(relations)
        sizes = self._subjects_per_relation
        smaller_size = np.minimum(sizes[relations[overlaps.row]], sizes[overlaps.col])
        overlaps.data = (overlaps.data > MIN_OVERLAP * smaller_size).astype(np.float32)
        overlaps.eliminate_zeros()
        return (overlaps @ self._is_subject).toarray() > 0

    def _domains_by_type(self, relations: np.ndarray) -> np.ndarray:
        """Return (B, E): whether each entity is in training, and of the type of some subject."""
        subject_types = (self._is_subject[relations] @ self._one_hot_types).astype(bool).toarray()
        return subject_types[:, self._type_codes] & (self._relations_per_entity > 0)

    def _domains(self, block: tuple[int, ...]) -> Tensor:
        """Return `in_domain` for one of `blocks`."""
        relations = np.array(block)
        domains = np.where(
            self._is_typed, self._domains_by_type(relations), self._domains_by_overlap(relations)
        )
        return torch.from_numpy(domains & self._entity_mask & self._relation_mask[relations, None])

    def in_domain(self, relations: Tensor) -> Tensor:
        """Return (B, E): whether each entity is in the domain of each directed relation (B,)."""
        distinct, row = relations.unique(return_inverse=True)
        domains = [self._cached_domains(tuple(block.tolist())) for block in self.blocks(distinct)]
        return torch.cat(domains)[row]

    def expected_missing_answers(self, relations: Tensor) -> Tensor:
        """Return (B, E) for one of `blocks`: an estimate of how many answers each query lacks.

        A query with answers lacks more if its relation has many answers per query. For one with
        none, it is P(an entity has this relation | it has r), averaged over its own relations r.
        """
        answer_counts = self._answer_counts[relations.numpy()].toarray()
        answers_per_query = self.train.answers_per_query[relations].clamp(min=1).numpy()
        if_answered = answer_counts * (1 - 1 / answers_per_query)[:, None]

        conditional = self._shared_subjects(relations.numpy())
        conditional.data = conditional.data / self._subjects_per_relation[conditional.col]
        totals = (conditional @ self._is_subject).toarray()
        if_unanswered = totals / self._relations_per_entity.clip(1)
        return torch.from_numpy(np.where(answer_counts > 0, if_answered, if_unanswered)).float()
