"""Widgets whose value lives in the URL, so that every view can be linked to.

A parameter holds an id, never a label, and is left out while it has its default. One that does
not fit is dropped with a warning. `resets` names the parameters that a change removes, and `also`
holds further ones that it sets.

Streamlit's own `bind="query-params"` is not used. It stores an option's formatted label and
silently drops an id, so a link would break whenever a label changed. It also has no way for one
widget to reset others, as another dataset must reset the run.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlencode

import streamlit as st

from kgc_core.ui import internals
from kgc_core.ui.tab_state import TAB_PARAM, Changes, Params, TabState
from kgc_core.ui.text import code, escape_markdown

Number = TypeVar("Number", int, float)

SEARCH_BOX: dict[str, Any] = {"placeholder": "Part of a name", "type": "search", "live": "700ms"}


def _tab() -> TabState:
    tab: TabState = st.session_state.setdefault("url-tab", TabState())
    return tab


@contextmanager
def _locked_tab() -> Iterator[TabState]:
    """Yield the tab's state under its lock. Only the latest run of the script gets it."""
    with _tab().lock:
        yield _tab()  # Streamlit ends an overtaken run when it next reads the session state


def browser_params() -> Params:
    """Return the parameters that the browser sent, which may be older than `params`."""
    return {name: st.query_params.get_all(name) for name in st.query_params}


def _apply_edits() -> None:
    """Update the parameters from the widgets that the user has changed."""
    with _locked_tab() as tab:
        keys = [widget.key for widget in tab.widgets.values()]
        tab.apply_edits({key: st.session_state[key] for key in keys if key in st.session_state})


def begin_page(page: str) -> None:
    """Bring the view up to date with what the user did. Call first on every page."""
    sent = browser_params()
    went_back = internals.went_back()
    with _locked_tab() as tab:
        by_link = page != tab.page and not went_back
        tab.previous_view = tab.params if by_link and tab.page else None
        if by_link or went_back or sent not in tab.addresses:
            tab.arrive(page, sent)
        tab.drawn, tab.warnings = [], []
    _apply_edits()  # again, since an overtaken run may not have got to its callbacks
    if not by_link:  # when the browser may still have the last page's path, and add it to history
        st.query_params.from_dict(params())  # an overtaken run's messages may have been dropped


def end_page() -> None:
    """Note that the page is complete. Call last on every page."""
    with _locked_tab() as tab:
        tab.forget_undrawn()
        tab.submitted = None
        previous_view = tab.previous_view
        view = tab.params
    if previous_view is not None and previous_view != view:
        # The last page's address may have reached the browser just after the link was clicked,
        # and have been carried over to this one.
        wrong = json.dumps(query_string(previous_view))
        right = json.dumps(query_string(view))
        run_script(
            f"if (location.search === {wrong}) "
            f"history.replaceState(null, '', location.pathname + {right});"
        )


def query_string(view: Params) -> str:
    """Return the end of the view's address, from its question mark on, or nothing."""
    return f"?{urlencode(view, doseq=True)}" if view else ""


def run_script(script: str) -> None:
    """Have the browser run JavaScript of ours, in which any user's text is percent-encoded."""
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def params() -> Params:
    """Return the parameters of the view on screen."""
    return dict(_tab().params)


def arrival_params() -> Params:
    """Return the parameters that the tab came to this page with, even any that were dropped."""
    return dict(_tab().link)


def get(param: str) -> str | None:
    """Return a parameter's last value, or None."""
    return params().get(param, [None])[-1]


def update(values: Changes, resets: Iterable[str] = ()) -> None:
    """Change several parameters in one step of the browser's history. None removes one."""
    with _locked_tab() as tab:
        old = tab.params
        tab.change(values, resets)
        if tab.params != old:
            st.query_params.from_dict(tab.params)


def warn(reason: str) -> None:
    """Say, at the top of the page, which part of the link could not be followed."""
    with _locked_tab() as tab:
        tab.warnings.append(reason)


def warnings() -> list[str]:
    """Return the reasons given to `warn` during this run of the script, each once."""
    return list(dict.fromkeys(_tab().warnings))


def _no_such_option(param: str, text: str) -> str:
    return f"There is no {escape_markdown(param)} {code(text[:100])} here."


def _bind(
    param: str,
    value: Any,
    to_param: Callable[[Any], Any],
    resets: Iterable[str] = (),
    also: Mapping[str, str] = {},
    options: Any = None,
) -> tuple[Any, dict[str, Any]]:
    """Return the initial value and keywords for a widget that shows `value` and edits `param`.

    `to_param` turns the widget's value into the parameter's.
    """
    with _locked_tab() as tab:
        widget = tab.widget(
            param, value, options, lambda edited: {**also, param: to_param(edited)}, list(resets)
        )
        if (
            browser_params() != tab.params
        ):  # after an edit in a fragment, which does not call `begin_page`
            st.query_params.from_dict(tab.params)
    return widget.initial, {"key": widget.key, "on_change": _apply_edits}


def _labels(options: Iterable[str]) -> dict[str, str]:
    """Return each option's label by its id. Without a mapping, the id is the label."""
    if isinstance(options, Mapping):
        return dict(options)
    return {option: option for option in options}


def read(
    param: str,
    options: Iterable[str],
    default: str | None = None,
    why_unavailable: Callable[[str], str] | None = None,
) -> str:
    """Return the option that the URL names; else the default, or the first."""
    options = list(options)
    text = get(param)
    if text in options:
        return text
    if text is not None:
        warn(why_unavailable(text) if why_unavailable else _no_such_option(param, text))
        update({param: None})
    return default if default in options else options[0]


