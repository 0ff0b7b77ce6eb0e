"""Fetching pinned files once, and never using one that fails its checksum.

pooch and requests are slow to load, so they are imported only when there is something to download.
"""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kgc_core import access
from kgc_core.errors import KgcError
from kgc_core.files import datasets_dir, read_bytes, replace
from kgc_core.locks import temporary_folder

OnProgress = Callable[[str, int, int], None]  # file name, bytes so far, bytes in all

RETRIES = 2
TIMEOUT_SECONDS, OPTIONAL_TIMEOUT_SECONDS = 30, 5


@dataclass(frozen=True)
class RemoteFile:
    """A file's path in the datasets folder, its URL, and its SHA-256 or else its git blob id."""

    name: str
    url: str
    checksum: str

    @property
    def path(self) -> Path:
        return (_mirror() or datasets_dir()) / self.name

    def matches(self, content: bytes) -> bool:
        """Return whether the content has this file's checksum."""
        blob_id = hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False)
        return self.checksum in (hashlib.sha256(content).hexdigest(), blob_id.hexdigest())

    def is_intact(self) -> bool:
        """Return whether the file is on disk, with the right checksum."""
        return self.path.is_file() and self.matches(read_bytes(self.path))


class _ProgressBar:
    """What pooch expects of a progress bar."""

    def __init__(self, name: str, on_progress: OnProgress) -> None:
        self.name = name
        self.on_progress = on_progress
        self.done = 0
        self.total = 0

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
    """Return the files' paths, after downloading those that are missing or damaged."""
    wanted = [file for file in files if not file.is_intact()]
    for index, file in enumerate(wanted):
        by_hand = f"put {' and '.join(f.url for f in wanted[index:])} in {file.path.parent}"
        if _mirror():
            raise KgcError(f"KGC_DATA_MIRROR has no sound copy of {file.name}: {by_hand}.")
        access.require_writable(f"download {file.name}")
        import requests  # noqa: PLC0415

        try:
            _download(file, on_progress, RETRIES, TIMEOUT_SECONDS)
        except requests.RequestException as error:
            bad_copy = ", and the copy here fails its checksum" if file.path.exists() else ""
            message = f"Could not download {file.name}{bad_copy}: retry when online, or {by_hand}."
            raise KgcError(message) from error
        except _ChecksumError:
            message = f"The download of {file.name} fails its checksum: try again, or {by_hand}."
            raise KgcError(message) from None
    return [file.path for file in files]


def fetch_optional(file: RemoteFile, on_progress: OnProgress | None = None) -> Path | None:
    """Return the path of an optional file of names, or None if it cannot be had now.

    It is tried whenever its dataset is loaded, so once and briefly each time.
    """
    if file.is_intact():
        return file.path
    if _mirror() or access.read_only():
        return None
    try:
        _download(file, on_progress, 0, OPTIONAL_TIMEOUT_SECONDS)
    except (OSError, _ChecksumError):  # requests' errors are OSErrors, like a read-only home's
        note = "Could not get the names, so ids stand for names this time. Or save %s as %s."
        logging.getLogger(__name__).warning(note, file.url, file.path)
        return None
    return file.path


class _ChecksumError(ValueError):
    """A download with the wrong checksum. As a ValueError, it makes pooch try again."""


@contextmanager
def _warnings_only(logger: logging.Logger) -> Iterator[None]:
    """Drop a logger's messages below WARNING while the block runs."""

    def is_warning(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    logger.addFilter(is_warning)
    try:
        yield
    finally:
        logger.removeFilter(is_warning)


def _download(
    file: RemoteFile, on_progress: OnProgress | None, retries: int, timeout: float
) -> None:
    """Download to a folder of this call's own, and move the file to its path if it is intact."""
    import pooch  # noqa: PLC0415

    def download_and_check(url: str, draft: str, registry: object) -> None:
        bar = _ProgressBar(file.name, on_progress) if on_progress else True
        downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=timeout)
        downloader(url, draft, registry)
        if not file.matches(read_bytes(Path(draft))):
            raise _ChecksumError

    name = file.path.name
    with temporary_folder(file.path.parent, ".download-") as drafts:
        source = pooch.Pooch(drafts, "", {name: None}, {name: file.url}, retry_if_failed=retries)
        with _warnings_only(pooch.get_logger()):
            draft = Path(source.fetch(name, downloader=download_and_check))
        replace(draft, file.path)
