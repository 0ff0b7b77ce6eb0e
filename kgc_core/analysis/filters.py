"""The filter-shape study of Miao's Table 4: runs that differ in their filters and nothing else."""

import json
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from kgc_core.evaluation.metrics import summarise
from kgc_core.runs import store
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.records import Record

Filters = tuple[int, int, int]
FAMILY = ("convkb", "mf-convkb")


def table_4_mixes(total: int) -> list[Filters]:
    """The table's five rows, each with `total` filters, so that they cost about the same."""
    half, quarter = total // 2, total // 4
    return [
        (total, 0, 0),
        (0, total, 0),
        (0, 0, total),
        (0, total - half, half),
        (total - 2 * quarter, quarter, quarter),
    ]


def mix_label(filters: Filters) -> str:
    """Such as "8 of 1x3 + 4 of 3x3"."""
    return " + ".join(f"{n} of {height}x3" for height, n in enumerate(filters, 1) if n)


def studies(dataset: str) -> list[list[RunFolder]]:
    """Finished runs, grouped by all their settings but filters and seed; largest group first."""
    runs = [
        (record, folder)
        for folder, record, state in store.readable_runs()
        if record.dataset == dataset and record.model in FAMILY and state.status == "done"
    ]
    groups = defaultdict(list)
    for record, folder in sorted(runs, key=lambda run: _table_order(run[0].settings["filters"])):
        rest = json.dumps(record.settings | {"filters": None, "seed": None}, sort_keys=True)
        groups[record.fingerprint, record.preset, rest].append(folder)
    return sorted(groups.values(), key=len, reverse=True)


def _table_order(filters: Filters) -> tuple[int, list[int]]:
    """Single shapes first, short before tall."""
    return sum(map(bool, filters)), [-count for count in filters]


def study_tables(
    runs: Sequence[tuple[str, Record, pd.DataFrame]],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From names, records and counts: a row for each mix and seed, and each mix's mean over its
    seeds by relation, with the mix in the `run` column. A repeated run counts once.
    """
    overall, relations = [], []
    distinct = {
        (mix_label(r.settings["filters"]), r.settings["seed"]): (n, r, c) for n, r, c in runs
    }
    for (mix, seed), (name, record, counts) in distinct.items():
        about = {"filters": mix, "seed": seed, "parameters": record.parameters, "run": name}
        overall.append(summarise(counts).assign(**about))
        relations.append(summarise(counts, "relation").assign(run=mix))
    table = pd.concat(relations)
    keys = [*table.select_dtypes(exclude="number").columns, "queries"]
    return pd.concat(overall, ignore_index=True), table.groupby(
        keys, sort=False
    ).mean().reset_index()
