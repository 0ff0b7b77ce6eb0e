"""`Run`, and `RunOnDataset`, which is a run that is asked about another dataset."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from kgc_core.api.answering import Answering
from kgc_core.api.datasets import stored_dataset
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, lookup, plain_errors
from kgc_core.evaluation.baselines import Verdict, against_frequency
from kgc_core.evaluation.metrics import By
from kgc_core.files import write_new
from kgc_core.methods.aids import aids_of
from kgc_core.results import exports
from kgc_core.results.comparison import Result
from kgc_core.results.tables import with_aids
from kgc_core.runs import trash
from kgc_core.runs.counts import read_counts, read_profiles
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.outside import caveats
from kgc_core.runs.records import Record
from kgc_core.words import counted

if TYPE_CHECKING:
    from kgc_core.models.abilities import Ability
    from kgc_core.runs.trained import Trained

EXPORTS = ("embeddings", "projector", "ranks", "tables", "run")


@lru_cache(256)
def _cached_verdict(folder: RunFolder, run_id: str) -> Verdict:
    """Return a done run's verdict, which takes far longer than a query does."""
    return against_frequency(read_counts(folder))


class Run(Answering):
    """A run folder: its settings, its results and its predictor."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self.record: Record = folder.record()
        self.name, self.path = folder.name, folder.path
        self.dataset, self.model = self.record.dataset, self.record.model
        self.settings, self.aids = dict(self.record.settings), self.record.aids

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
    def outside(self) -> bool:
        """Whether it was brought from outside by `add_run`, and so holds results only."""
        return self.record.outside is not None

    @property
    def has_metrics(self) -> bool:
        """Whether it is done, and had test facts held out."""
        state = self.folder.state()
        return state.status == "done" and state.mrr is not None

    @property
    def abilities(self) -> set["Ability"]:
        """What can be asked of it here, such as "answers" and "embeddings"."""
        from kgc_core.runs.trained import run_abilities

        return run_abilities(self.folder)

    @property
    def history(self) -> pd.DataFrame:
        """A row for each epoch, if it has any: epoch, loss and, where it was measured, valid_mrr.

        A run that selects by Hits@10 also has valid_hits10.
        """
        epochs = [epoch.model_dump() for epoch in self.folder.state().history]
        scores = ["valid_mrr"]
        if self.settings.get("select_by", "mrr") != "mrr":
            scores.append("valid_hits10")
        table = pd.DataFrame(epochs, columns=["epoch", "loss", *scores])
        return table.astype(dict.fromkeys(scores, float))

    def trained(self) -> "Trained":
        from kgc_core.runs.trained import load_trained

        return load_trained(self.folder)

    def answering(self) -> "Trained":
        self.folder.require_model("answer queries")
        return self.trained()

    def counts(self) -> pd.DataFrame:
        return read_counts(self.folder)

    def evaluate(
        self, by: By = None, ties: str = "random", remove_own: bool = False
    ) -> pd.DataFrame:
        """Return test metrics: overall, or by relation, category, side, degree or answer_degree.

        `remove_own` is Xie's variant of the protocol, and adds a column that says so. A run from
        outside has the column `outside`, and no figures on ties unless its data tell them.
        """
        caveats.check_protocol(self.name, self.record, ties, remove_own)
        table = super().evaluate(by, ties, remove_own)
        if self.outside:
            table["outside"] = True
        if not caveats.ties_known(self.record):
            table[["tie_rate", "mean_ties"]] = float("nan")
        return table

    def evaluation_notes(self) -> list[str]:
        about_origin = caveats.metric_notes(self.name, self.record, self.folder.state())
        return super().evaluation_notes() + about_origin

    def ranks(self) -> pd.DataFrame:
        """Return a row for each test query, with its filtered rank."""
        table = exports.rank_table(self.counts(), caveats.ties_known(self.record))
        return with_aids(table, self.aids)

    def profiles(self) -> pd.DataFrame:
        """Return the sorted `score` at some ranks (`place`) for a few `query` rows of `counts`."""
        if not caveats.has_scores(self.record):
            raise KgcError(f"The run {self.name!r} came as ranks, so it has no scores to show.")
        return read_profiles(self.folder)

    def result(self) -> Result:
        return Result.of(self.folder)

    def caveat(self) -> str:
        if self.status != "done":
            return f"This run is not done ({self.status}), so these are its best weights so far."
        if not self.has_metrics:
            return "No facts were held out to test this run, so its quality is unmeasured."
        try:
            verdict = _cached_verdict(self.folder, self.record.id)
        except KgcError as error:  # damaged results do not keep it from answering
            return f"{error} So its quality is unknown."
        return "" if verdict.better else verdict.text

    @property
    def sampled(self) -> bool:
        return self.folder.state().sampled

    @plain_errors()
    def on(self, dataset: Dataset | str) -> Answering:
        """Return the run as it answers about another dataset. Ids are matched as text.

        It sees that dataset's train split, and refuses what it has learnt nothing about.
        """
        data = shared_dataset(dataset if isinstance(dataset, str) else stored_dataset(dataset).name)
        is_own = (data.name, data.fingerprint) == (self.dataset, self.record.fingerprint)
        if is_own:
            return self
        self.folder.require_model("be asked about another dataset")
        return RunOnDataset(self, data)

    @plain_errors()
    def embeddings(self, kind: str = "entity") -> pd.DataFrame:
        """Return the id, name and `vector` of each entity, or of each relation."""
        from kgc_core.results.embedding_exports import embedding_table

        kind = lookup("kind of embedding", kind, ("entity", "relation"))
        return embedding_table(self.trained(), kind)

    def files(self) -> dict[str, exports.Files]:
        """Return by kind of export each file's name, and a function that makes its content."""
        from kgc_core.models.abilities import Ability
        from kgc_core.results.embedding_exports import embedding_files, projector_files
        from kgc_core.runs.archive import pack

        kinds = {}
        if Ability.EMBEDDINGS in self.abilities:
            kinds["embeddings"] = embedding_files(self.trained)
            kinds["projector"] = projector_files(self.trained)
        if self.has_metrics:
            kinds["ranks"] = exports.rank_files(self.result)
            kinds["tables"] = exports.table_files(self.result)
        return kinds | {"run": {f"{self.name}.zip": lambda: pack(self.folder)}}

    def _lack_for_export(self, kind: str) -> str:
        if kind in ("ranks", "tables"):
            return "metrics"
        if self.abilities or self.outside:
            return "embeddings"
        return "weights that can be loaded here"

    @plain_errors()
    def export(self, folder: str | Path, what: str | Sequence[str] = ()) -> list[Path]:
        """Write all that the run has, or some kinds of `EXPORTS`. No file is ever replaced."""
        offered = self.files()
        asked = [what] if isinstance(what, str) else what
        kinds = [lookup("export", kind, EXPORTS) for kind in asked]
        for kind in kinds:
            if kind not in offered:
                lack = self._lack_for_export(kind)
                raise KgcError(f"The run {self.name!r} has no {lack}, so no {kind} to export.")
        contents = {name: make for kind in kinds or offered for name, make in offered[kind].items()}
        return write_new(Path(folder).expanduser(), contents)

    @plain_errors()
    def stop(self) -> None:
        """Stop a queued or running run, which can be resumed later."""
        self.folder.stop()

    @plain_errors()
    def delete(self) -> None:
        """Move the run to the trash, from where `restore` brings it back."""
        trash.discard(self.folder)


