"""Widgets whose value lives in the URL, so that every view can be linked to.

A parameter holds an id, never a label, and is left out while it has its default. One that does
not fit is dropped with a warning. `resets` names the parameters that a change makes void,
and `also` holds any that it writes along.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlencode

import streamlit as st

from kgc_core.ui import internals
from kgc_core.ui.tab_state import TABS, Changes, Params, TabState
from kgc_core.ui.text import code, prose

Number = TypeVar("Number", int, float)

SEARCH_BOX: dict[str, Any] = {"placeholder": "Part of a name", "type": "search", "live": "700ms"}


def _tab() -> TabState:
    tab: TabState = st.session_state.setdefault("url-tab", TabState())
    return tab


@contextmanager
def _changing() -> Iterator[TabState]:
    """The tab's state, which only the latest run of the script gets."""
    with _tab().lock:
        yield _tab()  # Streamlit ends an overtaken run when it next reads the session state


def address() -> Params:
    """The parameters that the browser sent, which may be behind `params`."""
    return {name: st.query_params.get_all(name) for name in st.query_params}


def _take_edits() -> None:
    with _changing() as tab:
        keys = [widget.key for widget in tab.widgets.values()]
        tab.take_edits({key: st.session_state[key] for key in keys if key in st.session_state})


def enter(page: str) -> None:
    """Bring the view up to date with what the user did. Call first on every page."""
    sent, went_back = address(), internals.went_back()
    with _changing() as tab:
        by_link = page != tab.page and not went_back
        tab.view_left = tab.params if by_link and tab.page else None
        if by_link or went_back or sent not in tab.addresses:
            tab.arrive(page, sent)
        tab.drawn, tab.warnings = [], []
    _take_edits()  # again, since an overtaken run may not have got to its callbacks
    if not by_link:  # when the browser may still have the last page's path, and add it to history
        st.query_params.from_dict(params())  # an overtaken run's messages may have been dropped


def leave() -> None:
    """Note that the page is complete. Call last on every page."""
    with _changing() as tab:
        tab.forget_undrawn()
        tab.submitted = None
        view_left, view = tab.view_left, tab.params
    if view_left is not None and view_left != view:
        # The last page's address may have reached the browser just after the link was clicked,
        # and have been carried over to this one.
        wrong, right = json.dumps(query_string(view_left)), json.dumps(query_string(view))
        run_script(
            f"if (location.search === {wrong}) "
            f"history.replaceState(null, '', location.pathname + {right});"
        )


def query_string(view: Params) -> str:
    """The end of the view's address, from its question mark on, or nothing."""
    return f"?{urlencode(view, doseq=True)}" if view else ""


def run_script(script: str) -> None:
    """Have the browser run JavaScript of ours, in which any user's text is percent-encoded."""
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def params() -> Params:
    """The view on screen."""
    return dict(_tab().params)


def link_followed() -> Params:
    """The parameters that the tab came to this page with, also those that did not fit."""
    return dict(_tab().link)


def get(param: str) -> str | None:
    return params().get(param, [None])[-1]


def put(values: Changes, resets: Iterable[str] = ()) -> None:
    """Change several parameters in one step of the browser's history. None removes one."""
    with _changing() as tab:
        old = tab.params
        tab.change(values, resets)
        if tab.params != old:
            st.query_params.from_dict(tab.params)


def warn(reason: str) -> None:
    """Say, at the top of the page, which part of the link could not be followed."""
    with _changing() as tab:
        tab.warnings.append(reason)


def warnings() -> list[str]:
    return list(dict.fromkeys(_tab().warnings))


def _misfit(param: str, text: str) -> str:
    return f"There is no {prose(param)} {code(text[:100])} here."


def _bound(
    param: str,
    value: Any,
    write: Callable[[Any], Any],
    resets: Iterable[str] = (),
    also: Mapping[str, str] = {},
    options: Any = None,
) -> tuple[Any, dict[str, Any]]:
    """The default and the keywords for a widget that shows this value, and edits the parameter."""
    with _changing() as tab:
        widget = tab.widget(
            param, value, options, lambda edited: {**also, param: write(edited)}, list(resets)
        )
        if address() != tab.params:  # after an edit in a fragment, which does not call `enter`
            st.query_params.from_dict(tab.params)
    return widget.initial, {"key": widget.key, "on_change": _take_edits}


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
    initial, bound = _bound(param, value, str, resets, also, labels)
    ids = list(labels)
    widget(label, ids, index=ids.index(initial), format_func=labels.__getitem__, **bound, **more)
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
    if_none = [""] if default else None
    initial, bound = _bound(param, values, lambda chosen: chosen or if_none, resets, options=labels)
    more |= {"format_func": labels.__getitem__, "max_selections": most, "wrap": True}
    st.multiselect(label, list(labels), initial, **bound, **more)
    return values


def tabs(options: Mapping[str, str], resets: Iterable[str] = ()) -> str:
    """The id of the open tab. The caller draws its content below, and no other's."""
    value, ids = read(TABS, options), {label: view for view, label in options.items()}
    initial, bound = _bound(TABS, options[value], ids.get, resets, options=ids)
    st.tabs(list(ids), default=initial, **bound)
    return value


def switch(label: str, param: str, default: bool = False, **more: Any) -> bool:
    value = read(param, ["true", "false"], str(default).lower()) == "true"
    initial, bound = _bound(param, value, lambda on: None if on == default else str(on).lower())
    st.toggle(label, initial, **bound, **more)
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
    initial, bound = _bound(param, value, str, options=(low, high))
    widget(label, low, high, initial, **bound, **more)
    return value


def text(label: str, param: str, default: str = "", resets: Iterable[str] = (), **more: Any) -> str:
    value = given if (given := get(param)) is not None else default
    initial, bound = _bound(param, value, lambda typed: None if typed == default else typed, resets)
    st.text_input(label, initial, **bound, **more)
    return value


def search_box(
    label: str,
    name: str,
    found: str,
    still_fits: Callable[[str], bool],
    changes: Callable[[str], Changes],
    resets: Iterable[str] = (),
) -> str:
    """The text in a search box: what was typed, while it `still_fits`, or else what was `found`.

    The text is no parameter itself, but `changes` some.
    """
    on_screen = _tab().widgets.get(name)
    value = on_screen.value if on_screen and still_fits(on_screen.value) else found
    with _changing() as tab:
        widget = tab.widget(name, value, None, changes, list(resets))
    st.text_input(label, widget.initial, key=widget.key, on_change=_take_edits, **SEARCH_BOX)
    return value


def pager(param: str, pages: int) -> int:
    """A page's number, from 0."""
    value = int(read(param, map(str, range(1, pages + 1))))
    if pages > 1:
        initial, bound = _bound(param, value, str, options=pages)
        st.pagination(pages, default=initial, **bound)
    return value - 1


def submit_button(label: str, **more: Any) -> bool:
    """Whether the button was clicked while the widgets above it showed what they show now.

    A click just after a change can come before the page has filled in what follows from it, such
    as another model's settings. The user is then asked to look at those first. A page has
    one such button at most.
    """
    keys = _tab().drawn_keys()

    def note_click() -> None:
        _take_edits()
        with _changing() as tab:
            tab.submitted = tab.values(keys)

    st.button(label, key=f"{label}-{hash(tuple(keys))}", on_click=note_click, **more)
    with _changing() as tab:
        seen, shown = tab.submitted, tab.values(keys)
        tab.submitted = None
    if seen is not None and seen != shown:
        st.warning(f"The form changed as you pressed {label}. Check it, and press {label} again.")
    return seen == shown
