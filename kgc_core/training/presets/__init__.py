"""Named sets of settings, each value with its source.

A preset is a TOML list of groups, applied in order. A group gives a `source` and values. `models`
and `datasets` narrow where it applies, as do `from_facts` and `below_facts` (training facts),
`from_entities`, `from_density` and `below_density` (training facts for each entity), and
`from_degree` and `below_degree` (the median degree over the ends of the training facts).
Two keys are no settings, but bounds for sizing.py: `largest_batch`, and `most_seen`, which bounds
facts times epochs unless there is a time budget.
The model `transe-start` stands for TransE where another model starts from it.
`best` lists only how it differs from `quick`, as do the presets in a plug-in's class.
"""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, lookup
from kgc_core.models import MODELS
from kgc_core.models.base import PRESETS as PRESETS
from kgc_core.models.names import model_class, model_name
from kgc_core.training.presets.sizing import sized
from kgc_core.training.settings import Recipe, as_text, fields_of

WARM_SHARE = 0.25
_FOLLOW_SIZE = ("dim", "epochs", "batch_size", "lr", "n3", "softmax_sample", "test_sample")
#: Settings that only some values of others allow, such as a start that needs four channels.
_GIVE_WAY = ("length_penalty", "filter_init")


class Sourced(NamedTuple):
    value: Any
    source: str


@cache
def _groups(preset: str) -> list[dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name(f"{preset}.toml").read_text("utf-8"))["group"]


def _listed(preset: str, model: str, data: Dataset) -> dict[str, Sourced]:
    facts, entities = len(data.train), len(data.entities)
    degree = data.graphs["train"].median_end_degree
    values: dict[str, Sourced] = {}
    for group in map(dict, _groups(preset)):
        source = group.pop("source")
        if (
            model in group.pop("models", [model])
            and data.name in group.pop("datasets", [data.name])
            and group.pop("from_facts", 0) <= facts < group.pop("below_facts", math.inf)
            and group.pop("from_entities", 0) <= entities
            and group.pop("from_density", 0) <= facts / entities
            and facts / entities < group.pop("below_density", math.inf)
            and group.pop("from_degree", 0) <= degree < group.pop("below_degree", math.inf)
        ):
            values |= {key: Sourced(value, source) for key, value in group.items()}
    return values


def preset_values(preset: str, model: str, data: Dataset, minutes: float = 0) -> dict[str, Sourced]:
    """Every setting of the model, as the preset has it for this dataset."""
    values = {key: Sourced(field.default, "default") for key, field in fields_of(model).items()}
    if model in MODELS and preset == "paper":
        return values | _listed(preset, model, data)
    values |= _listed("quick", model if model in MODELS else "plug-in", data)
    most_seen = values.pop("most_seen").value if "most_seen" in values else math.inf
    largest_batch = values.pop("largest_batch").value if "largest_batch" in values else 2**15
    plain = {key: value for key, (value, _) in values.items()}
    changes = sized(plain, data, math.inf if minutes else most_seen, largest_batch)
    values |= {key: Sourced(value, f"By rule: {why}") for key, (value, why) in changes.items()}
    if model in MODELS:
        return values | _listed(preset, model, data) if preset == "best" else values
    own = model_class(model).presets
    given = {**own.get("quick", {}), **own.get(preset, {})}
    return values | {key: Sourced(value, "The model's class") for key, value in given.items()}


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


def _changed(model: str, values: Mapping[str, Any], changes: Mapping[str, Any]) -> Recipe:
    """Return the recipe with these changes. A preset's value that they rule out is dropped."""
    errors = []
    for dropped in ([], *([key] for key in _GIVE_WAY), _GIVE_WAY):
        kept = {key: value for key, value in values.items() if key not in dropped}
        try:
            return Recipe.parse(model, kept | dict(changes))
        except KgcError as error:
            errors.append(error)
    raise errors[-1]


def resolve(data: Dataset, model: str, preset: str, changes: Mapping[str, Any]) -> Recipe:
    """The preset with the user's changes, and the TransE run to start from, if one is wanted."""
    model, preset = model_name(model), lookup("preset", preset, PRESETS)

    def with_budget(minutes: float) -> Recipe:
        values = preset_values(preset, model, data, minutes)
        return _changed(model, {key: value for key, (value, _) in values.items()}, changes)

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
    preset = recipe.start_preset(preset)
    as_start = {key: value for key, (value, _) in _listed(preset, "transe-start", data).items()}
    return replace(recipe, start=resolve(data, "transe", preset, as_start | start))
