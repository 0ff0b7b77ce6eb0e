"""The functions that find, open, compare and restore runs."""

import warnings
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from kgc_core.api.answering import Answering
from kgc_core.api.run import Run, RunOnDataset
from kgc_core.errors import KgcError, lookup, plain_errors
from kgc_core.evaluation.metrics import METRICS, OWN_REMOVED, By
from kgc_core.results.comparison import Comparison
from kgc_core.runs import store, trash

if TYPE_CHECKING:
    from kgc_core.importing.sources import Upload


@plain_errors()
def load_run(name: str) -> Run:
    """Return one of the user's runs, or a shipped one."""
    return Run(store.find_folder(name))


@plain_errors()
def open_run(source: "str | Path | Upload", name: str | None = None) -> Run:
    """Add a run from the zip that someone exported, with its dataset.

    If that zip has been opened before, the run that it gave is returned.
    """
    from kgc_core.importing.sources import Upload
    from kgc_core.runs import archive

    if isinstance(source, Upload):
        return Run(archive.unpack(source.name, BytesIO(source.content), name))
    return Run(archive.unpack(str(source), Path(source).expanduser(), name))


def as_run(run: Run | str) -> Run:
    """Return the run, loading it if it is given by name."""
    return run if isinstance(run, Run) else load_run(run)


@plain_errors()
def compare(
    runs: Sequence[Answering | str],
    by: By = None,
    ties: str = "random",
    paired: bool = False,
    metric: str = "mrr",
    remove_own: bool = False,
) -> pd.DataFrame:
    """Return the metrics of runs and baselines with 95% intervals, on the queries they share.

    With `paired`, return the differences in one metric between two runs. A warning says so if the
    shared queries are not all, or if a run was brought from outside.
    """
    if isinstance(runs, Answering | str):
        raise KgcError("Give the runs as a list, such as ['world-transe', 'world-complex'].")
    metric = lookup("metric", metric, METRICS)
    asked = [run if isinstance(run, Answering) else load_run(run) for run in runs]
    comparison = Comparison([run.result() for run in asked], remove_own)
    for run in asked:
        if isinstance(run, RunOnDataset):
            for note in run.evaluation_notes():
                warnings.warn(f"{run.name}: {note}", stacklevel=3)
    comparison.check_tie_rule(ties)
    for caveat in comparison.caveats:
        warnings.warn(caveat, stacklevel=3)
    label = {"protocol": OWN_REMOVED} if remove_own else {}
    if not paired:
        table = comparison.table(by, ties).assign(**label)
        if remove_own:
            table.loc[~table["run"].isin(comparison.entries), "protocol"] = "default"
        return table
    if len(comparison.sides) != 2:
        raise KgcError(
            "Paired differences need two runs, or two sets of runs over seeds; "
            f"this is {' and '.join(comparison.sides)}."
        )
    first, second = comparison.sides
    return comparison.paired(first, second, by, ties, metric).assign(**label)


@plain_errors()
def restore(name: str) -> Run:
    """Undo a deletion. If another run has taken the name, this one gets a number."""
    return Run(trash.restore(name))


@plain_errors()
def empty_trash() -> None:
    """Remove all deleted runs for good."""
    trash.empty()


@plain_errors()
def runs_table() -> pd.DataFrame:
    """Return a row for each run. `mrr` is missing unless the whole test split was ranked."""
    rows = [store.describe(folder) for folder in store.all_folders()]
    return pd.DataFrame(rows, columns=store.LISTING).astype({"mrr": float, "seconds": float})
