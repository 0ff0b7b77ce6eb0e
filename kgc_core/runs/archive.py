"""A run as one zip, with its dataset if that was imported. Opening one runs none of its content."""

import re
import uuid
import zipfile
import zlib
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from pathlib import Path

import pandas as pd
import torch

from kgc_core import access, files
from kgc_core.data import catalogue, stored
from kgc_core.data.dataset import Dataset
from kgc_core.data.importing.frames import read_parquet
from kgc_core.data.importing.reading import MAX_BYTES, check_limit
from kgc_core.errors import KgcError
from kgc_core.models import MODELS
from kgc_core.runs import datasets, store, weights
from kgc_core.runs.counts import as_parquet, read_counts
from kgc_core.runs.folder import COUNTS, PROFILES, RECORD, STATUS, WEIGHTS, RunFolder
from kgc_core.training.estimate import check_memory, count_parameters
from kgc_core.training.presets import PRESETS

_RUN_FILES = (RECORD, STATUS, WEIGHTS, COUNTS, PROFILES)
_MEMBERS = {*(f"run/{f}" for f in _RUN_FILES), *(f"dataset/{f}" for f in stored.FILES)}
_MAX_JSON_BYTES = 50 * 10**6
_CONTROLS = "[\x00-\x09\x0b-\x1f\x7f-\x9f]"


def pack(folder: RunFolder) -> bytes:
    """The log stays behind, since it may name paths on this computer."""
    if (status := folder.state().status) != "done":
        raise KgcError(f"The run {folder.name!r} is not done ({status}), so it cannot be packed.")
    paths = {f"run/{file}": folder.path / file for file in _RUN_FILES}
    if (dataset := folder.record().dataset) not in catalogue.SOURCES:
        data = catalogue.load_dataset(dataset)
        weights.check_data(folder, weights.data_seen(folder, data))
        paths |= {f"dataset/{f}": stored.imported_dir() / data.name / f for f in stored.FILES}
    with zipfile.ZipFile(content := BytesIO(), "w") as archive:
        archive.comment = folder.name.encode()
        for member, path in paths.items():
            if member == f"run/{COUNTS}" and folder.shipped:  # whole, for any later version
                archive.writestr(zipfile.ZipInfo(member), as_parquet(read_counts(folder)))
            elif path.exists():
                archive.writestr(zipfile.ZipInfo(member), files.read_bytes(path))
    return content.getvalue()


def _extract(name: str, archive: zipfile.ZipFile, scratch: Path) -> None:
    """Only files of known names are written, so none can land elsewhere."""
    members = [member for member in archive.infolist() if member.filename in _MEMBERS]
    if f"run/{RECORD}" not in archive.namelist():
        raise KgcError(f"{name} is not a run that kgc export packed.")
    check_limit(name, sum(member.file_size for member in members), 2 * MAX_BYTES, "bytes")
    for member in members:
        if member.filename.endswith(".json"):
            check_limit(member.filename, member.file_size, _MAX_JSON_BYTES, "bytes")
        path = Path(archive.extract(member, scratch))
        if path.suffix == ".parquet":
            cells = read_parquet(f"{member.filename} in {name}", path.read_bytes()).cells
            if any(cells[column].str.contains(f"{_CONTROLS}|\n").any() for column in cells):
                raise KgcError(f"{name} has names with control characters.")


def _dataset(name: str, scratch: Path) -> Dataset:
    if (scratch / "dataset").exists():
        store.check_name(name, "dataset", datasets.LONGEST_NAME)
        data = stored.read_dataset(scratch / "dataset")
        return replace(data, name=name, report=re.sub(_CONTROLS, " ", data.report))
    if name not in catalogue.SOURCES:
        raise KgcError(f"The zip lacks its dataset, {name!r}.")
    if not catalogue.SOURCES[name].ready:
        raise KgcError(f"The run is on {name}. Download that first, as with: kgc stats {name}")
    return catalogue.load_dataset(name)


def _check(folder: RunFolder, data: Dataset) -> None:
    """Everything that the app will rely on, before any of it is kept. No plug-in is loaded."""
    record, state = folder.record(), folder.stored_state()
    with folder.reading(RECORD):
        datetime.fromisoformat(record.created)
        PRESETS.index(record.preset)
        if not re.fullmatch(r"[\w.:-]{1,200}", record.model):
            raise ValueError("no model's name")
    seen = weights.data_seen(folder, data)
    weights.check_data(folder, seen)
    if state.status != "done":
        raise KgcError("The run in the zip is not done.")
    if state.mrr is not None or len(seen.test):
        with folder.reading(COUNTS) as path:
            pd.read_parquet(path, page_checksum_verification=True)
    if record.model.casefold() not in MODELS:
        return
    recipe = weights.recipe_of(folder)
    if folder.has_weights:
        if 2 * count_parameters(seen, recipe) > (folder.path / WEIGHTS).stat().st_size:
            raise KgcError("The run in the zip is damaged: its weights do not fit its settings.")
        check_memory(seen, recipe, torch.device("cpu"))
        weights.load_model(folder, seen, torch.device("cpu"))


def unpack(label: str, source: Path | BytesIO, name: str | None) -> RunFolder:
    """Add the run to the user's own. It replaces nothing: a name that is taken gets a number."""
    access.require_writable("add a run")
    with store.scratch() as scratch:
        try:
            with zipfile.ZipFile(source) as archive:
                _extract(label, archive, scratch)
                own_name = archive.comment.decode("ascii", "replace")
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise KgcError(f"{label} is no zip, or is damaged.") from error
        folder = RunFolder(scratch / "run")
        record = folder.record()
        data = _dataset(record.dataset, scratch)
        _check(folder, data)
        store.check_name(wanted := name or own_name or store.usual_name(data.name, record.model))
        with store.naming():
            if name not in (None, free := store.free_name(wanted)):
                raise KgcError(f"There is already a run called {name!r}: choose another name.")
            if (scratch / "dataset").exists():
                data = datasets.keep(data, "Came with a run from someone else.", renumber=True)
            changes = {"id": uuid.uuid4().hex, "dataset": data.name, "received": True}
            files.write_json(folder.path / RECORD, record.model_copy(update=changes).model_dump())
            folder.update(device="auto", error=None, phase="", warm_start=None, split="test")
            return store.move_in(folder.path, free)
