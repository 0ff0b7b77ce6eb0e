"""Experiments on attended neighbours: hide some, or ask about another relation."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor

from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import full_precision
from kgc_core.inference.completions import Query, answers_table, filtered_rank, shortlist
from kgc_core.inspection.attention import describe_items
from kgc_core.models.abilities import Ability, Attentive
from kgc_core.runs.trained import Trained


class Neighbourhood:
    """A query's neighbours, encoded once. Each has a *place*: its number among the training facts
    of the query's entity, which is the same for every run and relation.

    Hiding a neighbour takes it out of the local attention and nothing else. What the vectors
    learnt from that fact in training stays.
    """

    def __init__(self, trained: Trained, query: Query) -> None:
        if Ability.LOCAL_ATTENTION not in trained.abilities:
            raise KgcError("This run does not attend to neighbours.")
        model = trained.model
        assert isinstance(model, Attentive)
        self._trained, self._model, self._query = trained, model, query
        self._entity, self._relation = query.directed(trained)
        with full_precision():
            self._context = model.encode_neighbours(self._entity)
        #: By place, heaviest first: the columns of `Run.explain`.
        self.table = (
            describe_items(trained.data, query, self._context.edges.cpu().numpy())
            .assign(weight=self._weights(self._relation)[0].cpu().numpy())
            .sort_values("weight", ascending=False, kind="stable")
        )

    def _weights(self, relations: Tensor) -> Tensor:
        """(B, P) for directed relations (B,)."""
        with full_precision():
            return self._model.attend_locally(
                self._entity.expand(len(relations)), relations, self._context
            )

    def table_without(self, hidden: Sequence[int]) -> pd.DataFrame:
        """`table`, in its order, with the weights that hiding these neighbours leaves.

        The further column `hidden` marks them, and their weight is zero.
        """
        with full_precision():
            context = self._model.hiding(self._context, hidden)
            weights = self._model.attend_locally(self._entity, self._relation, context)[0]
        visible = self.table.index.drop(list(hidden)).sort_values()
        by_place = pd.Series(weights.cpu().numpy(), visible)
        return self.table.assign(
            weight=by_place.reindex(self.table.index, fill_value=0),
            hidden=self.table.index.isin(hidden),
        )

    def _scores(self, hidden: Sequence[int]) -> Tensor:
        """(E,)"""
        with full_precision():
            context = self._model.hiding(self._context, hidden)
            return self._trained.model(self._entity, self._relation, None, context)[0]

    def answers(self, hidden: Sequence[int] = ()) -> pd.DataFrame:
        """Like `Run.predict`, with each answer's `probability` under a softmax of the scores."""
        scores = self._scores(hidden)
        probability = self._trained.predictor.log_probabilities(scores[None])[0].exp()
        data, query = self._trained.data, self._query
        return shortlist(
            self._trained, query, answers_table(data, query, scores, probability=probability)
        )

    def effects(self, answer: int, places: Sequence[int]) -> pd.DataFrame:
        """Rows of `table`, each with what hiding it alone does to the answer.

        `effect` is the probability that the answer loses, so it is positive for a neighbour that
        helps. `rank_without` is the answer's filtered rank then.
        """
        scores = torch.stack([self._scores(hidden) for hidden in [[], *([p] for p in places)]])
        before, *after = self._trained.predictor.log_probabilities(scores)[:, answer].exp().tolist()
        ranks = filtered_rank(self._trained.data, self._query, scores[1:], answer)
        lost = [before - probability for probability in after]
        return self.table.loc[list(places)].assign(effect=lost, rank_without=ranks)

    def by_relation(self, relations: Sequence[int]) -> pd.DataFrame:
        """The weights, by place, had each of these relations been asked for on the same side."""
        offset = int(self._relation) - int(self._relation) % len(self._trained.data.relations)
        weights = self._weights(self._trained.tensor([offset + r for r in relations]))
        names = self._trained.data.relations.labels[list(relations)]
        return pd.DataFrame(weights.T.cpu().numpy(), columns=names).loc[self.table.index]
