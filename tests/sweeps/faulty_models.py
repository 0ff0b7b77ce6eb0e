"""Models for worker processes to import."""

import os

from kgc_core.models.bilinear import DistMult

_faults = []


class StickyFault(DistMult):
    """Faults while it trains with an odd dim. Like CUDA, its process then fails at everything."""

    def query(self, *arguments):
        if self.training and self.options.dim % 2:
            _faults.append("CUDA error: an illegal memory access was encountered")
        if _faults:
            gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "all")
            raise RuntimeError(f"{_faults[0]}; visible GPUs: [{gpus}]")
        return super().query(*arguments)
