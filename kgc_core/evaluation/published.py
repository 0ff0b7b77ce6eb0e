"""Figures from the literature, to be shown as such and never among our own."""

import tomllib
from pathlib import Path
from typing import NamedTuple

import pandas as pd


class Published(NamedTuple):
    dataset: str
    source: str
    models: pd.DataFrame
    notes: list[str]


def published_ties() -> Published:
    """Test MRR of each `model`: as `published`, and re-evaluated under each tie rule."""
    part = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["ties"]
    return Published(**part | {"models": pd.DataFrame(part["models"])})
