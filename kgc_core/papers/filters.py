"""The filter-shape study of Miao's Table 4: runs that differ in their filters and nothing else."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import ceil, floor
from typing import Any

import pandas as pd

from kgc_core.evaluation.metrics import METRICS, summarise
from kgc_core.results.comparison import Comparison, Result
from kgc_core.results.recipes import FAMILY, group_runs
from kgc_core.runs import store
from kgc_core.runs.folder import RunFolder

#: A mix of filters: how many of 1x3, 2x3 and 3x3.
Filters = tuple[int, ...]
TABLE_4_HEIGHTS = ({1}, {2}, {3}, {2, 3}, {1, 2, 3})
BETTER, WORSE, TOO_FEW_SEEDS = "better", "worse", "too few seeds"


def network_size(filters: Filters, dim: int) -> int:
    """Return the number of parameters apart from the embeddings."""
    size = 1  # the output's bias
    for height, count in enumerate(filters, 1):
        weights_and_bias = 3 * height + 1
        output_weights = dim - height + 1
        size += count * (weights_and_bias + output_weights)
    return size


def multiplications(filters: Filters, dim: int) -> int:
    """Return the multiplications that score one triple: its cost on any machine."""
    return sum(n * (dim - height + 1) * (3 * height + 1) for height, n in enumerate(filters, 1))


def scaled_to(filters: Filters, size: int, dim: int) -> Filters:
    """Return the mix of the same shapes and proportions that is nearest to this network size."""
    factor = (size - 1) / (network_size(filters, dim) - 1)
    options = [(max(1, floor(n * factor)), ceil(n * factor)) if n else (0,) for n in filters]
    return min(product(*options), key=lambda mix: abs(network_size(mix, dim) - size))


def table_4_mixes(full: Filters, dim: int, equal_size: bool) -> list[Filters]:
    """Return the table's rows: each shape of the full mix alone, the two tall ones, and all."""
    rows = [
        tuple(count if height in heights else 0 for height, count in enumerate(full, 1))
        for heights in TABLE_4_HEIGHTS
    ]
    size = network_size(full, dim)
    mixes = [scaled_to(row, size, dim) if equal_size else row for row in rows if any(row)]
    return list(dict.fromkeys(mixes))


def model_for(filters: Filters) -> str:
    """Return the name of the model that has these filters."""
    return "mf-convkb" if any(filters[1:]) else "convkb"


def mix_label(filters: Filters) -> str:
    """Return a label such as "8 of 1x3 + 4 of 3x3"."""
    return " + ".join(f"{n} of {height}x3" for height, n in enumerate(filters, 1) if n)


def studies(dataset: str) -> list[list[RunFolder]]:
    """Return the finished runs in groups that differ only in filters and seed, largest first."""
    records = {}
    for folder, record, state in store.readable_runs():
        has_filters = record.model in FAMILY and "filters" in record.settings
        has_metrics = state.status == "done" and state.mrr is not None
        if record.dataset == dataset and has_filters and has_metrics:
            records[folder] = record
    in_order = dict(sorted(records.items(), key=lambda run: _table_order(run[1].settings)))
    return sorted(group_runs(in_order, apart_from=["filters", "seed"]), key=len, reverse=True)


def _table_order(settings: Mapping[str, Any]) -> tuple[int, list[int], int]:
    """Return a sort key that puts single shapes first, and short ones before tall ones."""
    filters = settings["filters"]
    shapes = sum(count > 0 for count in filters)
    return shapes, [-count for count in filters], settings["seed"]


class Study:
    """Runs that differ in filters and seed alone. The first mix is what the others are set against.

    Gaps are those of `Comparison.paired`, so they are what the Compare page shows. A gap is
    *clear* only if both mixes have several seeds.
    """

    def __init__(self, results: Sequence[Result]) -> None:
        distinct: dict[tuple[str, int], Result] = {}
        for result in results:
            settings = result.record.settings
            distinct.setdefault((mix_label(settings["filters"]), settings["seed"]), result)
        #: Each mix's runs, one for each seed.
        self.runs: dict[str, list[Result]] = {}
        for (mix, _), result in distinct.items():
            self.runs.setdefault(mix, []).append(result)
        self.first, *self.others = self.runs
        self._comparison = Comparison(list(distinct.values()))
        #: A row for each mix and seed.
        self.by_run = pd.concat(map(_run_row, distinct.values()), ignore_index=True)

    def has_tall_filters(self, mix: str) -> bool:
        """Return whether the mix has any 2x3 or 3x3 filters."""
        return any(self.runs[mix][0].record.settings["filters"][1:])

    def over_seeds(self, metric: str) -> pd.DataFrame:
        """Return a row for each mix: its means, its costs, and the metric's standard deviation."""
        mixes = self.by_run.groupby("filters", sort=False)
        table = mixes[[*METRICS, "tie_rate", "seconds"]].mean()
        sizes = mixes[["network_parameters", "multiplications"]].first()
        return table.join(sizes).assign(seeds=mixes.size(), sd=mixes[metric].std()).reset_index()

    def best(self, metric: str) -> str:
        """Return the mix with the best mean."""
        means = self.by_run.groupby("filters", sort=False)[metric].mean()
        return str(means.idxmin() if metric == "mr" else means.idxmax())

    def gaps(self, against: str, metric: str, by: str | None = None) -> pd.DataFrame:
        """Return every other mix's mean less this one's, overall or by group, with its interval.

        `verdict` is "better" or "worse" where the gap is clear, and else says why it is not.
        """
        baseline = self._side(against)
        tables = []
        for mix in self.runs:
            if mix == against:
                continue
            side = self._side(mix)
            table = self._comparison.paired(side, baseline, by, metric=metric)
            verdict = table["better"].replace({side: BETTER, baseline: WORSE})
            if min(len(self.runs[mix]), len(self.runs[against])) == 1:
                verdict[:] = TOO_FEW_SEEDS
            gap = table.filter(regex="^(relation|queries|difference)")
            tables.append(gap.assign(filters=mix, verdict=verdict))
        return pd.concat(tables, ignore_index=True)

    def _side(self, mix: str) -> str:
        """Return the name under which the comparison knows a mix's runs."""
        return self._comparison.side_of(self.runs[mix][0].name)


def _run_row(result: Result) -> pd.DataFrame:
    """Return one run's metrics and costs, as a table of one row."""
    name, record, state, counts = result
    filters, dim = record.settings["filters"], record.settings["dim"]
    about = pd.DataFrame([{"filters": mix_label(filters), "seed": record.settings["seed"]}])
    return (
        about.assign(run=name)
        .join(summarise(counts))
        .assign(
            network_parameters=network_size(filters, dim),
            multiplications=multiplications(filters, dim),
            seconds=state.seconds - state.warm_seconds,
        )
    )
