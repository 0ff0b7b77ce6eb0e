"""Answers to a query with one part missing, from the scores that the ranker sees."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import COLUMNS, Dataset, Vocabulary
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import checked_scorer
from kgc_core.inference.plausibility import fact_scores
from kgc_core.inference.progress import OnProgress, ignore_progress
from kgc_core.runs.trained import Trained

# By split code. Code 0 stands for a fact that is in no split.
_SPLITS = pd.Index(["", "test", "valid", "train"])


def require_known(trained: Trained, vocabulary: Vocabulary, index: int | None) -> None:
    """Refuse an entity or relation that the predictor cannot answer for, rather than guess."""
    if index is not None and not trained.knows(vocabulary)[index]:
        raise KgcError(
            f"The {vocabulary.kind} {vocabulary.labels[index]!r} {trained.why_unknown}, so the "
            "model has learnt nothing about it and cannot answer."
        )


class Query(NamedTuple):
    """A triple of indices with one part missing, which is None."""

    head: int | None
    relation: int | None
    tail: int | None

    @classmethod
    def parse(
        cls, data: Dataset, head: str | None, relation: str | None, tail: str | None
    ) -> "Query":
        """Return the query for two ids or names, and None for the part that is asked for."""
        if (head, relation, tail).count(None) != 1:
            raise KgcError("Give exactly two of head, relation and tail.")
        return cls(
            None if head is None else data.entities.find(head),
            None if relation is None else data.relations.find(relation),
            None if tail is None else data.entities.find(tail),
        )

    @property
    def missing(self) -> str:
        """The part that is asked for: "head", "relation" or "tail"."""
        return COLUMNS[self.index(None)]

    def candidates(self, data: Dataset) -> Vocabulary:
        """Return the vocabulary that the answer comes from."""
        return data.relations if self.relation is None else data.entities

    def require_known(self, trained: Trained) -> None:
        """Refuse a query with a given part that the predictor cannot answer for."""
        require_known(trained, trained.data.entities, self.head)
        require_known(trained, trained.data.relations, self.relation)
        require_known(trained, trained.data.entities, self.tail)

    def directed(self, trained: Trained) -> tuple[Tensor, Tensor]:
        """Return a head or tail query as an entity (1,) and a directed relation (1,)."""
        self.require_known(trained)
        match self:
            case int(head), int(relation), None:
                return trained.tensor([head]), trained.tensor([relation])
            case None, int(relation), int(tail):
                inverse = relation + len(trained.data.relations)
                return trained.tensor([tail]), trained.tensor([inverse])
        raise KgcError("Give the relation, with either the head or the tail.")


def query_scores(
    trained: Trained, query: Query, on_progress: OnProgress = ignore_progress
) -> Tensor:
    """Return the candidates' scores (C,), by index. Relations get the score of the whole fact."""
    match query:
        case int(head), None, int(tail):
            query.require_known(trained)
            relations = range(len(trained.data.relations))
            triples = [trained.tensor([head, relation, tail]) for relation in relations]
            return fact_scores(trained, torch.stack(triples), on_progress)
    entity, relation = query.directed(trained)
    return checked_scorer(trained.predictor, entity)(entity, relation)[0]


def _split_codes(data: Dataset, query: Query) -> np.ndarray:
    """Return for each candidate the index in _SPLITS of the split with the completed fact."""
    codes = np.zeros(len(query.candidates(data)), np.intp)
    given = [(column, index) for column, index in enumerate(query) if index is not None]
    for code, split in enumerate(_SPLITS[1:], 1):
        triples = data.graphs[split].triples.numpy()
        for column, index in given:
            triples = triples[np.flatnonzero(triples[:, column] == index)]
        codes[triples[:, query.index(None)]] = code
    return codes


def known_in(data: Dataset, query: Query) -> np.ndarray:
    """Return for each candidate the split that holds the completed fact, or an empty text."""
    return _SPLITS.to_numpy()[_split_codes(data, query)]


def unlikely_loops(data: Dataset, query: Query) -> np.ndarray:
    """Return whether each candidate makes a self-loop in a relation that has none in training."""
    has_loops = data.graphs["train"].has_loops.numpy()
    if query.relation is None:
        return ~has_loops & (query.head == query.tail)
    given_entity = query.head if query.tail is None else query.tail
    loops = np.zeros(len(data.entities), bool)
    loops[given_entity] = not has_loops[query.relation]
    return loops


def plausible(data: Dataset, query: Query) -> np.ndarray:
    """Return whether each candidate meets the relation's domain and range, as types in training.

    Where entities have no types, each is a type of its own. A candidate relation must have the
    head's type in its domain and the tail's in its range. None of `unlikely_loops` is plausible.
    """
    types = data.type_codes
    head, relation, tail = data.graphs["train"].triples.numpy().T
    if query.relation is None:
        all_relations = np.arange(len(data.relations))
        head_fits = np.isin(all_relations, relation[types[head] == types[query.head]])
        tail_fits = np.isin(all_relations, relation[types[tail] == types[query.tail]])
        fits = head_fits & tail_fits
    else:
        answers = tail if query.tail is None else head
        fits = np.isin(types, types[answers[relation == query.relation]])
    return fits & ~unlikely_loops(data, query)


def filtered_rank(data: Dataset, query: Query, scores: Tensor, answer: int) -> np.ndarray:
    """Return the answer's filtered rank (...) under scores (..., C).

    As in the metrics, other true answers are left out, and ties give the mean of their ranks.
    """
    is_negative = known_in(data, query) == ""
    is_negative[answer] = False
    values = scores.cpu().numpy()
    negative_scores = values[..., is_negative]
    answer_score = values[..., [answer]]
    better = (negative_scores > answer_score).sum(-1)
    tied = (negative_scores == answer_score).sum(-1)
    return 1 + better + tied / 2


def answers_table(
    data: Dataset, query: Query, scores: Tensor, **extra_columns: Tensor
) -> pd.DataFrame:
    """Return a row for each candidate, best first, labelled by the candidate's index.

    `scores` and the extra columns are (C,). A `known` fact is in the data, in the given `split`.
    """
    candidates = query.candidates(data)
    values = scores.cpu().numpy()
    order = np.argsort(-values, kind="stable")
    codes = _split_codes(data, query)[order]
    columns = {
        candidates.kind: candidates.ids.array.take(order),
        "name": candidates.names.array.take(order),
        "score": values[order],
        "known": codes > 0,
        "split": _SPLITS.array.take(codes),
    }
    for name, column in extra_columns.items():
        columns[name] = column.cpu().numpy()[order]
    return pd.DataFrame(columns, index=order, copy=False)


def shortlist(
    trained: Trained,
    query: Query,
    answers: pd.DataFrame,
    new_only: bool = False,
    plausible_only: bool = False,
) -> pd.DataFrame:
    """Return the rows of `answers_table` that may be offered as answers.

    Candidates that the predictor does not know are always dropped, as their scores mean nothing.
    A new answer is neither a known fact nor one of `unlikely_loops`.
    """
    data = trained.data
    offered = trained.knows(query.candidates(data))
    if plausible_only:
        offered &= plausible(data, query)
    if new_only:
        offered &= (_split_codes(data, query) == 0) & ~unlikely_loops(data, query)
    return answers if offered.all() else answers[offered[answers.index]]
