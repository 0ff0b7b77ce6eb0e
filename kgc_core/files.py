"""Where things are kept, and how a file is replaced without ever being seen half written."""

import json
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import platformdirs

from kgc_core.errors import KgcError
from kgc_core.locks import temporary_folder

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "_app").is_dir()  # a wheel bundles the app there
APP_ROOT = _PACKAGE / "_app" if _INSTALLED else _PACKAGE.parent
EXAMPLES = APP_ROOT / "checkpoints" / "examples"

# A PermissionError is often temporary on Windows, and rarely elsewhere.
_ATTEMPTS = 40 if sys.platform == "win32" else 5
_PAUSE_SECONDS = 0.05

Result = TypeVar("Result")


def _chosen_home() -> Path | None:
    home = os.environ.get("KGC_HOME")
    return Path(home).expanduser().resolve() if home else None


def _home() -> Path:
    return _chosen_home() or platformdirs.user_data_path("kgc-explorer", appauthor=False)


def runs_dir() -> Path:
    """Return the folder of the user's runs. The queue and the locks are hidden folders in it."""
    return _home() / "runs" if _INSTALLED or _chosen_home() else APP_ROOT / "checkpoints"


def datasets_dir() -> Path:
    return _home() / "datasets"


def key_file() -> Path:
    """Return the file with the secret that admits a browser to the app as its owner's."""
    return _home() / "app.key"


def cache_dir() -> Path:
    """Return the folder for files that can be made again, such as UMAP maps."""
    home = _chosen_home()
    return home / "cache" if home else platformdirs.user_cache_path("kgc-explorer", appauthor=False)


def retrying(action: Callable[[], Result]) -> Result:
    """Return the action's result, trying again for a moment while permission is denied.

    Windows denies it for a file that is being replaced, and for a file or folder that another
    program, such as a virus scanner, has open.
    """
    for _ in range(_ATTEMPTS - 1):
        try:
            return action()
        except PermissionError:
            time.sleep(_PAUSE_SECONDS)
    return action()


def read_bytes(path: Path) -> bytes:
    """Return the content of a file that another process may be replacing."""
    return retrying(path.read_bytes)


def rename(source: Path, target: Path) -> None:
    """Rename a file or folder that another process may be reading."""
    retrying(lambda: source.rename(target))


def replace(source: Path, target: Path) -> None:
    """Move a file over one that another process may be reading."""
    retrying(lambda: source.replace(target))


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def replace_file(path: Path, content: bytes) -> None:
    """Give the file its new content at once, or leave it as it was."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        _write_durably(draft, content)
        replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    """Write a value as JSON, atomically."""
    replace_file(path, json.dumps(value, indent=1).encode() + b"\n")


def _exists_already(path: Path) -> KgcError:
    return KgcError(f"{path} exists already, and is left alone: choose another place.")


def check_free(path: Path) -> None:
    """Refuse a path at which there is something."""
    if os.path.lexists(path):
        raise _exists_already(path)


def write_new(folder: Path, contents: Mapping[str, Callable[[], bytes]]) -> list[Path]:
    """Write files for the user, by name: all of them or none, and never over one that is there.

    No file appears until all are made. If only some are there, as after a process was killed, and
    those have the same content, the rest are added.
    """
    paths = [folder / name for name in contents]
    missing = [path for path in paths if not os.path.lexists(path)]
    if not missing:
        raise _exists_already(paths[0])
    for path in paths:
        if path not in missing and not _has_content(path, contents[path.name]):
            raise _exists_already(path)
    with temporary_folder(folder, ".kgc-draft-") as drafts:
        for path in missing:
            _write_durably(drafts / path.name, contents[path.name]())
        _publish(drafts, missing)
    return paths


def _has_content(path: Path, make: Callable[[], bytes]) -> bool:
    return path.is_file() and read_bytes(path) == make()


def _publish(drafts: Path, paths: Iterable[Path]) -> None:
    """Move the drafts of these names to the paths, or none of them."""
    published: list[Path] = []
    try:
        for path in paths:
            check_free(path)
            rename(drafts / path.name, path)
            published.append(path)
    except BaseException:
        for path in published:
            path.unlink(missing_ok=True)
        raise
