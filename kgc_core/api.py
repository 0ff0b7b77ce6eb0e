"""The public functions, and `Run`. The command line and the app's jobs call these too."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import isclose
from numbers import Integral
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from kgc_core.analysis.attention import attention_table
from kgc_core.analysis.comparison import Comparison, Result
from kgc_core.analysis.completions import Query, answers_table, query_scores, shortlist
from kgc_core.data import catalogue
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, lookup, plain_errors
from kgc_core.evaluation.metrics import METRICS, By, per_query, summarise
from kgc_core.evaluation.report import COUNT_COLUMNS
from kgc_core.runs import store, trash
from kgc_core.runs.experiment import execute, new_record
from kgc_core.runs.folder import COUNTS, PROFILES, RunFolder
from kgc_core.runs.progress import Listener
from kgc_core.runs.records import ACTIVE, Record, State
from kgc_core.runs.trained import load_trained
from kgc_core.training.devices import choose_device
from kgc_core.training.estimate import check_memory
from kgc_core.training.presets import resolve


class Run:
    """A run folder. Entities and relations are given as ids, or as names that only one bears."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self.record: Record = folder.record()
        self.name, self.path = folder.name, folder.path
        self.dataset, self.model = self.record.dataset, self.record.model
        self.settings = self.record.settings

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.model} on {self.dataset}>"

    @property
    def folder(self) -> RunFolder:
        if self._folder.record().id != self.record.id:
            raise KgcError(f"The run {self.name!r} has been deleted, and another has its name.")
        return self._folder

    @property
    def status(self) -> str:
        return self.folder.state().status

    @property
    def history(self) -> pd.DataFrame:
        """A row for each epoch: epoch, loss and, where it was measured, valid_mrr."""
        lines = [line.model_dump() for line in self.folder.state().history]
        table = pd.DataFrame(lines, columns=["epoch", "loss", "valid_mrr"])
        return table.astype({"valid_mrr": float})

    def counts(self) -> pd.DataFrame:
        """A row for each test query, with how many candidates were better and how many tied."""
        if (state := self.folder.state()).status != "done":
            advice = "Wait for it." if state.status in ACTIVE else state.error or "Resume it."
            raise KgcError(f"The run {self.name!r} has no results yet ({state.status}). {advice}")
        with self.folder.reading(COUNTS) as path:
            counts = pd.read_parquet(path, page_checksum_verification=True)[list(COUNT_COLUMNS)]
        mrr = per_query(counts)["mrr"].mean()
        if len(counts) != state.queries or not isclose(mrr, state.mrr or 0, rel_tol=1e-6):
            raise KgcError(f"The run {self.name!r} is damaged: {COUNTS} holds other results.")
        return counts

    def profiles(self) -> pd.DataFrame:
        """For a few rows of `counts` (`query`): the sorted `score` at each of some `place`s."""
        with self.folder.reading(PROFILES) as path:
            table = pd.read_parquet(path, page_checksum_verification=True)
            return table[["query", "place", "score", "answer_score"]]

    def result(self) -> Result:
        return Result(self.name, self.record, self.folder.state(), self.counts())

    def evaluate(self, by: By = None, ties: str = "random") -> pd.DataFrame:
        """Test metrics: overall, or by any of relation, category, side, degree, answer_degree."""
        return summarise(self.counts(), by, ties)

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
        """Give two parts of a fact, and get candidates for the third, best first."""
        if top is not None and not (isinstance(top, Integral) and top >= 1):
            raise KgcError(f"The number of answers must be 1 or more, and whole, not {top!r}.")
        trained = load_trained(self.folder)
        query = Query.parse(trained.data, head, relation, tail)
        answers = answers_table(trained.data, query, query_scores(trained, query))
        answers = shortlist(trained.data, query, answers, new_only, plausible_only)
        return answers[:top].reset_index(drop=True)

    @plain_errors()
    def explain(
        self, head: str | None = None, relation: str | None = None, tail: str | None = None
    ) -> pd.DataFrame:
        """ReInceptionE's attention weights, for a relation with its head or its tail."""
        trained = load_trained(self.folder)
        return attention_table(trained, Query.parse(trained.data, head, relation, tail))

    @plain_errors()
    def stop(self) -> None:
        """Stop a queued or running run, which can be resumed later."""
        self.folder.stop()

    @plain_errors()
    def delete(self) -> None:
        """Move the run to the trash, from where `restore` brings it back."""
        trash.discard(self.folder)


