"""Fused loops for the few operations in which torch would write and reread large tensors.

Modules that need numba or Triton, which are slow to load, are imported where they are first used.
"""

import os
import sys


def fast_paths_enabled() -> bool:
    """Return whether fast paths are on. KGC_PLAIN=1 leaves all work to torch's own operations."""
    return os.environ.get("KGC_PLAIN", "0") in ("", "0")


def choose_numba_threading() -> None:
    """On macOS, make numba use its own thread pool, unless the user has chosen another.

    Its OpenMP can be a second one beside torch's, and the two crash together. Call this before
    anything starts numba's threads: a threaded kernel, or the import of UMAP.
    """
    if sys.platform != "darwin" or "NUMBA_THREADING_LAYER" in os.environ:
        return
    os.environ["NUMBA_THREADING_LAYER"] = "workqueue"
    if "numba" in sys.modules:  # it read the environment when it was imported
        sys.modules["numba"].config.reload_config()
