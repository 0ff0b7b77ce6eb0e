"""Telling the owner's browser from a visitor's, and getting the owner's link to the owner."""

import atexit
import html
import os
import sys
import tempfile
import webbrowser
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Condition, Semaphore, Thread
from urllib.parse import urlencode

import streamlit as st
from cachetools import cached

from kgc_core import files
from kgc_core.errors import KgcError, plain_errors
from kgc_core.ui import owner_key

KEY_PARAM = "key"

# Any visitor can ask the server to open a tab on the owner's screen, so it does that only so often.
MAX_TABS = 3
_tabs_left = Semaphore(MAX_TABS)


@cached({}, condition=Condition())
def _load_key() -> tuple[owner_key.Key, str]:
    """Return this server's key, and a note for the owner if it is not the one in the file."""
    try:
        return owner_key.load(files.key_file()), ""
    except KgcError as error:
        return owner_key.Key(), (
            f"{error} So this link works only until the app stops. "
            "For one that lasts, delete that file, or set KGC_HOME to a folder of your own."
        )


def key() -> owner_key.Key:
    """Return this server's key."""
    return _load_key()[0]


def is_admitted() -> bool:
    """Return whether this thread serves a browser with the owner's cookie.

    A thread that serves no browser has no cookies, and so is never admitted.
    """
    return key().matches_cookie(st.context.cookies.get(key().cookie_name, ""))


def _own_address() -> str:
    """Return the server's address, from its own settings and never from a visitor's request.

    "localhost" may lead to ::1, where another user could be listening on the same port.
    """
    host = st.get_option("server.address")
    if host in (None, "", "0.0.0.0", "::", "localhost"):
        host = "127.0.0.1"
    elif ":" in host:
        host = f"[{host}]"
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"{scheme}://{host}:{st.get_option('server.port')}/{base}".rstrip("/")


def owners_link(path: str = "", params: Mapping[str, Sequence[str]] = {}) -> str:
    """Return the address of a page that also admits the browser which opens it."""
    query = urlencode({**params, KEY_PARAM: key().secret}, doseq=True)
    return f"{_own_address()}/{path}?{query}"


@cached({}, condition=Condition())
def print_link_once() -> None:
    """Print the owner's link in the terminal, at the first call only."""
    _, note = _load_key()
    lines = [
        "To train, import and see your own runs, open this link once in your browser.",
        "Keep it to yourself: whoever has it can act as you.",
        "",
        f"  {owners_link()}",
        "",
        note,
    ]
    print("".join(f"\n  {line}".rstrip(" ") for line in lines), flush=True)


def has_screen() -> bool:
    """Return whether the server can open a browser window, which it cannot over plain SSH."""
    if sys.platform in ("win32", "darwin"):
        return "SSH_CONNECTION" not in os.environ
    return any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))


def _redirect_file(link: str) -> Path:
    """Write a page that redirects to the link. It is private, and deleted at exit."""
    # A browser installed as a snap reads neither the temporary folder nor hidden ones.
    folder = Path.home() if (Path.home() / "snap").is_dir() else None
    descriptor, name = tempfile.mkstemp(prefix="kgc-explorer-", suffix=".html", dir=folder)
    atexit.register(Path(name).unlink, missing_ok=True)
    target = html.escape(link)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(
            f'<!doctype html><meta http-equiv="refresh" content="0;url={target}">'
            f'<title>KGC Explorer</title><a href="{target}">Open KGC Explorer</a>'
        )
    return Path(name)


def open_in_background(address: str) -> None:
    """Open an address that is no secret. Some browsers do not return until they are closed."""
    Thread(target=webbrowser.open, args=[address], daemon=True).start()


@plain_errors()
def open_browser(link: str) -> None:
    """Open the link by way of a file, since every user can read a program's arguments."""
    open_in_background(_redirect_file(link).as_uri())


def open_browser_on_request(link: str) -> None:
    """Open the link because a visitor, who may not be the owner, asked for it."""
    if not _tabs_left.acquire(blocking=False):
        raise KgcError(f"The app has opened {MAX_TABS} tabs already, and will open no more.")
    open_browser(link)
