"""The file formats of the built-in datasets. Every field stays text."""

import csv
import json
import tarfile
from io import BytesIO
from pathlib import Path

import pandas as pd

from kgc_core.data.dataset import COLUMNS, SPLITS
from kgc_core.files import read_bytes


def _read_tsv(content: bytes, columns: list[str]) -> pd.DataFrame:
    return pd.read_csv(
        BytesIO(content),
        sep="\t",
        names=columns,
        dtype=str,
        na_filter=False,
        quoting=csv.QUOTE_NONE,
    )


def read_split_files(folder: Path) -> list[pd.DataFrame]:
    """Read train.txt, valid.txt and test.txt from a folder."""
    return [_read_tsv(read_bytes(folder / f"{split}.txt"), COLUMNS) for split in SPLITS]


def read_split_archive(path: Path) -> list[pd.DataFrame]:
    """Read train.txt, valid.txt and test.txt from a tar archive, without unpacking it to disk."""
    with tarfile.open(fileobj=BytesIO(read_bytes(path))) as archive:
        members = [archive.extractfile(f"{split}.txt") for split in SPLITS]
        return [_read_tsv(member.read(), COLUMNS) for member in members if member]


def read_pairs(path: Path) -> dict[str, str]:
    """Read lines of an id, a tab and a text."""
    table = _read_tsv(read_bytes(path), ["id", "text"])
    return dict(zip(table["id"], table["text"], strict=True))


def read_labels(path: Path) -> dict[str, str]:
    """Read each id's label from CoDEx's JSON, which has an object for each id."""
    return {key: about["label"] or key for key, about in json.loads(read_bytes(path)).items()}
