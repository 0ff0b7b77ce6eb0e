"""Fused loops for the few places where torch would write and reread large tensors.

Modules that need numba or Triton, which are slow to load, are imported where they are first used.
"""

import os
import sys

# On macOS, numba's OpenMP can be a second one beside torch's, and the two crash together. This is
# set here, before numba is loaded, so that it holds for UMAP too.
if sys.platform == "darwin":
    os.environ.setdefault("NUMBA_THREADING_LAYER", "workqueue")


def wanted() -> bool:
    """KGC_PLAIN=1 leaves all the work to torch's own operations, to check or time the rest."""
    return os.environ.get("KGC_PLAIN", "0") in ("", "0")
