"""Someone else's scores as a predictor, so that they go through the same ranker as ours.

Shapes: B queries, E entities.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, first_cause, with_location
from kgc_core.models.predictor import Predictor, Scorer
from kgc_core.runs.outside.arrays import as_numpy
from kgc_core.runs.outside.queries import SIDES, describe_query
from kgc_core.words import counted

#: Entity ids, relation ids and the side asked for, to a row of E scores for each query.
ScoringFunction = Callable[[list[str], list[str], str], Any]

# The ranker wants rows with a finite sum, so infinity has a stand-in beyond all other scores.
_LARGEST = 1e300
_INFINITY = 2 * _LARGEST


def as_float64(label: str, scores: np.ndarray) -> np.ndarray:
    """Return a copy in float64, which holds every narrower float exactly, and so makes no ties."""
    if scores.dtype.kind not in "fiub":
        raise KgcError(f"{label} must hold real numbers, not values of the type {scores.dtype}.")
    return scores.astype(np.float64)


def with_infinities(profiles: pd.DataFrame) -> pd.DataFrame:
    """Return score profiles with infinity again where the ranker saw its stand-in."""
    return profiles.replace({_INFINITY: np.inf, -_INFINITY: -np.inf})


class OutsideScores(Predictor):
    """Scores that are only ranked, and never stored. Write `given_scores`."""

    def __init__(self, data: Dataset, batch_size: int) -> None:
        super().__init__(data.graphs["train"])
        self.data = data
        self._batch_size = batch_size

    def given_scores(self, entity: np.ndarray, relation: np.ndarray) -> np.ndarray:
        """Return a new float64 array (B, E) for entities (B,) and directed relations (B,)."""
        raise NotImplementedError

    def scores(self, entity: Tensor, relation: Tensor) -> Tensor:
        scores = torch.from_numpy(self.given_scores(entity.numpy(), relation.numpy()))
        missing = scores.isnan()
        if missing.any():
            row = int(missing.any(1).nonzero()[0])
            query = describe_query(self.data, int(entity[row]), int(relation[row]))
            candidates = counted(int(missing[row].sum()), "candidate")
            raise KgcError(
                f"The scores for {query} are NaN for {candidates}, and NaN has no rank: "
                "give -inf to a candidate that is ruled out."
            )
        infinite = scores.isinf()
        scores.clamp_(-_LARGEST, _LARGEST)
        scores[infinite] *= _INFINITY / _LARGEST
        return scores

    def scorer(self, entities: Tensor) -> Scorer:
        """Return `scores` itself, since rounding them to float32 would make ties."""
        return self.scores

    def ranking_batch_size(self) -> int:
        return self._batch_size


class FunctionScores(OutsideScores):
    """Asks a scoring function, for one side at a time."""

    def __init__(self, function: ScoringFunction, data: Dataset, batch_size: int) -> None:
        if not callable(function):
            raise KgcError("The scorer must be a function f(entities, relations, side).")
        super().__init__(data, batch_size)
        self._function = function

    def given_scores(self, entity: np.ndarray, relation: np.ndarray) -> np.ndarray:
        side_number, relation = np.divmod(relation, len(self.data.relations))
        scores = np.empty((len(entity), len(self.data.entities)))
        for number, side in enumerate(SIDES):
            asked = side_number == number
            if asked.any():
                entities = self.data.entities.ids[entity[asked]].tolist()
                relations = self.data.relations.ids[relation[asked]].tolist()
                scores[asked] = self._ask(entities, relations, side)
        return scores

    def _ask(self, entities: list[str], relations: list[str], side: str) -> np.ndarray:
        wanted = len(entities), len(self.data.entities)
        try:
            result = self._function(entities, relations, side)
        except Exception as error:
            raise KgcError(f"The scorer failed with {with_location(error)}.") from error
        try:
            scores = as_numpy(result)
        except (ValueError, TypeError, RuntimeError) as error:
            raise KgcError(f"The scorer's result is no array: {first_cause(error)}.") from error
        if scores.shape != wanted:
            got = f"the shape {scores.shape}" if scores.shape else f"a {type(result).__name__}"
            raise KgcError(
                f"The scorer returned {got}, not the shape {wanted}: a row for each query, and "
                "a column for each of data.entities.ids."
            )
        return as_float64("The scorer's result", scores)
