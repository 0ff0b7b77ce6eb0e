"""Updating only the rows of a table that a batch reads, with the result of updating them all.

SGD and Adagrad leave a row without a gradient alone. Adam does not: its momentum keeps moving the
row, by mean / sqrt(square) times a factor that is the same for all rows last updated at one step.
That factor, the drift, is kept, and a row catches up just before it is read. The departures from
torch's Adam are that epsilon is held fixed over the missed steps, and that a bounded row is
scaled back once.

Two things here rest on what torch does not promise, so `trial` checks both before the first use:
that calling a table runs a `forward` set on the instance, and the layout of the optimiser's state.
The moments are kept there so that the optimiser can take a table over, and checkpoints are the
same either way.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from kgc_core.kernels import rows as kernels
from kgc_core.kernels.checks import noise
from kgc_core.kernels.rows import ADAGRAD, ADAM, BETA_1, BETA_2, SGD
from kgc_core.models.neural import NeuralModel
from kgc_core.training.settings import Training
from kgc_core.training.steps import Step

_RULES = {torch.optim.SGD: SGD, torch.optim.Adagrad: ADAGRAD, torch.optim.Adam: ADAM}
# What is left of mean / sqrt(square) after 256, 255 ... 1 steps without a gradient.
_MOMENTUM_DECAY = (BETA_1 / BETA_2**0.5) ** np.arange(256, 0, -1)
# After so many steps all rows catch up, which bounds the array of drifts.
_LONGEST_LAG = 2**16


class RowUpdates:
    """Does the optimiser's work for one table (E, k), on the rows that were looked up alone."""

    def __init__(
        self, table: nn.Embedding, optimizer: torch.optim.Optimizer, bounded: bool
    ) -> None:
        self.table = table
        self.optimizer = optimizer
        self.bounded = bounded
        self.rule = _RULES[type(optimizer)]
        self._lookups: list[tuple[Tensor, Tensor]] = []  # rows (N,) and their copies (N, k)
        self._first_occurrence = np.full(table.num_embeddings, -1)  # the kernel's working space
        # For Adam. Steps are counted from the last time that all rows caught up.
        self._step_count = 0
        self._last_updated = np.zeros(table.num_embeddings, np.int64)
        self._drift = np.zeros(_LONGEST_LAG)
        self._epsilon = 0.0

    def _weight_and_moments(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the weight and its first and second moments, each (E, k).

        For a moment that the rule does not have, the kernels are given the weight, and ignore it.
        """
        weight = self.table.weight
        if self.rule == SGD:
            return weight, weight, weight
        state = self.optimizer.state[weight]
        if self.rule == ADAGRAD:
            return weight, weight, state["sum"]
        if not state:  # Adam makes it at its first step with a gradient, which never comes
            state["step"] = torch.zeros(())
            state["exp_avg"] = torch.zeros_like(weight)
            state["exp_avg_sq"] = torch.zeros_like(weight)
        return weight, state["exp_avg"], state["exp_avg_sq"]

    def _catch_up(self, rows: Tensor) -> None:
        """Apply the steps of Adam that these rows (N,) have missed."""
        if self.rule == ADAM:
            kernels.catch_up(
                *self._weight_and_moments(),
                rows,
                self._last_updated,
                self._step_count,
                self._drift,
                np.float32(self._epsilon),
                self.bounded,
            )

    def catch_up_all(self) -> None:
        """Bring every row up to date, as it must be before the table is used whole or saved."""
        self._catch_up(torch.arange(self.table.num_embeddings))
        self._step_count = 0
        self._last_updated[:] = 0
        self._drift[:] = 0

    def _copy_rows(self, indices: Tensor) -> Tensor:
        """Return up-to-date copies (..., k) of the rows with these indices (...)."""
        rows = indices.flatten().contiguous()
        self._catch_up(rows)
        copies = self.table.weight.detach().index_select(0, rows).requires_grad_()
        self._lookups.append((rows, copies))
        return copies.view(*indices.shape, -1)

    @contextmanager
    def recording_lookups(self) -> Iterator[None]:
        """Within the block, make the table return copies of its rows, which get the gradients."""
        self._lookups = []
        # Forward hooks could do this too, but they make a small step about 4% slower.
        self.table.forward = self._copy_rows  # type: ignore[method-assign, assignment]
        try:
            yield
        finally:
            del self.table.forward

    def _gradients(self) -> list[tuple[Tensor, Tensor]]:
        """Return the rows (N,) and gradients (N, k) of each recorded look-up."""
        return [(rows, copies.grad) for rows, copies in self._lookups if copies.grad is not None]

    def hand_to_optimizer(self, gradient: Tensor) -> None:
        """Add the rows' gradients to the table's dense one (E, k), for the optimiser to step."""
        self.catch_up_all()
        for rows, gradients in self._gradients():
            gradient.index_add_(0, rows, gradients)

    def step(self) -> None:
        """Update the recorded rows by their gradients."""
        lookups = self._gradients()
        if not lookups:
            return
        rows = torch.cat([rows for rows, _ in lookups])
        gradients = torch.cat([gradients for _, gradients in lookups])
        weight, mean, square = self._weight_and_moments()
        group = self.optimizer.param_groups[0]
        rate = group["lr"]
        self._epsilon = group.get("eps", 0)
        if self.rule != SGD:
            self.optimizer.state[weight]["step"].add_(1)
        if self.rule == ADAM:
            # Adam's two bias corrections, folded into the rate and epsilon.
            t = self.optimizer.state[weight]["step"].item()
            correction = (1 - BETA_2**t) ** 0.5
            rate = rate * correction / (1 - BETA_1**t)
            self._epsilon *= correction
            self._advance_drift(rate)
            self._last_updated[rows.numpy()] = self._step_count
        kernels.update(
            weight,
            mean,
            square,
            rows,
            gradients,
            self._first_occurrence,
            self.rule,
            np.float32(rate),
            np.float32(self._epsilon),
            self.bounded,
        )
        if self._step_count == _LONGEST_LAG:
            self.catch_up_all()

    def _advance_drift(self, rate: float) -> None:
        """Count a step of Adam, and add its move to the drift of each recent earlier step."""
        self._step_count += 1
        now = self._step_count
        recent = min(now, len(_MOMENTUM_DECAY))
        self._drift[now - recent : now] += rate * _MOMENTUM_DECAY[-recent:]


class RowwiseStep(Step):
    """A step for a CPU with sampled negatives, whose cost does not grow with the entities.

    A table that the loss turns out to read whole goes back to the optimiser, for good.
    """

    def __init__(self, model: NeuralModel, settings: Training) -> None:
        super().__init__(model, settings)
        tables = model.entity_tables()
        self.row_updates = [
            RowUpdates(table, self.optimizer, table in self.bounded_tables) for table in tables
        ]
        self.bounded_tables = [table for table in self.bounded_tables if table not in tables]

    def backward(self, batch: Tensor) -> Tensor:
        with ExitStack() as stack:
            for updates in self.row_updates:
                stack.enter_context(updates.recording_lookups())
            return super().backward(batch)

    def update(self) -> None:
        for updates in list(self.row_updates):
            dense_gradient = updates.table.weight.grad
            if dense_gradient is not None:
                updates.hand_to_optimizer(dense_gradient)
                self.row_updates.remove(updates)
                if updates.bounded:
                    self.bounded_tables.append(updates.table)
        super().update()
        for updates in self.row_updates:
            updates.step()

    def apply_deferred_updates(self) -> None:
        for updates in self.row_updates:
            updates.catch_up_all()


def _trial_training(rule: Callable[..., torch.optim.Optimizer], by_rows: bool) -> Tensor:
    """Return a small table and its optimiser's state, as one vector, after a few steps.

    The last step is always the optimiser's own, which shows that it can go on from that state.
    """
    table = nn.Embedding.from_pretrained(noise(5, 3), freeze=False)
    optimizer = rule(table.parameters(), lr=0.1, fused=True)
    updates = RowUpdates(table, optimizer, bounded=False)

    def backward(rows: Tensor) -> None:
        optimizer.zero_grad()
        table(rows).square().sum().backward()

    for rows in torch.tensor([[0, 1, 1], [2, 3, 0], [1, 2, 2]]):
        if by_rows:
            with updates.recording_lookups():
                backward(rows)
            updates.step()
        else:
            backward(rows)
            optimizer.step()
    if by_rows:
        updates.catch_up_all()
    backward(torch.arange(5))
    optimizer.step()
    state = optimizer.state[table.weight]
    tensors = [table.weight.detach(), *(state[name] for name in sorted(state))]
    return torch.cat([tensor.flatten() for tensor in tensors])


def trial() -> tuple[Tensor, Tensor]:
    """Return the results of a few steps of each rule: by rows, and by torch's optimiser."""
    by_rows = [_trial_training(rule, by_rows=True) for rule in _RULES]
    by_torch = [_trial_training(rule, by_rows=False) for rule in _RULES]
    return torch.cat(by_rows), torch.cat(by_torch)
