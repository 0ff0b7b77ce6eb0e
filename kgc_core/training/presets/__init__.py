"""Named sets of settings, each value with its source.

A preset is a TOML list of groups, applied in order. A group gives `models`, a `source` and
values. `datasets` narrows where it applies, as do `from_facts` and `below_facts` (training facts),
`from_entities`, and `from_density` (training facts for each entity). `most_seen` is no setting:
it bounds facts times epochs, unless there is a time budget.
"""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from kgc_core.data.dataset import Dataset
from kgc_core.errors import lookup
from kgc_core.models import MODELS
from kgc_core.training.presets.sizing import sized
from kgc_core.training.settings import Recipe, as_text, fields_of

PRESETS = ("quick", "paper")
WARM_SHARE = 0.25
_FOLLOW_SIZE = ("dim", "epochs", "batch_size", "lr", "n3", "softmax_sample", "test_sample")


class Sourced(NamedTuple):
    value: Any
    source: str


@cache
def _groups(preset: str) -> list[dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name(f"{preset}.toml").read_text("utf-8"))["group"]


def preset_values(preset: str, model: str, data: Dataset, minutes: float = 0) -> dict[str, Sourced]:
    """Every setting of the model, as the preset has it for this dataset."""
    values = {key: Sourced(field.default, "default") for key, field in fields_of(model).items()}
    facts, entities, most_seen = len(data.train), len(data.entities), math.inf
    for group in map(dict, _groups(preset)):
        source = group.pop("source")
        if (
            model in group.pop("models")
            and data.name in group.pop("datasets", [data.name])
            and group.pop("from_facts", 0) <= facts < group.pop("below_facts", math.inf)
            and group.pop("from_entities", 0) <= entities
            and group.pop("from_density", 0) <= facts / entities
        ):
            most_seen = group.pop("most_seen", most_seen)
            values |= {key: Sourced(value, source) for key, value in group.items()}
    if preset == "quick":
        plain = {key: value for key, (value, _) in values.items()}
        changes = sized(plain, data, math.inf if minutes else most_seen)
        values |= {key: Sourced(value, f"By rule: {why}") for key, (value, why) in changes.items()}
    return values


def what_was_chosen(preset: str, model: str, data: Dataset, settings: Mapping[str, Any]) -> str:
    """A sentence on the graph's size, and the settings that follow from it."""
    if preset != "quick":
        return ""
    facts, entities = len(data.train), len(data.entities)
    values = preset_values(preset, model, data, settings.get("minutes", 0))
    chosen = [
        f"{key}={as_text(value)}"
        for key in _FOLLOW_SIZE
        if key in values and (value := values[key].value) and settings.get(key) == value
    ]
    size = f"{facts:,} training facts over {entities:,} entities ({facts / entities:.1f} each)"
    return f"For {size}, quick chose {', '.join(chosen)}." if chosen else ""


def resolve(data: Dataset, model: str, preset: str, changes: Mapping[str, Any]) -> Recipe:
    """The preset with the user's changes, and the TransE run to start from, if one is wanted."""
    model, preset = lookup("model", model, MODELS), lookup("preset", preset, PRESETS)

    def with_budget(minutes: float) -> Recipe:
        values = preset_values(preset, model, data, minutes)
        return Recipe.parse(model, {k: value for k, (value, _) in values.items()} | dict(changes))

    recipe = with_budget(with_budget(0).training.minutes)
    if not (recipe.warm and recipe.warm.warm_epochs):
        return recipe
    start = {
        "dim": recipe.options.dim,
        "seed": recipe.training.seed,
        "epochs": recipe.warm.warm_epochs,
        "patience": 0,
        "margin": recipe.warm.warm_margin,
        "minutes": recipe.training.minutes * WARM_SHARE,
        "all_facts": recipe.training.all_facts,
    }
    return replace(recipe, start=resolve(data, "transe", preset, start))
