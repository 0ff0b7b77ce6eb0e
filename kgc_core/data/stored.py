"""Imported datasets on disk. One is written whole or not at all, and never changes."""

import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import pandas as pd
import pyarrow as pa
from filelock import FileLock
from pydantic import BaseModel

from kgc_core import files
from kgc_core.data.dataset import COLUMNS, SPLITS, Dataset
from kgc_core.data.rdf_types import without_held_out_types
from kgc_core.errors import KgcError

FORMAT = 1
CARD = "dataset.json"
#: The one mapping whose file is there only if it has entries.
DESCRIPTIONS = "entity_descriptions"
MAPPINGS = ("entity_names", "relation_names", "entity_types", DESCRIPTIONS)
FILES = (CARD, *(f"{part}.parquet" for part in (*SPLITS, *MAPPINGS)))


class Card(BaseModel):
    """dataset.json. `id` tells a dataset from an earlier one of the same name."""

    format: int = FORMAT
    id: str
    created: str
    about: str
    report: str


def imported_dir() -> Path:
    return files.datasets_dir() / "imported"


def folders() -> list[Path]:
    """Return the folders of all imported datasets, by name."""
    return sorted(path.parent for path in imported_dir().glob(f"[!.]*/{CARD}"))


def naming_lock() -> FileLock:
    """Return the lock to hold from checking a name until its folder is added or removed."""
    return FileLock(imported_dir() / ".lock")


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    """Turn a failure to read a dataset's file into a KgcError."""
    try:
        yield path
    except PermissionError as error:
        raise KgcError(
            f"The dataset {path.parent.name!r} cannot be read: permission denied."
        ) from error
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise KgcError(
            f"The dataset {path.parent.name!r} is damaged: {path.name} cannot be read."
        ) from error


def read_card(folder: Path) -> Card:
    """Read a dataset's card, refusing one of a newer format."""
    with _reading(folder / CARD) as path:
        card = Card.model_validate_json(files.read_bytes(path))
    if card.format > FORMAT:
        raise KgcError(f"The dataset {folder.name!r} needs a newer KGC Explorer: please upgrade.")
    return card


def _read_table(folder: Path, part: str, columns: list[str]) -> pd.DataFrame:
    with _reading(folder / f"{part}.parquet") as path:
        content = BytesIO(files.read_bytes(path))
        table = pd.read_parquet(content, columns=columns, page_checksum_verification=True)
        if table.isna().any(axis=None):
            raise ValueError(part)
        return table.astype("str").reset_index(drop=True)


def _read_mapping(folder: Path, part: str) -> dict[str, str]:
    if part == DESCRIPTIONS and not (folder / f"{part}.parquet").exists():
        return {}
    table = _read_table(folder, part, ["id", "text"])
    return dict(zip(table["id"].tolist(), table["text"].tolist(), strict=True))


def read_dataset(folder: Path) -> Dataset:
    card = read_card(folder)
    train, valid, test = (_read_table(folder, split, COLUMNS) for split in SPLITS)
    mappings = {part: _read_mapping(folder, part) for part in MAPPINGS}
    data = Dataset(folder.name, train, valid, test, report=card.report, **mappings)
    return without_held_out_types(data)  # the files may hold them


def _mapping_table(mapping: Mapping[str, str]) -> pd.DataFrame:
    return pd.DataFrame({"id": list(mapping), "text": list(mapping.values())}, dtype="str")


def _write(folder: Path, data: Dataset, about: str) -> None:
    tables = {split: getattr(data, split)[COLUMNS] for split in SPLITS}
    tables |= {part: _mapping_table(getattr(data, part)) for part in MAPPINGS}
    if not data.entity_descriptions:
        del tables[DESCRIPTIONS]
    for part, table in tables.items():
        content = table.to_parquet(index=False, compression="zstd", write_page_checksum=True)
        files.replace_file(folder / f"{part}.parquet", content)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    card = Card(id=uuid.uuid4().hex, created=created, about=about, report=data.report)
    files.write_json(folder / CARD, card.model_dump())


def same_content(one: Dataset, other: Dataset) -> bool:
    """Return whether two datasets have the same splits, names, types and descriptions."""
    same_names = all(getattr(one, part) == getattr(other, part) for part in MAPPINGS)
    return same_names and one.fingerprint == other.fingerprint


def add(data: Dataset, about: str) -> None:
    """Store a dataset under its name, which the caller has checked, holding `naming_lock`."""
    for abandoned in imported_dir().glob(".draft-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    draft = imported_dir() / f".draft-{uuid.uuid4().hex}"
    try:
        draft.mkdir()
        _write(draft, data, about)
        files.rename(draft, imported_dir() / data.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove(folder: Path) -> None:
    """Delete a dataset. It is renamed first, so that none is ever seen half deleted."""
    draft = imported_dir() / f".draft-{uuid.uuid4().hex}"
    files.rename(folder, draft)
    with suppress(OSError):
        shutil.rmtree(draft)
