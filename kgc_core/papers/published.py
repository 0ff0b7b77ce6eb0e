"""Figures from the literature, to be shown as such and never among our own."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

RE_EVALUATIONS = ("Sun et al.", "LibKGE", "a rerun")


class Published(NamedTuple):
    dataset: str
    source: str
    models: pd.DataFrame
    notes: list[str]


class Figures(NamedTuple):
    """NaN stands for what the source does not give."""

    mr: float
    mrr: float
    hits10: float


@cache
def _everything() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def published_ties() -> Published:
    """Test MRR of each `model`: as `published`, and re-evaluated under each tie rule."""
    part = _everything()["ties"]
    return Published(**part | {"models": pd.DataFrame(part["models"])})


def published_links(source: str, dataset: str) -> dict[str, Figures]:
    """By row, from "miao", "xie" or one of `RE_EVALUATIONS`."""
    rows = _everything()["links"][source]
    return {row: Figures(*each[dataset]) for row, each in rows.items() if dataset in each}


def published_categories(dataset: str) -> dict[str, list[float]]:
    """Xie's Table 4: by model, Hits@10 for each category's heads and then for each one's tails."""
    return _everything()["categories"].get(dataset, {})


def published_examples() -> list[dict[str, Any]]:
    """Xie's Table 5."""
    return _everything()["examples"]