class RunOnDataset(Answering):
    """What `Run.on` returns. `dataset` names the dataset that is asked about."""

    def __init__(self, run: Run, data: Dataset) -> None:
        self.run, self._data = run, data
        self.name, self.dataset = run.name, data.name
        self.aids = aids_of(run.record.recipe, data.name)
        self._ranked: tuple[Trained, pd.DataFrame] | None = None

    def __repr__(self) -> str:
        return f"<Run {self.name}: {self.run.model} of {self.run.dataset}, on {self.dataset}>"

    def trained(self) -> "Trained":
        from kgc_core.runs.transfer import transfer

        return transfer(self.run.trained(), self._data)

    def answering(self) -> "Trained":
        return self.trained()

    @plain_errors()
    def counts(self) -> pd.DataFrame:
        from kgc_core.runs.evaluations import counts_on

        trained = self.trained()
        if self._ranked is None or self._ranked[0] is not trained:  # an unfinished run moves on
            self._ranked = trained, counts_on(self.run.folder, trained)
        return self._ranked[1].copy()

    def result(self) -> Result:
        record = self.run.record.model_copy(update={"dataset": self.dataset})
        state = self.run.folder.state().model_copy(update={"sampled": self.sampled})
        return Result(self.name, record, state, self.counts())

    @property
    def sampled(self) -> bool:
        return len(self.counts()) < 2 * len(self._data.test)

    def caveat(self) -> str:
        caveat = self.run.caveat()
        return f"On {self.run.dataset}: {caveat}" if caveat else ""

    def evaluation_notes(self) -> list[str]:
        from kgc_core.runs.evaluations import unanswerable

        missed = unanswerable(self.trained())
        notes = super().evaluation_notes()
        if self.run.status != "done":
            notes.append(self.run.caveat())
        if missed.any():
            notes.append(
                f"The run cannot answer {missed.sum():,} of the "
                f"{counted(len(missed), 'query', 'queries')}, as it knows nothing of one of their "
                "entities or their relation. Those count as ranked last."
            )
        return notes
