"""How a loop over arrays becomes machine code that takes CPU tensors and uses torch's threads."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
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
_POOL_LOCK = Lock()
_IMPORTING_PID = os.getpid()


@cache
def _source_checksum(package: Path) -> int:
    """Return a checksum of the code that a package's loops can call."""
    paths = sorted({*Path(__file__).parent.glob("*.py"), *package.glob("*.py")})
    return crc32(b"".join(path.read_bytes() for path in paths))


def compiled(loop: Loop, any_order: bool = False, threaded: bool = False) -> Loop:
    """Return the loop as a numba function, which is compiled on first use and cached on disk.

    `any_order` lets the compiler regroup sums. No result depends on the number of threads.
    """
    fastmath = {"contract", "reassoc", "nsz"} if any_order else {"contract"}
    # numba's cache goes by name, and would miss both the threads and a change to what is called.
    renamed = FunctionType(loop.__code__, loop.__globals__)
    variant = "threaded" if threaded else "serial"
    renamed.__qualname__ = (
        f"{loop.__qualname__}_{variant}_{_source_checksum(Path(loop.__code__.co_filename).parent)}"
    )
    jit = numba.njit(parallel=threaded, nogil=True, error_model="numpy", fastmath=fastmath)
    code = jit(renamed)
    with suppress(RuntimeError):  # nowhere to write, so each process compiles for itself
        code.enable_caching()
    return cast(Loop, code)


def _use_torch_thread_count() -> None:
    """Give numba as many threads as torch has."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    if torch.get_num_threads() != threads:  # starting numba's pool resets OpenMP's
        torch.set_num_threads(threads)


def kernel(any_order: bool = False, threaded: bool = False) -> Callable[[Kernel], Kernel]:
    """Return a decorator that compiles a loop over arrays, to be called with CPU tensors."""

    def wrap(loop: Kernel) -> Kernel:
        serial = compiled(loop, any_order)
        parallel = compiled(loop, any_order, threaded=True) if threaded else None

        def call(*arguments: Any) -> None:
            arrays = [a.detach().numpy() if torch.is_tensor(a) else a for a in arguments]
            if parallel is None or os.getpid() != _IMPORTING_PID:  # OpenMP does not survive a fork
                serial(*arrays)
                return
            with _POOL_LOCK:
                choose_numba_threading()
                _use_torch_thread_count()
                parallel(*arrays)

        return call

    return wrap


@compiled
def tile_count(length: int, tile: int) -> int:
    """Return how many tiles cover so many items."""
    return (length + tile - 1) // tile


@compiled
def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector load straddles two."""
    buffer = np.zeros(rows * columns + 16, np.float32)
    skip = (64 - np.int64(buffer.ctypes.data) % 64) // 4
    return buffer[skip : skip + rows * columns].reshape(rows, columns)


@compiled
def load_tile(vectors: np.ndarray, first: int, tile: np.ndarray) -> int:
    """Copy vectors (N, k), from `first` on, into a tile's columns, and return how many."""
    count = min(tile.shape[1], len(vectors) - first)
    part = vectors[first : first + count]
    for d in range(vectors.shape[1]):
        for column in range(count):
            tile[d, column] = part[column, d]
    return count


@compiled
def relu(z: np.float32) -> np.float32:
    """Return max(z, 0), keeping NaN as NaN."""
    return ZERO if z < ZERO else z
