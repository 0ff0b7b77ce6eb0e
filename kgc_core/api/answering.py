"""`Answering`: what can be asked of a run, on its own dataset or on another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from kgc_core.errors import KgcError, plain_errors
from kgc_core.evaluation.baselines import Verdict, against_frequency
from kgc_core.evaluation.metrics import OWN_REMOVED, By, summarise, without_own
from kgc_core.methods.aids import aid_notes
from kgc_core.results.comparison import Result
from kgc_core.results.exports import rank_table
from kgc_core.results.tables import with_aids

if TYPE_CHECKING:
    from kgc_core.inference.calibration import Reliability
    from kgc_core.runs.trained import Trained

#: Triples of ids, or a table of them.
Facts = Sequence[tuple[str, str, str]] | pd.DataFrame


class Answering(ABC):
    """Entities and relations are given as ids, or as names that only one bears.

    A table's `attrs["notes"]` has any reason to doubt it, and says what was left out.
    """

    name: str
    dataset: str
    #: The label that goes with its figures, such as "uses text", or "" for none.
    aids: str

    @abstractmethod
    def trained(self) -> "Trained":
        """Return the predictor, with the dataset that it answers about."""

    @abstractmethod
    def answering(self) -> "Trained":
        """Return `trained`, having refused a run that holds results only."""

    @abstractmethod
    def counts(self) -> pd.DataFrame:
        """Return a row for each test query, with how many candidates were better and tied."""

    @abstractmethod
    def result(self) -> Result:
        """Return all that a comparison needs."""

    @abstractmethod
    def caveat(self) -> str:
        """Return why the answers deserve less trust, or "" if they do not."""

    @property
    @abstractmethod
    def sampled(self) -> bool:
        """Whether the metrics are of a sample of the test queries."""

    def evaluation_notes(self) -> list[str]:
        """Return sentences on whatever makes the metrics other than those of a whole test set."""
        if self.sampled:
            return [f"These are from a sample of {len(self.counts()):,} test queries."]
        return []

    def _with_caveat(self, table: pd.DataFrame) -> pd.DataFrame:
        notes = table.attrs.setdefault("notes", [])
        if caveat := self.caveat():
            notes.append(caveat)
        return table

    @plain_errors()
    def evaluate(
        self, by: By = None, ties: str = "random", remove_own: bool = False
    ) -> pd.DataFrame:
        """Return test metrics: overall, or by relation, category, side, degree or answer_degree.

        `remove_own` is Xie's variant of the protocol, and adds a column that says so. A run with
        aids has the column `aids`.
        """
        if remove_own:
            table = summarise(without_own(self.counts()), by, ties).assign(protocol=OWN_REMOVED)
        else:
            table = summarise(self.counts(), by, ties)
        table = with_aids(table, self.aids)
        table.attrs["notes"] = self.evaluation_notes() + aid_notes(self.name, self.aids)
        return table

    def verdict(self) -> Verdict:
        """Return whether the run clearly beats the frequency baseline, and a sentence on that."""
        return against_frequency(self.counts())

    def ranks(self) -> pd.DataFrame:
        """Return a row for each test query, with its filtered rank."""
        return with_aids(rank_table(self.counts()), self.aids)

    @plain_errors()
    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        top: int | None = 10,
        new_only: bool = False,
        plausible_only: bool = False,
        *,
        without: Facts = (),
        adding: Facts = (),
    ) -> pd.DataFrame:
        """Return candidates for the part of a fact that is not given, best first.

        A model that answers from the graph can do so `without` some facts, or `adding` others.
        """
        from kgc_core.inference import facts
        from kgc_core.runs.transfer import with_changed_facts

        trained = with_changed_facts(self.answering(), without, adding)
        parts = head, relation, tail
        return self._with_caveat(facts.predict(trained, parts, top, new_only, plausible_only))

    @plain_errors()
    def explain(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        *,
        side: str = "tail",
        without: Facts = (),
        adding: Facts = (),
    ) -> pd.DataFrame:
        """Return the reasons for a whole fact, or the attention for a relation and one end.

        The reasons' contributions add up to the score that `predict` gives the fact's `side`.
        """
        from kgc_core.inference.completions import Query
        from kgc_core.inference.reasons import reasons_table
        from kgc_core.inspection.attention import ATTENTION, attention_table
        from kgc_core.models.abilities import Ability
        from kgc_core.runs.transfer import with_changed_facts

        trained = with_changed_facts(self.answering(), without, adding)
        if Ability.REASONS in trained.abilities:
            if head is not None and relation is not None and tail is not None:
                return self._with_caveat(reasons_table(trained, (head, relation, tail), side))
            if not trained.abilities & ATTENTION:
                raise KgcError("Give the whole fact to explain: its head, relation and tail.")
        query = Query.parse(trained.data, head, relation, tail)
        return self._with_caveat(attention_table(trained, query))

    @plain_errors()
    def rules(self, relation: str | None = None, top: int | None = 100) -> pd.DataFrame:
        """Return the surest rules of a model that has any, for one relation or for all."""
        from kgc_core.inference.reasons import rules_table

        return rules_table(self.answering(), relation, top)

    @plain_errors()
    def discover(
        self,
        relation: str | None = None,
        entity: str | None = None,
        top: int = 100,
        conflicts: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """Return the most plausible facts that are in no split, best first, with their evidence.

        `conflicts` keeps those that add a second answer where a relation always has one.
        Options: `queries`, `negatives`.
        """
        from kgc_core.inference import facts

        found = facts.discover(self.answering(), relation, entity, top, conflicts, **options)
        return self._with_caveat(found)

    @plain_errors()
    def score(self, source: Any, **options: Any) -> pd.DataFrame:
        """Return a row for each row of a file, DataFrame or list of triples, in order.

        Options: `negatives`, and those of `import_dataset` that say how to read a file.
        """
        from kgc_core.inference import facts

        return self._with_caveat(facts.score(self.answering(), source, **options))

    @plain_errors()
    def reliability(self, test_negatives: Any = None, **options: Any) -> "Reliability":
        """Return how well the probabilities hold for test facts and false ones.

        Option: `negatives`.
        """
        from kgc_core.inference import facts

        return facts.reliability(self.answering(), test_negatives, **options)
