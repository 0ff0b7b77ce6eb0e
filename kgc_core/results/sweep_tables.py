"""A sweep's runs as means over seeds. What is chosen is chosen on valid alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from kgc_core.evaluation.metrics import METRICS
from kgc_core.results.recipes import FAMILY
from kgc_core.runs.sweeps import Point
from kgc_core.settings import as_text, train_command

CONFIGURATION = ["dataset", "model", "settings"]


def label(settings: Mapping[str, Any]) -> str:
    """As it would be typed after --set."""
    return " ".join(f"{key}={as_text(value)}" for key, value in settings.items())


def over_seeds(by_run: pd.DataFrame) -> pd.DataFrame:
    """A row for each configuration, with means and standard deviations over its finished seeds.

    For each dataset and model, the best on valid is `chosen`, of those with the most seeds done.
    Where the filters are varied, ConvKB's mixes compete with MF-ConvKB's.
    """
    figures = ["valid", *METRICS]
    done = by_run["status"] == "done"
    finished = by_run.assign(done=done, **{name: by_run[name].where(done) for name in figures})
    groups = finished.groupby(CONFIGURATION, sort=False)
    columns = {"seeds": groups["done"].sum(), "planned": groups.size()}
    for name in figures:
        columns |= {name: groups[name].mean(), f"{name}_sd": groups[name].std()}
    table = pd.DataFrame(columns | {"sampled": groups["sampled"].any()}).reset_index()
    best_first = table.sort_values(["seeds", "valid"], ascending=False, kind="stable")
    is_mix = table["model"].isin(FAMILY) & table["settings"].str.contains("filters=")
    rivals = best_first.assign(model=table["model"].mask(is_mix, FAMILY[-1]))
    best = rivals.dropna(subset="valid").drop_duplicates(["dataset", "model"])
    return table.assign(chosen=table.index.isin(best.index))


def with_spread(
    table: pd.DataFrame, valid: str, tested: Sequence[str] = ("mrr", "hits@10")
) -> pd.DataFrame:
    """`over_seeds` for reading, with each figure as "mean ± standard deviation"."""

    def text(name: str) -> list[str]:
        digits = ",.1f" if name == "mr" else ".3f"
        pairs = zip(table[name], table[f"{name}_sd"], strict=True)
        return [" ± ".join(format(x, digits) for x in pair if pd.notna(x)) for pair in pairs]

    seeds = [
        f"{n} of {of}" if n < of else f"{n}"
        for n, of in zip(table["seeds"], table["planned"], strict=True)
    ]
    figures = {f"valid {valid}": text("valid")} | {f"test {name}": text(name) for name in tested}
    return table[CONFIGURATION].assign(seeds=seeds, **figures, chosen=table["chosen"])


def values_tried(points: Sequence[Point]) -> pd.DataFrame:
    """A column for each varied setting: of numbers if they all are, else of text."""
    table = pd.DataFrame([point.settings for point in points])
    texts = [key for key in table if table[key].dtype.kind not in "if"]
    return table.assign(**{str(key): table[key].map(as_text) for key in texts})


def as_typed(search: Mapping[str, Any], trial: Point) -> str:
    """The command that trains a search's trial again."""
    settings = search["set"] | trial.settings | ({"seed": trial.seed} if trial.seed else {})
    return train_command(trial.dataset, trial.model, search["preset"], settings)
