"""`Run`, and the functions that find, compare and restore runs."""

import warnings
from collections.abc import Sequence
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from kgc_core.api import facts
from kgc_core.errors import KgcError, lookup, plain_errors
from kgc_core.evaluation.baselines import Verdict, against_frequency
from kgc_core.evaluation.metrics import METRICS, OWN_REMOVED, By, summarise, without_own
from kgc_core.files import write_new
from kgc_core.importing.sources import Upload
from kgc_core.inference.calibration import Reliability
from kgc_core.inference.completions import Query
from kgc_core.inspection.attention import attention_table
from kgc_core.models.names import model_names
from kgc_core.results import exports
from kgc_core.results.comparison import Comparison, Result
from kgc_core.runs import archive, store, trash
from kgc_core.runs.counts import read_counts, read_profiles
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.records import Record
from kgc_core.runs.trained import load_trained
from kgc_core.training.settings import unstored

EXPORTS = ("embeddings", "projector", "ranks", "tables", "run")


@lru_cache(256)
def _cached_verdict(folder: RunFolder, run_id: str) -> Verdict:
    """Return a done run's verdict, which takes far longer than a query does."""
    return against_frequency(read_counts(folder))


class Run:
    """A run folder. Entities and relations are given as ids, or as names that only one bears."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self.record: Record = folder.record()
        self.name, self.path = folder.name, folder.path
        self.dataset, self.model = self.record.dataset, self.record.model
        self.settings = unstored(self.record.model) | self.record.settings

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
    def has_metrics(self) -> bool:
        """Whether it is done, and had test facts held out."""
        state = self.folder.state()
        return state.status == "done" and state.mrr is not None

    @property
    def history(self) -> pd.DataFrame:
        """A row for each epoch: epoch, loss and, where it was measured, valid_mrr.

        A run that selects by Hits@10 also has valid_hits10.
        """
        lines = [line.model_dump() for line in self.folder.state().history]
        scores = ["valid_mrr", *["valid_hits10"] * (self.settings["select_by"] != "mrr")]
        table = pd.DataFrame(lines, columns=["epoch", "loss", *scores])
        return table.astype(dict.fromkeys(scores, float))

    def counts(self) -> pd.DataFrame:
        """A row for each test query, with how many candidates were better and how many tied."""
        return read_counts(self.folder)

    def profiles(self) -> pd.DataFrame:
        """For a few rows of `counts` (`query`): the sorted `score` at each of some `place`s."""
        return read_profiles(self.folder)

    def result(self) -> Result:
        return Result.of(self.folder)

    def evaluate(
        self, by: By = None, ties: str = "random", remove_own: bool = False
    ) -> pd.DataFrame:
        """Test metrics: overall, or by any of relation, category, side, degree, answer_degree.

        `remove_own` is Xie's variant of the protocol, and adds a column that says so.
        """
        if remove_own:
            return summarise(without_own(self.counts()), by, ties).assign(protocol=OWN_REMOVED)
        return summarise(self.counts(), by, ties)

    def verdict(self) -> Verdict:
        """Whether the run clearly beats the frequency baseline, and a sentence that says so."""
        return against_frequency(self.counts())

    def caveat(self) -> str:
        """Why its answers deserve less trust, if they do."""
        if self.status != "done":
            return f"This run is not done ({self.status}), so these are its best weights so far."
        if not self.has_metrics:
            return "No facts were held out to test this run, so its quality is unmeasured."
        try:
            verdict = _cached_verdict(self.folder, self.record.id)
        except KgcError as error:  # damaged results do not keep it from answering
            return f"{error} So its quality is unknown."
        return "" if verdict.better else verdict.text

    def _with_caveat(self, table: pd.DataFrame) -> pd.DataFrame:
        notes = table.attrs.setdefault("notes", [])
        caveat = self.caveat()
        if caveat:
            notes.append(caveat)
        return table

    def ranks(self) -> pd.DataFrame:
        """A row for each test query, with its filtered rank."""
        return exports.rank_table(self.counts())

    @plain_errors()
    def embeddings(self, kind: str = "entity") -> pd.DataFrame:
        """Id, name and `vector` of each entity, or of each relation."""
        kind = lookup("kind of embedding", kind, ("entity", "relation"))
        return exports.embedding_table(load_trained(self.folder), kind)

    @plain_errors()
    def discover(
        self,
        relation: str | None = None,
        entity: str | None = None,
        top: int = 100,
        conflicts: bool = False,
        **options: Any,
    ) -> pd.DataFrame:
        """The most plausible facts that are in no split, best first, each with its evidence.

        `conflicts` keeps those that add a second answer where a relation always has one.
        Options: `queries`, `negatives`. `attrs["notes"]` says what was searched and assumed.
        """
        found = facts.discover(self.folder, relation, entity, top, conflicts, **options)
        return self._with_caveat(found)

    @plain_errors()
    def score(self, source: Any, **options: Any) -> pd.DataFrame:
        """A row for each row of a file, DataFrame or list of triples, in order.

        Options: `negatives`, and those of `import_dataset` that say how to read a file.
        """
        return self._with_caveat(facts.score(self.folder, source, **options))

    @plain_errors()
    def reliability(self, test_negatives: Any = None, **options: Any) -> Reliability:
        """How well the probabilities hold for test facts and false ones. Option: `negatives`."""
        return facts.reliability(self.folder, test_negatives, **options)

    def files(self) -> dict[str, exports.Files]:
        """By kind of export: each file's name, and a function that makes its content."""
        trained, kinds = partial(load_trained, self.folder), {}
        if self.folder.has_weights and self.model in model_names():
            kinds["embeddings"] = exports.embedding_files(trained)
            kinds["projector"] = exports.projector_files(trained)
        if self.has_metrics:
            kinds["ranks"] = exports.rank_files(self.result)
            kinds["tables"] = exports.table_files(self.result)
        return kinds | {"run": {f"{self.name}.zip": partial(archive.pack, self.folder)}}

    @plain_errors()
    def export(self, folder: str | Path, what: str | Sequence[str] = ()) -> list[Path]:
        """Write all that the run has, or some kinds of `EXPORTS`. No file is ever replaced."""
        offered = self.files()
        kinds = [lookup("export", k, EXPORTS) for k in ([what] if isinstance(what, str) else what)]
        for kind in set(kinds) - set(offered):
            lacking = (
                "metrics" if kind in ("ranks", "tables") else "weights that can be loaded here"
            )
            raise KgcError(f"The run {self.name!r} has no {lacking}, so no {kind} to export.")
        contents = {name: make for kind in kinds or offered for name, make in offered[kind].items()}
        return write_new(Path(folder).expanduser(), contents)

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
        """Give two parts of a fact, and get candidates for the third, best first.

        `attrs["notes"]` has any reason to doubt them, and says if candidates were left out.
        """
        parts = head, relation, tail
        return self._with_caveat(facts.predict(self.folder, parts, top, new_only, plausible_only))

    @plain_errors()
    def explain(
        self, head: str | None = None, relation: str | None = None, tail: str | None = None
    ) -> pd.DataFrame:
        """ReInceptionE's or KBGAT's attention weights, for a relation with its head or its tail."""
        trained = load_trained(self.folder)
        query = Query.parse(trained.data, head, relation, tail)
        return self._with_caveat(attention_table(trained, query))

    @plain_errors()
    def stop(self) -> None:
        """Stop a queued or running run, which can be resumed later."""
        self.folder.stop()

    @plain_errors()
    def delete(self) -> None:
        """Move the run to the trash, from where `restore` brings it back."""
        trash.discard(self.folder)


