"""Arrays from .npy, .npz and safetensors files, or from memory. Nothing is ever unpickled.

An array in a file is mapped anew for each read, so that only the rows asked for take memory.
"""

import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.lib.npyio import NpzFile
from safetensors import SafetensorError, safe_open

from kgc_core.errors import KgcError, first_cause

_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt", ".joblib")
_DAMAGE = (ValueError, EOFError, zlib.error, zipfile.BadZipFile, SafetensorError)

#: The key of an array that came alone, and so has no name.
UNNAMED = ""


class Array(NamedTuple):
    """An array that may be larger than memory. `rows` returns a copy of those at some indices."""

    label: str
    shape: tuple[int, ...]
    rows: Callable[[np.ndarray], np.ndarray]

    def whole(self) -> np.ndarray:
        return self.rows(np.arange(self.shape[0]))

    def texts(self) -> pd.Series:
        """Return the values of an array of ids, as text."""
        if len(self.shape) != 1:
            raise KgcError(f"{self.label} must be a list of ids, but has the shape {self.shape}.")
        values = self.whole()
        if values.dtype.kind == "S":
            values = np.char.decode(values, "utf-8", "replace")
        return pd.Series(values.astype(str), dtype="str")


#: By name, a function that opens the array. One that is never opened is never looked at.
Arrays = dict[str, Callable[[], Array]]


def as_numpy(values: Any) -> np.ndarray:
    """Return a tensor, an array or nested lists as an array, which may share their memory."""
    if isinstance(values, torch.Tensor):
        tensor = values.detach().cpu()
        if tensor.is_floating_point() and tensor.element_size() < 4:  # numpy has no bfloat16
            tensor = tensor.float()
        return tensor.numpy(force=True)
    if isinstance(values, list | tuple) and values and isinstance(values[0], torch.Tensor):
        return np.stack([as_numpy(row) for row in values])
    return np.asarray(values)


def _checked(label: str, shape: tuple[int, ...], rows: Callable[[np.ndarray], Any]) -> Array:
    if not shape:
        raise KgcError(f"{label} is a single value, not an array.")
    return Array(label, tuple(shape), rows)


def _in_memory(label: str, values: Any) -> Array:
    if isinstance(values, torch.Tensor):  # it stays on its device, and in its own type
        return _checked(label, values.shape, lambda rows: as_numpy(values[torch.tensor(rows)]))
    try:
        array = as_numpy(values)
    except (ValueError, TypeError) as error:
        raise KgcError(f"{label} is no array: {first_cause(error)}.") from error
    return _checked(label, array.shape, lambda rows: array[rows])


@contextmanager
def _reading(label: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if "Python objects" in str(error):
            raise KgcError(
                f"{label} holds Python objects, which are never unpickled: save ids as "
                "np.array(ids, dtype=str), and numbers as floats."
            ) from None
        raise KgcError(f"{label} is damaged or cut short: {first_cause(error)}.") from error


def _npy(label: str, path: Path) -> Array:
    def mapped() -> np.ndarray:
        with _reading(label):
            return np.lib.format.open_memmap(path, mode="r")

    return _checked(label, mapped().shape, lambda rows: np.asarray(mapped()[rows]))


def _npz_member(label: str, path: Path, member: zipfile.ZipInfo, scratch: Path) -> Array:
    """Return one array of an .npz, copied to the scratch folder, since a zip cannot be mapped."""
    if member.file_size > shutil.disk_usage(scratch).free:
        raise KgcError(
            f"The disk has no room to unpack {label}, which takes {member.file_size / 1e9:,.1f} "
            "GB: free some space, or save it as .npy, which is read where it lies."
        )
    copy = scratch / f"{uuid.uuid4().hex}.npy"
    with _reading(label), zipfile.ZipFile(path) as archive, copy.open("wb") as target:
        shutil.copyfileobj(archive.open(member), target, 2**22)
    return _npy(label, copy)


def _safetensor(label: str, path: Path, name: str) -> Array:
    def rows(indices: np.ndarray) -> np.ndarray:
        with _reading(label), safe_open(path, "pt") as file:
            return as_numpy(file.get_tensor(name)[torch.tensor(indices)])

    with _reading(label), safe_open(path, "pt") as file:
        return _checked(label, file.get_slice(name).get_shape(), rows)


def _refuse_pickle(path: Path) -> KgcError:
    return KgcError(
        f"{path.name} is a pickle, which can run code and so is never opened: load it yourself, "
        "and save arrays with np.save, np.savez or safetensors, and tables with to_parquet."
    )


def _zipped_arrays(path: Path, scratch: Path) -> Arrays | None:
    with _reading(path.name), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
    if any(member.filename.endswith(".pkl") for member in members):  # as from torch.save
        raise _refuse_pickle(path)
    arrays: Arrays = {}
    for member in members:
        if member.filename.endswith(".npy"):
            name = member.filename.removesuffix(".npy")
            label = f"The array {name!r} of {path.name}"
            arrays[name] = cache(partial(_npz_member, label, path, member, scratch))
    return arrays or None


def file_arrays(path: Path, scratch: Path) -> Arrays | None:
    """Return the arrays in a file, or None if its content is of another kind, such as a table."""
    if not path.is_file():
        raise KgcError(f"There is no file at {path}.")
    with path.open("rb") as file:
        start = file.read(10)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        return {UNNAMED: partial(_npy, path.name, path)}
    if start.startswith(b"PK\x03\x04"):
        return _zipped_arrays(path, scratch)
    if start[5:9] == b"\0\0\0{":  # the length of a header in eight bytes, then its JSON
        with _reading(path.name), safe_open(path, "pt") as tensors:
            names = tensors.keys()
        return {
            name: partial(_safetensor, f"The array {name!r} of {path.name}", path, name)
            for name in names
        }
    if start.startswith(_PICKLE_STARTS) or set(path.suffixes) & set(_PICKLE_SUFFIXES):
        raise _refuse_pickle(path)
    return None


def as_path(source: Any) -> Path | None:
    """Return the path that the source is, or None if it is something in memory."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def open_arrays(source: Any, what: str, scratch: Path) -> Arrays | None:
    """Return the arrays of a file, of a mapping, or a lone one. Another kind of file gives None.

    `what` names the source in messages, and `scratch` is a folder for temporary copies.
    """
    if isinstance(source, NpzFile) and source.zip and source.zip.filename:
        source = source.zip.filename  # its own arrays would be read whole
    if path := as_path(source):
        return file_arrays(path, scratch)
    if isinstance(source, Mapping):
        return {
            str(name): partial(_in_memory, f"The array {name!r} of the {what}", values)
            for name, values in source.items()
        }
    return {UNNAMED: partial(_in_memory, f"The array of {what}", source)}


def names_of(arrays: Arrays) -> str:
    """Return the arrays' names, for a message."""
    return ", ".join(map(repr, list(arrays)[:12])) or "none"
