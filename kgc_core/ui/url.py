"""Widgets whose value lives in the URL, so that every view can be linked to.

A parameter holds an id, never a label, and is left out while it has its default. One that does
not fit is dropped with a warning. `resets` names the parameters that a change makes void,
and `also` holds any that it writes along.
"""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from kgc_core.ui.text import code, prose

Params = dict[str, list[str]]
Number = TypeVar("Number", int, float)

SEARCH_BOX: dict[str, Any] = {"placeholder": "Part of a name", "type": "search", "live": "700ms"}

# A click that follows a change at once is sent with the URL from before that change.
_LAG_SECONDS = 1.5


def enter(page: str) -> None:
    """Call first on every page."""
    went_back = (context := get_script_run_ctx()) and context.is_history_navigation
    if went_back or st.session_state.get("url-page") != page:
        st.session_state["url-page"], st.session_state["url-changes"] = page, []
    st.session_state["url-warnings"] = []


def params() -> Params:
    sent = {name: st.query_params.get_all(name) for name in st.query_params}
    changes = st.session_state.get("url-changes", [])
    if any(old == sent and time.monotonic() < when + _LAG_SECONDS for when, old, _ in changes):
        latest: Params = changes[-1][2]
        if latest != sent:
            st.query_params.from_dict(latest)
        return latest
    return sent


def get(param: str) -> str | None:
    return params().get(param, [None])[-1]


def put(values: Mapping[str, str | list[str] | None], resets: Iterable[str] = ()) -> None:
    """Change several parameters in one step of the browser's history. None removes one."""
    old = params()
    merged = {**old, **dict.fromkeys(resets), **values}
    new = {k: [v] if isinstance(v, str) else v for k, v in merged.items() if v is not None}
    if new != old:
        st.query_params.from_dict(new)
        changes = st.session_state.get("url-changes", [])[-9:]
        st.session_state["url-changes"] = [*changes, (time.monotonic(), old, new)]


def warn(reason: str) -> None:
    """Say, at the top of the page, which part of the link could not be followed."""
    st.session_state["url-warnings"].append(reason)


def warnings() -> list[str]:
    return list(dict.fromkeys(st.session_state["url-warnings"]))


def _misfit(param: str, text: str) -> str:
    return f"There is no {prose(param)} {code(text[:100])} here."


def key_showing(name: str, value: Any, keep: Callable[[Any], bool] = lambda shown: False) -> str:
    """The key of a widget that shows this value, or one that it may `keep`.

    A value that the user did not enter gets a new widget. The browser may send the old one's value
    once more, which would otherwise pass for the user's choice.
    """
    key: str = st.session_state.get(f"key-{name}", name)
    if key not in st.session_state or not (
        st.session_state[key] == value or keep(st.session_state[key])
    ):
        key = st.session_state[f"key-{name}"] = f"{name}-{time.monotonic_ns()}"
        st.session_state[key] = value
    return key


def _bound(
    param: str,
    value: Any,
    write: Callable[[Any], Any],
    resets: Iterable[str],
    also: Mapping[str, str] = {},
) -> dict[str, Any]:
    """The keywords that make a widget show this value, and write its changes to the URL."""
    key = key_showing(f"url-{st.session_state['url-page']}-{param}", value)
    return {
        "key": key,
        "on_change": lambda: put({**also, param: write(st.session_state[key])}, resets),
    }


def _labels(options: Iterable[str]) -> dict[str, str]:
    return dict(options) if isinstance(options, Mapping) else {o: o for o in options}


def read(
    param: str,
    options: Iterable[str],
    default: str | None = None,
    why_not: Callable[[str], str] | None = None,
) -> str:
    """The option that the URL names; else the default, or the first."""
    options, text = list(options), get(param)
    if text in options:
        return text
    if text is not None:
        warn(why_not(text) if why_not else _misfit(param, text))
        put({param: None})
    return default if default in options else options[0]


def choice(
    label: str,
    param: str,
    options: Iterable[str],
    default: str | None = None,
    resets: Iterable[str] = (),
    also: Mapping[str, str] = {},
    widget: Callable[..., Any] = st.selectbox,
    **more: Any,
) -> str:
    """One of the options, which may map ids to labels. Only a selectbox shows names literally."""
    labels = _labels(options)
    value = read(param, labels, default)
    widget(
        label,
        list(labels),
        format_func=labels.__getitem__,
        **_bound(param, value, str, resets, also),
        **more,
    )
    return value


def choices(
    label: str,
    param: str,
    options: Iterable[str],
    default: Sequence[str] = (),
    why_not: Callable[[str], str] | None = None,
    most: int | None = None,
    resets: Iterable[str] = (),
    **more: Any,
) -> list[str]:
    """Several options. An empty parameter stands for none at all."""
    labels, texts = _labels(options), params().get(param)
    values = list(dict.fromkeys(t for t in (default if texts is None else texts) if t in labels))
    if misfits := [text for text in texts or [] if text and text not in labels]:
        for text in misfits:
            warn(why_not(text) if why_not else _misfit(param, text))
        put({param: values or None})
        values = values or list(default)
    values = values[:most]
    bound = _bound(param, values, lambda chosen: chosen or ([""] if default else None), resets)
    more |= {"format_func": labels.__getitem__, "max_selections": most, "wrap": True}
    st.multiselect(label, list(labels), **bound, **more)
    return values


def tabs(options: Mapping[str, str], resets: Iterable[str] = ()) -> str:
    """The id of the open tab. The caller draws its content below, and no other's."""
    value, ids = read("view", options), {label: view for view, label in options.items()}
    st.tabs(list(ids), **_bound("view", options[value], ids.get, resets))
    return value


def switch(label: str, param: str, default: bool = False, **more: Any) -> bool:
    value = read(param, ["true", "false"], str(default).lower()) == "true"
    bound = _bound(param, value, lambda on: None if on == default else str(on).lower(), ())
    st.toggle(label, **bound, **more)
    return value


def number(
    label: str,
    param: str,
    default: Number,
    low: Number,
    high: Number,
    widget: Callable[..., Any] = st.number_input,
    **more: Any,
) -> Number:
    text = get(param)
    try:
        value = default if text is None else type(default)(text)
    except ValueError:
        value = math.nan  # type: ignore[assignment]
    if not low <= value <= high:
        warn(f"{code(param)} must be a number from {low:,} to {high:,}.")
        put({param: None})
        value = default
    widget(label, low, high, **_bound(param, value, str, ()), **more)
    return value


def text(label: str, param: str, default: str = "", resets: Iterable[str] = (), **more: Any) -> str:
    value = given if (given := get(param)) is not None else default
    bound = _bound(param, value, lambda typed: None if typed == default else typed, resets)
    st.text_input(label, **bound, **more)
    return value


def pager(param: str, pages: int) -> int:
    """A page's number, from 0."""
    value = int(read(param, map(str, range(1, pages + 1))))
    if pages > 1:
        st.pagination(pages, **_bound(param, value, str, ()))
    return value - 1