@plain_errors()
def load_dataset(name: str) -> Dataset:
    """A dataset by name, downloaded on first use."""
    return catalogue.load_dataset(name)


@plain_errors()
def load_run(name: str) -> Run:
    """One of the user's runs, or a shipped one."""
    return Run(store.find_folder(name))


def _opened(run: Run | str) -> Run:
    return run if isinstance(run, Run) else load_run(run)


@plain_errors()
def compare(
    runs: Sequence[Run | str],
    by: By = None,
    ties: str = "random",
    paired: bool = False,
    metric: str = "mrr",
) -> pd.DataFrame:
    """Runs and baselines with 95% intervals, on the queries that they share; a warning says so if
    those are not all. With `paired`, the differences in one metric between two runs.
    """
    if isinstance(runs, Run | str):
        raise KgcError("Give the runs as a list, such as ['world-transe', 'world-complex'].")
    metric = lookup("metric", metric, METRICS)
    comparison = Comparison([_opened(run).result() for run in runs])
    for caveat in comparison.caveats:
        warnings.warn(caveat, stacklevel=3)
    if not paired:
        return comparison.table(by, ties)
    if len(comparison.sides) != 2:
        raise KgcError(
            "Paired differences need two runs, or two sets of runs over seeds; "
            f"this is {' and '.join(comparison.sides)}."
        )
    first, second = comparison.sides
    return comparison.paired(first, second, by, ties, metric)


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
    """A row for each run. `mrr` is missing unless the whole test split was ranked."""
    rows = [store.describe(folder) for folder in store.all_folders()]
    return pd.DataFrame(rows, columns=store.LISTING).astype({"mrr": float, "seconds": float})


@plain_errors()
def create_run(
    data: Dataset,
    model: str,
    preset: str,
    settings: Mapping[str, Any],
    name: str | None = None,
    device: str | None = None,
    stem: str | None = None,
    reuse: Callable[[RunFolder, State], bool] = lambda folder, state: False,
) -> RunFolder:
    """Check everything that can be checked, then make a queued run's folder."""
    recipe = resolve(data, model, preset, settings)
    check_memory(data, recipe, choose_device(device))
    return store.create_folder(new_record(data, recipe, preset), name, stem, reuse)


def train(
    dataset: Dataset | str,
    model: str,
    *,
    preset: str = "quick",
    name: str | None = None,
    device: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train a model and rank the test split. Further keywords change the preset's settings."""
    data = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    return finish(create_run(data, model, preset, settings, name, device), data, device, progress)


def resume(name: Run | str, *, device: str | None = None, progress: bool = True) -> Run:
    """Go on with a stopped, interrupted or failed run."""
    run = _opened(name)
    return finish(run.folder, load_dataset(run.dataset), device, progress)


@plain_errors()
def finish(folder: RunFolder, data: Dataset, device: str | None, progress: bool) -> Run:
    """Run an unfinished run in this process."""
    device = device and str(choose_device(device))
    with folder.claim():
        folder.reopen(device)
        with _progress_bar(folder.name, progress) as listener:
            execute(folder, data, listener)
    return Run(folder)


@contextmanager
def _progress_bar(name: str, shown: bool) -> Iterator[Listener]:
    layout = "{desc} {percentage:3.0f}% |{bar:12}| {elapsed}{postfix}"
    pause = 0.4 if sys.stderr.isatty() else 5  # a log file keeps every line
    with tqdm(
        desc=name, total=1, bar_format=layout, mininterval=pause, miniters=0, disable=not shown
    ) as bar:

        def show(state: State) -> None:
            scores = [line.valid_mrr for line in state.history if line.valid_mrr is not None]
            notes = [f"valid MRR {max(scores):.3f}"] if scores else []
            bar.set_postfix_str(", ".join([state.activity or state.status, *notes]), refresh=False)
            bar.n = state.progress
            bar.update(0)

        yield show
