"""The one training loop. It knows validation only as numbers, and nothing of files."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from kgc_core import kernels
from kgc_core.evaluation.ranking import NotFiniteError
from kgc_core.kernels.checks import self_check
from kgc_core.models.neural import NeuralModel
from kgc_core.training.devices import seeded
from kgc_core.training.replay import ReplayedStep
from kgc_core.training.sampling import epoch_edges
from kgc_core.training.settings import Training
from kgc_core.training.steps import Step


@self_check("The compiled loop that updates single rows", instead="torch's optimiser")
def _row_updates_work() -> tuple[Tensor, Tensor]:
    from kgc_core.training.rowwise import trial  # noqa: PLC0415  (it loads numba)

    return trial()


def uncaptured_step(model: NeuralModel, settings: Training) -> Step:
    """Return the fastest step that needs no CUDA graph, whose capture other threads can spoil."""
    sampled = settings.negatives != "all" or settings.softmax_sample
    if model.device.type == "cpu" and sampled and model.entity_tables() and _row_updates_work():
        from kgc_core.training.rowwise import RowwiseStep  # noqa: PLC0415

        return RowwiseStep(model, settings)
    return Step(model, settings)


def fastest_step(model: NeuralModel, settings: Training, log: Callable[[str], None]) -> Step:
    """Return the fastest step there is. `log` is told whether a CUDA graph is used."""
    # Before torch 2.13, Adagrad on CUDA counts its steps on the host, which a graph cannot replay.
    capturable = model.device.type == "cuda" and settings.optimizer != "adagrad"
    if capturable and model.static_shapes and kernels.fast_paths_enabled():
        return ReplayedStep(model, settings, log)
    return uncaptured_step(model, settings)


class Epoch(NamedTuple):
    """One line of a run's history."""

    epoch: int
    loss: float
    valid_mrr: float | None = None
    valid_hits10: float | None = None

    @property
    def score(self) -> float:
        """The validation score to select by: Hits@10 if that was recorded, or else MRR."""
        if self.valid_hits10 is not None:
            return self.valid_hits10
        return self.valid_mrr or 0


class Trainer:
    """Trains a model epoch by epoch, with early stopping, and keeps its best weights.

    Between epochs, `state` and `history` are all that it takes to resume with the same result.
    Each epoch draws from its own random stream, so no generator has to be saved. Under a time
    budget, `time_used` gives the share of it that has gone, and training ends when that is 1.
    """

    def __init__(
        self,
        model: NeuralModel,
        settings: Training,
        log: Callable[[str], None] = lambda message: None,
        time_used: Callable[[], float] = lambda: 0.0,
    ) -> None:
        self.model = model
        self.settings = settings
        self.time_used = time_used
        self.step = fastest_step(model, settings, log)
        self.optimizer = self.step.optimizer
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}
        self._out_of_time = False

    def batches(self) -> Sequence[Tensor]:
        """Draw one epoch's batches of edges (B, 3)."""
        edges = epoch_edges(self.model.graph, self.settings.sides)
        return self.model.batches(edges, self.settings.batch_size)

    def epochs(
        self, validate: Callable[[], Sequence[float]], on_progress: Callable[[float], None]
    ) -> Iterator[Epoch]:
        """Train to the end, yielding after each epoch. Progress is the number of epochs done.

        `validate` gives the scores of an `Epoch`, or nothing if there are no validation facts.
        """
        while not self.finished:
            number = len(self.history) + 1
            try:
                loss = self._train_epoch(number, on_progress)
                self._out_of_time = self.time_used() >= 1
                is_last = number == self.settings.epochs or self._out_of_time
                validation_due = is_last or number % self.settings.validate_every == 0
                scores = validate() if validation_due else ()
                self.history.append(Epoch(number, loss, *scores))
            except NotFiniteError:
                raise NotFiniteError(
                    f"Training diverged in epoch {number}: train again with lr "
                    f"below {self.settings.lr:g}."
                ) from None
            if self.best is self.history[-1]:
                weights = self.model.state_dict()
                self.best_weights = {name: tensor.clone() for name, tensor in weights.items()}
            yield self.history[-1]

    def _train_epoch(self, number: int, on_progress: Callable[[float], None]) -> float:
        """Train for one epoch, or until time is up, and return the mean loss of its steps."""
        self.model.train()
        device = self.model.device
        total = torch.zeros((), device=device)
        with seeded(device, self.settings.seed, number):
            batches = self.batches()
            for index, batch in enumerate(batches):
                epochs_done = number - 1 + index / len(batches)
                on_progress(epochs_done)
                total += self.step(batch, self._learning_rate(epochs_done))
                if self.time_used() >= 1:
                    break
        self.step.apply_deferred_updates()
        if not total.isfinite():
            raise NotFiniteError
        return total.item() / (index + 1)

    def _learning_rate(self, epochs_done: float) -> float:
        """Return the scheduled rate. A cosine follows the epochs, or the time if that is ahead."""
        if self.settings.schedule == "constant":
            return self.settings.lr
        angle = max(math.pi * epochs_done / self.settings.epochs, math.pi * self.time_used())
        return self.settings.lr * (1 + math.cos(min(angle, math.pi))) / 2

    @property
    def _validated(self) -> list[Epoch]:
        return [epoch for epoch in self.history if epoch.valid_mrr is not None]

    @property
    def best(self) -> Epoch | None:
        """The first epoch with the highest validation score; while none has any, the last."""
        last = self.history[-1] if self.history else None
        return max(self._validated, key=lambda epoch: epoch.score, default=last)

    @property
    def finished(self) -> bool:
        """Whether the epochs, the patience or the time have run out."""
        all_epochs_done = len(self.history) >= self.settings.epochs
        return all_epochs_done or self._out_of_patience() or self._out_of_time

    def _out_of_patience(self) -> bool:
        best = self.best
        if best is None or not self.settings.patience:
            return False
        validations_since_best = sum(epoch.epoch > best.epoch for epoch in self._validated)
        return validations_since_best >= self.settings.patience

    def state(self) -> dict[str, Tensor]:
        """Return the current weights, the best weights and the optimiser's state, flattened.

        Their names begin with "model/", "best/", and a parameter's index as in "0/".
        """
        groups = {"model": self.model.state_dict(), "best": self.best_weights}
        for index, moments in self.optimizer.state_dict()["state"].items():
            groups[str(index)] = moments
        return {
            f"{prefix}/{name}": tensor
            for prefix, tensors in groups.items()
            for name, tensor in tensors.items()
        }

    def restore(self, state: Mapping[str, Tensor], history: Sequence[Epoch]) -> None:
        """Resume from an earlier trainer's `state` and `history`."""
        groups: dict[str, dict[str, Any]] = {"best": {}}
        for flat_name, tensor in state.items():
            prefix, name = flat_name.split("/")
            groups.setdefault(prefix, {})[name] = tensor
        self.model.load_state_dict(groups.pop("model"))
        self.best_weights = groups.pop("best")
        moments = {int(index): tensors for index, tensors in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.history = list(history)
