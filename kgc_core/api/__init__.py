"""The public functions, and `Run`. The command line and the app call these too."""

from kgc_core.api.datasets import delete_dataset, import_dataset, load_dataset, preview_import
from kgc_core.api.runs import Run, compare, empty_trash, load_run, open_run, restore, runs_table
from kgc_core.api.sweeps import Sweep, load_sweep, sweeps_table
from kgc_core.api.training import create_run, finish, resume, train, train_on_all_facts
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError
from kgc_core.training.conformance import check_model

__all__ = [
    "Dataset",
    "KgcError",
    "Run",
    "Sweep",
    "check_model",
    "compare",
    "create_run",
    "delete_dataset",
    "empty_trash",
    "finish",
    "import_dataset",
    "load_dataset",
    "load_run",
    "load_sweep",
    "open_run",
    "preview_import",
    "restore",
    "resume",
    "runs_table",
    "sweeps_table",
    "train",
    "train_on_all_facts",
]
