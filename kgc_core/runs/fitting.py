"""The `FitContext` of a run: it ties a method to the run's validation split, folder and status."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from kgc_core.data.dataset import Dataset
from kgc_core.evaluation.metrics import per_query
from kgc_core.evaluation.ranking import rank_predictor, sample_queries
from kgc_core.models.method import Checkpoint, FitContext, OtherRun
from kgc_core.models.predictor import Predictor
from kgc_core.runs import weights
from kgc_core.runs.progress import Progress


class RunFitContext(FitContext):
    """The method sees the validation split only through the two numbers of `validate`."""

    def __init__(
        self,
        progress: Progress,
        data: Dataset,
        settings: Mapping[str, Any],
        parents: Sequence[Predictor],
        checkpoint: Checkpoint | None,
        other: OtherRun | None,
    ) -> None:
        self.parents, self.checkpoint, self.other = parents, checkpoint, other
        self._progress, self._folder = progress, progress.folder
        self._known = data.graphs["all"]
        self._valid_queries = sample_queries(data.graphs["valid"], settings["valid_sample"])
        self._advance: Callable[[float], None] | None = None
        self._share = 0.0
        self._budget_start = progress.warm_seconds
        test_queries = len(sample_queries(data.graphs["test"], settings["test_sample"]))
        self._budget = self._seconds_for_fitting(60 * settings["minutes"], test_queries)

    def _seconds_for_fitting(self, budget: float, test_queries: int) -> float:
        """Return what is left of the run's budget after its parents and its last two rankings."""
        rankings = 1 + len(self._valid_queries) / max(test_queries, 1)
        set_aside = rankings * self._progress.forecast.ranking
        return max(0.97 * budget - self._budget_start - set_aside, budget / 4)

    def time_used(self) -> float:
        if not self._budget:
            return 0.0
        return (self._progress.seconds - self._budget_start) / self._budget

    def progress(self, share: float) -> None:
        self._share = share
        if self._advance is None:  # a resumed fit's first report says how much was done before
            self._advance = self._progress.phase("training", share)
        self._advance(share)

    def validate(self, predictor: Predictor) -> dict[str, float]:
        if not len(self._valid_queries):
            return {}
        self._known = self._known.to(predictor.device)
        queries = self._valid_queries.to(predictor.device)
        counts = rank_predictor(
            predictor, queries, self._known, lambda _: self.progress(self._share)
        )
        means = per_query(counts)[["mrr", "hits@10"]].mean()
        return {metric: float(means[metric]) for metric in means.index}

    def log(self, message: str) -> None:
        self._folder.log(message)

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        weights.save_checkpoint(self._folder, checkpoint)

    def save_best(self, predictor: Predictor) -> None:
        weights.save_predictor(self._folder, predictor)

    def record_epochs(self, history: Sequence[Mapping[str, Any]], best: int | None) -> None:
        self._progress.note(history=list(history), best_epoch=best)
        just_validated = history and history[-1].get("valid_mrr") is not None
        if just_validated and self._progress.listener:
            self._progress.write()  # a search may want to stop here
