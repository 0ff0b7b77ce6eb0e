"""Figures from the literature, to be shown as such and never among our own."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

#: Who measured the papers' models again, independently.
RE_EVALUATIONS = ("Sun et al.", "LibKGE", "a rerun")


class Published(NamedTuple):
    """A table of models from the literature, with its source and notes."""

    dataset: str
    source: str
    models: pd.DataFrame
    notes: list[str]


class Figures(NamedTuple):
    """A model's test metrics. NaN stands for what the source does not give."""

    mr: float
    mrr: float
    hits10: float


@cache
def _published_toml() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def published_ties() -> Published:
    """Return each `model`'s test MRR: as `published`, and re-evaluated under each tie rule."""
    part = _published_toml()["ties"]
    return Published(**part | {"models": pd.DataFrame(part["models"])})


def published_links(source: str, dataset: str) -> dict[str, Figures]:
    """Return the link prediction figures, by row, of "miao", "xie" or one of `RE_EVALUATIONS`."""
    rows = _published_toml()["links"][source]
    return {
        row: Figures(*by_dataset[dataset])
        for row, by_dataset in rows.items()
        if dataset in by_dataset
    }


def published_categories(dataset: str) -> dict[str, list[float]]:
    """Return Xie's Table 4: by model, Hits@10 for each category's heads, then for its tails."""
    return _published_toml()["categories"].get(dataset, {})


def published_examples() -> list[dict[str, Any]]:
    """Return Xie's Table 5: each query with its heaviest neighbours and top predictions."""
    return _published_toml()["examples"]
