"""Which answers to a query may be proposed as new facts."""

import torch
from torch import Tensor

from kgc_core.inference.domains import DomainFilter
from kgc_core.runs.trained import Trained

# A directed relation counts as functional if it has fewer answers per query than this, which
# allows for a few errors in the data, and at least this many facts to tell from.
_FUNCTIONAL_ANSWERS_PER_QUERY = 1.02
_FUNCTIONAL_MIN_FACTS = 20


class CandidateFilter:
    """Rules out training facts, answers out of range, unlikely self-loops and conflicts.

    A new fact *conflicts* if it adds a second answer to a functional relation.
    `conflicting_relations` collects the relations in which `allowed` ruled out such a fact.
    """

    def __init__(self, trained: Trained, keep_conflicts: bool) -> None:
        data = trained.data
        self.domains = DomainFilter(
            data, trained.knows(data.entities), trained.knows(data.relations)
        )
        self.conflicting_relations: set[int] = set()
        self._train = data.graphs["train"]
        self._known = data.graphs["all"]
        one_answer = self._known.answers_per_query < _FUNCTIONAL_ANSWERS_PER_QUERY
        enough_facts = self._known.relation_sizes.repeat(2) >= _FUNCTIONAL_MIN_FACTS
        self._is_functional = one_answer & enough_facts  # (2R,)
        if keep_conflicts:
            self._is_functional.fill_(False)

    def _conflicts(self, keys: Tensor) -> Tensor:
        """Return (B, E) for query keys (B,): whether each answer conflicts, in either direction."""
        known = self._known
        _, relation = known.split_key(keys)
        query_is_answered = self._is_functional[relation] & (known.answers.sizes(keys) > 0)

        inverses, row = known.inverse(relation).unique(return_inverse=True)
        (functional_rows,) = self._is_functional[inverses].nonzero().T
        inverse_is_answered = torch.zeros(len(inverses), known.num_entities, dtype=torch.bool)
        index, entity = known.heads.members(inverses[functional_rows])
        inverse_is_answered[functional_rows[index], entity] = True

        conflicts = inverse_is_answered[row] | query_is_answered[:, None]
        conflicts[known.answers.members(keys)] = False
        return conflicts

    def allowed(self, keys: Tensor) -> Tensor:
        """Return (B, E) for query keys (B,): whether each entity may be proposed as an answer.

        Valid and test facts are allowed, so that the search can count how many it recovers.
        """
        train = self._train
        entity, directed = train.split_key(keys)
        relation = directed % train.num_relations
        inverse = train.inverse(directed)
        allowed = self.domains.in_domain(inverse)  # a relation's range is its inverse's domain
        allowed[train.answers.members(keys)] = False
        allowed[torch.arange(len(keys)), entity] &= train.has_loops[relation]
        if self._is_functional[directed].any() or self._is_functional[inverse].any():
            conflicts = allowed & self._conflicts(keys)
            self.conflicting_relations.update(relation[conflicts.any(1)].tolist())
            allowed &= ~conflicts
        return allowed
