"""How a loop over arrays becomes machine code that takes CPU tensors and uses torch's threads."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from types import FunctionType
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
import torch

from kgc_core.kernels import choose_numba_threading

Kernel = Callable[..., None]
Loop = TypeVar("Loop", bound=Callable[..., Any])

ZERO = np.float32(0)
prange: Callable[[int], range] = numba.prange

# numba's portable thread pool takes one caller at a time, and the app has a thread for each tab.
_POOL = Lock()
_SOURCES = crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
_PROCESS = os.getpid()


def compiled(loop: Loop, any_order: bool = False, threaded: bool = False) -> Loop:
    """`any_order` lets the compiler regroup sums. No result depends on the number of threads."""
    liberties = {"contract", "reassoc", "nsz"} if any_order else {"contract"}
    named = FunctionType(loop.__code__, loop.__globals__)
    # numba's cache goes by name, and would miss both the threads and a change to what is called.
    named.__qualname__ = f"{loop.__qualname__}_{'threaded' if threaded else 'serial'}_{_SOURCES}"
    code = numba.njit(parallel=threaded, nogil=True, error_model="numpy", fastmath=liberties)(named)
    with suppress(RuntimeError):  # nowhere to write, so each process compiles for itself
        code.enable_caching()
    return cast(Loop, code)


def kernel(any_order: bool = False, threaded: bool = False) -> Callable[[Kernel], Kernel]:
    """A compiled loop that is called from Python."""

    def wrap(loop: Kernel) -> Kernel:
        serial = compiled(loop, any_order)
        parallel = compiled(loop, any_order, threaded=True) if threaded else None

        def call(*arguments: Any) -> None:
            arrays = [a.detach().numpy() if torch.is_tensor(a) else a for a in arguments]
            if parallel is None or os.getpid() != _PROCESS:  # OpenMP does not survive a fork
                serial(*arrays)
                return
            with _POOL:
                choose_numba_threading()
                threads = torch.get_num_threads()
                numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
                if torch.get_num_threads() != threads:  # starting numba's pool resets OpenMP's
                    torch.set_num_threads(threads)
                parallel(*arrays)

        return call

    return wrap


@compiled
def scratch(rows: int, columns: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    room = np.zeros(rows * columns + 16, np.float32)
    skip = (64 - np.int64(room.ctypes.data) % 64) // 4
    return room[skip : skip + rows * columns].reshape(rows, columns)


@compiled
def lay_out(vectors: np.ndarray, first: int, tile: np.ndarray) -> int:
    """Copy vectors (N, k), from `first` on, into the columns of a tile. Returns how many."""
    count = min(tile.shape[1], len(vectors) - first)
    part = vectors[first : first + count]
    for d in range(vectors.shape[1]):
        for column in range(count):
            tile[d, column] = part[column, d]
    return count


@compiled
def relu(z: np.float32) -> np.float32:
    """Written so that NaN stays NaN."""
    return ZERO if z < ZERO else z
