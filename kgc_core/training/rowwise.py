"""Updating only the rows of a table that a batch reads, with the result of updating them all.

SGD and Adagrad leave a row without a gradient alone. Adam does not: its momentum carries the row
on, by mean / sqrt(square) times a factor that is the same for all rows last updated at one step.
That factor is kept, and a row catches up just before it is read. The departures from torch's Adam
are that epsilon is held fixed over the missed steps, and that a bounded row is pulled back once.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from kgc_core.kernels import rows as kernels
from kgc_core.kernels.rows import ADAGRAD, ADAM, BETA_1, BETA_2, SGD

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

    def step(self) -> None:
        read = [(rows, vectors.grad) for rows, vectors in self._read if vectors.grad is not None]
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
