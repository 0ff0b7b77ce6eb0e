"""The Reasoner's settings, and the rules by which its presets follow a graph's size."""

import math

from pydantic import Field

from kgc_core.data.dataset import Dataset
from kgc_core.settings import PresetValue, RunSettings, SettingsGroup

_MOST_PATHS, _MOST_BODIES = 12_000, 2e8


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
    shortlist: int = Field(
        128, ge=2, le=4096, description="Candidates of a query that the network scores."
    )


class _Weighing(SettingsGroup):
    group_title = "Weighing"

    fold_share: float = Field(
        0.1, gt=0, le=0.5, description="Share of the training facts that a fold hides."
    )
    folds: int = Field(1, ge=1, le=100, description="Folds that are hidden in turn, to learn from.")
    width: int = Field(24, ge=1, le=1024, description="Hidden units for each kind of evidence.")
    passes: int = Field(6, ge=1, le=10**6, description="Passes over the folds' queries.")
    lr: float = Field(1e-2, gt=0, le=10, description="Highest learning rate of the network.")
    weight_decay: float = Field(0.1, ge=0, le=100, description="AdamW's decay of its weights.")


class ReasonerSettings(RunSettings, _Weighing, _Evidence):
    """All the Reasoner's settings."""


def _max_length(facts: int, entities: int, relations: int) -> int:
    """Return the longest paths of which an entity has not too many, and whose bodies recur."""
    degree = max(2 * facts / entities, 2)
    by_paths = math.log(_MOST_PATHS) / math.log(degree)
    by_bodies = math.log(_MOST_BODIES) / math.log(2 * relations + 1)
    return max(2, min(6, int(by_paths), int(by_bodies)))


def sized_values(preset: str, data: Dataset) -> dict[str, PresetValue]:
    """Return the settings that follow from the training graph's size and density.

    `best` walks further and learns from more facts. No paper describes this model, so `paper` is
    the same as `best`.
    """
    train, quick = data.graphs["train"], preset == "quick"
    facts, entities = len(train.triples), int((train.degree > 0).sum())
    max_length = _max_length(facts, entities, int((train.relation_sizes > 0).sum()))
    hidden_facts = 12_000 if quick else 54_000
    fold_share = min(0.1, float(f"{hidden_facts / facts:.2g}"))
    folds = max(1, min(10, round(hidden_facts / (fold_share * facts))))
    deep_budget, most_sources = (4000, 15_000) if quick else (16_000, 100_000)
    sources = most_sources if entities > most_sources else 0
    values = {
        "max_length": (max_length, "longer paths would be too many, or too seldom seen"),
        "path_budget": (100_000 if max_length == 2 else deep_budget, "deep walks must stay narrow"),
        "rule_sources": (sources, f"{most_sources:,} entities are enough to count by"),
        "shortlist": (128 if quick or entities < 10_000 else 192, "more for more entities"),
        "fold_share": (fold_share, "the graph that is left should be like the whole"),
        "folds": (folds, f"the network learns from about {hidden_facts:,} hidden facts"),
    }
    return {key: PresetValue(value, f"By rule: {why}") for key, (value, why) in values.items()}
