"""All that the app's Python code uses of Streamlit beyond its documented interface.

Should a release rename one of these, the app goes on without it, and its log says what is lost.
tests/test_streamlit_internals.py checks each of them, and the names that style.css and the app's
scripts expect in the browser.
"""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import streamlit as st

from kgc_core.errors import KgcError

# Where the browser opens its WebSocket. The owner's cookie is sent to this path alone, so if
# Streamlit moves it, the app stays locked.
WEBSOCKET_PATH = "_stcore/stream"


@cache
def _report_missing(name: str, consequence: str) -> None:
    """Log, once for each name, that Streamlit lacks it and what follows from that."""
    message = "Streamlit %s has no %s, so %s. Install the version in requirements.txt."
    logging.getLogger(__name__).warning(message, st.__version__, name, consequence)


def _find(module: str, name: str, consequence: str) -> Any:
    """Return the named attribute of one of Streamlit's modules, or None if it is gone."""
    try:
        return getattr(import_module(f"streamlit.{module}"), name)
    except (ImportError, AttributeError):
        _report_missing(f"{module}.{name}", consequence)
        return None


def _replace(module: str, name: str, function: Callable[..., Any], consequence: str) -> None:
    """Replace a function in one of Streamlit's modules, if it is still there."""
    if _find(module, name, consequence):
        setattr(import_module(f"streamlit.{module}"), name, function)


def keep_offline() -> None:
    """Keep Streamlit from asking a web service for this machine's address."""
    for name in ("get_external_ip", "get_internal_ip"):
        _replace("net_util", name, lambda: None, "it may look up this machine's address online")


def replace_browser_opening(function: Callable[[str], None]) -> None:
    """Have Streamlit call this with the app's address, in place of opening a browser."""
    _replace("cli_util", "open_browser", function, "the app opens without its key")


def went_back() -> bool:
    """Return whether the browser's Back or Forward button started this run of the script."""
    consequence = "Back and Forward may not change the view"
    get_context = _find("runtime.scriptrunner", "get_script_run_ctx", consequence)
    context = get_context() if get_context else None
    if context is None:
        return False
    if not hasattr(context, "is_history_navigation"):
        _report_missing("is_history_navigation", consequence)
        return False
    return bool(context.is_history_navigation)


def is_serving() -> bool:
    """Return whether browsers can reach this process, unlike under AppTest. In doubt, yes."""
    consequence = "pages that run without a server are locked"
    get_option = _find("config", "get_option", consequence)  # which AppTest patches
    try:
        if get_option and get_option("global.appTest"):
            return False
    except RuntimeError:
        _report_missing("global.appTest", consequence)
    exists = _find("runtime", "exists", consequence)
    return exists is None or bool(exists())


def call_when_listening(function: Callable[[], None]) -> None:
    """Have Streamlit call this once it has settled on a port, and has printed its address."""
    consequence = "the owner's link is printed only when a page is opened"
    print_address = _find("web.bootstrap", "_print_url", consequence)

    def print_and_call(*arguments: Any, **keywords: Any) -> None:
        print_address(*arguments, **keywords)
        function()

    _replace("web.bootstrap", "_print_url", print_and_call, consequence)


def run_command(arguments: Sequence[str]) -> None:
    """Do in this process what `streamlit ARGUMENTS` does."""
    main = _find("web.cli", "main", "`kgc app` cannot start it")
    if main is None:
        raise KgcError("This version of Streamlit needs `streamlit run app.py` to start the app.")
    main(arguments, prog_name="streamlit")
