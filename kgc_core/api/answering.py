"""`Answering`: what can be asked of a run, on its own dataset or on another."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import pandas as pd

from kgc_core.errors import plain_errors
from kgc_core.evaluation.baselines import Verdict, against_frequency
from kgc_core.evaluation.metrics import OWN_REMOVED, By, summarise, without_own
from kgc_core.results.comparison import Result
from kgc_core.results.exports import rank_table

if TYPE_CHECKING:
    from kgc_core.inference.calibration import Reliability
    from kgc_core.runs.trained import Trained


class Answering(ABC):
    """Entities and relations are given as ids, or as names that only one bears.

    A table's `attrs["notes"]` has any reason to doubt it, and says what was left out.
    """

    name: str
    dataset: str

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

        `remove_own` is Xie's variant of the protocol, and adds a column that says so.
        """
        if remove_own:
            table = summarise(without_own(self.counts()), by, ties).assign(protocol=OWN_REMOVED)
        else:
            table = summarise(self.counts(), by, ties)
        table.attrs["notes"] = self.evaluation_notes()
        return table

    def verdict(self) -> Verdict:
        """Return whether the run clearly beats the frequency baseline, and a sentence on that."""
        return against_frequency(self.counts())

    def ranks(self) -> pd.DataFrame:
        """Return a row for each test query, with its filtered rank."""
        return rank_table(self.counts())

    @plain_errors()
    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        top: int | None = 10,
        new_only: bool = False,
        plausible_only: bool = False,
    ) -> pd.DataFrame:
        """Return candidates for the part of a fact that is not given, best first."""
        from kgc_core.inference import facts

        parts = head, relation, tail
        return self._with_caveat(
            facts.predict(self.answering(), parts, top, new_only, plausible_only)
        )

    @plain_errors()
    def explain(
        self, head: str | None = None, relation: str | None = None, tail: str | None = None
    ) -> pd.DataFrame:
        """Return the attention weights of a model that attends, for a relation and one end."""
        from kgc_core.inference.completions import Query
        from kgc_core.inspection.attention import attention_table

        trained = self.answering()
        query = Query.parse(trained.data, head, relation, tail)
        return self._with_caveat(attention_table(trained, query))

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
