"""A widget for each of a model's settings, derived from the fields that declare them."""

from collections.abc import Mapping
from typing import Any, Literal, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from kgc_core.training.presets import Sourced
from kgc_core.training.settings import as_text, fields_of
from kgc_core.ui.text import prose

PROMINENT = ("epochs", "dim", "seed", "filters")


def _widget(name: str, field: FieldInfo, preset: Sourced, key: str) -> Any:
    source = preset.source.removesuffix(".")
    shared: dict[str, Any] = {"key": key, "help": prose(f"{field.description} Source: {source}.")}
    label = prose(name)
    if field.annotation is bool:
        return st.checkbox(label, preset.value, **shared)
    if field.annotation is int:
        return st.number_input(label, value=preset.value, step=1, **shared)
    if get_origin(field.annotation) is Literal:
        choices = get_args(field.annotation)
        return st.selectbox(label, choices, choices.index(preset.value), **shared)
    return st.text_input(label, as_text(preset.value), **shared)


def settings_form(model: str, presets: Mapping[str, Sourced], key: str) -> dict[str, str]:
    """The settings that the user changed, as they would be typed after `--set`."""
    fields, values = fields_of(model), {}

    def draw(names: list[str], per_row: int) -> None:
        for start in range(0, len(names), per_row):
            cells = st.columns(per_row, vertical_alignment="bottom")
            for name, cell in zip(names[start:], cells, strict=False):
                with cell:
                    values[name] = _widget(name, fields[name], presets[name], f"{key}-{name}")

    prominent = [name for name in PROMINENT if name in fields]
    draw(prominent, len(prominent))
    with st.expander("All settings"):
        draw([name for name in fields if name not in PROMINENT], 2)
    typed = {name: as_text(value).strip() for name, value in values.items()}
    return {name: text for name, text in typed.items() if text != as_text(presets[name].value)}
