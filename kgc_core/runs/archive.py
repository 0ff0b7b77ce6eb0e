"""A run as one zip, with its dataset if that was imported. Opening one runs none of its content."""

import re
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import torch

from kgc_core import access, files
from kgc_core.data import catalogue, stored, validation
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, lookup
from kgc_core.importing.frames import read_parquet
from kgc_core.importing.reading import MAX_BYTES, check_limit
from kgc_core.methods.estimate import check_memory
from kgc_core.runs import datasets, integrity, store
from kgc_core.runs.counts import as_parquet, read_counts
from kgc_core.runs.folder import COUNTS, OTHER_WEIGHTS, PROFILES, RECORD, STATUS, WEIGHTS, RunFolder

_RUN_FILES = (RECORD, STATUS, WEIGHTS, OTHER_WEIGHTS, COUNTS, PROFILES)
_MEMBERS = {f"run/{file}" for file in _RUN_FILES} | {f"dataset/{file}" for file in stored.FILES}
_MAX_JSON_BYTES = 50 * 10**6


def _check_before_packing(folder: RunFolder) -> None:
    """Refuse a run that its recipient would. A built-in dataset is not downloaded for this."""
    status = folder.state().status
    dataset = folder.record().dataset
    if status != "done":
        raise KgcError(f"The run {folder.name!r} is not done ({status}), so it cannot be packed.")
    integrity.check_files(folder)
    if dataset not in catalogue.SOURCES or catalogue.SOURCES[dataset].ready:
        data = folder.record().recipe.view(catalogue.load_dataset(dataset))
        integrity.check_on_dataset(folder, data)


def pack(folder: RunFolder) -> bytes:
    """Return the run as a zip, without its log, which may name paths on this computer."""
    _check_before_packing(folder)
    paths = {f"run/{file}": folder.path / file for file in _RUN_FILES}
    dataset = folder.record().dataset
    if dataset not in catalogue.SOURCES:
        source = stored.imported_dir() / lookup("dataset", dataset, catalogue.sources())
        paths |= {f"dataset/{file}": source / file for file in stored.FILES}
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.comment = folder.name.encode()
        for member, path in paths.items():
            entry = zipfile.ZipInfo(member)  # with no date, so that one run always gives one zip
            if member == f"run/{COUNTS}" and folder.shipped:  # whole, for any later version
                archive.writestr(entry, as_parquet(read_counts(folder)))
            elif path.exists():
                archive.writestr(entry, files.read_bytes(path))
    return content.getvalue()


def _extract(name: str, archive: zipfile.ZipFile, scratch: Path) -> None:
    """Write the zip's files of known names to the scratch folder. None can land elsewhere."""
    members = [member for member in archive.infolist() if member.filename in _MEMBERS]
    if f"run/{RECORD}" not in archive.namelist():
        raise KgcError(f"{name} is not a run that kgc export packed.")
    check_limit(name, sum(member.file_size for member in members), 2 * MAX_BYTES, "bytes")
    for member in members:
        if member.filename.endswith(".json"):
            check_limit(member.filename, member.file_size, _MAX_JSON_BYTES, "bytes")
        path = Path(archive.extract(member, scratch))
        if path.suffix == ".parquet":
            cells = read_parquet(f"{member.filename} in {name}", files.read_bytes(path)).cells
            controls = f"{integrity.CONTROLS}|\n"
            if any(cells[column].str.contains(controls).any() for column in cells):
                raise KgcError(f"{name} has names with control characters.")


def _dataset_of_run(name: str, scratch: Path) -> Dataset:
    """Return the dataset that came in the zip, or else the built-in one of that name."""
    if (scratch / "dataset").exists():
        store.check_name(name, "dataset", datasets.LONGEST_NAME)
        data = replace(stored.read_dataset(scratch / "dataset"), name=name)
        validation.check_splits(data)
        return replace(data, report=re.sub(integrity.CONTROLS, " ", data.report))
    if name not in catalogue.SOURCES:
        raise KgcError(f"The zip lacks its dataset, {name!r}.")
    if not catalogue.SOURCES[name].ready:
        raise KgcError(f"The run is on {name}. Download that first, as with: kgc stats {name}")
    return catalogue.load_dataset(name)


def _check_received(folder: RunFolder, data: Dataset) -> None:
    """Refuse a run that fails in anything the app will rely on, before any of it is kept."""
    recipe = folder.record().recipe
    run_data = recipe.view(data)
    folder.check_data(run_data)
    if folder.stored_state().status != "done":
        raise KgcError("The run in the zip is not done.")
    integrity.check_files(folder)
    if folder.has_weights and integrity.is_built_in(folder):
        integrity.check_size(folder, run_data)
        check_memory(run_data, recipe, torch.device("cpu"))
    integrity.check_on_dataset(folder, run_data)


def _same_file(one: Path, other: Path) -> bool:
    """Return whether both have the same content, or both are missing."""
    if not (one.exists() and other.exists()):
        return one.exists() == other.exists()
    return files.read_bytes(one) == files.read_bytes(other)


def _earlier_copies(folder: RunFolder) -> Iterator[RunFolder]:
    """Yield the received runs that are this one, though perhaps under other names."""
    record = folder.record()
    state = folder.stored_state()
    for other, other_record, other_state in store.readable_runs():
        same_record = other_record.key == record.key and other_record.created == record.created
        if not (other_record.received and same_record and other_state == state):
            continue
        contents = (WEIGHTS, COUNTS, PROFILES)
        if all(_same_file(folder.path / file, other.path / file) for file in contents):
            yield other


def _under_its_name(path: Path, name: str) -> RunFolder:
    """Rename the extracted run, if it has a name, so that messages about it say which it is."""
    if not name:
        return RunFolder(path)
    store.check_name(name)
    named = path.with_name("named") / name
    named.parent.mkdir()
    files.rename(path, named)
    return RunFolder(named)


def unpack(label: str, source: Path | BytesIO, name: str | None) -> RunFolder:
    """Add the run to the user's own, and return it, or the copy that an earlier call added.

    It replaces nothing: without `name`, the sender's name gets a number if it is taken.
    """
    access.require_writable("add a run")
    with store.scratch() as scratch:
        try:
            with zipfile.ZipFile(source) as archive:
                _extract(label, archive, scratch)
                own_name = archive.comment.decode("ascii", "replace")
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise KgcError(f"{label} is no zip, or is damaged.") from error
        folder = _under_its_name(scratch / "run", name or own_name)
        record = folder.record()
        data = _dataset_of_run(record.dataset, scratch)
        _check_received(folder, data)
        folder.update(device="auto", error=None, phase="", warm_start=None, split="test")
        wanted = name or own_name or store.usual_name(data.name, record.model)
        store.check_name(wanted)
        with store.naming_lock():
            for copy in _earlier_copies(folder):
                if name is None or name.casefold() == copy.name.casefold():
                    return copy
            if name is not None:
                store.require_free(name)
            free = store.free_name(wanted)
            if (scratch / "dataset").exists():
                data = datasets.store_dataset(
                    data, "Came with a run from someone else.", renumber=True
                )
            changes = {"id": uuid.uuid4().hex, "dataset": data.name, "received": True}
            files.write_json(folder.path / RECORD, record.model_copy(update=changes).model_dump())
            return store.move_in(folder.path, free)
