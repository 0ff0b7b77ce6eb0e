"""The product of queries with all entities."""

import torch
from torch import Tensor

from kgc_core import kernels

_X86 = torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()


def dot_products(queries: Tensor, table: Tensor) -> Tensor:
    """(B, k) and (E, k) to (B, E). On AMD's processors oneDNN is twice as fast at this as MKL."""
    if _X86 and table.is_cpu and kernels.wanted() and not torch.is_grad_enabled():
        return torch.ops.mkldnn._linear_pointwise(queries, table, None, "none", [], "")
    return queries @ table.T
