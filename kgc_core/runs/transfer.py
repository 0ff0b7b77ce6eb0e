"""A run's predictor on another dataset than its own. Ids are matched as text.

The method's `load` is given the other dataset's training facts. If the predictor's state is indexed
by entity or by relation, those facts are first put in the run's own indices, without the ones that
it has no trained vector for, and its answers are put back.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from threading import Condition
from typing import Any

import numpy as np
import pandas as pd
import torch
from cachetools import LRUCache, cached
from torch import Tensor

from kgc_core.data.dataset import COLUMNS, SHARED, SPLITS, UNKNOWN, Dataset, Vocabulary, indices_in
from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.methods.other_run import LoadedOther, rebuilt
from kgc_core.models.abilities import (
    Ability,
    Attention,
    Edge,
    Entity,
    Reason,
    Relation,
    Rule,
    Words,
)
from kgc_core.models.predictor import Predictor, Scorer
from kgc_core.runs.trained import CACHE_BYTES, Trained, cached_bytes, in_training


def _translate(triples: Tensor, entities: Tensor, relations: Tensor) -> Tensor:
    """Return triples (N, 3) with each index looked up in `entities` or `relations`."""
    head, relation, tail = triples.T
    return torch.stack([entities[head], relations[relation], entities[tail]], 1)


def _inverted(indices: Tensor, size: int) -> Tensor:
    """Return (size,): where each value stands in `indices`, or -1. Values of -1 are skipped."""
    inverse = indices.new_full((size,), -1)
    (found,) = (indices >= 0).nonzero().T
    inverse[indices[found]] = found
    return inverse


class Reindexed(Predictor):
    """Answers about `graph` with a predictor that numbers entities and relations otherwise.

    `entities` (E,) and `relations` (R,) hold the inner index of each, or -1 if it is unknown.
    Unknown candidates score below all others, and an unknown query gives nothing but ties.
    """

    def __init__(self, inner: Predictor, graph: Graph, entities: Tensor, relations: Tensor) -> None:
        super().__init__(graph)
        self.inner, self.entities = inner, entities
        inverse = torch.where(relations < 0, -1, relations + inner.graph.num_relations)
        self.directed = torch.cat([relations, inverse])
        self.outer_entities = _inverted(entities, inner.graph.num_entities)
        self.outer_directed = _inverted(self.directed, 2 * inner.graph.num_relations)

    def scores(self, entity: Tensor, relation: Tensor) -> Tensor:
        return self.scorer(entity)(entity, relation)

    def scorer(self, entities: Tensor) -> Scorer:
        columns = self.entities.clamp(min=0)
        inner_scorer = self.inner.scorer(columns[entities])

        def score(entity: Tensor, relation: Tensor) -> Tensor:
            inner_relation = self.directed[relation]
            scores = inner_scorer(columns[entity], inner_relation.clamp(min=0))[:, columns]
            lowest = scores.amin(1, keepdim=True)
            scores = torch.where(self.entities >= 0, scores, lowest - lowest.abs() - 1)
            answerable = (self.entities[entity] >= 0) & (inner_relation >= 0)
            return scores.masked_fill_(~answerable[:, None], 0)

        return score

    def for_new_answers(self) -> Predictor:
        faster = copy(self)
        faster.inner = self.inner.for_new_answers()
        return faster

    def log_probabilities(self, scores: Tensor) -> Tensor:
        known, result = self.entities >= 0, torch.full_like(scores, -torch.inf)
        result[:, known] = self.inner.log_probabilities(scores[:, known])
        return result

    def attention(self, entity: Tensor, relation: Tensor, local: bool) -> dict[str, Attention]:
        entities, directed = self.outer_entities, self.outer_directed
        attentions = self.inner.attention(self.entities[entity], self.directed[relation], local)
        return {
            kind: attention._replace(
                items=entities[attention.items]
                if attention.items.ndim == 1
                else _translate(attention.items, entities, directed)
            )
            for kind, attention in attentions.items()
        }

    def _outer_edge(self, edge: Edge) -> Edge:
        entity, relation, answer = edge
        entities = self.outer_entities
        return int(entities[entity]), int(self.outer_directed[relation]), int(entities[answer])

    def _outer_word(self, word: str | Entity | Relation) -> str | Entity | Relation:
        if isinstance(word, str):
            return word
        outer = self.outer_entities if isinstance(word, Entity) else self.outer_directed
        return type(word)(int(outer[word.number]))

    def _outer_words(self, words: Words) -> Words:
        return [self._outer_word(word) for word in words]

    def reasons(self, entity: int, relation: int, candidate: int) -> list[Reason]:
        inner_edge = self.entities[entity], self.directed[relation], self.entities[candidate]
        return [
            reason._replace(
                words=self._outer_words(reason.words),
                edges=[self._outer_edge(edge) for edge in reason.edges],
            )
            for reason in self.inner.reasons(*map(int, inner_edge))
        ]

    def rules(self, relation: int | None, top: int | None) -> list[Rule]:
        """Return the inner rules, less those with a relation that this graph lacks."""
        inner_relation = None if relation is None else int(self.directed[relation])
        rules = [
            rule._replace(
                relation=int(self.outer_directed[rule.relation]),
                words=self._outer_words(rule.words),
                example=rule.example and self._outer_edge(rule.example),
                counter_example=rule.counter_example and self._outer_edge(rule.counter_example),
            )
            for rule in self.inner.rules(inner_relation, top)
        ]
        return [rule for rule in rules if Relation(-1) not in rule.words]

    def state(self) -> dict[str, Tensor]:
        return self.inner.state()

    def ranking_batch_size(self) -> int:
        return min(self.inner.ranking_batch_size(), super().ranking_batch_size())

    def ranking_cost(self) -> float:
        return self.inner.ranking_cost() * self.inner.graph.num_entities / self.graph.num_entities


@dataclass(frozen=True, eq=False)
class Transferred(Trained):
    """A run's predictor on `data`. `original` is the same on the run's own dataset."""

    original: Trained
    known: dict[str, np.ndarray]

    why_unknown = "is in no fact that the run can use"

    def knows(self, vocabulary: Vocabulary) -> np.ndarray:
        return self.known[vocabulary.kind].copy()

    def was_fitted_on(self, triples: Tensor, splits: Sequence[str] = ("train",)) -> Tensor:
        own = self.original.data
        entities = torch.tensor(indices_in(self.data.entities.ids, own.entities.ids))
        relations = torch.tensor(indices_in(self.data.relations.ids, own.relations.ids))
        translated = _translate(triples, entities, relations)
        head, relation, tail = translated.T
        seen = torch.zeros(len(triples), dtype=torch.bool)
        for graph in (own.graphs[split] for split in splits):
            if len(graph.triples):
                seen |= graph.answers.contains(graph.query_key(head, relation), tail)
        return seen & (translated >= 0).all(1)


def _inner_indices(
    trained: Trained, own: Vocabulary, other: Vocabulary, data: Dataset, ability: Ability
) -> tuple[np.ndarray, int]:
    """Return the predictor's index for each id of `other` (-1: none), and how many it has."""
    if ability in trained.abilities:
        return np.where(in_training(data, other.kind), np.arange(len(other)), -1), len(other)
    indices = indices_in(other.ids, own.ids)
    return np.where(trained.knows(own)[indices], indices, -1), len(own)


