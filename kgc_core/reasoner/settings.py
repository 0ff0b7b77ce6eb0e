"""The Reasoner's settings, and the rules by which its presets follow a graph's size."""

import math
from typing import Literal, Self

from pydantic import Field, model_validator

from kgc_core.data.dataset import Dataset
from kgc_core.settings import PresetValue, RunSettings, SettingsGroup

#: A graph with fewer facts for each entity is sparse.
_SPARSE = 2.5
_MOST_PATHS, _MOST_BODIES = 2500, 2e8
_LARGEST_FOLD, _VALID_QUERIES = 19_000, 2000
#: The longest paths that the weights which carry over have been trained on.
CARRIED_LENGTH = 6


class _Evidence(SettingsGroup):
    group_title = "Evidence"

    max_length: int = Field(3, ge=2, le=8, description="Most steps in a path rule.")
    path_budget: int = Field(
        4000,
        ge=1,
        le=10**7,
        description="Most paths of one length from an entity. The widest hubs are skipped first.",
    )
    rule_sources: int = Field(
        0, ge=0, description="Count rules from this many random entities (0: from all)."
    )
    regression: bool = Field(
        True, description="Also find peers and look-alikes by a ridge regression for each query."
    )
    walk_steps: int = Field(9, ge=4, le=64, description="Steps of the random walk over the graph.")
    shortlist: int = Field(
        128, ge=2, le=4096, description="Candidates of a query that the network scores."
    )
    text: bool = Field(False, description="Also compare the entities' names and descriptions.")
    with_run: str = Field(
        "", description="A finished run whose scores count too. It is fitted again for each fold."
    )
    ignore: Literal["nothing", "link", "chains", "peers", "look-alikes"] = Field(
        "nothing", description="A kind of evidence that the network is not shown, for ablations."
    )


class _Weighing(SettingsGroup):
    group_title = "Weighing"

    fold_share: float = Field(
        0.1, gt=0, le=0.5, description="Share of the training facts that a fold hides."
    )
    folds: int = Field(
        1,
        ge=0,
        le=100,
        description="Folds that are hidden in turn, to learn from (0: use the shipped weights).",
    )
    hide: Literal["facts", "pairs"] = Field(
        "facts",
        description="With pairs, a fold hides only facts whose entities have no other link. That "
        "teaches that linked entities are never the answer, as FB15k-237 was split.",
    )
    width: int = Field(64, ge=1, le=1024, description="Hidden units of the network's first layer.")
    passes: int = Field(5, ge=1, le=10**6, description="Passes over the folds' queries.")
    lr: float = Field(6e-3, gt=0, le=10, description="Highest learning rate of the network.")
    weight_decay: float = Field(0.1, ge=0, le=100, description="AdamW's decay of its weights.")


class ReasonerSettings(RunSettings, _Weighing, _Evidence):
    """All the Reasoner's settings."""

    @model_validator(mode="after")
    def _suit_the_shipped_weights(self) -> Self:
        conflicts = {
            "text=true": self.text,
            "with_run": self.with_run,
            "hide=pairs": self.hide == "pairs",
            "regression=false": not self.regression,
            f"a max_length above {CARRIED_LENGTH}": self.max_length > CARRIED_LENGTH,
        }
        for conflict, is_set in conflicts.items():
            if is_set and self.folds == 0:
                raise ValueError(f"folds=0 uses shipped weights, which do not go with {conflict}")
        return self

    def without_effect(self) -> dict[str, str]:
        learning = [key for key in _Weighing.model_fields if key != "folds" and self.folds == 0]
        return super().without_effect() | dict.fromkeys(learning, "folds=0 learns nothing")


def _max_length(facts: int, entities: int, relations: int) -> int:
    """Return the longest paths of which an entity has not too many, and whose bodies recur."""
    ways_on = max(2 * facts / entities - 1, 2)
    by_paths = math.log(_MOST_PATHS) / math.log(ways_on)
    by_bodies = math.log(_MOST_BODIES) / math.log(2 * relations + 1)
    return max(2, min(CARRIED_LENGTH, int(by_paths), int(by_bodies)))


def sized_values(preset: str, data: Dataset) -> dict[str, PresetValue]:
    """Return the settings that follow from the training graph's size and density.

    `best` walks further and learns from more facts. No paper describes this model, so `paper` is
    the same as `best`.
    """
    train, quick = data.graphs["train"], preset == "quick"
    facts, entities = len(train.triples), int((train.degree > 0).sum())
    max_length = _max_length(facts, entities, int((train.relation_sizes > 0).sum()))
    is_dense, is_small = facts >= _SPARSE * entities, entities < 10_000
    hidden_facts = 12_000 if quick else 190_000 if is_dense else 50_000
    fold_share = min(0.1, float(f"{_LARGEST_FOLD / facts:.2g}"))
    folds = max(1, min(10, round(hidden_facts / (fold_share * facts))))
    budget = 20_000 if max_length == 2 else 3000 if is_small else 12_000
    most_sources = 15_000 if quick else 30_000
    sources = most_sources if entities > most_sources else 0
    values = {
        "max_length": (max_length, "longer paths would be too many, or too seldom seen"),
        "path_budget": (
            budget if quick else 3 * budget,
            "paths through the widest hubs say little",
        ),
        "rule_sources": (sources, f"{most_sources:,} entities are enough to count by"),
        "regression": (is_dense, "it needs entities with several facts"),
        "walk_steps": (min(max_length**2, 12 if quick else 24), "further where paths are few"),
        "shortlist": (
            128 if is_small else 192 if quick else 384,
            "more for more entities",
        ),
        "fold_share": (fold_share, "the graph that is left should be like the whole"),
        "folds": (folds, f"the network learns from about {folds * fold_share * facts:,.0f} facts"),
    }
    if quick and len(data.valid) > 2 * _VALID_QUERIES:
        values["valid_sample"] = _VALID_QUERIES, "nothing is chosen by validation"
    return {key: PresetValue(value, f"By rule: {why}") for key, (value, why) in values.items()}