@plain_errors()
def load_run(name: str) -> Run:
    """One of the user's runs, or a shipped one."""
    return Run(store.find_folder(name))


@plain_errors()
def open_run(source: str | Path | Upload, name: str | None = None) -> Run:
    """Add a run from the zip that someone exported, with its dataset.

    If that zip has been opened before, the run that it gave is returned.
    """
    if isinstance(source, Upload):
        return Run(archive.unpack(source.name, BytesIO(source.content), name))
    return Run(archive.unpack(str(source), Path(source).expanduser(), name))


def opened(run: Run | str) -> Run:
    return run if isinstance(run, Run) else load_run(run)


@plain_errors()
def compare(
    runs: Sequence[Run | str],
    by: By = None,
    ties: str = "random",
    paired: bool = False,
    metric: str = "mrr",
    remove_own: bool = False,
) -> pd.DataFrame:
    """Runs and baselines with 95% intervals, on the queries that they share; a warning says so if
    those are not all. With `paired`, the differences in one metric between two runs.
    """
    if isinstance(runs, Run | str):
        raise KgcError("Give the runs as a list, such as ['world-transe', 'world-complex'].")
    metric = lookup("metric", metric, METRICS)
    comparison = Comparison([opened(run).result() for run in runs], remove_own)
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
    """A row for each run. `mrr` is missing unless the whole test split was ranked."""
    rows = [store.describe(folder) for folder in store.all_folders()]
    return pd.DataFrame(rows, columns=store.LISTING).astype({"mrr": float, "seconds": float})