def _listed_facts(facts: Any, name: str) -> pd.DataFrame:
    rows = facts[COLUMNS].to_numpy().tolist() if isinstance(facts, pd.DataFrame) else list(facts)
    for row in rows:
        is_triple = isinstance(row, list | tuple) and len(row) == 3
        if not (is_triple and all(isinstance(part, str) and part for part in row)):
            raise KgcError(f"Give `{name}` as a list of (head, relation, tail) texts, not {row!r}.")
    return pd.DataFrame(rows, columns=COLUMNS, dtype="str").drop_duplicates()


def _in_ids(facts: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    """Return facts with ids for any names. An entity may be new, but a relation may not."""

    def ids(texts: pd.Series, vocabulary: Vocabulary, may_be_new: bool) -> pd.Series:
        found = vocabulary.find_all(texts)
        for text in texts[(found == SHARED) | ((found == UNKNOWN) & (not may_be_new))]:
            vocabulary.find(text)  # raises, and says why
        return texts.mask(found >= 0, vocabulary.ids[found.clip(0)].to_numpy())

    return facts.assign(
        head=ids(facts["head"], data.entities, may_be_new=True),
        relation=ids(facts["relation"], data.relations, may_be_new=False),
        tail=ids(facts["tail"], data.entities, may_be_new=True),
    ).drop_duplicates()


def _is_among(facts: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(facts[COLUMNS]).isin(pd.MultiIndex.from_frame(others[COLUMNS]))


def with_changed_facts(trained: Trained, without: Any, adding: Any) -> Trained:
    """Return the predictor as it answers if its graph lacks some facts, and has others."""
    hidden, added = _listed_facts(without, "without"), _listed_facts(adding, "adding")
    if hidden.empty and added.empty:
        return trained
    if Ability.NEW_ENTITIES not in trained.abilities:
        if trained.other:
            raise KgcError(
                f"This run uses the scores of {trained.other.name!r}, so facts cannot be hidden or "
                "added without training."
            )
        raise KgcError(
            f"This {trained.recipe.model} run has learnt its facts into vectors, so facts cannot "
            "be hidden or added without training: use a reasoner run."
        )
    data = trained.data
    hidden, added = _in_ids(hidden, data), _in_ids(added, data)
    missing = hidden[~_is_among(hidden, data.train)]
    if len(missing):
        raise KgcError(f"{tuple(missing.iloc[0])} cannot be hidden, as it is no training fact.")
    changed = pd.concat([hidden, added])
    splits = {s: getattr(data, s)[~_is_among(getattr(data, s), changed)] for s in SPLITS}
    splits["train"] = pd.concat([splits["train"], added], ignore_index=True)
    original = trained.original if isinstance(trained, Transferred) else trained
    return _transfer(original, replace(data, **splits))


@cached(LRUCache(CACHE_BYTES, cached_bytes), condition=Condition())
def transfer(trained: Trained, data: Dataset) -> Transferred:
    """Return the predictor as it answers about another dataset, seeing that one's train split."""
    return _transfer(trained, data)


def _transfer(trained: Trained, data: Dataset) -> Transferred:
    own, device = trained.data, trained.predictor.device
    entities, entity_count = _inner_indices(
        trained, own.entities, data.entities, data, Ability.NEW_ENTITIES
    )
    relations, relation_count = _inner_indices(
        trained, own.relations, data.relations, data, Ability.NEW_RELATIONS
    )
    maps = torch.tensor(entities), torch.tensor(relations)
    triples = _translate(data.graphs["train"].triples, *maps)
    triples = triples[(triples >= 0).all(1)]
    if not len(triples):
        kind = "entities" if (relations >= 0).any() else "relations"
        raise KgcError(
            f"This {trained.recipe.model} run cannot answer about {data.name}: no training fact "
            f"there is made of the ids of {own.name}, and the model lacks the ability to carry "
            f"over to new {kind}."
        )
    texts = data.texts if Ability.NEW_ENTITIES in trained.abilities else own.texts
    graph = Graph(triples, entity_count, relation_count, texts).to(device)
    other = trained.other
    if other:
        other = LoadedOther.load(other.source, graph, other.predictor.state())
    inner = rebuilt(trained.recipe, graph, trained.predictor.state(), other)
    outer_graph = data.graphs["train"].to(device)
    predictor = Reindexed(inner, outer_graph, *(indices.to(device) for indices in maps))
    known = {"entity": entities >= 0, "relation": relations >= 0}
    return Transferred(data, trained.recipe, predictor, trained, known, other=other)
