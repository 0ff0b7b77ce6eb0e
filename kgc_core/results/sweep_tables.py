"""A sweep's runs as means over seeds. The best configuration is chosen on valid alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kgc_core.evaluation.metrics import METRICS
from kgc_core.results.recipes import FAMILY
from kgc_core.results.tables import with_aids
from kgc_core.runs.sweeps import Point
from kgc_core.settings import as_text, train_command

CONFIGURATION = ["dataset", "model", "settings"]


def label(settings: Mapping[str, Any]) -> str:
    """Return the settings as they would be typed after --set."""
    return " ".join(f"{key}={as_text(value)}" for key, value in settings.items())


def _is_chosen(table: pd.DataFrame) -> np.ndarray:
    """Return whether each configuration is the best of its dataset and model.

    Where the filters are varied, ConvKB and MF-ConvKB count as one model.
    """
    varies_filters = table["model"].isin(FAMILY) & table["settings"].str.contains("filters=")
    merged = table.assign(model=table["model"].mask(varies_filters, FAMILY[-1]))
    best_first = merged.sort_values(["seeds", "valid"], ascending=False, kind="stable")
    best = best_first.dropna(subset="valid").drop_duplicates(["dataset", "model"])
    return table.index.isin(best.index)


def over_seeds(by_run: pd.DataFrame) -> pd.DataFrame:
    """Return each configuration's means and standard deviations over its finished seeds.

    For each dataset and model, the best on valid is `chosen`, of those with the most seeds done.
    """
    figures = ["valid", *METRICS]
    done = by_run["status"] == "done"
    finished = by_run.assign(done=done, **{name: by_run[name].where(done) for name in figures})
    groups = finished.groupby(CONFIGURATION, sort=False)
    columns = {"seeds": groups["done"].sum(), "planned": groups.size()}
    for name in figures:
        columns |= {name: groups[name].mean(), f"{name}_sd": groups[name].std()}
    table = pd.DataFrame(columns | {"sampled": groups["sampled"].any()}).reset_index()
    if "aids" in by_run:
        table = with_aids(table, groups["aids"].max().reset_index(drop=True), after="settings")
    return table.assign(chosen=_is_chosen(table))


def _mean_and_sd(table: pd.DataFrame, metric: str) -> list[str]:
    """Return "mean ± standard deviation" for each row, without whichever is missing."""
    number_format = ",.1f" if metric == "mr" else ".3f"
    texts = []
    for mean, sd in zip(table[metric], table[f"{metric}_sd"], strict=True):
        numbers = [format(number, number_format) for number in (mean, sd) if pd.notna(number)]
        texts.append(" ± ".join(numbers))
    return texts


def with_spread(
    table: pd.DataFrame, valid: str, tested: Sequence[str] = ("mrr", "hits@10")
) -> pd.DataFrame:
    """Return the table of `over_seeds` with each figure as "mean ± standard deviation".

    `valid` names the validation metric, and `tested` the test metrics to show.
    """
    seeds = [
        f"{done} of {planned}" if done < planned else f"{done}"
        for done, planned in zip(table["seeds"], table["planned"], strict=True)
    ]
    figures = {f"valid {valid}": _mean_and_sd(table, "valid")}
    for metric in tested:
        figures[f"test {metric}"] = _mean_and_sd(table, metric)
    about = table.filter([*CONFIGURATION, "aids"])
    return about.assign(seeds=seeds, **figures, chosen=table["chosen"])


def values_tried(points: Sequence[Point]) -> pd.DataFrame:
    """Return a column for each varied setting: of numbers if they all are, else of text."""
    table = pd.DataFrame([point.settings for point in points])
    texts = [key for key in table if table[key].dtype.kind not in "if"]
    return table.assign(**{str(key): table[key].map(as_text) for key in texts})


def trial_command(search: Mapping[str, Any], trial: Point) -> str:
    """Return the command that trains a search's trial again."""
    settings = search["set"] | trial.settings
    if trial.seed:
        settings["seed"] = trial.seed
    return train_command(trial.dataset, trial.model, search["preset"], settings)
