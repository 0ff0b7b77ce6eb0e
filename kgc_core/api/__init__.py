"""The public functions and classes. The command line and the app call these too.

Importing this loads no torch, so that listing and comparing runs is quick. What needs torch is
imported inside the function that uses it.
"""

from kgc_core.api.datasets import delete_dataset, import_dataset, load_dataset, preview_import
from kgc_core.api.outside import add_run
from kgc_core.api.run import Run
from kgc_core.api.runs import compare, empty_trash, load_run, open_run, restore, runs_table
from kgc_core.api.sweeps import Sweep, load_sweep, sweeps_table
from kgc_core.api.training import check_model, resume, train, train_on_all_facts
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError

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
    "restore",
    "resume",
    "runs_table",
    "sweeps_table",
    "train",
    "train_on_all_facts",
]
