"""A widget for each of a model's settings, derived from the fields that declare them."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from kgc_core.methods.presets import settings_by_group
from kgc_core.methods.registry import BUILT_IN, fields_of
from kgc_core.settings import PresetValue, as_text
from kgc_core.ui import url
from kgc_core.ui.text import escape_markdown

PROMINENT = ("epochs", "dim", "max_length", "folds", "seed", "filters", "minutes")
ALL_SETTINGS = {name for model in BUILT_IN for name in fields_of(model)}
OTHER_RUN = "with_run"
_MAX_SAFE_INTEGER = 2**53 - 1  # in JavaScript; the setting's own limits are checked later


def _widget(name: str, field: FieldInfo, preset: PresetValue, runs: Callable[[], list[str]]) -> Any:
    """Draw the widget that suits a setting's type, and return its value."""
    about = escape_markdown(f"{field.description} Source: {preset.source.removesuffix('.')}.")
    label = escape_markdown(name)
    if name == OTHER_RUN:
        # A link may name a run that will not do. It stays chosen, so that the page can say why.
        names = [*runs(), url.get(name) or "", preset.value]
        options = {"": "none"} | {run: run for run in names if run}
        return url.choice(label, name, options, preset.value, help=about)
    if field.annotation is bool:
        return url.toggle(label, name, preset.value, help=about)
    if field.annotation is int:
        return url.number(label, name, preset.value, 0, _MAX_SAFE_INTEGER, help=about)
    if get_origin(field.annotation) is Literal:
        return url.choice(label, name, get_args(field.annotation), preset.value, help=about)
    return url.text(label, name, as_text(preset.value), help=about)


def changed(values: Mapping[str, Any], presets: Mapping[str, PresetValue]) -> dict[str, str]:
    """Return the settings that differ from the preset, as they would be typed after `--set`."""
    typed = {name: as_text(value).strip() for name, value in values.items() if name in presets}
    return {name: text for name, text in typed.items() if text != as_text(presets[name].value)}


def settings_form(
    model: str, presets: Mapping[str, PresetValue], runs: Callable[[], list[str]] = list
) -> dict[str, str]:
    """Draw a widget for each setting in `presets`, and return what the user changed.

    `runs` gives the choices for `with_run`.
    """
    fields = {name: field for name, field in fields_of(model).items() if name in presets}
    values = {}

    def draw(names: list[str], per_row: int) -> None:
        for start in range(0, len(names), per_row):
            cells = st.columns(per_row, vertical_alignment="bottom")
            for name, cell in zip(names[start:], cells, strict=False):
                with cell:
                    values[name] = _widget(name, fields[name], presets[name], runs)

    prominent = [name for name in PROMINENT if name in fields]
    draw(prominent, max(1, len(prominent)))
    with st.expander("All settings"):
        for title, names in settings_by_group(model).items():
            remaining = [name for name in names if name in fields and name not in PROMINENT]
            if remaining:
                st.markdown(f"**{escape_markdown(title)}**")
                draw(remaining, 2)
    return changed(values, presets)
