"""ConvKB's features for many queries and all entities, without ever storing them.

A convolution is linear, so a feature's input is the candidate's half plus the query's half. The
first is the same for every query, and the second for every candidate. What is left for each pair
is one addition, a ReLU and one multiplication.
"""

import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

#: Features are summed in blocks, which keeps the rounding of a long sum small.
BLOCK = 128


class Features(NamedTuple):
    """n features. For query q and a candidate's vector x, feature i adds to the sum

    weights[i] * relu(taps[i] . x[rows[i] : rows[i] + 3] + given[i, q]).
    """

    rows: Tensor  # (n,)
    taps: Tensor  # (n, 3), with zeros below a shorter filter
    given: Tensor  # (n, B)
    weights: Tensor  # (n,)

    def padded(self) -> "Features":
        """With features of no weight, up to a whole number of blocks."""
        extra = -len(self.rows) % BLOCK
        return Features(*(F.pad(part, (0, 0) * (part.dim() - 1) + (0, extra)) for part in self))

    def sums(self, table: Tensor) -> Tensor:
        """(B, E) for candidates (E, k). Where Triton cannot run, the CPU's kernel does the work."""
        if table.is_cuda and triton_works(table.device):
            return _on_gpu(self, table)
        out = torch.empty(self.given.shape[1], len(table))
        parts = [part.cpu().contiguous() for part in (table, *self.padded())]
        import_module("kgc_core.kernels.candidates").filter_sums(*parts, out)
        return out.to(table.device)


def _on_gpu(features: Features, table: Tensor) -> Tensor:
    with torch.cuda.device(table.device):
        return import_module("kgc_core.kernels.gpu").filter_sums(table, features.padded())


@cache
def triton_works(device: torch.device) -> bool:
    """It needs Linux, a recent GPU and a C compiler, so the way to know is to try a small case."""
    if not find_spec("triton"):
        return False
    ramp = torch.arange(-6.0, 6).view(4, 3)
    trial = Features(torch.tensor([0, 1, 0, 2]), ramp, ramp[:, :2], ramp[:, 0])
    try:
        sums = _on_gpu(Features(*(part.to(device) for part in trial)), ramp.to(device))
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        logging.getLogger(__name__).warning("Triton failed (%r), so the CPU ranks ConvKB.", error)
        return False
    return torch.equal(sums.cpu(), trial.sums(ramp))
