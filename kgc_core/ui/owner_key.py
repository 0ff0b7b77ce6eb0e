"""The owner's key: a secret in a file that nobody else can read."""

import hashlib
import hmac
import os
import re
import secrets
import stat
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kgc_core.errors import KgcError, plain_errors

PATTERN = re.compile("[0-9a-f]{48}")


def _equal(offered: str, expected: str) -> bool:
    """Return whether two texts are equal, in a time that does not tell how much was right."""
    return hmac.compare_digest(offered.encode(errors="replace"), expected.encode())


@dataclass(frozen=True)
class Key:
    """A secret for the owner's link, and the cookie derived from it for an admitted browser."""

    secret: str = field(default_factory=lambda: secrets.token_hex(24), repr=False)

    def _derived(self, purpose: bytes) -> str:
        return hmac.new(self.secret.encode(), purpose, hashlib.sha256).hexdigest()

    @property
    def cookie_name(self) -> str:
        """Return a name unique to this key, since all ports of a host share their cookies."""
        return f"kgc-{self._derived(b'cookie name')[:12]}"

    @property
    def cookie_value(self) -> str:
        return self._derived(b"cookie value")

    def matches(self, secret: str) -> bool:
        return _equal(secret, self.secret)

    def matches_cookie(self, value: str) -> bool:
        return _equal(value, self.cookie_value)


def _create(path: Path) -> None:
    """Create a private key file atomically. Of two servers that try, the first wins."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(prefix=".", suffix=".tmp", dir=path.parent)
    try:
        with os.fdopen(descriptor, "w", encoding="ascii") as file:
            print(Key().secret, file=file, flush=True)
            os.fsync(descriptor)
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        Path(draft).unlink()


def _check_private(path: Path, status: os.stat_result) -> None:
    """Raise an error unless this is a plain file that only its owner, this user, can open."""
    if not stat.S_ISREG(status.st_mode):
        raise KgcError(f"{path} is not a plain file.")
    if sys.platform == "win32":  # which has no modes, and keeps a user's folders private
        return
    if status.st_uid != os.geteuid():
        raise KgcError(f"{path} belongs to another user.")
    if status.st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise KgcError(f"{path} is open to other users.")


@plain_errors()
def load(path: Path) -> Key:
    """Return the key in the file, created if need be. Refuse one that others could know."""
    if not os.path.lexists(path):
        _create(path)
    _check_private(path, path.lstat())
    with path.open("rb") as file:
        _check_private(path, os.fstat(file.fileno()))  # it may have been swapped meanwhile
        secret = file.read(100).decode("ascii", "replace").strip()
    if not PATTERN.fullmatch(secret):
        raise KgcError(f"{path} does not hold a key.")
    return Key(secret)
