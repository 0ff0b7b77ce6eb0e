"""The product of queries with all entities."""

from functools import cache

import torch
from torch import Tensor

from kgc_core.kernels.checks import noise, self_check


@cache
def _has_onednn() -> bool:
    """Return whether this is an x86 processor, with a build of torch that has oneDNN."""
    return torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()


def _onednn_product(queries: Tensor, table: Tensor) -> Tensor:
    """Multiply with oneDNN, which torch offers only through this private operation.

    `onednn_works` guards it: if a release of torch drops or changes it, torch's product is used.
    """
    return torch.ops.mkldnn._linear_pointwise(queries, table, None, "none", [], "")


@self_check("oneDNN's matrix product", instead="torch's own")
def onednn_works() -> tuple[Tensor, Tensor]:
    queries = noise(3, 5)
    table = noise(70, 5)
    return _onednn_product(queries, table), queries.double() @ table.double().T


def dot_products(queries: Tensor, table: Tensor) -> Tensor:
    """Return the dot products (B, E) of queries (B, k) with entities (E, k).

    On AMD's processors oneDNN is twice as fast at this as MKL.
    """
    if _has_onednn() and table.is_cpu and not torch.is_grad_enabled() and onednn_works():
        return _onednn_product(queries, table)
    return queries @ table.T
