"""What a browser sees on its way in: the button, its dialog, and the keyed link's landing."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import streamlit as st

from kgc_core import access, files
from kgc_core.errors import KgcError
from kgc_core.ui import admission, internals, owner_key, url
from kgc_core.ui.tab_state import Params
from kgc_core.ui.text import code, escape_markdown

COOKIE_SECONDS = 365 * 24 * 3600

# The cookie goes only with the app's WebSocket, so other servers on this host are not sent it.
_SET_COOKIE = """document.cookie = %s + "; path=" + new URL(%s, location).pathname
  + (location.protocol === "https:" ? "; secure" : "");"""


def _this_page(params: Params) -> str:
    """Return the page's address with these parameters, as an expression in JavaScript."""
    return f"location.origin + location.pathname + {json.dumps(url.query_string(params))}"


def _admit(params: Params) -> None:
    """Give the browser its cookie, and load the view in place of the present entry of history."""
    key = admission.key()
    cookie = f"{key.cookie_name}={key.cookie_value}; max-age={COOKIE_SECONDS}; samesite=strict"
    st.caption("Unlocking…")
    set_cookie = _SET_COOKIE % (json.dumps(cookie), json.dumps(internals.WEBSOCKET_PATH))
    url.run_script(f"{set_cookie} location.replace({_this_page(params)});")


def handle_key_in_url(script: str) -> None:
    """If the address holds a key, admit or refuse it, and stop before anything else sees it."""
    params = url.browser_params()
    offered = params.pop(admission.KEY_PARAM, None)
    if offered is None:
        return
    if access.read_only_mode():
        url.run_script(f"location.replace({_this_page(params)});")
    elif admission.key().matches(offered[-1]):
        _admit(params)
    else:
        url.run_script(f"history.replaceState(null, '', {_this_page(params)});")
        st.warning("The key in this link is not this app's. Use the link that it printed last.")
        st.page_link(script, label="Go on without it", icon=":material/east:", query_params=params)
    st.stop()


def _key_file_name() -> str:
    """Return the key file's path, with ~ for the home folder."""
    path = files.key_file()
    with suppress(ValueError, RuntimeError):
        return str("~" / path.relative_to(Path.home()))
    return str(path)


def _browser_offer(path: str, params: Params) -> None:
    if st.button("Open it in my browser", type="primary", icon=":material/open_in_new:"):
        try:
            admission.open_browser_on_request(admission.owners_link(path, params))
        except KgcError as error:
            st.warning(escape_markdown(str(error)))
        else:
            st.success("This page is opening, unlocked, in a new tab. Go on there.")


@st.dialog("Unlock KGC Explorer", icon=":material/key:")
def dialog(path: str, params: Params) -> None:
    """Show the ways in, which lead to the page at `path` with these parameters."""
    st.markdown(
        "Only the person who started this app may train, import, delete and see their own runs, "
        "since every user of the computer can reach it. If that is you, open **the owner's link** "
        "once, and your browser will remember it."
    )
    is_local = st.context.ip_address is None
    if is_local and admission.has_screen():
        _browser_offer(path, params)
    st.markdown(
        "The link is printed in the terminal where the app was started. Its key is also in the "
        f"file {code(_key_file_name())} on that computer. Over SSH, paste either one here."
    )
    with st.form("unlock", border=False):
        pasted = st.text_input("The link or the key", type="password", autocomplete="off")
        if not st.form_submit_button("Unlock this browser"):
            return
    if any(map(admission.key().matches, owner_key.PATTERN.findall(pasted))):
        _admit(params)
    else:
        st.error("That is not this app's link or key.")


def button(key: str, params: Params, **more: Any) -> None:
    """Draw a button that asks for the dialog. `key` tells it from others on the page."""

    def ask_for_dialog() -> None:
        st.session_state["unlock-to"] = params

    st.button("Unlock", icon=":material/key:", key=f"unlock-{key}", on_click=ask_for_dialog, **more)


def dialog_if_asked(path: str) -> None:
    """Show the dialog if an Unlock button was just clicked."""
    params = st.session_state.pop("unlock-to", None)
    if params is not None and access.locked():
        dialog(path, params)