def choice(
    label: str,
    param: str,
    options: Iterable[str],
    default: str | None = None,
    resets: Iterable[str] = (),
    also: Mapping[str, str] = {},
    widget: Callable[..., Any] = st.selectbox,
    **kwargs: Any,
) -> str:
    """Draw a choice of one option, and return its id. `options` may map ids to labels.

    Only a selectbox shows labels literally: other widgets read them as Markdown.
    """
    labels = _labels(options)
    value = read(param, labels, default)
    initial, binding = _bind(param, value, str, resets, also, labels)
    ids = list(labels)
    widget(
        label, ids, index=ids.index(initial), format_func=labels.__getitem__, **binding, **kwargs
    )
    return value


def choices(
    label: str,
    param: str,
    options: Iterable[str],
    default: Sequence[str] = (),
    why_unavailable: Callable[[str], str] | None = None,
    limit: int | None = None,
    resets: Iterable[str] = (),
    **kwargs: Any,
) -> list[str]:
    """Draw a choice of up to `limit` options, and return their ids.

    An absent parameter stands for the default, and an empty one for no option at all.
    """
    labels = _labels(options)
    in_url = params().get(param)
    wanted = default if in_url is None else in_url
    values = [text for text in dict.fromkeys(wanted) if text in labels]
    unknown = [text for text in in_url or [] if text and text not in labels]
    if unknown:
        for text in unknown:
            warn(why_unavailable(text) if why_unavailable else _no_such_option(param, text))
        update({param: values or None})
        values = values or list(default)
    values = values[:limit]
    if_empty = [""] if default else None
    initial, binding = _bind(
        param, values, lambda chosen: chosen or if_empty, resets, options=labels
    )
    kwargs |= {"format_func": labels.__getitem__, "max_selections": limit, "wrap": True}
    st.multiselect(label, list(labels), initial, **binding, **kwargs)
    return values


def tabs(options: Mapping[str, str], resets: Iterable[str] = ()) -> str:
    """Draw a row of tabs, and return the open one's id. The caller draws its content below."""
    value = read(TAB_PARAM, options)
    ids = {label: view for view, label in options.items()}
    initial, binding = _bind(TAB_PARAM, options[value], ids.get, resets, options=ids)
    st.tabs(list(ids), default=initial, **binding)
    return value


def toggle(label: str, param: str, default: bool = False, **kwargs: Any) -> bool:
    """Draw a toggle, and return whether it is on."""
    value = read(param, ["true", "false"], str(default).lower()) == "true"
    initial, binding = _bind(param, value, lambda on: None if on == default else str(on).lower())
    st.toggle(label, initial, **binding, **kwargs)
    return value


def number(
    label: str,
    param: str,
    default: Number,
    low: Number,
    high: Number,
    widget: Callable[..., Any] = st.number_input,
    **kwargs: Any,
) -> Number:
    """Draw a widget for a number from `low` to `high`, and return the number."""
    text = get(param)
    try:
        value = default if text is None else type(default)(text)
    except ValueError:
        value = math.nan  # type: ignore[assignment]
    if not low <= value <= high:
        warn(f"{code(param)} must be a number from {low:,} to {high:,}.")
        update({param: None})
        value = default
    initial, binding = _bind(param, value, str, options=(low, high))
    widget(label, low, high, initial, **binding, **kwargs)
    return value


def text(
    label: str, param: str, default: str = "", resets: Iterable[str] = (), **kwargs: Any
) -> str:
    """Draw a text box, and return its text."""
    value = get(param)
    if value is None:
        value = default
    initial, binding = _bind(
        param, value, lambda typed: None if typed == default else typed, resets
    )
    st.text_input(label, initial, **binding, **kwargs)
    return value


def search_box(
    label: str,
    name: str,
    found: str,
    still_fits: Callable[[str], bool],
    changes: Callable[[str], Changes],
    resets: Iterable[str] = (),
) -> str:
    """Draw a search box, and return what was typed while it `still_fits`, or else `found`.

    The text is no parameter itself: `changes` gives the parameters that it sets.
    """
    on_screen = _tab().widgets.get(name)
    value = on_screen.value if on_screen and still_fits(on_screen.value) else found
    with _locked_tab() as tab:
        widget = tab.widget(name, value, None, changes, list(resets))
    st.text_input(label, widget.initial, key=widget.key, on_change=_apply_edits, **SEARCH_BOX)
    return value


def pager(param: str, pages: int) -> int:
    """Draw page buttons if there are several pages, and return the open one's index from 0."""
    value = int(read(param, map(str, range(1, pages + 1))))
    if pages > 1:
        initial, binding = _bind(param, value, str, options=pages)
        st.pagination(pages, default=initial, **binding)
    return value - 1


def submit_button(label: str, **kwargs: Any) -> bool:
    """Draw a button, and return whether it was clicked with the form above as it is now.

    A click just after a change can come before the page has filled in what follows from it, such
    as another model's settings. The user is then asked to look at those first. A page has
    one such button at most.
    """
    keys = _tab().drawn_keys()

    def note_click() -> None:
        _apply_edits()
        with _locked_tab() as tab:
            tab.submitted = tab.values(keys)

    st.button(label, key=f"{label}-{hash(tuple(keys))}", on_click=note_click, **kwargs)
    with _locked_tab() as tab:
        at_click = tab.submitted
        current = tab.values(keys)
        tab.submitted = None
    if at_click is not None and at_click != current:
        st.warning(f"The form changed as you pressed {label}. Check it, and press {label} again.")
    return at_click == current
