"""`Sweep`: the results of a grid or a search, read from its runs as they are now."""

from functools import cache, lru_cache
from typing import Any

import pandas as pd

from kgc_core.api.run import Run
from kgc_core.errors import KgcError
from kgc_core.evaluation.metrics import METRICS
from kgc_core.results.sweep_tables import CONFIGURATION, label, over_seeds
from kgc_core.results.tables import with_aids
from kgc_core.runs import sweeps
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.records import State
from kgc_core.runs.sweeps import Point, SweepRecord

NOT_STARTED = "not started"
_RUN_COLUMNS = [*CONFIGURATION, "seed", "run", "status", "valid", *METRICS, "sampled", "error"]


@lru_cache(4096)
def _test_metrics(folder: RunFolder, run_id: str) -> dict[str, float]:
    """Return a finished run's test metrics. `run_id` keys the cache, as names are reused."""
    row = Run(folder).evaluate().iloc[0]
    return {metric: row[metric] for metric in METRICS}


def _table(rows: list[dict[str, Any]], columns: list[str]) -> pd.DataFrame:
    """Return these columns of the rows, and `aids` if any row has some."""
    aids = pd.Series([row["aids"] for row in rows])
    return with_aids(pd.DataFrame(rows, columns=columns), aids, after="settings")


class Sweep:
    """The results of a grid or a search.

    In its tables, `valid` is a run's best validation score in the sweep's `metric`. The other
    figures are of the test split.
    """

    def __init__(self, record: SweepRecord) -> None:
        self.record = record
        self.name = record.name
        self.kind = record.kind
        self.metric = record.metric

    def __repr__(self) -> str:
        return f"<Sweep {self.name}: a {self.kind} of {len(self.record.points)} runs>"

    def _results(self, folder: RunFolder, state: State, with_test: bool) -> dict[str, Any]:
        """Return the part of a row that comes from a stored run."""
        results = state.model_dump(include={"status", "sampled", "error"})
        results |= {"run": folder.name, "aids": folder.record().aids}
        results["valid"] = max(state.curve(self.metric).values(), default=None)
        if with_test and state.status == "done" and state.mrr is not None:
            try:
                results |= _test_metrics(folder, folder.record().id)
            except KgcError as error:
                results |= {"status": "failed", "error": str(error)}
        return results

    def _rows(self, points: list[Point], with_test: bool) -> list[dict[str, Any]]:
        """Return a row for each point, with its run's results if it has been started."""
        stored_runs = sweeps.runs_by_key(self.record.runs_from)
        rows = []
        for point in points:
            row = point.model_dump(include={*CONFIGURATION, "seed", "trial", "aids"})
            row |= {"settings": label(point.settings), "status": NOT_STARTED, "sampled": False}
            if point.label:  # a fixed row of a table, and no setting to choose between
                row |= {"model": point.label, "settings": ""}
            if point.key in stored_runs:
                folder, state = stored_runs[point.key]
                row |= self._results(folder, state, with_test)
            rows.append(row)
        return rows

    def runs(self) -> pd.DataFrame:
        """Return a row for each run of a grid, or for each seed of a search's best trial."""
        best = self.record.best_trial
        # A search lists its trials, and then the best one's further seeds, which are no trials.
        points = [point for point in self.record.points if point.trial is None or point is best]
        table = _table(self._rows(points, with_test=True), _RUN_COLUMNS)
        return table.astype(dict.fromkeys(["valid", *METRICS], float) | {"sampled": bool})

    def table(self) -> pd.DataFrame:
        """Return each configuration's means and standard deviations over seeds, and `chosen`."""
        return over_seeds(self.runs())

    def trials(self) -> pd.DataFrame:
        """Return a row for each trial of a search, without test metrics."""
        rows = self._rows(self.record.trials, with_test=False)
        for row, point in zip(rows, self.record.trials, strict=True):
            if point.outcome:
                row |= {"status": point.outcome, "valid": point.score}
        columns = ["trial", "status", "valid", "settings", "run"]
        return _table(rows, columns).astype({"valid": float})


def load_sweep(name: str) -> Sweep:
    """Return the grid or search of this name, which `sweeps_table` lists."""
    return Sweep(sweeps.load(name))


def _summary(record: SweepRecord, done_keys: set[str]) -> dict[str, Any]:
    """Return a sweep's row in `sweeps_table`, without its name."""
    points = record.points
    return {
        "kind": record.kind,
        "datasets": " ".join(dict.fromkeys(point.dataset for point in points)),
        "models": " ".join(dict.fromkeys(point.model for point in points)),
        "runs": len(points),
        "finished": sum(point.outcome is not None or point.key in done_keys for point in points),
    }


def sweeps_table() -> pd.DataFrame:
    """Return a row for each sweep, with how many of its runs have ended as planned."""
    done_keys = cache(sweeps.done_keys)
    rows = []
    for name in sweeps.paths():
        try:
            record = sweeps.load(name)
            summary = _summary(record, done_keys(record.runs_from))
        except KgcError:
            summary = {"kind": "unreadable"}
        rows.append({"name": name, **summary})
    table = pd.DataFrame(rows, columns=["name", "kind", "datasets", "models", "runs", "finished"])
    return table.astype({"runs": "Int64", "finished": "Int64"})
