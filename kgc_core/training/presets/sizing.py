"""The part of `quick` that is computed from a graph's size: batch, epochs and samples."""

import math
from collections.abc import Mapping
from typing import Any

from kgc_core.data.dataset import Dataset
from kgc_core.settings import default_test_sample

#: A tiny graph gets the epochs for this many steps, and about this many validations.
TINY_GRAPH_FACTS = 5000
FEWEST_STEPS = 600
MOST_EPOCHS = 300
VALIDATIONS = 20
#: With a sampled softmax, a batch has about one query for so many entities.
ENTITIES_PER_QUERY = 16


def changes_for_size(
    values: Mapping[str, Any], data: Dataset, most_seen: float, largest_batch: int
) -> dict[str, tuple[Any, str]]:
    """Return the changed settings, each with its reason. `most_seen` bounds facts times epochs."""
    facts, entities = len(data.train), len(data.entities)
    changes: dict[str, tuple[Any, str]] = {}

    batch = min(2 ** round(math.log2(entities / ENTITIES_PER_QUERY)), largest_batch)
    if batch > values["batch_size"] and values["softmax_sample"]:
        changes["batch_size"] = batch, "on a large graph, few and large steps take less time"

    enough_epochs = min(math.ceil(FEWEST_STEPS * values["batch_size"] / (2 * facts)), MOST_EPOCHS)
    if values["epochs"] < enough_epochs and facts < TINY_GRAPH_FACTS:
        changes["epochs"] = enough_epochs, "a tiny graph has few steps in an epoch"
        every = max(values["validate_every"], enough_epochs // VALIDATIONS)
        changes["validate_every"] = every, "a tiny graph changes little in an epoch"
    elif values["epochs"] * facts > most_seen:
        epochs = max(1, int(most_seen // facts))
        changes["epochs"] = epochs, "what two cores manage in minutes; a time budget allows more"
        every = max(1, values["validate_every"] * epochs // values["epochs"])
        changes["validate_every"] = every, "fewer epochs, so fewer between validations"

    if not values["test_sample"]:
        sample = default_test_sample(entities, len(data.test))
        changes["test_sample"] = sample, "ranking every test query would take too long"
    return {
        key: (value, reason) for key, (value, reason) in changes.items() if value != values[key]
    }
