"""Updating only the rows of a table that a batch reads, with the result of updating them all.

SGD and Adagrad leave a row without a gradient alone. Adam does not: its momentum carries the row
on, by mean / sqrt(square) times a factor that is the same for all rows last updated at one step.
That factor is kept, and a row catches up just before it is read. The departures from torch's Adam
are that epsilon is held fixed over the missed steps, and that a bounded row is pulled back once.
"""

from collections.abc import Iterator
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
_CARRIED = (BETA_1 / BETA_2**0.5) ** np.arange(256, 0, -1)
_LONGEST_LAG = 2**16


class RowUpdates:
    """Steps one table in the optimiser's place, and keeps its moments in the optimiser's state."""

    def __init__(
        self, table: nn.Embedding, optimizer: torch.optim.Optimizer, bounded: bool
    ) -> None:
        self.table, self.optimizer, self.bounded = table, optimizer, bounded
        self.rule = _RULES[type(optimizer)]
        self._read: list[tuple[Tensor, Tensor]] = []
        self._first = np.full(table.num_embeddings, -1)
        self._now, self._current_at = 0, np.zeros(table.num_embeddings, np.int64)
        self._drift, self._epsilon = np.zeros(_LONGEST_LAG), 0.0

    def _arrays(self) -> tuple[Tensor, Tensor, Tensor]:
        """The table and its two moments. It stands in for those that the rule does not have."""
        weight, state = self.table.weight, self.optimizer.state
        if self.rule == ADAM:
            if not state[weight]:
                zeros = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
                state[weight] = {"step": torch.zeros(()), **zeros}
            return weight, state[weight]["exp_avg"], state[weight]["exp_avg_sq"]
        return weight, weight, state[weight]["sum"] if self.rule == ADAGRAD else weight

    def _catch_up(self, rows: Tensor) -> None:
        if self.rule == ADAM:
            lag = self._current_at, self._now, self._drift, np.float32(self._epsilon)
            kernels.catch_up(*self._arrays(), rows, *lag, self.bounded)

    def _look_up(self, indices: Tensor) -> Tensor:
        rows = indices.flatten().contiguous()
        self._catch_up(rows)
        vectors = self.table.weight.detach().index_select(0, rows).requires_grad_()
        self._read.append((rows, vectors))
        return vectors.view(*indices.shape, -1)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Meanwhile the table gives copies of its rows, and the gradients stay with those."""
        self._read = []
        vars(self.table)["forward"] = self._look_up
        try:
            yield
        finally:
            del vars(self.table)["forward"]

    def _gradients(self) -> list[tuple[Tensor, Tensor]]:
        """Return the rows (N,) and gradients (N, k) of each look-up in the last `reading`."""
        return [(rows, vectors.grad) for rows, vectors in self._read if vectors.grad is not None]

    def hand_back(self, gradient: Tensor) -> None:
        """Add the rows' gradients to the table's own (E, k), and leave it to the optimiser."""
        self.settle()
        for rows, gradients in self._gradients():
            gradient.index_add_(0, rows, gradients)

    def step(self) -> None:
        read = self._gradients()
        if not read:
            return
        rows, gradients = (torch.cat(parts) for parts in zip(*read, strict=True))
        arrays, group = self._arrays(), self.optimizer.param_groups[0]
        rate, self._epsilon = group["lr"], group.get("eps", 0)
        if self.rule != SGD:
            count = self.optimizer.state[self.table.weight]["step"].add_(1).item()
        if self.rule == ADAM:
            unbias = (1 - BETA_2**count) ** 0.5
            rate, self._epsilon = rate * unbias / (1 - BETA_1**count), self._epsilon * unbias
            self._now += 1
            recent = min(self._now, len(_CARRIED))
            self._drift[self._now - recent : self._now] += rate * _CARRIED[-recent:]
            self._current_at[rows.numpy()] = self._now
        sizes = np.float32(rate), np.float32(self._epsilon)
        kernels.update(*arrays, rows, gradients, self._first, self.rule, *sizes, self.bounded)
        if self._now == _LONGEST_LAG:
            self.settle()

    def settle(self) -> None:
        """Bring every row up to date, as it must be before the table is used whole or saved."""
        self._catch_up(torch.arange(self.table.num_embeddings))
        self._now, self._current_at[:], self._drift[:] = 0, 0, 0


class RowwiseStep(Step):
    """A step for a CPU with sampled negatives, whose cost does not grow with the entities.

    A table that the loss turns out to read whole goes back to the optimiser, for good.
    """

    def __init__(self, model: NeuralModel, settings: Training) -> None:
        super().__init__(model, settings)
        tables = model.entity_tables()
        self.by_rows = [
            RowUpdates(table, self.optimizer, table in self.bounded) for table in tables
        ]
        self.bounded = [table for table in self.bounded if table not in tables]

    def backward(self, batch: Tensor) -> Tensor:
        with ExitStack() as stack:
            for updates in self.by_rows:
                stack.enter_context(updates.reading())
            return super().backward(batch)

    def update(self) -> None:
        for updates in list(self.by_rows):
            if updates.table.weight.grad is not None:
                updates.hand_back(updates.table.weight.grad)
                self.by_rows.remove(updates)
                if updates.bounded:
                    self.bounded.append(updates.table)
        super().update()
        for updates in self.by_rows:
            updates.step()

    def settle(self) -> None:
        for updates in self.by_rows:
            updates.settle()


def trial() -> tuple[Tensor, Tensor]:
    """Return small tables after a few steps of each rule: by rows, and by torch's optimiser."""
    by_rows, whole = [], []
    for rule in _RULES:
        tables = [nn.Embedding.from_pretrained(noise(5, 3), freeze=False) for _ in range(2)]
        updates = RowUpdates(tables[0], rule(tables[0].parameters(), lr=0.1), bounded=False)
        optimizer = rule(tables[1].parameters(), lr=0.1)
        for rows in torch.tensor([[0, 1, 1], [2, 3, 0], [1, 2, 2]]):
            optimizer.zero_grad()
            with updates.reading():
                for table in tables:
                    table(rows).square().sum().backward()
            updates.step()
            optimizer.step()
        updates.settle()
        by_rows.append(tables[0].weight.detach())
        whole.append(tables[1].weight.detach())
    return torch.cat(by_rows), torch.cat(whole)
