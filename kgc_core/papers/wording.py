"""How figures, and what they were measured with, are put into a table's cells."""

from math import isnan
from typing import NamedTuple

import pandas as pd

from kgc_core.papers.experiments import DATASETS
from kgc_core.papers.published import Figures
from kgc_core.papers.reproduction import Gap, Reproduction
from kgc_core.results.comparison import Result, decimals_for
from kgc_core.settings import as_text
from kgc_core.words import counted

MEASURED = "Measured with"


class Section(NamedTuple):
    """What one part of the report says of one dataset, in Markdown.

    `tables` hold text, under their titles. `not_reproduced` names the models whose published MRR
    our runs clearly fall short of.
    """

    finding: str
    tables: dict[str, pd.DataFrame]
    not_reproduced: tuple[str, ...] = ()


def title(dataset: str) -> str:
    """Return a dataset's name as the papers spell it."""
    return DATASETS.get(dataset, dataset)


def figures_text(figures: Figures | None) -> str:
    """Return "MRR / MR / Hits@10" with "-" for a missing one, or "" if all are missing."""
    if figures is None or all(map(isnan, figures)):
        return ""
    formats = (figures.mrr, ".3f"), (figures.mr, ",.0f"), (figures.hits10, ".3f")
    return " / ".join("-" if isnan(value) else format(value, spec) for value, spec in formats)


def ours(reproduction: Reproduction, dataset: str, row: str) -> Figures | None:
    """Return the measured figures of a row, as means over its seeds, or None if it was not run."""
    if not reproduction.done(dataset, row):
        return None
    means = reproduction.means(dataset, row).iloc[0]
    return Figures(means["mr"], means["mrr"], means["hits@10"])


def interval_text(low: float, high: float, spec: str = ".3f") -> str:
    """Return "LOW to HIGH", or why there is no interval."""
    return "too few facts for an interval" if isnan(low) else f"{low:{spec}} to {high:{spec}}"


def gap_text(gap: Gap) -> str:
    """Return a signed difference, with its interval in brackets."""
    spec = f"+z.{decimals_for(gap.low, gap.high, 3)}f"
    return f"{gap.difference:{spec}} ({interval_text(gap.low, gap.high, spec)})"


def _size_text(result: Result) -> str:
    settings = result.record.settings
    sizes = [f"dim {settings['dim']}"]
    for name in ("filters", "channels"):
        if name in settings:
            sizes.append(f"{as_text(settings[name])} {name}")
    sizes.append(f"{result.record.parameters / 1e6:.3g}M weights")
    return ", ".join(sizes)


def _training_text(result: Result) -> str:
    record = result.record
    text = counted(len(result.state.history), "epoch")
    if record.parents:
        text += f" after {record.parents[0].settings['epochs']} of TransE"
    if record.settings.get("linked_negative"):
        text += ", with linked entities as negatives"
    return text


def measured_with(reproduction: Reproduction, dataset: str, row: str, part: str, model: str) -> str:
    """Return a row's size, epochs, seeds, hardware and test sample, or the command that runs it."""
    results = reproduction.results(dataset, row)
    if not results:
        return f"Not run: `{reproduction.command(dataset, part, model)}`"
    first = results[0]
    seeds = counted(len(results), "seed")
    if len(results) > 1:
        seeds += f" (sd {reproduction.seed_sd(dataset, row):.3f})"
    processors = dict.fromkeys(result.state.hardware.split(" (")[0] for result in results)
    ranked = "whole test set"
    if first.state.sampled:
        interval = interval_text(*reproduction.interval(dataset, row))
        ranked = f"sample of {first.state.queries:,} queries (MRR {interval})"
    hardware = " and ".join(processors)
    return "; ".join([_size_text(first), _training_text(first), seeds, hardware, ranked])
