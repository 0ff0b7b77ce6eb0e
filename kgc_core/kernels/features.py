"""ConvKB's features for many queries and all entities, without ever storing them.

A convolution is linear, so a feature's input is the candidate's term plus the query's term. The
first is the same for every query, and the second for every candidate. What is left for each pair
is one addition, a ReLU and one multiplication.
"""

from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_core.kernels.checks import noise, self_check

#: Features are summed in blocks, which keeps the rounding of a long sum small.
BLOCK = 128


class Features(NamedTuple):
    """n features. For query q and a candidate's vector x, feature i adds to the sum

    weights[i] * relu(taps[i] . x[rows[i] : rows[i] + 3] + query_terms[i, q]).
    """

    rows: Tensor  # (n,)
    taps: Tensor  # (n, 3), with zeros below a shorter filter
    query_terms: Tensor  # (n, B)
    weights: Tensor  # (n,)

    def padded(self) -> "Features":
        """Return these features, and others of weight zero up to a whole number of blocks."""
        extra = -len(self.rows) % BLOCK
        return Features(
            F.pad(self.rows, (0, extra)),
            F.pad(self.taps, (0, 0, 0, extra)),
            F.pad(self.query_terms, (0, 0, 0, extra)),
            F.pad(self.weights, (0, extra)),
        )

    def sums(self, table: Tensor) -> Tensor:
        """Return the sums (B, E) for candidates (E, k), on a device where `sums_work`."""
        return _with_triton(self, table) if has_triton(table.device) else _on_cpu(self, table)


def _on_cpu(features: Features, table: Tensor) -> Tensor:
    from kgc_core.kernels.candidates import filter_sums  # noqa: PLC0415

    out = torch.empty(features.query_terms.shape[1], len(table))
    parts = [part.cpu().contiguous() for part in (table, *features.padded())]
    filter_sums(*parts, out)
    return out.to(table.device)


def _with_triton(features: Features, table: Tensor) -> Tensor:
    from kgc_core.kernels.gpu import filter_sums  # noqa: PLC0415

    with torch.cuda.device(table.device):
        return filter_sums(table, features.padded())


def _trial(
    sums: Callable[[Features, Tensor], Tensor], device: torch.device
) -> tuple[Tensor, Tensor]:
    """Return a kernel's sums and the formula's, over several tiles and blocks."""
    count = BLOCK + 9
    table = noise(300, 6)
    features = Features(torch.arange(count) % 4, noise(count, 3), noise(count, 33), noise(count))
    rows, taps, query_terms, weights = features
    candidate_terms = (table.double().unfold(1, 3, 1)[:, rows] * taps).sum(2)  # (E, n)
    plain = (candidate_terms + query_terms.T[:, None]).relu() @ weights.double()
    on_device = Features(*(part.to(device) for part in features))
    return sums(on_device, table.to(device)), plain


@self_check("The Triton kernel that ranks with ConvKB", instead="the CPU's loop")
def triton_works(device: torch.device) -> tuple[Tensor, Tensor]:
    return _trial(_with_triton, device)


@self_check("The compiled loop that ranks with ConvKB")
def _cpu_loop_works() -> tuple[Tensor, Tensor]:
    return _trial(_on_cpu, torch.device("cpu"))


def has_triton(device: torch.device) -> bool:
    """Return whether Triton runs here. It needs Linux, a recent GPU and a C compiler."""
    return device.type == "cuda" and find_spec("triton") is not None and triton_works(device)


def sums_work(device: torch.device) -> bool:
    """Return whether Triton, or else the CPU's loop, can take `Features.sums` for this device."""
    return has_triton(device) or _cpu_loop_works()
