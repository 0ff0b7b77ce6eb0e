"""Adding and deleting imported datasets, so that the data under a run never changes."""

from contextlib import suppress
from dataclasses import replace
from datetime import date
from itertools import count
from threading import Condition

from cachetools import LRUCache, cached

from kgc_core import access
from kgc_core.data import catalogue, stored, validation
from kgc_core.data.dataset import SPLITS, Dataset
from kgc_core.data.rdf_types import without_held_out_types
from kgc_core.errors import KgcError, lookup
from kgc_core.runs import store, trash
from kgc_core.runs.folder import RunFolder

LONGEST_NAME = 50  # leaves room for the names of its runs
DATASETS_CACHED = 5


@cached(
    LRUCache(DATASETS_CACHED),
    key=lambda name: (name, catalogue.sources().get(name)),
    condition=Condition(),
)
def shared_dataset(name: str) -> Dataset:
    """Return the one copy of a dataset that all runs and tabs share, so nothing may change it."""
    return catalogue.load_dataset(name)


def check_name(name: str) -> None:
    """Refuse a name that an imported dataset cannot have."""
    store.check_name(name, "dataset", LONGEST_NAME)
    if name.casefold() in catalogue.SOURCES:
        raise KgcError(f"{name!r} is a built-in dataset: choose another name.")


def store_dataset(data: Dataset, about: str, renumber: bool = False) -> Dataset:
    """Store the dataset and return it, or return the very same one if that is there.

    Other data under its name stay. That is an error, unless `renumber` allows a numbered name.
    """
    access.require_writable("import a dataset")
    with stored.naming_lock():
        taken = {name.casefold(): name for name in catalogue.sources()}
        for number in count(1):
            name = data.name if number == 1 else f"{data.name[: LONGEST_NAME - 4]}-{number}"
            if name.casefold() not in taken:
                named = replace(data, name=name)
                stored.add(named, about)
                return named
            if name.casefold() not in catalogue.SOURCES:
                with suppress(KgcError):
                    other = catalogue.load_dataset(name)
                    if stored.same_content(other, data):
                        return other
            if not renumber:
                break
    raise KgcError(
        f"There is already a dataset called {taken[data.name.casefold()]!r}, with other facts, "
        "names or split. It stays as it is: choose another name."
    )


def adopt(data: Dataset) -> Dataset:
    """Return the stored dataset that equals one from the caller, checking and storing a new one.

    Runs and workers find their dataset by name, so one that is not stored is of no use to them.
    """
    store.check_name(data.name, "dataset", LONGEST_NAME)
    known = {name.casefold(): name for name in catalogue.sources()}
    source = catalogue.sources().get(known.get(data.name.casefold(), ""))
    other = shared_dataset(known[data.name.casefold()]) if source and source.ready else None
    if other and _is_copy_of(data, other):
        return other
    data = without_held_out_types(validation.as_text(data))
    if other and _is_part_of(data, other):
        return other
    validation.check_id_format(data)
    validation.check_splits(data, f"Remove the repeats, or let {validation.IMPORT_CALL} do so.")
    if source:
        raise KgcError(
            f"There is already a dataset called {data.name!r}, with other facts, names or split: "
            "give yours another name, as with dataclasses.replace(data, name=...)."
        )
    return store_dataset(data, f"Built in Python on {date.today()}.")


def _is_copy_of(data: Dataset, other: Dataset) -> bool:
    """Return whether both are the same row for row, which is quicker to tell than their facts."""
    same_rows = all(getattr(other, split).equals(getattr(data, split)) for split in SPLITS)
    return same_rows and all(
        getattr(other, part) == getattr(data, part) for part in stored.MAPPINGS
    )


def _is_part_of(data: Dataset, other: Dataset) -> bool:
    """Return whether the other has the same splits, and all the names and types of this one."""
    return data.fingerprint == other.fingerprint and all(
        getattr(data, part).items() <= getattr(other, part).items() for part in stored.MAPPINGS
    )


def runs_on(name: str) -> list[str]:
    """Return the names of the runs that need a dataset, those in the trash included."""
    names = []
    labels = {folder: folder.name for folder in store.all_folders()}
    for path in trash.everything():
        labels[RunFolder(path)] = f"{trash.former_name(path)} (in the trash)"
    for folder, label in labels.items():
        with suppress(KgcError):
            if folder.record().dataset.casefold() == name.casefold():
                names.append(label)
    return names


def delete(name: str) -> str:
    """Remove an imported dataset for good, if no run needs it, and return its name."""
    access.require_writable("delete a dataset")
    with stored.naming_lock():
        name = lookup("dataset", name, catalogue.sources())
        if name in catalogue.SOURCES:
            raise KgcError(f"{name} is built in, and cannot be deleted.")
        if users := runs_on(name):
            raise KgcError(
                f"The dataset {name!r} is needed by {', '.join(users)}: "
                "first remove those runs, with kgc delete RUN and then kgc empty-trash."
            )
        stored.remove(stored.imported_dir() / name)
    return name
