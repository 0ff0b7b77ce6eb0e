"""Fused loops for the few places where torch would write and reread large tensors.

Each module is imported where it is first needed, as numba and Triton are slow to load.
"""

import os


def wanted() -> bool:
    """KGC_PLAIN=1 leaves all the work to torch's own operations, to check or time the rest."""
    return os.environ.get("KGC_PLAIN", "0") in ("", "0")
