"""KGC Explorer: train knowledge graph completion models, rank them honestly, look inside."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgc_core.api import (
        Run,
        compare,
        delete_dataset,
        empty_trash,
        import_dataset,
        load_dataset,
        load_run,
        open_run,
        preview_import,
        restore,
        resume,
        runs_table,
        train,
        train_on_all_facts,
    )
    from kgc_core.data.dataset import Dataset
    from kgc_core.errors import KgcError

__version__ = "0.2.0"
__all__ = [
    "Dataset",
    "KgcError",
    "Run",
    "compare",
    "delete_dataset",
    "empty_trash",
    "import_dataset",
    "load_dataset",
    "load_run",
    "open_run",
    "preview_import",
    "restore",
    "resume",
    "runs_table",
    "train",
    "train_on_all_facts",
]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the queue and `kgc --help` start without torch."""
    if name in __all__:
        return getattr(import_module("kgc_core.api"), name)
    raise AttributeError(f"module 'kgc_core' has no attribute {name!r}")
