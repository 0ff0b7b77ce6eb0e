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
    """A query's neighbours, encoded once.

    A neighbour's index is its position among the training facts of the query's entity, which is
    the same for every run and relation.

    Hiding a neighbour takes it out of the local attention and nothing else. What the vectors
    learnt from that fact in training stays.
    """

    def __init__(self, trained: Trained, query: Query) -> None:
        if Ability.LOCAL_ATTENTION not in trained.abilities:
            raise KgcError("This run does not attend to neighbours.")
        model = trained.model
        assert isinstance(model, Attentive)
        self._trained = trained
        self._model = model
        self._query = query
        self._entity, self._relation = query.directed(trained)
        with full_precision():
            self._context = model.encode_neighbours(self._entity)
        #: By neighbour index, heaviest first, with the columns of `Run.explain`.
        self.table = (
            describe_items(trained.data, query, self._context.edges.cpu().numpy())
            .assign(weight=self._weights(self._relation)[0].cpu().numpy())
            .sort_values("weight", ascending=False, kind="stable")
        )

    def _weights(self, relations: Tensor) -> Tensor:
        """Return the attention weights (B, P) of the P neighbours, for directed relations (B,)."""
        with full_precision():
            return self._model.attend_locally(
                self._entity.expand(len(relations)), relations, self._context
            )

    def table_without(self, hidden: Sequence[int]) -> pd.DataFrame:
        """Return `table`, in its order, with the weights that hiding these neighbours leaves.

        The further column `hidden` marks them, and their weight is zero.
        """
        with full_precision():
            context = self._model.hiding(self._context, hidden)
            weights = self._model.attend_locally(self._entity, self._relation, context)[0]
        visible = self.table.index.drop(list(hidden)).sort_values()
        visible_weights = pd.Series(weights.cpu().numpy(), visible)
        return self.table.assign(
            weight=visible_weights.reindex(self.table.index, fill_value=0),
            hidden=self.table.index.isin(hidden),
        )

    def _scores(self, hidden: Sequence[int]) -> Tensor:
        """Return the scores (E,) of all candidates, with these neighbours hidden."""
        with full_precision():
            context = self._model.hiding(self._context, hidden)
            return self._trained.model(self._entity, self._relation, None, context)[0]

    def answers(self, hidden: Sequence[int] = ()) -> pd.DataFrame:
        """Return the table of `Run.predict`, with each answer's softmax `probability`."""
        scores = self._scores(hidden)
        probability = self._trained.predictor.log_probabilities(scores[None])[0].exp()
        table = answers_table(self._trained.data, self._query, scores, probability=probability)
        return shortlist(self._trained, self._query, table)

    def effects(self, answer: int, neighbours: Sequence[int]) -> pd.DataFrame:
        """Return these neighbours' rows of `table`, with what hiding each does to the answer.

        `effect` is the probability that the answer loses, so it is positive for a neighbour that
        helps. `rank_without` is the answer's filtered rank then.
        """
        scores = torch.stack([self._scores([]), *(self._scores([index]) for index in neighbours)])
        log_probabilities = self._trained.predictor.log_probabilities(scores)[:, answer]
        with_all, *without_each = log_probabilities.exp().tolist()
        return self.table.loc[list(neighbours)].assign(
            effect=[with_all - probability for probability in without_each],
            rank_without=filtered_rank(self._trained.data, self._query, scores[1:], answer),
        )

    def by_relation(self, relations: Sequence[int]) -> pd.DataFrame:
        """Return the neighbours' weights had each of these relations been asked, a column each."""
        vocabulary = self._trained.data.relations
        offset = len(vocabulary) if self._query.missing == "head" else 0
        directed = self._trained.tensor([relation + offset for relation in relations])
        weights = self._weights(directed).T.cpu().numpy()
        names = vocabulary.labels[list(relations)]
        return pd.DataFrame(weights, columns=names).loc[self.table.index]
