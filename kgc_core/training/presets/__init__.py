"""Named sets of settings, each value with its source.

A preset is a TOML list of groups, applied in order. A group gives `models`, a `source` and
values. `datasets` narrows where it applies, as do `from_facts` and `below_facts`, which are
numbers of training facts.
"""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kgc_core.data.dataset import Dataset
from kgc_core.errors import lookup
from kgc_core.models import MODELS
from kgc_core.training.settings import Recipe, fields_of

PRESETS = ("quick", "paper")


class Sourced(NamedTuple):
    value: Any
    source: str


def preset_values(preset: str, model: str, data: Dataset) -> dict[str, Sourced]:
    """Every setting of the model, as the preset has it for this dataset."""
    values = {key: Sourced(field.default, "default") for key, field in fields_of(model).items()}
    text = Path(__file__).with_name(f"{preset}.toml").read_text("utf-8")
    for group in tomllib.loads(text)["group"]:
        source = group.pop("source")
        if (
            model in group.pop("models")
            and data.name in group.pop("datasets", [data.name])
            and group.pop("from_facts", 0) <= len(data.train) < group.pop("below_facts", math.inf)
        ):
            values |= {key: Sourced(value, source) for key, value in group.items()}
    return values


def resolve(data: Dataset, model: str, preset: str, changes: Mapping[str, Any]) -> Recipe:
    """The preset with the user's changes, and the TransE run to start from, if one is wanted."""
    model, preset = lookup("model", model, MODELS), lookup("preset", preset, PRESETS)
    values = {key: value for key, (value, _) in preset_values(preset, model, data).items()}
    recipe = Recipe.parse(model, values | dict(changes))
    if not (recipe.warm and recipe.warm.warm_epochs):
        return recipe
    start = {
        "dim": recipe.options.dim,
        "seed": recipe.training.seed,
        "epochs": recipe.warm.warm_epochs,
        "patience": 0,
        "margin": recipe.warm.warm_margin,
    }
    return replace(recipe, start=resolve(data, "transe", preset, start))
