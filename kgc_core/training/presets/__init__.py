"""The presets of the built-in neural models, each value with its source.

A preset is a TOML list of groups, applied in order. A group gives a `source` and values. `models`
and `datasets` narrow where it applies, as do `from_facts` and `below_facts` (training facts),
`from_entities`, `from_density` and `below_density` (training facts for each entity), and
`from_degree` and `below_degree` (the median degree over the ends of the training facts).
Two keys are no settings, but bounds for sizing.py: `largest_batch`, and `most_seen`, which bounds
facts times epochs unless there is a time budget.
The model `transe-start` stands for TransE where another model starts from it, and `plug-in` for
any neural model that is not ours. `best` lists only how it differs from `quick`.
"""

import math
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from kgc_core.data.dataset import Dataset
from kgc_core.settings import PresetValue
from kgc_core.training.presets.sizing import changes_for_size

_LARGEST_BATCH = 2**15


@cache
def _groups(preset: str) -> list[dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_name(f"{preset}.toml").read_text("utf-8"))["group"]


def listed_values(preset: str, model: str, data: Dataset) -> dict[str, PresetValue]:
    """Return the values that a preset's file gives this model on this dataset."""
    facts, entities = len(data.train), len(data.entities)
    density = facts / entities
    degree = data.graphs["train"].median_end_degree
    values: dict[str, PresetValue] = {}
    for cached_group in _groups(preset):
        group = dict(cached_group)  # popping the conditions leaves the settings
        source = group.pop("source")
        conditions = [
            model in group.pop("models", [model]),
            data.name in group.pop("datasets", [data.name]),
            group.pop("from_facts", 0) <= facts < group.pop("below_facts", math.inf),
            group.pop("from_entities", 0) <= entities,
            group.pop("from_density", 0) <= density < group.pop("below_density", math.inf),
            group.pop("from_degree", 0) <= degree < group.pop("below_degree", math.inf),
        ]
        if all(conditions):
            values |= {key: PresetValue(value, source) for key, value in group.items()}
    return values


def quick_values(
    model: str, defaults: Mapping[str, PresetValue], data: Dataset, minutes: float
) -> dict[str, PresetValue]:
    """Return every setting under `quick`: the defaults, the file's values, then the size rules."""
    values = {**defaults, **listed_values("quick", model, data)}
    most_seen = values.pop("most_seen").value if "most_seen" in values else math.inf
    largest_batch = (
        values.pop("largest_batch").value if "largest_batch" in values else _LARGEST_BATCH
    )
    if minutes:
        most_seen = math.inf
    plain = {key: entry.value for key, entry in values.items()}
    for key, (value, reason) in changes_for_size(plain, data, most_seen, largest_batch).items():
        values[key] = PresetValue(value, f"By rule: {reason}")
    return values
