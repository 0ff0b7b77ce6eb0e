"""From a dataset, a model's name, a preset and the user's changes to a recipe."""

from collections.abc import Iterable, Mapping
from typing import Any

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, lookup
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import find_method, model_name
from kgc_core.settings import FROM_CLASS, PRESETS, PresetValue, as_text, group_titles

_FOLLOW_SIZE: tuple[str, ...] = ("dim", "epochs", "batch_size", "lr", "n3", "softmax_sample")
_FOLLOW_SIZE += ("max_length", "folds", "fold_share", "test_sample")


def preset_values(
    preset: str, model: str, data: Dataset, minutes: float = 0
) -> dict[str, PresetValue]:
    """Return every setting of the model, as the preset has it for this dataset and time budget."""
    return find_method(model).preset_values(preset, data, minutes)


def settings_by_group(model: str) -> dict[str, list[str]]:
    """Return the names of a model's settings under their groups' titles, its own first."""
    groups: dict[str, list[str]] = {"Model": []}
    for settings_class in find_method(model).settings_groups():
        for name, title in group_titles(settings_class).items():
            groups.setdefault(title, []).append(name)
    return {title: names for title, names in groups.items() if names}


def _with_changes(
    model: str, preset: Mapping[str, PresetValue], changes: Mapping[str, Any]
) -> Recipe:
    """Return the preset with these changes, less any droppable value that they rule out."""
    droppable = list(find_method(model).droppable_settings)

    def without(dropped: list[str]) -> Recipe:
        kept = {key: entry.value for key, entry in preset.items() if key not in dropped}
        return Recipe.from_values(model, kept | dict(changes))

    for dropped in [[], *([key] for key in droppable)]:
        try:
            return without(dropped)
        except KgcError:
            continue
    return without(droppable)


def resolve(data: Dataset, model: str, preset: str, changes: Mapping[str, Any]) -> Recipe:
    """Return the checked recipe of a preset with the user's changes, and with its parents."""
    model, preset = model_name(model), lookup("preset", preset, PRESETS)
    recipe = _with_changes(model, preset_values(preset, model, data), changes)
    if minutes := recipe.settings["minutes"]:  # a time budget changes what the preset chooses
        recipe = _with_changes(model, preset_values(preset, model, data, minutes), changes)
    parents = [
        resolve(data, *parent) for parent in recipe.method.parents(recipe.parsed, preset, data)
    ]
    texts = data.texts_fingerprint if recipe.reads_texts else ""
    return recipe.model_copy(update={"parents": parents, "texts": texts})


def no_effect_notes(recipe: Recipe, given: Iterable[str]) -> list[str]:
    """Return a sentence for each setting that the user gave and that has no effect."""
    reasons = recipe.method.without_effect(recipe.parsed)
    return [
        f"The setting {key} has no effect here: {reasons[key]}." for key in given if key in reasons
    ]


def what_was_chosen(preset: str, model: str, data: Dataset, settings: Mapping[str, Any]) -> str:
    """Return a sentence on the graph's size and the settings that `quick` derived from it."""
    if preset != "quick":
        return ""
    values = preset_values(preset, model, data, settings.get("minutes", 0))
    ours = {key: entry for key, entry in values.items() if entry.source != FROM_CLASS}
    from_preset = {key: ours[key].value for key in _FOLLOW_SIZE if key in ours}
    chosen = [
        f"{key}={as_text(value)}"
        for key, value in from_preset.items()
        if value and settings.get(key) == value
    ]
    if not chosen:
        return ""
    facts, entities = len(data.train), len(data.entities)
    size = f"{facts:,} training facts over {entities:,} entities ({facts / entities:.1f} each)"
    return f"For {size}, quick chose {', '.join(chosen)}."
