"""`Reproduction`: the finished runs behind each row of the papers' tables."""

from contextlib import suppress
from functools import cache
from typing import Any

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


def reproductions() -> dict[str, SweepRecord]:
    """The shipped one, then the user's."""
    found = {experiments.SHIPPED: sweeps.load_shipped(experiments.SHIPPED)}
    for name in sweeps.paths():
        with suppress(KgcError):
            if (record := sweeps.load(name)).runs_from == "own":
                found[name] = record
    return found


class Reproduction:
    """Everything here comes from the runs' own files, and needs neither weights nor datasets."""

    def __init__(self, record: SweepRecord) -> None:
        self.name, self.preset = record.name, record.spec["preset"]
        self.datasets = sorted({p.dataset for p in record.points}, key=lambda d: (d != "wn18rr", d))
        self.folders: dict[tuple[str, str], list[RunFolder]] = {}
        found = sweeps.runs_by_key(record.runs_from)
        for point in record.points:
            folder, state = found.get(point.key, (None, None))
            if folder and state and state.status == "done" and state.mrr is not None:
                self.folders.setdefault((point.dataset, point.label or ""), []).append(folder)
        self._result = cache(Result.of)

    def __repr__(self) -> str:
        return f"<Reproduction {self.name}: {len(self.folders)} rows done>"

    def results(self, dataset: str, row: str) -> list[Result]:
        """One for each finished seed."""
        return [self._result(folder) for folder in self.folders.get((dataset, row), [])]

    def done(self, dataset: str, *rows: str) -> bool:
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
        """`summarise`, as a mean over the seeds, with the groups as its index.

        `within` names another row, and keeps only the queries that it ranked.
        """
        every = [result.counts for result in self.results(dataset, row)]
        if within:
            asked = self.results(dataset, within)[0].counts[[*COLUMNS, "side"]]
            every = [counts.merge(asked) for counts in every]
        tables = [summarise(without_own(c) if remove_own else c, by, ties) for c in every]
        if by:
            tables = [table.set_index(by if isinstance(by, str) else list(by)) for table in tables]
        together = pd.concat(tables).select_dtypes("number")
        return together.groupby(level=list(range(together.index.nlevels))).mean()

    def spread(self, dataset: str, row: str) -> float:
        """The standard deviation of the MRR over seeds, or NaN for one seed."""
        return float(pd.Series([r.state.mrr for r in self.results(dataset, row)]).std())

    def interval(self, dataset: str, row: str, ties: str = "random") -> tuple[float, float]:
        """The MRR's 95% interval over the test facts that were ranked."""
        every = [result.counts for result in self.results(dataset, row)]
        values = pd.concat([per_query(c, ties)["mrr"] for c in every], axis=1).mean(axis=1)
        facts = every[0].groupby(COLUMNS).ngroup().to_numpy()
        low, high = interval(values.to_numpy()[:, None], facts)[:, 0]
        return low, high

    def alike(self, dataset: str, row: str, other: str) -> bool:
        """Whether both are done, and differ in nothing but their filters or attentions."""
        if not self.done(dataset, row, other):
            return False
        records = (self.results(dataset, name)[0].record for name in (row, other))
        one, two = (settings_of(record, apart_from=["seed", "filters"]) for record in records)
        shared = one.keys() & two.keys()
        return all(one[key] == two[key] for key in shared if not key.endswith("_attention"))

    def gap(self, dataset: str, row: str, other: str) -> tuple[float, float, float]:
        """The row's MRR less the other's, with a 95% interval over facts and over any seeds."""
        comparison = Comparison([*self.results(dataset, row), *self.results(dataset, other)])
        line = comparison.paired(*comparison.sides).iloc[0]
        return line["difference"], line["difference_low"], line["difference_high"]

    def command(self, dataset: str, part: str, model: str) -> str:
        """What would run a row that is missing."""
        preset = f" --preset {self.preset}" * (self.preset != "best")
        return f"kgc reproduce {part}{preset} --datasets {dataset} --models {model}"

    def table(self) -> pd.DataFrame:
        """A row for each finished row: its test metrics, and all that they were measured with."""
        lines: list[dict[Any, Any]] = []
        for row in experiments.rows(self.preset, self.datasets):
            if results := self.results(row.dataset, row.name):
                _, record, state, _ = results[0]
                lines.append(
                    {"dataset": row.dataset, "row": row.name, "model": row.model}
                    | self.means(row.dataset, row.name).iloc[0][list(METRICS)].to_dict()
                    | {"mrr_sd": self.spread(row.dataset, row.name), "seeds": len(results)}
                    | {"dim": record.settings["dim"], "parameters": record.parameters}
                    | {"epochs": len(state.history), "hardware": state.hardware}
                    | {"queries": state.queries, "sampled": state.sampled, "run": results[0].name}
                )
        return pd.DataFrame(lines)
