"""The filter-shape study of Miao's Table 4: runs that differ in their filters and nothing else."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from math import ceil, floor
from typing import Any

import numpy as np
import pandas as pd

from kgc_core.analysis.comparison import Result
from kgc_core.evaluation.metrics import METRICS, summarise
from kgc_core.runs import store
from kgc_core.runs.folder import RunFolder

Filters = tuple[int, ...]  # how many of 1x3, 2x3 and 3x3
FAMILY = ("convkb", "mf-convkb")
TABLE_4_HEIGHTS = ({1}, {2}, {3}, {2, 3}, {1, 2, 3})


def network_size(filters: Filters, dim: int) -> int:
    """Parameters apart from the vectors: each filter's weights, bias and output weights."""
    return 1 + sum(n * (3 * height + 1 + dim - height + 1) for height, n in enumerate(filters, 1))


def multiplications(filters: Filters, dim: int) -> int:
    """What one triple costs, on any machine."""
    return sum(n * (dim - height + 1) * (3 * height + 1) for height, n in enumerate(filters, 1))


def scaled_to(filters: Filters, size: int, dim: int) -> Filters:
    """The same shapes in about the same proportions, as near as can be to this network size."""
    factor = (size - 1) / (network_size(filters, dim) - 1)
    options = [(max(1, floor(n * factor)), ceil(n * factor)) if n else (0,) for n in filters]
    return min(product(*options), key=lambda mix: abs(network_size(mix, dim) - size))


def table_4_mixes(full: Filters, dim: int, equal_size: bool) -> list[Filters]:
    """The table's rows: each shape of the full mix alone, the two tall ones, and all three."""
    rows = [
        tuple(n * (height in heights) for height, n in enumerate(full, 1))
        for heights in TABLE_4_HEIGHTS
    ]
    size = network_size(full, dim)
    mixes = [scaled_to(row, size, dim) if equal_size else row for row in rows if any(row)]
    return list(dict.fromkeys(mixes))


def model_for(filters: Filters) -> str:
    return FAMILY[any(filters[1:])]


def mix_label(filters: Filters) -> str:
    """Such as "8 of 1x3 + 4 of 3x3"."""
    return " + ".join(f"{n} of {height}x3" for height, n in enumerate(filters, 1) if n)


def studies(dataset: str) -> list[list[RunFolder]]:
    """Finished runs, grouped by all their settings but filters and seed; largest group first."""
    runs = [
        (record, folder)
        for folder, record, state in store.readable_runs()
        if record.dataset == dataset and record.model in FAMILY and state.status == "done"
        if state.mrr is not None
        if "filters" in record.settings
    ]
    groups = defaultdict(list)
    for record, folder in sorted(runs, key=lambda run: _table_order(run[0].settings)):
        rest = json.dumps(record.settings | {"filters": None, "seed": None}, sort_keys=True)
        groups[record.fingerprint, rest].append(folder)
    return sorted(groups.values(), key=len, reverse=True)


def _table_order(settings: Mapping[str, Any]) -> tuple[int, list[int], int]:
    """Single shapes first, short before tall."""
    filters = settings["filters"]
    return sum(map(bool, filters)), [-count for count in filters], settings["seed"]


def study_tables(runs: Sequence[Result]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each mix and seed, and the same by relation. A repeated run counts once."""
    overall, relations = {}, {}
    for name, record, state, counts in runs:
        filters, dim, seed = (record.settings[key] for key in ("filters", "dim", "seed"))
        about = {"filters": mix_label(filters), "seed": seed, "run": name}
        overall[about["filters"], seed] = summarise(counts).assign(
            **about,
            network_parameters=network_size(filters, dim),
            multiplications=multiplications(filters, dim),
            seconds=state.seconds - state.warm_seconds,
        )
        relations[about["filters"], seed] = summarise(counts, "relation").assign(**about)
    return pd.concat(overall.values(), ignore_index=True), pd.concat(relations.values())


def over_seeds(by_run: pd.DataFrame, metric: str) -> pd.DataFrame:
    """A row for each mix: its means, its costs, and the metric's standard deviation."""
    mixes = by_run.groupby("filters", sort=False)
    table = mixes[[*METRICS, "tie_rate", "seconds"]].mean()
    sizes = mixes[["network_parameters", "multiplications"]].first()
    return table.join(sizes).assign(seeds=mixes.size(), sd=mixes[metric].std()).reset_index()


def differences(by_relation: pd.DataFrame, metric: str) -> pd.DataFrame:
    """By relation, each mix's mean less that of the first mix.

    `apart` says that both have several seeds, and that every seed of one beats all of the other.
    """
    label = "relation_name" if "relation_name" in by_relation else "relation"
    groups = by_relation.assign(relation_name=by_relation[label]).groupby(
        ["filters", "relation", "relation_name", "queries"], sort=False
    )
    table = groups[metric].agg(["mean", "min", "max", "size"]).reset_index()
    is_first = table["filters"] == table["filters"][0]
    first = table[is_first].set_index("relation").loc[table["relation"]].reset_index()
    apart = (table["min"] > first["max"]) | (table["max"] < first["min"])
    return table.assign(
        difference=table["mean"] - first["mean"],
        apart=apart & (np.minimum(table["size"], first["size"]) > 1),
    ).loc[~is_first, ["relation", "relation_name", "queries", "filters", "difference", "apart"]]
