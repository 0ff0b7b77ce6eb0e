"""The one training loop. It knows validation only as numbers, and nothing of files."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import import_module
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
    return import_module("kgc_core.training.rowwise").trial()


def uncaptured_step(model: NeuralModel, settings: Training) -> Step:
    """Return the fastest step that needs no CUDA graph, whose capture other threads can spoil."""
    sampled = settings.negatives != "all" or settings.softmax_sample
    if model.device.type == "cpu" and sampled and model.entity_tables() and _row_updates_work():
        return import_module("kgc_core.training.rowwise").RowwiseStep(model, settings)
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
        """Hits@10 is there only if the run selects by it."""
        return (self.valid_mrr if self.valid_hits10 is None else self.valid_hits10) or 0


class Trainer:
    """Between epochs, `state` and `history` are all that it takes to go on as if undisturbed.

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
        self.model, self.settings, self.time_used = model, settings, time_used
        self.step = fastest_step(model, settings, log)
        self.optimizer = self.step.optimizer
        self.history: list[Epoch] = []
        self.best_weights: dict[str, Tensor] = {}
        self._out_of_time = False

    def batches(self) -> Sequence[Tensor]:
        edges = epoch_edges(self.model.graph, self.settings.sides)
        return self.model.batches(edges, self.settings.batch_size)

    def epochs(
        self, validate: Callable[[], Sequence[float]], on_progress: Callable[[float], None]
    ) -> Iterator[Epoch]:
        """Train to the end, pausing after each epoch. Progress is the number of epochs done.

        `validate` gives the last fields of an `Epoch`, or nothing if there are no such facts.
        """
        while not self.finished:
            number = len(self.history) + 1
            try:
                loss = self._train_epoch(number, on_progress)
                self._out_of_time = self.time_used() >= 1
                last = number == self.settings.epochs or self._out_of_time
                due = last or number % self.settings.validate_every == 0
                self.history.append(Epoch(number, loss, *validate() if due else ()))
            except NotFiniteError:
                raise NotFiniteError(
                    f"Training diverged in epoch {number}: train again with lr "
                    f"below {self.settings.lr:g}."
                ) from None
            if self.best is self.history[-1]:
                self.best_weights = {k: v.clone() for k, v in self.model.state_dict().items()}
            yield self.history[-1]

    def _train_epoch(self, number: int, on_progress: Callable[[float], None]) -> float:
        self.model.train()
        device = self.model.device
        total = torch.zeros((), device=device)
        with seeded(device, self.settings.seed, number):
            batches = self.batches()
            for index, batch in enumerate(batches):
                done = number - 1 + index / len(batches)
                on_progress(done)
                total += self.step(batch, self._rate(done))
                if self.time_used() >= 1:
                    break
        self.step.settle()
        if not total.isfinite():
            raise NotFiniteError
        return total.item() / (index + 1)

    def _rate(self, epochs_done: float) -> float:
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
        best = self.best
        since_best = sum(epoch.epoch > best.epoch for epoch in self._validated) if best else 0
        stalled = 0 < self.settings.patience <= since_best
        return len(self.history) >= self.settings.epochs or stalled or self._out_of_time

    def state(self) -> dict[str, Tensor]:
        """The current weights, the best weights and the optimiser's moments, under flat names."""
        parts = {"model": self.model.state_dict(), "best": self.best_weights}
        parts |= {str(i): moments for i, moments in self.optimizer.state_dict()["state"].items()}
        return {f"{part}/{k}": v for part, tensors in parts.items() for k, v in tensors.items()}

    def restore(self, state: Mapping[str, Tensor], history: Sequence[Epoch]) -> None:
        parts: dict[str, dict[str, Any]] = {"best": {}}
        for name, tensor in state.items():
            part, key = name.split("/")
            parts.setdefault(part, {})[key] = tensor
        self.model.load_state_dict(parts.pop("model"))
        self.best_weights = parts.pop("best")
        moments = {int(index): values for index, values in parts.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.history = list(history)
