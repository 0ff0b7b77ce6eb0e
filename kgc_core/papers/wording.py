"""How figures, and what they were measured with, are put into a table's cells."""

from math import isnan
from typing import NamedTuple

import pandas as pd

from kgc_core.papers.experiments import DATASETS
from kgc_core.papers.published import Figures
from kgc_core.papers.reproduction import Reproduction
from kgc_core.results.comparison import decimals_for
from kgc_core.settings import as_text
from kgc_core.words import counted

MEASURED = "Measured with"


class Section(NamedTuple):
    """What one part says of one dataset, in Markdown. Its tables hold text, under their titles.

    `not_reproduced` names the models whose published MRR our runs clearly fall short of.
    """

    finding: str
    tables: dict[str, pd.DataFrame]
    not_reproduced: tuple[str, ...] = ()


def title(dataset: str) -> str:
    return DATASETS.get(dataset, dataset)


def three(figures: Figures | None) -> str:
    """MRR / MR / Hits@10"""
    if figures is None or all(map(isnan, figures)):
        return ""
    parts = (figures.mrr, ".3f"), (figures.mr, ",.0f"), (figures.hits10, ".3f")
    return " / ".join("-" if isnan(value) else format(value, form) for value, form in parts)


def ours(work: Reproduction, dataset: str, row: str) -> Figures | None:
    if not work.done(dataset, row):
        return None
    means = work.means(dataset, row).iloc[0]
    return Figures(means["mr"], means["mrr"], means["hits@10"])


def span(low: float, high: float, form: str = ".3f") -> str:
    return "too few facts for an interval" if isnan(low) else f"{low:{form}} to {high:{form}}"


def gap_text(gap: tuple[float, float, float]) -> str:
    """A difference and its interval."""
    difference, low, high = gap
    form = f"+z.{decimals_for(low, high, 3)}f"
    return f"{difference:{form}} ({span(low, high, form)})"


def measured_with(work: Reproduction, dataset: str, row: str, part: str, model: str) -> str:
    """Size, epochs, seeds, hardware and any sample; or for a row that was not run, its command."""
    if not (results := work.results(dataset, row)):
        return f"Not run: `{work.command(dataset, part, model)}`"
    _, record, state, _ = results[0]
    size = f"dim {record.settings['dim']}"
    for name in ("filters", "channels"):
        size += f", {as_text(record.settings[name])} {name}" if name in record.settings else ""
    epochs = counted(len(state.history), "epoch")
    epochs += f" after {record.start['settings']['epochs']} of TransE" if record.start else ""
    if record.settings.get("linked_negative"):
        epochs += ", with linked entities as negatives"
    seeds = (
        f"{len(results)} seeds (sd {work.spread(dataset, row):.3f})" if results[1:] else "1 seed"
    )
    hardware = " and ".join(dict.fromkeys(r.state.hardware.split(" (")[0] for r in results))
    ranked = "whole test set"
    if state.sampled:
        ranked = f"sample of {state.queries:,} queries (MRR {span(*work.interval(dataset, row))})"
    return "; ".join(
        [f"{size}, {record.parameters / 1e6:.3g}M weights", epochs, seeds, hardware, ranked]
    )
