"""`Reproduction`: the finished runs behind each row of the papers' tables."""

from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import pandas as pd

from kgc_core.data.dataset import COLUMNS
from kgc_core.errors import KgcError
from kgc_core.evaluation.intervals import interval
from kgc_core.evaluation.metrics import METRICS, By, per_query, summarise, without_own
from kgc_core.papers import experiments
from kgc_core.results.comparison import Comparison, Result
from kgc_core.results.recipes import settings_of
from kgc_core.runs import sweeps
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.sweeps import SweepRecord


class Gap(NamedTuple):
    """One row's MRR less another's, and the ends of its 95% interval."""

    difference: float
    low: float
    high: float


def reproductions() -> dict[str, SweepRecord]:
    """Return the reproductions' sweeps by name: the shipped one, then the user's."""
    found = {experiments.SHIPPED: sweeps.load_shipped(experiments.SHIPPED)}
    for name in sweeps.paths():
        with suppress(KgcError):
            record = sweeps.load(name)
            if record.runs_from == "own":
                found[name] = record
    return found


class Reproduction:
    """The results of the papers' experiments, by dataset and row.

    All comes from the runs' own files, and needs neither weights nor datasets.
    """

    def __init__(self, record: SweepRecord) -> None:
        self.name = record.name
        self.preset = record.spec["preset"]
        datasets = {point.dataset for point in record.points}
        self.datasets = sorted(datasets, key=lambda name: (name != "wn18rr", name))
        #: By dataset and row, the finished run of each seed.
        self.folders: dict[tuple[str, str], list[RunFolder]] = {}
        found = sweeps.runs_by_key(record.runs_from)
        for point in record.points:
            if point.key not in found:
                continue
            folder, state = found[point.key]
            if state.status == "done" and state.mrr is not None:
                self.folders.setdefault((point.dataset, point.label or ""), []).append(folder)
        self._result = cache(Result.of)

    def __repr__(self) -> str:
        return f"<Reproduction {self.name}: {len(self.folders)} rows done>"

    def results(self, dataset: str, row: str) -> list[Result]:
        """Return the result of each finished seed of a row."""
        return [self._result(folder) for folder in self.folders.get((dataset, row), [])]

    def done(self, dataset: str, *rows: str) -> bool:
        """Return whether each of these rows has a finished run."""
        return all((dataset, row) in self.folders for row in rows)

    def means(
        self,
        dataset: str,
        row: str,
        by: By = None,
        ties: str = "random",
        remove_own: bool = False,
        within: str | None = None,
    ) -> pd.DataFrame:
        """Return the table of `summarise` as a mean over the seeds, indexed by the groups.

        `within` names another row, and keeps only the queries that it ranked.
        """
        by_seed = [result.counts for result in self.results(dataset, row)]
        if within:
            queries = self.results(dataset, within)[0].counts[[*COLUMNS, "side"]]
            by_seed = [counts.merge(queries) for counts in by_seed]
        if remove_own:
            by_seed = [without_own(counts) for counts in by_seed]
        tables = [summarise(counts, by, ties) for counts in by_seed]
        if by:
            tables = [table.set_index(by if isinstance(by, str) else list(by)) for table in tables]
        together = pd.concat(tables).select_dtypes("number")
        return together.groupby(level=list(range(together.index.nlevels))).mean()

    def seed_sd(self, dataset: str, row: str) -> float:
        """Return the standard deviation of the MRR over seeds, or NaN for one seed."""
        return float(pd.Series([result.state.mrr for result in self.results(dataset, row)]).std())

    def interval(self, dataset: str, row: str, ties: str = "random") -> tuple[float, float]:
        """Return the MRR's 95% interval over the test facts that were ranked."""
        by_seed = [result.counts for result in self.results(dataset, row)]
        reciprocal_ranks = [per_query(counts, ties)["mrr"] for counts in by_seed]
        mean_by_query = pd.concat(reciprocal_ranks, axis=1).mean(axis=1).to_numpy()
        fact_of_query = by_seed[0].groupby(COLUMNS).ngroup().to_numpy()
        low, high = interval(mean_by_query[:, None], fact_of_query)[:, 0]
        return low, high

    def same_recipe(self, dataset: str, row: str, other: str) -> bool:
        """Return whether both rows are done, and differ only in their filters or attentions."""
        if not self.done(dataset, row, other):
            return False
        records = (self.results(dataset, name)[0].record for name in (row, other))
        one, two = (settings_of(record, apart_from=["seed", "filters"]) for record in records)
        shared = one.keys() & two.keys()
        return all(one[key] == two[key] for key in shared if not key.endswith("_attention"))

    def gap(self, dataset: str, row: str, other: str) -> Gap:
        """Return the row's MRR less the other's, with an interval over facts and any seeds."""
        comparison = Comparison([*self.results(dataset, row), *self.results(dataset, other)])
        paired = comparison.paired(*comparison.sides).iloc[0]
        return Gap(paired["difference"], paired["difference_low"], paired["difference_high"])

    def command(self, dataset: str, part: str, model: str) -> str:
        """Return the command that trains a missing row."""
        preset = "" if self.preset == "best" else f" --preset {self.preset}"
        return f"kgc reproduce {part}{preset} --datasets {dataset} --models {model}"

    def table(self) -> pd.DataFrame:
        """Return the test metrics of each finished row, and all that they were measured with."""
        rows = experiments.rows(self.preset, self.datasets)
        return pd.DataFrame(
            [self._summary(row) for row in rows if self.done(row.dataset, row.name)]
        )

    def _summary(self, row: experiments.Row) -> dict[Any, Any]:
        results = self.results(row.dataset, row.name)
        name, record, state, _ = results[0]
        means = self.means(row.dataset, row.name).iloc[0]
        return {
            "dataset": row.dataset,
            "row": row.name,
            "model": row.model,
            **means[list(METRICS)].to_dict(),
            "mrr_sd": self.seed_sd(row.dataset, row.name),
            "seeds": len(results),
            "dim": record.settings["dim"],
            "parameters": record.parameters,
            "epochs": len(state.history),
            "hardware": state.hardware,
            "queries": state.queries,
            "sampled": state.sampled,
            "run": name,
        }
