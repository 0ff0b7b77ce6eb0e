"""Process-wide settings for work with torch. They are made at first use, never on import."""

import ctypes
import os
import sys
from functools import cache

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _reuse_freed_memory() -> None:
    """Tell glibc to reuse blocks of up to 32 MB.

    By default it returns them to the system, only to fault them in again for the next chunk or
    step, which can take longer than the arithmetic.
    """
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**29)


@cache
def configure_process() -> None:
    """Prepare this process for fitting or answering. Only the first call does anything."""
    if sys.platform == "linux":
        _reuse_freed_memory()
    # OpenMP's threads do not survive a fork, and a child that waited for them would hang.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
