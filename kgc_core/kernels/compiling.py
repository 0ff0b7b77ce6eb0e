"""How a loop over arrays becomes machine code that takes CPU tensors and uses torch's threads."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
import torch

Kernel = Callable[..., None]
Loop = TypeVar("Loop", bound=Callable[..., Any])

ZERO = np.float32(0)
prange: Callable[[int], range] = numba.prange

# numba's portable thread pool takes one caller at a time, and the app has a thread for each tab.
_POOL = Lock()
_SOURCES = crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def compiled(loop: Loop, any_order: bool = False, threaded: bool = False) -> Loop:
    """`any_order` lets the compiler regroup sums. No result depends on the number of threads."""
    liberties = {"contract", "reassoc", "nsz"} if any_order else {"contract"}
    loop.__qualname__ += f"_{_SOURCES}"  # numba's cache would miss a change to what the loop calls
    code = numba.njit(parallel=threaded, nogil=True, error_model="numpy", fastmath=liberties)(loop)
    with suppress(RuntimeError):  # nowhere to write, so each process compiles for itself
        code.enable_caching()
    return cast(Loop, code)


def kernel(any_order: bool = False, threaded: bool = False) -> Callable[[Kernel], Kernel]:
    """A compiled loop that is called from Python."""

    def wrap(loop: Kernel) -> Kernel:
        code = compiled(loop, any_order, threaded)

        def call(*arguments: Any) -> None:
            code(*(a.detach().numpy() if torch.is_tensor(a) else a for a in arguments))

        def call_with_threads(*arguments: Any) -> None:
            with _POOL:
                threads = torch.get_num_threads()
                numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
                if torch.get_num_threads() != threads:  # starting numba's pool resets OpenMP's
                    torch.set_num_threads(threads)
                call(*arguments)

        return call_with_threads if threaded else call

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
