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

Filters = tuple[int, ...]  # how many of 1x3, 2x3 and 3x3
TABLE_4_HEIGHTS = ({1}, {2}, {3}, {2, 3}, {1, 2, 3})
BETTER, WORSE, TOO_FEW_SEEDS = "better", "worse", "too few seeds"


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
    """The model that has these filters."""
    return "mf-convkb" if any(filters[1:]) else "convkb"


def mix_label(filters: Filters) -> str:
    """Such as "8 of 1x3 + 4 of 3x3"."""
    return " + ".join(f"{n} of {height}x3" for height, n in enumerate(filters, 1) if n)


def studies(dataset: str) -> list[list[RunFolder]]:
    """Finished runs, grouped by all their settings but filters and seed; largest group first."""
    records = {
        folder: record
        for folder, record, state in store.readable_runs()
        if record.dataset == dataset and record.model in FAMILY and state.status == "done"
        if state.mrr is not None
        if "filters" in record.settings
    }
    in_order = dict(sorted(records.items(), key=lambda run: _table_order(run[1].settings)))
    return sorted(group_runs(in_order, apart_from=["filters", "seed"]), key=len, reverse=True)


def _table_order(settings: Mapping[str, Any]) -> tuple[int, list[int], int]:
    """Single shapes first, short before tall."""
    filters = settings["filters"]
    return sum(map(bool, filters)), [-count for count in filters], settings["seed"]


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
        return any(self.runs[mix][0].record.settings["filters"][1:])

    def over_seeds(self, metric: str) -> pd.DataFrame:
        """A row for each mix: its means, its costs, and the metric's standard deviation."""
        mixes = self.by_run.groupby("filters", sort=False)
        table = mixes[[*METRICS, "tie_rate", "seconds"]].mean()
        sizes = mixes[["network_parameters", "multiplications"]].first()
        return table.join(sizes).assign(seeds=mixes.size(), sd=mixes[metric].std()).reset_index()

    def best(self, metric: str) -> str:
        """The mix with the best mean."""
        means = self.by_run.groupby("filters", sort=False)[metric].mean()
        return str(means.idxmin() if metric == "mr" else means.idxmax())

    def gaps(self, against: str, metric: str, by: str | None = None) -> pd.DataFrame:
        """Every other mix's mean less this one's, overall or in each group, with its interval.

        `verdict` is "better" or "worse" where the gap is clear, and else says why it is not.
        """
        baseline, tables = self._entry(against), []
        for mix in self.runs:
            if mix == against:
                continue
            entry = self._entry(mix)
            table = self._comparison.paired(entry, baseline, by, metric=metric)
            verdict = table["better"].replace({entry: BETTER, baseline: WORSE})
            if min(len(self.runs[mix]), len(self.runs[against])) == 1:
                verdict[:] = TOO_FEW_SEEDS
            gap = table.filter(regex="^(relation|queries|difference)")
            tables.append(gap.assign(filters=mix, verdict=verdict))
        return pd.concat(tables, ignore_index=True)

    def _entry(self, mix: str) -> str:
        return self._comparison.side_of(self.runs[mix][0].name)


def _run_row(result: Result) -> pd.DataFrame:
    """One run's metrics and costs."""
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
