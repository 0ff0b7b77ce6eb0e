"""KGC Explorer: train knowledge graph completion models, rank them honestly, look inside."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kgc_core.api import (
        Run,
        Sweep,
        add_run,
        check_model,
        compare,
        delete_dataset,
        empty_trash,
        import_dataset,
        load_dataset,
        load_run,
        load_sweep,
        open_run,
        preview_import,
        restore,
        resume,
        runs_table,
        sweeps_table,
        train,
        train_on_all_facts,
    )
    from kgc_core.api.sweeping import sweep, tune
    from kgc_core.data.dataset import Dataset
    from kgc_core.errors import KgcError
    from kgc_core.papers.reproduce import reproduce

__version__ = "0.6.0"
__all__ = [
    "Dataset",
    "KgcError",
    "Run",
    "Sweep",
    "add_run",
    "check_model",
    "compare",
    "delete_dataset",
    "empty_trash",
    "import_dataset",
    "load_dataset",
    "load_run",
    "load_sweep",
    "open_run",
    "preview_import",
    "reproduce",
    "restore",
    "resume",
    "runs_table",
    "sweep",
    "sweeps_table",
    "train",
    "train_on_all_facts",
    "tune",
]
_MODULES = {"sweep": "api.sweeping", "tune": "api.sweeping", "reproduce": "papers.reproduce"}


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the queue and `kgc --help` start without torch."""
    if name in __all__:
        module = _MODULES.get(name, "api")
        return getattr(import_module(f"kgc_core.{module}"), name)
    raise AttributeError(f"module 'kgc_core' has no attribute {name!r}")
