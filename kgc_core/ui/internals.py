"""All that the app uses of Streamlit beyond its documented interface.

Should a release rename one of these, the app goes on without it, and its log says what is lost.
"""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import streamlit as st

from kgc_core.errors import KgcError


@cache
def _report_missing(name: str, consequence: str) -> None:
    message = "Streamlit %s has no %s, so %s. Install the version in requirements.txt."
    logging.getLogger(__name__).warning(message, st.__version__, name, consequence)


def _find(module: str, name: str, consequence: str) -> Any:
    """The named part of one of Streamlit's modules, or None if it is gone."""
    try:
        return getattr(import_module(f"streamlit.{module}"), name)
    except (ImportError, AttributeError):
        _report_missing(f"{module}.{name}", consequence)
        return None


def _replace(module: str, name: str, function: Callable[..., Any], consequence: str) -> None:
    if _find(module, name, consequence):
        setattr(import_module(f"streamlit.{module}"), name, function)


def keep_offline() -> None:
    """Keep Streamlit from asking a web service for this machine's address."""
    for name in ("get_external_ip", "get_internal_ip"):
        _replace("net_util", name, lambda: None, "it may look up this machine's address online")


def replace_browser_opening(function: Callable[[], object]) -> None:
    """Have Streamlit call this where it would open the app's plain address in a browser."""
    _replace("cli_util", "open_browser", lambda url: function(), "the app opens without its key")


def went_back() -> bool:
    """Whether the browser's Back or Forward button started this run of the script."""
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
    """Whether browsers can call on this process, as they cannot under AppTest. In doubt, yes."""
    try:
        if st.get_option("global.appTest"):
            return False
    except RuntimeError:
        _report_missing("global.appTest", "pages under test are locked")
    exists = _find("runtime", "exists", "pages that run without a server are locked")
    return exists is None or bool(exists())


def is_starting() -> bool:
    """Whether the server has yet to settle on its port. In doubt, no."""
    consequence = "the owner's link may be printed with a wrong port"
    runtime = _find("runtime", "Runtime", consequence)
    states = _find("runtime", "RuntimeState", consequence)
    try:
        return not runtime.exists() or runtime.instance().state == states.INITIAL
    except AttributeError:
        _report_missing("Runtime.state", consequence)
        return False


def run_command(arguments: Sequence[str]) -> None:
    """Do in this process what `streamlit ARGUMENTS` does."""
    main = _find("web.cli", "main", "`kgc app` cannot start it")
    if main is None:
        raise KgcError("This version of Streamlit needs `streamlit run app.py` to start the app.")
    main(arguments, prog_name="streamlit")
