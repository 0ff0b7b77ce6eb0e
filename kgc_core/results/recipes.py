"""Which runs were trained alike."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from kgc_core.runs.records import Record
from kgc_core.training.settings import WarmStart

#: ConvKB is MF-ConvKB with 1x3 filters alone, so the two count as one model.
FAMILY = ("convkb", "mf-convkb")

Name = TypeVar("Name")


def _without(settings: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in keys}


def settings_of(record: Record, apart_from: Collection[str]) -> dict[str, Any]:
    """Return what a run was trained with, apart from these settings.

    Its parents' own settings, under `parents`, stand for those that chose them, which would say
    too little: `warm_preset=same` means another start under each preset.
    """
    settings = _without(record.settings, {*apart_from, *WarmStart.model_fields})
    parents = [(p.model, p.revision, _without(p.settings, apart_from)) for p in record.parents]
    uses = {"texts": record.texts, "other": record.other}
    return settings | uses | {"revision": record.revision, "parents": parents}


def group_runs(records: Mapping[Name, Record], apart_from: Collection[str]) -> list[list[Name]]:
    """Return the runs in groups that have the same facts, model and settings, apart from these."""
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
