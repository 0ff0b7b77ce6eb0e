"""Format 1 of runs and sweeps, read as format 2. The files on disk stay as they are.

Format 1 left some settings out of run.json while they had their default, knew no revision, and
called its one parent `start`. A run's key was a hash of that, and sweeps list their runs by key.
Only run.json and a sweep's file differ; a status of format 1 merely lacks the weights' checksum.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from kgc_core.methods.recipe import Recipe

# What format 1 left out, by a setting that it always stored for the models concerned. Going by
# that and not by the model's name covers plug-ins that derive from ours.
_OMITTED: dict[str, dict[str, Any]] = {
    "epochs": {
        "layer_rate": 1.0,
        "softmax_sample": 0,
        "by_degree": 0.0,
        "near_negatives": 0,
        "linked_negative": 0.0,
        "length_penalty": 0.0,
        "temperature": 1.0,
        "smoothing": 0.0,
        "bfloat16": False,
        "select_by": "mrr",
        "minutes": 0.0,
        "all_facts": False,
    },
    "warm_epochs": {"warm_preset": "same"},
    "separate_answers": {
        "input_dropout": 0.0,
        "input_scale": 1.0,
        "n3": 0.0,
        "centred": False,
        "filter_init": "normal",
    },
    "global_sample": {"attention_start": 1.0},
}


def _omitted_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    groups = [defaults for marker, defaults in _OMITTED.items() if marker in settings]
    return {key: value for defaults in groups for key, value in defaults.items()}


def _upgrade_recipe(stored: Mapping[str, Any]) -> dict[str, Any]:
    settings = stored["settings"]
    return {
        "model": stored["model"],
        "revision": 1,
        "settings": {**settings, **(_omitted_defaults(settings) | settings)},
        "parents": [_upgrade_recipe(stored["start"])] if stored["start"] else [],
    }


def upgrade_record(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return the content of a run.json of format 1 as that of format 2."""
    unchanged = {key: value for key, value in stored.items() if key != "start"}
    return unchanged | _upgrade_recipe(stored) | {"format": 2}


def _as_format_1(recipe: Recipe) -> dict[str, Any]:
    omitted = _omitted_defaults(recipe.settings).items()
    return {
        "model": recipe.model,
        "settings": dict(item for item in recipe.settings.items() if item not in omitted),
        "start": _as_format_1(recipe.parents[0]) if recipe.parents else None,
    }


def key_change(fingerprint: str, recipe: Recipe) -> dict[str, str]:
    """Return {format 1's key: today's key} for a run of the recipe on these facts."""
    if recipe.revision != 1:
        return {}
    content = json.dumps([fingerprint, *_as_format_1(recipe).values()], sort_keys=True)
    return {hashlib.sha256(content.encode()).hexdigest(): recipe.key(fingerprint)}


def upgrade_sweep(stored: Mapping[str, Any], new_keys: Mapping[str, str]) -> dict[str, Any]:
    """Return the content of a sweep's file of format 1 as that of format 2.

    `new_keys` holds the `key_change` of every run that exists or is planned. A key that is not
    among them is of a run that does not exist, which it still says.
    """
    points = [
        point | {"key": new_keys.get(point["key"], point["key"]), "label": point.get("row")}
        for point in stored.get("points", [])
    ]
    spec = dict(stored["spec"])
    if "basis" in spec:  # a search: its preset's key, then its space
        key, _, space = spec["basis"].partition(" ")
        spec["basis"] = f"{new_keys.get(key, key)} {space}"
    runs_from = stored.get("whose", "any")
    return dict(stored) | {
        "format": 2,
        "spec": spec,
        "points": points,
        "runs_from": runs_from,
        "command": "" if runs_from == "any" else "kgc reproduce",
    }
