"""`Sweep`: the results of a grid or a search, read from its runs as they are now."""

from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import pandas as pd

from kgc_core.api.run import Run
from kgc_core.errors import KgcError
from kgc_core.evaluation.metrics import METRICS
from kgc_core.results.sweep_tables import CONFIGURATION, label, over_seeds
from kgc_core.runs import sweeps
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.sweeps import Point, SweepRecord

NOT_STARTED = "not started"
_ABOUT_A_RUN = [*CONFIGURATION, "seed", "run", "status", "valid"]


@lru_cache(4096)
def _test_metrics(folder: RunFolder, run_id: str) -> dict[str, float]:
    row = Run(folder).evaluate().iloc[0]
    return {metric: row[metric] for metric in METRICS}


class Sweep:
    """`valid` is a run's best validation score in the sweep's `metric`. The rest are of test."""

    def __init__(self, record: SweepRecord) -> None:
        self.record = record
        self.name, self.kind, self.metric = record.name, record.kind, record.metric

    def __repr__(self) -> str:
        return f"<Sweep {self.name}: a {self.kind} of {len(self.record.points)} runs>"

    def _rows(self, points: list[Point], tested: bool) -> list[dict[str, Any]]:
        found, rows = sweeps.runs_by_key(self.record.runs_from), []
        for point in points:
            row = point.model_dump(include={*CONFIGURATION, "seed", "trial"})
            row |= {"settings": label(point.settings), "status": NOT_STARTED, "sampled": False}
            if point.label:
                row |= {"model": point.label, "settings": ""}
            rows.append(row)
            if point.key not in found:
                continue
            folder, state = found[point.key]
            row |= state.model_dump(include={"status", "sampled", "error"}) | {"run": folder.name}
            row["valid"] = max(state.curve(self.metric).values(), default=None)
            try:
                if tested and state.status == "done" and state.mrr is not None:
                    row |= _test_metrics(folder, folder.record().id)
            except KgcError as error:
                row |= {"status": "failed", "error": str(error)}
        return rows

    def runs(self) -> pd.DataFrame:
        """A row for each run of a grid. Of a search, only the best trial's seeds meet test."""
        best = self.record.best_trial
        points = [p for p in self.record.points if p.trial is None or p is best]
        columns = [*_ABOUT_A_RUN, *METRICS, "sampled", "error"]
        table = pd.DataFrame(self._rows(points, tested=True), columns=columns)
        return table.astype(dict.fromkeys(["valid", *METRICS], float) | {"sampled": bool})

    def table(self) -> pd.DataFrame:
        """A row for each configuration: means and standard deviations over seeds, and `chosen`."""
        return over_seeds(self.runs())

    def trials(self) -> pd.DataFrame:
        """A row for each trial of a search, with no figure of test."""
        rows = self._rows(self.record.trials, tested=False)
        for row, point in zip(rows, self.record.trials, strict=True):
            if point.outcome:
                row |= {"status": point.outcome, "valid": point.score}
        columns = ["trial", "status", "valid", "settings", "run"]
        return pd.DataFrame(rows, columns=columns).astype({"valid": float})


def load_sweep(name: str) -> Sweep:
    return Sweep(sweeps.load(name))


def sweeps_table() -> pd.DataFrame:
    """Every sweep, with how many of its runs have ended as planned."""
    done_keys, rows = cache(sweeps.done_keys), []
    for name in sweeps.paths():
        rows.append(row := dict[str, Any](name=name, kind="unreadable"))
        with suppress(KgcError):
            points = (record := sweeps.load(name)).points
            done = done_keys(record.runs_from)
            row |= {
                "kind": record.kind,
                "datasets": " ".join(dict.fromkeys(point.dataset for point in points)),
                "models": " ".join(dict.fromkeys(point.model for point in points)),
                "runs": len(points),
                "finished": sum(bool(point.outcome) or point.key in done for point in points),
            }
    table = pd.DataFrame(rows, columns=["name", "kind", "datasets", "models", "runs", "finished"])
    return table.astype({"runs": "Int64", "finished": "Int64"})
