"""KGC Explorer: train knowledge graph completion models, rank them honestly, look inside."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgc_core.api import (
        Run,
        compare,
        empty_trash,
        load_dataset,
        load_run,
        restore,
        resume,
        runs_table,
        train,
    )
    from kgc_core.data.dataset import Dataset
    from kgc_core.errors import KgcError

__version__ = "0.1.0"
__all__ = [
    "Dataset",
    "KgcError",
    "Run",
    "compare",
    "empty_trash",
    "load_dataset",
    "load_run",
    "restore",
    "resume",
    "runs_table",
    "train",
]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the queue and `kgc --help` start without torch."""
    if name in __all__:
        return getattr(import_module("kgc_core.api"), name)
    raise AttributeError(f"module 'kgc_core' has no attribute {name!r}")
