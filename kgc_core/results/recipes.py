"""Which runs were trained alike."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from kgc_core.runs.records import Record
from kgc_core.training.settings import WarmStart, unstored

#: ConvKB is MF-ConvKB with 1x3 filters alone, so the two count as one model.
FAMILY = ("convkb", "mf-convkb")

Name = TypeVar("Name")


def _filled_in(
    model: str, stored: Mapping[str, Any], apart_from: Collection[str]
) -> dict[str, Any]:
    """All settings but those named, with the defaults that a stored run leaves out."""
    settings = unstored(model) | dict(stored)
    return {key: value for key, value in settings.items() if key not in apart_from}


def settings_of(record: Record, apart_from: Collection[str]) -> dict[str, Any]:
    """What a run was trained with, apart from these settings.

    The warm start's own settings, under `start`, stand for those that chose it. They would say too
    little: `warm_preset=same` means another start under each preset.
    """
    settings = _filled_in(record.model, record.settings, {*apart_from, *WarmStart.model_fields})
    start = None
    if record.start:
        start = _filled_in(record.start["model"], record.start["settings"], apart_from)
    return settings | {"start": start}


def group_runs(records: Mapping[Name, Record], apart_from: Collection[str]) -> list[list[Name]]:
    """The runs, in groups that have the same facts, model and settings, apart from these."""
    recipes: list[object] = []
    groups: list[list[Name]] = []
    for name, record in records.items():
        model = FAMILY if record.model in FAMILY else record.model
        recipe = record.fingerprint, model, settings_of(record, apart_from)
        if recipe not in recipes:
            recipes.append(recipe)
            groups.append([])
        groups[recipes.index(recipe)].append(name)
    return groups
