"""Fetching pinned files once, and never using one that fails its checksum."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pooch
import requests

from kgc_core import access
from kgc_core.errors import KgcError
from kgc_core.files import datasets_dir

OnProgress = Callable[[str, int, int], None]  # file name, bytes so far, bytes in all

pooch.get_logger().setLevel("WARNING")


@dataclass(frozen=True)
class RemoteFile:
    """A file's place in the datasets folder, its URL, and its SHA-256 or else its git blob id."""

    name: str
    url: str
    checksum: str

    @property
    def path(self) -> Path:
        return (_mirror() or datasets_dir()) / self.name

    def matches(self, content: bytes) -> bool:
        blob_id = hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False)
        return self.checksum in (hashlib.sha256(content).hexdigest(), blob_id.hexdigest())

    def is_whole(self) -> bool:
        return self.path.is_file() and self.matches(self.path.read_bytes())


class _Bar:
    """What pooch expects of a progress bar."""

    def __init__(self, name: str, on_progress: OnProgress) -> None:
        self.name, self.on_progress, self.done, self.total = name, on_progress, 0, 0

    def update(self, size: int) -> None:
        # A server that compresses announces fewer bytes than arrive.
        self.done += size
        self.on_progress(self.name, self.done, max(self.total, self.done))

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """Nothing to release."""


def _mirror() -> Path | None:
    folder = os.environ.get("KGC_DATA_MIRROR")
    return Path(folder).expanduser().resolve() if folder else None


def fetch(files: Sequence[RemoteFile], on_progress: OnProgress | None = None) -> list[Path]:
    """The files' paths, after downloading those that are missing or damaged."""
    wanted = [file for file in files if not file.is_whole()]
    for place, file in enumerate(wanted):
        by_hand = f"put {' and '.join(f.url for f in wanted[place:])} in {file.path.parent}"
        if _mirror():
            raise KgcError(f"KGC_DATA_MIRROR has no sound copy of {file.name}: {by_hand}.")
        access.require_writable(f"download {file.name}")
        try:
            _download(file, on_progress)
        except requests.RequestException as error:
            bad_copy = ", and the copy here fails its checksum" * file.path.exists()
            message = f"Could not download {file.name}{bad_copy}: retry when online, or {by_hand}."
            raise KgcError(message) from error
        except _ChecksumError:
            message = f"The download of {file.name} fails its checksum: try again, or {by_hand}."
            raise KgcError(message) from None
    return [file.path for file in files]


class _ChecksumError(Exception):
    pass


def _download(file: RemoteFile, on_progress: OnProgress | None) -> None:
    """pooch writes to a draft, and puts it in place only if this raises nothing."""

    def checked(url: str, draft: str, registry: object) -> None:
        bar = _Bar(file.name, on_progress) if on_progress else True
        pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16)(url, draft, registry)
        if not file.matches(Path(draft).read_bytes()):
            raise _ChecksumError

    fresh = pooch.retrieve(file.url, None, f"{file.path.name}.new", file.path.parent, None, checked)
    Path(fresh).replace(file.path)
