"""Answers to a query with one part missing, from the scores that the ranker sees."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import COLUMNS, Dataset, Vocabulary
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import checked_scorer
from kgc_core.inference.plausibility import OnProgress, fact_scores
from kgc_core.runs.trained import Trained

_SPLITS = pd.Index(["", "test", "valid", "train"])


def require_known(trained: Trained, vocabulary: Vocabulary, index: int | None) -> None:
    """Refuse an entity or relation that the predictor cannot answer for, rather than guess."""
    if index is not None and not trained.knows(vocabulary)[index]:
        raise KgcError(
            f"The {vocabulary.kind} {vocabulary.labels[index]!r} {trained.why_unknown}, so the "
            "model has learnt nothing about it and cannot answer."
        )


class Query(NamedTuple):
    """Indices of the two parts given; the third is None."""

    head: int | None
    relation: int | None
    tail: int | None

    @classmethod
    def parse(
        cls, data: Dataset, head: str | None, relation: str | None, tail: str | None
    ) -> "Query":
        if (head, relation, tail).count(None) != 1:
            raise KgcError("Give exactly two of head, relation and tail.")
        parts = zip(
            (head, relation, tail), (data.entities, data.relations, data.entities), strict=True
        )
        return cls(*(None if text is None else known.find(text) for text, known in parts))

    @property
    def missing(self) -> str:
        return COLUMNS[self.index(None)]

    def candidates(self, data: Dataset) -> Vocabulary:
        return data.relations if self.relation is None else data.entities

    def require_known(self, trained: Trained) -> None:
        """Refuse a query with a given part that the predictor cannot answer for."""
        data = trained.data
        vocabularies = data.entities, data.relations, data.entities
        for vocabulary, index in zip(vocabularies, self, strict=True):
            require_known(trained, vocabulary, index)

    def directed(self, trained: Trained) -> tuple[Tensor, Tensor]:
        """Return it as a model takes it, if it can: an entity (1,) and a directed relation (1,)."""
        self.require_known(trained)
        match self:
            case int(head), int(relation), None:
                return trained.tensor([head]), trained.tensor([relation])
            case None, int(relation), int(tail):
                return trained.tensor([tail]), trained.tensor(
                    [relation + len(trained.data.relations)]
                )
        raise KgcError("Give the relation, with either the head or the tail.")


def query_scores(
    trained: Trained, query: Query, on_progress: OnProgress = lambda share: None
) -> Tensor:
    """A score for each candidate, in index order."""
    match query:
        case int(head), None, int(tail):
            query.require_known(trained)
            relations = range(len(trained.data.relations))
            triples = [trained.tensor([head, relation, tail]) for relation in relations]
            return fact_scores(trained, torch.stack(triples), on_progress)
    entity, relation = query.directed(trained)
    return checked_scorer(trained.predictor, entity)(entity, relation)[0]


def _split_codes(data: Dataset, query: Query) -> np.ndarray:
    codes = np.zeros(len(query.candidates(data)), np.intp)
    given = [(column, index) for column, index in enumerate(query) if index is not None]
    for code, split in enumerate(_SPLITS[1:], 1):
        triples = data.graphs[split].triples.numpy()
        for column, index in given:
            triples = triples[np.flatnonzero(triples[:, column] == index)]
        codes[triples[:, query.index(None)]] = code
    return codes


def known_in(data: Dataset, query: Query) -> np.ndarray:
    """For each candidate, the split that holds the completed fact, or an empty text."""
    return _SPLITS.to_numpy()[_split_codes(data, query)]


def unlikely_loops(data: Dataset, query: Query) -> np.ndarray:
    """Return whether each candidate makes a loop in a relation that has none in training."""
    has_loops = data.graphs["train"].has_loops.numpy()
    if query.relation is None:
        return ~has_loops & (query.head == query.tail)
    loops = np.zeros(len(data.entities), bool)
    loops[query.head if query.tail is None else query.tail] = not has_loops[query.relation]
    return loops


def plausible(data: Dataset, query: Query) -> np.ndarray:
    """For each candidate, whether training has its type in the missing place of this relation.

    Where entities have no types, each is a type of its own. A relation is plausible if it has
    the types of both the head and the tail. None of `unlikely_loops` is plausible.
    """
    kind = data.type_codes
    head, relation, tail = data.graphs["train"].triples.numpy().T
    if query.relation is not None:
        fillers = (tail if query.tail is None else head)[relation == query.relation]
        return np.isin(kind, kind[fillers]) & ~unlikely_loops(data, query)
    fits = relation[kind[head] == kind[query.head]], relation[kind[tail] == kind[query.tail]]
    return np.isin(np.arange(len(data.relations)), np.intersect1d(*fits)) & ~unlikely_loops(
        data, query
    )


def filtered_rank(data: Dataset, query: Query, scores: Tensor, answer: int) -> np.ndarray:
    """The answer's rank (...) under scores (..., candidates), as the metrics have it: other true
    answers are left out, and it stands in the middle of its ties.
    """
    rivals = known_in(data, query) == ""
    rivals[answer] = False
    values = scores.cpu().numpy()
    others, own = values[..., rivals], values[..., [answer]]
    return 1 + (others > own).sum(-1) + (others == own).sum(-1) / 2


def answers_table(data: Dataset, query: Query, scores: Tensor, **more: Tensor) -> pd.DataFrame:
    """Candidates by index, best first. A `known` fact is in the data, in this `split`."""
    candidates, order = query.candidates(data), np.argsort(-scores.cpu().numpy(), kind="stable")
    codes = _split_codes(data, query)[order]
    score, *others = (values.cpu().numpy()[order] for values in (scores, *more.values()))
    columns = {
        candidates.kind: candidates.ids.array.take(order),
        "name": candidates.names.array.take(order),
        "score": score,
        "known": codes > 0,
        "split": _SPLITS.array.take(codes),
    }
    return pd.DataFrame(columns | dict(zip(more, others, strict=True)), order, copy=False)


def shortlist(
    trained: Trained,
    query: Query,
    answers: pd.DataFrame,
    new_only: bool = False,
    plausible_only: bool = False,
) -> pd.DataFrame:
    """Return the rows of `answers_table` that are fit to be offered as answers.

    A candidate that the predictor does not know never is, as its score is no answer. A new answer
    is neither a known fact nor one of `unlikely_loops`.
    """
    data = trained.data
    offered = trained.knows(query.candidates(data))
    if plausible_only:
        offered &= plausible(data, query)
    if new_only:
        offered &= (_split_codes(data, query) == 0) & ~unlikely_loops(data, query)
    return answers if offered.all() else answers[offered[answers.index]]
