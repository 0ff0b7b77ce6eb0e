"""Where things are kept, and how a file is replaced without ever being seen half written."""

import json
import os
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from kgc_core.errors import KgcError

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "_app").is_dir()
APP_ROOT = _PACKAGE / "_app" if _INSTALLED else _PACKAGE.parent
EXAMPLES = APP_ROOT / "checkpoints" / "examples"


def _chosen_home() -> Path | None:
    home = os.environ.get("KGC_HOME")
    return Path(home).expanduser().resolve() if home else None


def _home() -> Path:
    return _chosen_home() or platformdirs.user_data_path("kgc-explorer", appauthor=False)


def runs_dir() -> Path:
    """The user's own runs, with the queue and the locks in hidden folders beside them."""
    return _home() / "runs" if _INSTALLED or _chosen_home() else APP_ROOT / "checkpoints"


def datasets_dir() -> Path:
    return _home() / "datasets"


def key_file() -> Path:
    """The secret that admits a browser to the app as its owner's."""
    return _home() / "app.key"


def cache_dir() -> Path:
    """Files that can be made again, such as UMAP maps."""
    home = _chosen_home()
    return home / "cache" if home else platformdirs.user_cache_path("kgc-explorer", appauthor=False)


def replace_file(path: Path, content: bytes) -> None:
    """Give the file its new content at once, or leave it as it was."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        for attempts_left in reversed(range(40)):
            try:
                draft.replace(path)
                return
            except PermissionError:  # Windows refuses while a reader has the file open
                if not attempts_left:
                    raise
                time.sleep(0.05)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    replace_file(path, json.dumps(value, indent=1).encode() + b"\n")


def check_free(paths: Iterable[Path]) -> None:
    for path in filter(os.path.lexists, paths):
        raise KgcError(f"{path} exists already, and is left alone: choose another place.")


def write_new(contents: Mapping[Path, Callable[[], bytes]]) -> list[Path]:
    """Write files for the user: all of them or none, and never over one that is there."""
    check_free(contents)
    written: list[Path] = []
    try:
        for path, make in contents.items():
            content = make()
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                written.append(path)
                file.write(content)
    except BaseException:
        for path in written:
            path.unlink(missing_ok=True)
        raise
    return written
