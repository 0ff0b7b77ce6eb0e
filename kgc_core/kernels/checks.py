"""Each fast path is tried on a small case before its first use, against the plain formula.

One that fails or disagrees is not used in this process. A trial draws no numbers from torch's
generator, and its plain side is in float64, so it neither disturbs nor depends on its caller.
"""

import logging
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_core import kernels
from kgc_core.errors import first_cause, is_out_of_memory

Trial = Callable[..., tuple[Tensor, Tensor]]

#: A sentence on each fast path that has failed its trial in this process.
FAILURES: list[str] = []


@dataclass
class SelfCheck:
    """A fast path's guard: called with the trial's arguments, it says whether to use the path.

    The trial returns a fast and a plain result. It is made once, and never under KGC_PLAIN.
    """

    fast_path: str
    instead: str
    trial: Trial
    verdicts: dict[Hashable, bool] = field(default_factory=dict)

    def __call__(self, *arguments: Hashable) -> bool:
        if not kernels.fast_paths_enabled():
            return False
        if arguments not in self.verdicts:
            fault = self._fault(*arguments)
            self.verdicts[arguments] = not fault
            if fault:
                FAILURES.append(f"{self.fast_path} {fault}, so {self.instead} is used.")
                logging.getLogger(__name__).warning(FAILURES[-1])
        return self.verdicts[arguments]

    def _fault(self, *arguments: Hashable) -> str:
        """Run the trial, and return what went wrong, or "" if nothing did."""
        try:
            with torch.inference_mode(False), torch.enable_grad():
                fast, plain = self.trial(*arguments)
            same = torch.allclose(fast.cpu().double(), plain.double(), rtol=1e-4, atol=1e-4)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            return f"failed in its trial ({first_cause(error)})"
        return "" if same else "gave wrong numbers in its trial"


def self_check(fast_path: str, instead: str = "the plain formula") -> Callable[[Trial], SelfCheck]:
    """Return a decorator that makes a trial into a `SelfCheck`."""
    return partial(SelfCheck, fast_path, instead)


def noise(*shape: int) -> Tensor:
    """Return normal numbers that depend on the shape alone."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


@self_check("The compiled loop that counts ranks")
def counting_works() -> tuple[Tensor, Tensor]:
    from kgc_core.kernels.counting import better_and_tied  # noqa: PLC0415

    scores = noise(3, 70).round()
    scores[:, 5] = torch.nan
    rows = torch.tensor([2, 0, 0, 1])
    targets = scores[rows, 0]
    counts = torch.empty(4, 2, dtype=torch.long)
    better_and_tied(scores, rows, targets, counts)
    better = scores[rows] > targets[:, None]
    tied = scores[rows] == targets[:, None]
    return counts, torch.stack([better.sum(1), tied.sum(1)], 1)


@self_check("The compiled loop for distances")
def distances_work(norm: int) -> tuple[Tensor, Tensor]:
    from kgc_core.kernels.candidates import distances  # noqa: PLC0415

    queries = noise(3, 5)
    table = noise(300, 5)
    fast = torch.empty(3, 300)
    distances(table, queries, norm, fast)
    return fast, torch.linalg.vector_norm(queries[:, None].double() - table, norm, dim=2)


@self_check("The compiled loop that trains ConvKB's filters")
def bank_sum_works() -> tuple[Tensor, Tensor]:
    from kgc_core.kernels.filter_bank import bank_sum  # noqa: PLC0415

    def plain_sum(triples: Tensor, filters: Tensor, bias: Tensor, weights: Tensor) -> Tensor:
        maps = F.conv1d(triples.unflatten(1, (3, -1)), filters, bias).relu()  # (N, F, rows)
        return (maps * weights.T).sum((1, 2))

    def sums_and_gradients(function: Callable[..., Tensor], dtype: torch.dtype) -> Tensor:
        shapes = (300, 12), (5, 3, 2), (5,), (3, 5)
        inputs = [noise(*shape).to(dtype).requires_grad_() for shape in shapes]
        sums = function(*inputs)
        gradients = torch.autograd.grad(sums, inputs, noise(300).to(dtype))
        return torch.cat([part.detach().flatten() for part in (sums, *gradients)])

    return sums_and_gradients(bank_sum, torch.float32), sums_and_gradients(plain_sum, torch.float64)
