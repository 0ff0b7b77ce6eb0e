"""The owner's key: its file, its link, and opening that link without showing it to others."""

import os
import stat
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Semaphore
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
import streamlit as st

from kgc_core import KgcError, files
from kgc_core.ui import admission, owner_key

with_modes = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")


@pytest.fixture(autouse=True)
def new_server():
    for remembered in (admission._load_key, admission.print_link_once):
        remembered.cache_clear()


@with_modes
def test_servers_that_start_together_share_one_private_key(home):
    umask = os.umask(0)
    try:
        with ThreadPoolExecutor(8) as servers:
            keys = set(servers.map(owner_key.load, [files.key_file()] * 8))
    finally:
        os.umask(umask)
    assert keys == {owner_key.load(files.key_file())}
    assert [(f.name, stat.S_IMODE(f.stat().st_mode)) for f in home.iterdir()] == [
        ("app.key", 0o600)
    ]


@with_modes
@pytest.mark.parametrize(
    "fault", ["open to other users", "another user", "not a plain file", "does not hold a key"]
)
def test_a_key_that_others_could_know_is_not_used(fault, monkeypatch, capsys):
    path = files.key_file()
    known = owner_key.load(path)
    if fault == "open to other users":
        path.chmod(0o640)
    elif fault == "another user":
        monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    elif fault == "not a plain file":
        path.symlink_to(path.rename(path.with_name("elsewhere")))
    else:
        path.write_text("")
    admission.print_link_once()
    printed = capsys.readouterr().out
    assert fault in printed
    assert admission.key().secret in printed
    assert not admission.key().matches(known.secret)
    assert not admission.key().matches("")


def test_a_home_that_cannot_be_written_still_gives_a_link(home, capsys):
    home.write_text("a file, not a folder")
    admission.print_link_once()
    admission.print_link_once()
    printed = capsys.readouterr().out
    assert printed.count(admission.owners_link()) == 1
    assert "only until the app stops" in printed


def test_only_the_key_itself_matches():
    key = owner_key.Key()
    assert key.matches(key.secret)
    assert key.matches_cookie(key.cookie_value)
    for wrong in ("", key.secret[:-1], key.secret + "0", "ключ", "\ud800", key.cookie_value):
        assert not key.matches(wrong)
    assert not key.matches_cookie(owner_key.Key().cookie_value)
    assert key.secret not in repr(key) + key.cookie_name + key.cookie_value


@pytest.mark.parametrize(
    ("address", "base", "start"),
    [
        ("localhost", "", "http://127.0.0.1:8600/"),
        ("0.0.0.0", "", "http://127.0.0.1:8600/"),
        ("::1", "/kgc/", "http://[::1]:8600/kgc/"),
    ],
)
def test_the_link_names_the_address_that_the_server_holds(monkeypatch, address, base, start):
    options = {"server.address": address, "server.port": 8600, "server.baseUrlPath": base}
    monkeypatch.setattr(st, "get_option", options.get)
    link = admission.owners_link("train", {"run": ["a&b"], "key": ["a visitor's"]})
    assert link == f"{start}train?run=a%26b&key={admission.key().secret}"


@with_modes
def test_the_browser_is_opened_through_a_private_file_and_only_so_often(monkeypatch, tmp_path):
    opened = []
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(admission, "open_in_background", opened.append)
    monkeypatch.setattr(admission, "_tabs_left", Semaphore(admission.MAX_TABS))
    for _ in range(admission.MAX_TABS):
        admission.open_browser_on_request(admission.owners_link())
    with pytest.raises(KgcError, match="no more"):
        admission.open_browser_on_request(admission.owners_link())
    assert len(opened) == admission.MAX_TABS
    file = Path(url2pathname(urlsplit(opened[0]).path))
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert admission.key().secret in file.read_text()
    assert admission.key().secret not in opened[0]
