"""The files within what a user gave: folders, archives and compression, never unpacked to disk."""

import bz2
import gzip
import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from kgc_core.errors import KgcError
from kgc_core.importing.reading import MAX_BYTES, MAX_FILES, check_limit

_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_DAMAGED = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


@dataclass(frozen=True)
class Part:
    """A file, read only when it is wanted. `chosen`: the user named this very file."""

    name: str
    read: Callable[[], bytes]
    chosen: bool = False


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        raise KgcError(f"{name} is damaged or cut short ({error}).") from error
    except RuntimeError as error:
        raise KgcError(f"{name} has a password or an unusual packing: unpack it first.") from error


def _is_litter(name: str) -> bool:
    steps = PurePosixPath(name).parts
    return any(step.startswith((".", "~$", "__MACOSX")) and step != ".." for step in steps)


def is_zip(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_archive(content: bytes) -> bool:
    """A tar, or a zip that is no office document."""
    if not is_zip(content):
        return content[257:265] in (b"ustar\x0000", b"ustar  \x00")
    try:
        names = zipfile.ZipFile(BytesIO(content)).namelist()
    except zipfile.BadZipFile:
        return True  # and opening it will say what is wrong
    return not {"[Content_Types].xml", "mimetype"} & set(names)


class Unpacker:
    """Lists parts, and counts every byte that they unpack to against one limit."""

    def __init__(self) -> None:
        self._used = 0

    def of_path(self, path: Path) -> list[Part]:
        if not path.exists():
            address = ": download it first" * str(path).startswith(("http:", "https:", "ftp:"))
            raise KgcError(f"There is no file or folder at {path}{address}.")
        if not path.is_dir():
            return self.of_bytes(path.name, self._file(path))
        found = list(islice(self._walk(path), MAX_FILES + 1))
        check_limit(str(path), len(found), MAX_FILES, "files")
        return [self._part(name, partial(self._file, path / name)) for name in sorted(found)]

    def of_bytes(self, name: str, content: bytes) -> list[Part]:
        content = self._plain(name, content)
        if is_archive(content):
            with _unpacking(name):
                if is_zip(content):
                    return self._of_zip(name, zipfile.ZipFile(BytesIO(content)))
                return self._of_tar(name, content)
        self._spend(name, len(content))
        return [Part(name, lambda: content, chosen=True)]

    @staticmethod
    def _walk(path: Path) -> Iterator[str]:
        for folder, inner, names in os.walk(path):
            inner[:] = [name for name in inner if not _is_litter(name)]
            files = [Path(folder, name) for name in names if not _is_litter(name)]
            yield from (file.relative_to(path).as_posix() for file in files if file.is_file())

    def _of_zip(self, name: str, archive: zipfile.ZipFile) -> list[Part]:
        members = [m for m in archive.infolist() if not m.is_dir() and not _is_litter(m.filename)]
        if "run/run.json" in archive.namelist():
            raise KgcError(
                f"{name} is an exported run: add it with kgc open, or in the app's next tab."
            )
        check_limit(name, len(members), MAX_FILES, "files")
        check_limit(name, sum(member.file_size for member in members), MAX_BYTES, "bytes")

        def read(member: zipfile.ZipInfo) -> bytes:
            with _unpacking(name), archive.open(member) as file:
                return file.read(member.file_size)

        return [self._part(member.filename, partial(read, member)) for member in members]

    def _of_tar(self, name: str, content: bytes) -> list[Part]:
        with tarfile.open(fileobj=BytesIO(content)) as archive:
            members = list(islice(archive, MAX_FILES + 1))
        check_limit(name, len(members), MAX_FILES, "files")
        files = [m for m in members if m.isfile() and not m.issparse() and not _is_litter(m.name)]
        view = memoryview(content)
        return [self._part(m.name, view[m.offset_data :][: m.size].tobytes) for m in files]

    def _part(self, name: str, packed: Callable[[], bytes]) -> Part:
        def read() -> bytes:
            content = self._plain(name, packed())
            self._spend(name, len(content))
            return content

        return Part(name, read)

    def _spend(self, name: str, size: int) -> None:
        self._used += size
        check_limit(name, self._used, MAX_BYTES, "bytes")

    def _file(self, path: Path) -> bytes:
        check_limit(path.name, self._used + path.stat().st_size, MAX_BYTES, "bytes")
        with path.open("rb") as file:
            return file.read() if path.is_file() else file.read(MAX_BYTES + 1)

    def _plain(self, name: str, content: bytes) -> bytes:
        """Without its compression. It is measured first, so that a bomb takes no memory."""
        for magic, unpack in _COMPRESSED.items():
            if content.startswith(magic):
                with _unpacking(name), unpack(BytesIO(content)) as stream:
                    size = stream.seek(MAX_BYTES - self._used + 1)
                    check_limit(name, self._used + size, MAX_BYTES, "bytes")
                    stream.seek(0)
                    return stream.read(size)
        return content
