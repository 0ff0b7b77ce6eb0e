"""These fail if Streamlit renames or stops using an undocumented part that the app relies on."""

import inspect
import re
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import pytest
import streamlit as st
from streamlit import cli_util, net_util, runtime
from streamlit.runtime import scriptrunner
from streamlit.web import bootstrap, cli
from streamlit.web.server import server_util
from streamlit.web.server.starlette import starlette_websocket

from kgc_core import KgcError
from kgc_core.ui import internals

UI = Path(internals.__file__).parent


@pytest.fixture(autouse=True)
def no_report_yet():
    internals._report_missing.cache_clear()


def test_a_run_of_the_script_knows_of_back_and_forward(monkeypatch):
    assert "is_history_navigation" in {f.name for f in fields(scriptrunner.ScriptRunContext)}
    context = SimpleNamespace(is_history_navigation=True)
    monkeypatch.setattr(scriptrunner, "get_script_run_ctx", lambda: context)
    assert internals.went_back()


def test_a_foreign_page_makes_the_server_look_nothing_up(monkeypatch, caplog):
    asked = []
    for name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, name, lambda: asked.append("lookup"))
    assert not server_util.is_url_from_allowed_origins("http://foreign.example")
    assert len(asked) == 2  # so these are the functions that it calls
    internals.keep_offline()
    assert not server_util.is_url_from_allowed_origins("http://foreign.example")
    assert (len(asked), caplog.text) == (2, "")


def test_the_server_prints_and_opens_its_address_through_the_functions_that_are_replaced():
    start = inspect.getsource(bootstrap._on_server_start)
    assert " _print_url(" in start
    assert " cli_util.open_browser(" in start
    assert callable(cli_util.open_browser)


def test_the_command_and_the_server_can_be_found(monkeypatch, caplog, capsys):
    with pytest.raises(SystemExit):
        internals.run_command(["--version"])
    assert "Streamlit, version" in capsys.readouterr().out
    assert not internals.is_serving()
    monkeypatch.setattr(runtime, "exists", lambda: True)
    assert internals.is_serving()
    assert caplog.text == ""


def test_the_owners_cookie_is_for_the_path_of_the_websocket():
    assert starlette_websocket._ROUTE_WEBSOCKET_STREAM == internals.WEBSOCKET_PATH


def test_streamlits_front_end_has_every_name_that_the_style_and_the_scripts_use():
    """tests/browser/test_style.py checks that the selectors also match what is drawn."""
    ours = "".join((UI / file).read_text("utf-8") for file in ("style.css", "pointer.js"))
    pattern = r'\bst[A-Z]\w+|st-key-|js-plotly-plot|draglayer|(?<=aria-label=")[^"]+'
    names = set(re.findall(pattern, ours))
    assert {"stMainBlockContainer", "Download as CSV", "draglayer"} <= names
    scripts = (Path(st.__file__).parent / "static").rglob("*.js")
    theirs = "".join(script.read_text("utf-8") for script in scripts)
    missing = [name for name in names if not re.search(rf"{name}(?![A-Za-z])", theirs)]
    assert missing == []


def test_without_them_the_app_stays_locked_and_says_what_is_lost(monkeypatch, caplog):
    monkeypatch.setattr(scriptrunner, "get_script_run_ctx", SimpleNamespace)
    gone = [(runtime, "exists"), (net_util, "get_external_ip"), (bootstrap, "_print_url")]
    for module, name in [*gone, (cli, "main")]:
        monkeypatch.delattr(module, name)
    assert internals.is_serving()
    assert not internals.went_back()
    internals.keep_offline()
    internals.call_when_listening(print)
    with pytest.raises(KgcError, match="streamlit run"):
        internals.run_command([])
    for name in ("is_history_navigation", *(name for _, name in gone)):
        assert name in caplog.text
