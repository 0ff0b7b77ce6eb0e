"""What an entity's relations alone say about it: the context in which evidence is weighed."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
import torch

from kgc_core.reasoner.matrices import Matrices
from kgc_core.training.devices import cpu_threads

#: How many counts describe a candidate and its query.
COUNTS = 16
#: With at most so many relations, the network also sees how often an entity has each of them.
FEW_RELATIONS = 24
#: An entity's number of answers is predicted from so many of the commonest directed relations.
_PREDICTORS, _PENALTY = 512, 10


def profile_size(num_relations: int) -> int:
    """Return how many figures the profiles of a candidate and of its query's entity have."""
    return 4 * num_relations if num_relations <= FEW_RELATIONS else 0


class Role(NamedTuple):
    """What each entity (E,) is to one directed relation."""

    answer_counts: np.ndarray  # how many answers it has
    fit: np.ndarray  # how usual the relation is for entities with its other relations
    expected: np.ndarray  # 1 + how many answers its other relations would suggest
    holders: int  # how many entities have any
    facts: int


class Roles:
    """Describes entities by how many answers they have under each directed relation."""

    def __init__(self, matrices: Matrices) -> None:
        self.matrices, counts = matrices, matrices.answer_counts
        self._has = counts.sign()
        self._has_by_relation = self._has.T.tocsr()
        self._holders = np.diff(self._has_by_relation.indptr)
        self._common = np.argsort(-self._holders, kind="stable")[:_PREDICTORS]
        intercept = np.ones((counts.shape[0], 1))
        self._logs = scipy.sparse.hstack([counts[:, self._common].log1p(), intercept], "csr")
        self._logs_by_column = self._logs.T.tocsr()
        gram = (self._logs_by_column @ self._logs).toarray() + _PENALTY * np.eye(
            self._logs.shape[1]
        )
        with cpu_threads(1):
            self._inverse_gram = torch.linalg.inv(torch.from_numpy(gram)).numpy()
        self.of = lru_cache(8)(self._of)
        self._profiles = counts.toarray() if profile_size(counts.shape[1] // 2) else np.zeros(0)

    def _expected(self, relation: int, answer_counts: np.ndarray) -> np.ndarray:
        """Return a ridge regression's log(1 + answers), from that of the other relations."""
        weights = np.einsum(
            "ij,j", self._inverse_gram, self._logs_by_column @ np.log1p(answer_counts)
        )
        for own in np.flatnonzero(self._common == relation):  # the best weights with 0 for its own
            weights -= self._inverse_gram[own] * weights[own] / self._inverse_gram[own, own]
        return self._logs @ weights

    def _of(self, relation: int) -> Role:
        owners = self.matrices.owners[self.matrices.edges_of(relation)]
        counts = np.bincount(owners, minlength=len(self.matrices.degree))
        holds = (counts > 0).astype(np.float32)
        share_that_hold = (self._has_by_relation @ holds) / (self._holders + 3)  # (2R,)
        share_that_hold[relation] = 0  # or a known fact would speak for itself
        other_roles = np.maximum(np.diff(self._has.indptr) - holds, 1)
        fit = (self._has @ share_that_hold / other_roles).astype(np.float32)
        expected = np.exp(self._expected(relation, counts).clip(-5, 15)).astype(np.float32)
        return Role(counts, fit, expected, int(holds.sum()), int(counts.sum()))

    def _profile(self, entities: np.ndarray, relation: int, own: int) -> np.ndarray:
        """Return (..., 2R): log(1 + answers) by directed relation, with `own` fewer under this."""
        counts = self._profiles[entities]
        counts[..., relation] -= own
        return np.log1p(counts)

    def context(
        self, entities: np.ndarray, relation: int, candidates: np.ndarray, known: bool = False
    ) -> np.ndarray:
        """Return (Q, K, COUNTS + profile size) for queries' entities (Q, 1) and candidates (Q, K).

        If the candidates are `known` answers, each is described without its own fact.
        """
        inverse, degree = self.matrices.graph.inverse(relation), self.matrices.degree
        as_entity, as_answer, own = self.of(relation), self.of(inverse), int(known)
        askers, answers = max(as_entity.holders, 1), max(as_answer.holders, 1)
        times = as_answer.answer_counts[candidates] - own
        found = as_entity.answer_counts[entities] - own
        counts = [
            times,
            times / askers,
            as_answer.fit[candidates],
            as_answer.expected[candidates],
            as_answer.expected[candidates] / (1 + times),
            degree[candidates] - own,
            as_entity.answer_counts[candidates],
            as_entity.fit[candidates],
            candidates == entities,
            found,
            as_entity.expected[entities],
            as_entity.expected[entities] / (1 + found),
            degree[entities] - own,
            as_entity.facts / askers,
            as_entity.facts / answers,
            answers / len(degree),
        ]
        parts = [np.stack(np.broadcast_arrays(*counts), -1, dtype=np.float32, casting="unsafe")]
        if len(self._profiles):
            parts += np.broadcast_arrays(
                self._profile(candidates, inverse, own), self._profile(entities, relation, own)
            )
        return np.concatenate(parts, -1, dtype=np.float32)
