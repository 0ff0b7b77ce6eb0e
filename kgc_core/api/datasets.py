"""Loading datasets, and bringing one's own."""

from dataclasses import replace
from datetime import date
from typing import Any

from kgc_core import access
from kgc_core.data import catalogue
from kgc_core.data.dataset import Dataset
from kgc_core.errors import plain_errors
from kgc_core.importing.assemble import Imported
from kgc_core.importing.reading import ImportOptions
from kgc_core.importing.sources import read_facts
from kgc_core.runs import datasets


@plain_errors()
def load_dataset(name: str) -> Dataset:
    """Return the dataset of this name. A built-in one is downloaded on first use."""
    return catalogue.load_dataset(name)


@plain_errors()
def stored_dataset(dataset: Dataset | str) -> Dataset:
    """Return the dataset of that name, or the stored copy of a `Dataset`, which is checked."""
    return datasets.adopt(dataset) if isinstance(dataset, Dataset) else load_dataset(dataset)


@plain_errors()
def preview_import(source: Any, *, names: Any = None, **options: Any) -> Imported:
    """Return what `import_dataset` would read, as `.data` and `.report`, and store nothing."""
    return read_facts(source, "preview", ImportOptions.of(options), names)


@plain_errors()
def import_dataset(source: Any, name: str, *, names: Any = None, **options: Any) -> Dataset:
    """Store facts as a dataset, whose `report` accounts for every row.

    The source is a file, a folder, a DataFrame, a list of triples, a networkx graph, a list of
    those, or DataFrames under "train", "valid" and "test". `names` is a table of ids with names
    or types. The options are the flags of `kgc import`, such as `columns` and `relation`.
    """
    access.require_writable("import a dataset")
    datasets.check_name(name)
    return store_import(preview_import(source, names=names, **options), name)


@plain_errors()
def store_import(imported: Imported, name: str) -> Dataset:
    """Store the result of `preview_import` under this name, and return the dataset."""
    datasets.check_name(name)
    about = f"Imported on {date.today()} from {imported.report.source}."
    return datasets.store_dataset(replace(imported.data, name=name), about)


@plain_errors()
def delete_dataset(name: str) -> None:
    """Remove an imported dataset for good. One that a run needs is refused."""
    datasets.delete(name)
