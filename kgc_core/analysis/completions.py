"""Answers to a query with one part missing, from the scores that the ranker sees."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import scorer_for
from kgc_core.runs.trained import Trained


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

    def directed(self, trained: Trained) -> tuple[Tensor, Tensor]:
        """As a model takes it: an entity (1,) and a directed relation (1,)."""
        match self:
            case int(head), int(relation), None:
                return trained.tensor([head]), trained.tensor([relation])
            case None, int(relation), int(tail):
                return trained.tensor([tail]), trained.tensor(
                    [relation + len(trained.data.relations)]
                )
        raise KgcError("Give the relation, with either the head or the tail.")


def fact_scores(trained: Trained, triples: Tensor) -> Tensor:
    """(N,) for triples (N, 3): the mean of log p(t | h, r) and log p(h | r, t).

    Raw scores compare only within a query. These compare across queries.
    """
    head, relation, tail = triples.T
    model = trained.model
    queries = torch.cat([triples, torch.stack([tail, model.graph.inverse(relation), head], 1)])
    score = scorer_for(model, queries[:, 0])
    scale = trained.recipe.training.score_scale
    log_p = [
        (scale * score(chunk[:, 0], chunk[:, 1])).log_softmax(1).gather(1, chunk[:, 2:])
        for chunk in queries.split(model.queries_at_once())
    ]
    return torch.cat(log_p).view(2, -1).mean(0)


def _scores(trained: Trained, query: Query) -> Tensor:
    match query:
        case int(head), None, int(tail):
            relations = range(len(trained.data.relations))
            triples = [trained.tensor([head, relation, tail]) for relation in relations]
            return fact_scores(trained, torch.stack(triples))
    entity, relation = query.directed(trained)
    return scorer_for(trained.model, entity)(entity, relation)[0]


def _splits(data: Dataset, query: Query, size: int) -> np.ndarray:
    """For each candidate, the split that holds the completed fact, or an empty text."""
    split_of = np.full(size, "", dtype=object)
    given = [column for column, index in enumerate(query) if index is not None]
    for split in ("test", "valid", "train"):
        triples = data.graphs[split].triples.numpy()
        matching = (triples[:, given] == [query[column] for column in given]).all(1)
        split_of[triples[matching, query.index(None)]] = split
    return split_of


def complete(trained: Trained, query: Query, top: int | None, new_only: bool) -> pd.DataFrame:
    """Candidates, best first. `known` says whether the fact is in the data, `split` where."""
    if top is not None and top < 1:
        raise KgcError(f"The number of answers must be 1 or more, not {top}.")
    data = trained.data
    candidates = data.relations if query.missing == "relation" else data.entities
    split = _splits(data, query, len(candidates))
    table = pd.DataFrame(
        {
            candidates.kind: candidates.ids,
            "name": candidates.names,
            "score": _scores(trained, query).cpu().numpy(),
            "known": split != "",
            "split": split,
        }
    ).sort_values("score", ascending=False, kind="stable")
    return (table[~table["known"]] if new_only else table)[:top].reset_index(drop=True)
