"""Several runs side by side, on the queries that all of them ranked."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kgc_core.data.dataset import COLUMNS
from kgc_core.errors import KgcError, lookup
from kgc_core.evaluation.baselines import baseline_counts
from kgc_core.evaluation.intervals import interval, seed_margin
from kgc_core.evaluation.metrics import METRICS, TIE_RULES, By, group_labels, per_query, without_own
from kgc_core.results.recipes import group_runs
from kgc_core.runs.counts import read_counts
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.records import Record, State
from kgc_core.words import counted

MICRO, MACRO = "(micro mean)", "(macro mean)"
NOISE, TOO_FEW = "noise", "too few facts"
ONE_SEED = "Another seed may change this: with one each, it compares two runs and not two models."
OWN_CAVEAT = (
    "These figures leave the query's own entity out of the candidates, as Xie's code does. That "
    "can only raise them, so they are not comparable with the default protocol's or the baselines'."
)
_MEANS = [*METRICS, "tie_rate"]


class Result(NamedTuple):
    """All that a comparison needs of a run: neither its weights nor its dataset."""

    name: str
    record: Record
    state: State
    counts: pd.DataFrame

    @classmethod
    def of(cls, folder: RunFolder) -> "Result":
        return cls(folder.name, folder.record(), folder.state(), read_counts(folder))


def _on_shared_queries(results: Sequence[Result]) -> dict[str, pd.DataFrame]:
    """Each run's counts, row for row about the same queries."""
    columns = [*COLUMNS, "side"]
    queries = [result.counts[columns] for result in results]
    if all(other.equals(queries[0]) for other in queries):
        return {result.name: result.counts for result in results}
    shared = reduce(pd.merge, [table.drop_duplicates() for table in queries])
    if shared.empty:
        raise KgcError("These runs have no test query in common, so they cannot be compared.")
    return {r.name: shared.merge(r.counts.drop_duplicates(columns)) for r in results}


def _seed_groups(results: Sequence[Result]) -> dict[str, list[str]]:
    """Runs that differ in nothing but their seed, under a name for their mean.

    Of several runs with one seed, the first counts.
    """
    records = {result.name: result.record for result in results}
    means = {}
    for group in group_runs(records, apart_from=["seed"]):
        by_seed: dict[Any, str] = {}
        for name in group:
            by_seed.setdefault(records[name].settings.get("seed"), name)
        if len(by_seed) > 1:
            means[f"{group[0]} (mean of {len(by_seed)} seeds)"] = list(by_seed.values())
    return means


def is_clear(low: float, high: float) -> bool:
    """Whether a difference's interval leaves out zero. Every verdict goes by this."""
    return bool(low > 0 or high < 0)


def decimals_for(low: float, high: float, fewest: int) -> int:
    """How many decimals an interval needs, so that a clear one does not seem to end at zero."""
    decimals = fewest
    while is_clear(low, high) and 0 in (round(low, decimals), round(high, decimals)):
        decimals += 1
    return decimals


def tie_caveats(ties: str) -> list[str]:
    if (rule := lookup("tie rule", ties, TIE_RULES)) == "random":
        return []
    return [
        f"These figures put the answer at the {rule} of its ties, so they are not comparable with "
        "those of the default rule, which baselines keep."
    ]


class Comparison:
    """An *entry* is a run, the mean of runs that differ only in their seed, or a baseline."""

    def __init__(self, results: Sequence[Result], remove_own: bool = False) -> None:
        if not results:
            raise KgcError("Choose at least one run.")
        datasets = sorted({result.record.dataset for result in results})
        if len(datasets) > 1:
            raise KgcError(f"Compare runs on one dataset; these are on {' and '.join(datasets)}.")
        self.remove_own = remove_own
        if remove_own:
            results = [result._replace(counts=without_own(result.counts)) for result in results]
        self.results = {result.name: result for result in results}
        self._counts = _on_shared_queries(results)
        #: A row for each shared query.
        self.queries = next(iter(self._counts.values()))
        #: Each entry's runs, baselines aside.
        self.entries = {name: [name] for name in self.results} | _seed_groups(results)
        self._fact = self.queries.groupby(COLUMNS).ngroup().to_numpy()

    @property
    def caveats(self) -> list[str]:
        """Whatever makes these figures other than those of one protocol on a whole test set."""
        results = self.results.values()
        caveats = [OWN_CAVEAT] if self.remove_own else []
        if any(r.state.sampled or len(r.counts) > len(self.queries) for r in results):
            caveats.append(
                "Not every run here ranked the same whole test set. "
                f"All figures are for the {counted(len(self.queries), 'query', 'queries')} "
                "that they share."
            )
        candidates = {c["candidates"].to_numpy(np.int64).tobytes() for c in self._counts.values()}
        protocols = {(r.record.fingerprint, r.state.split) for r in results}
        if len(protocols) > 1 or len(candidates) > 1:
            caveats.append(
                "These runs differ in their facts, their split or the candidates that they ranked, "
                "so a gap between them may come from the protocol and not from the model."
            )
        return caveats

    @property
    def sides(self) -> list[str]:
        """The entries to set against each other: means over seeds stand for their runs."""
        means = {run: entry for entry, runs in self.entries.items() for run in runs}
        sides = list(dict.fromkeys(means.values()))
        return sides if len(sides) > 1 else list(self.results)

    def side_of(self, run: str) -> str:
        """The entry that stands for a run: the mean over its seeds, if there is one."""
        return [entry for entry, runs in self.entries.items() if run in runs][-1]

    def _values(self, entry: str, ties: str) -> np.ndarray:
        """(seeds, queries, metrics)"""
        return np.stack(
            [
                per_query(self._counts[run], ties)[_MEANS].to_numpy(float)
                for run in self.entries[entry]
            ]
        )

    def _groups(self, by: By) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        """The labels and the rows of each group that has queries."""
        labels = group_labels(self.queries, by)
        if labels.columns.empty:
            yield {}, np.arange(len(labels))
            return
        for key, group in labels.reset_index(drop=True).groupby(list(labels.columns)):
            yield dict(zip(labels.columns, key, strict=True)), group.index.to_numpy()

    def table(self, by: By = None, ties: str = "random") -> pd.DataFrame:
        """A row for each group and entry. Each metric comes with `_low` and `_high`, its 95%
        interval, and `_sd`, its standard deviation over seeds.

        Baselines always break ties at random, since they are little but ties.
        """
        values = {entry: self._values(entry, ties) for entry in self.entries}
        for name, counts in baseline_counts(self.queries).items():
            values[f"{name} baseline"] = per_query(counts)[_MEANS].to_numpy(float)[None]
        means = np.concatenate([seeds.mean(0) for seeds in values.values()], 1)
        rows = []
        for labels, members in self._groups(by):
            bounds = interval(means[members], self._fact[members]).reshape(2, len(values), -1)
            for (entry, seeds), low, high in zip(values.items(), *bounds, strict=True):
                each = seeds[:, members].mean(1)
                sd = each.std(0, ddof=1) if len(each) > 1 else np.full(len(_MEANS), np.nan)
                row = {**labels, "run": entry, "seeds": len(each), "queries": len(members)}
                for name, *figures in zip(METRICS, each.mean(0), low, high, sd, strict=False):
                    columns = name, f"{name}_low", f"{name}_high", f"{name}_sd"
                    row |= zip(columns, figures, strict=True)
                rows.append(row | {"tie_rate": each[:, -1].mean()})
        table = pd.DataFrame(rows)
        if not labels:
            return table.join(self._costs(), on="run")
        if set(labels) - {"relation_name"} != {"relation"}:
            return table
        return _with_means(table, self.table(None, ties))

    def _costs(self) -> pd.DataFrame:
        costs = {}
        for entry, runs in self.entries.items():
            results = [self.results[run] for run in runs]
            seconds = np.mean([r.state.seconds - r.state.warm_seconds for r in results])
            costs[entry] = {"seconds": seconds, "parameters": results[0].record.parameters}
        return pd.DataFrame.from_dict(costs, "index").astype({"parameters": "Int64"})

    def paired(
        self, first: str, second: str, by: By = None, ties: str = "random", metric: str = "mrr"
    ) -> pd.DataFrame:
        """In each group, the first entry's mean less the second's, query by query.

        `better` names the winner if the 95% interval leaves out zero. `flips` says that it is
        the one that clearly loses over all queries. Between means over seeds, the interval also
        covers the spread of the seeds.
        """
        column = METRICS.index(metric := lookup("metric", metric, METRICS))
        seeds = [self._values(entry, ties)[..., column] for entry in (first, second)]
        one, other = (values.mean(0) for values in seeds)
        gap, sign = one - other, -1 if metric == "mr" else 1

        def bounds(members: np.ndarray) -> np.ndarray:
            mean = gap[members].mean()
            by_facts = interval(gap[members, None], self._fact[members])[:, 0] - mean
            by_seeds = seed_margin(*(values[:, members].mean(1) for values in seeds))
            return np.asarray(mean + np.hypot(by_facts, by_seeds) * [-1, 1])

        overall, rows = bounds(np.arange(len(gap))), []
        for labels, members in self._groups(by):
            low, high = bounds(members) if labels else overall
            mean, clear = gap[members].mean(), is_clear(low, high)
            winner = first if sign * mean > 0 else second
            rows.append(
                {
                    **labels,
                    "queries": len(members),
                    "first": first,
                    "second": second,
                    f"first_{metric}": one[members].mean(),
                    f"second_{metric}": other[members].mean(),
                    "difference": mean,
                    "difference_low": low,
                    "difference_high": high,
                    "better": winner if clear else TOO_FEW if np.isnan(low) else NOISE,
                    "flips": clear and bool((mean * overall < 0).all()),
                }
            )
        return pd.DataFrame(rows)

    def ranks(self, entries: Sequence[str], ties: str, **group: str) -> pd.DataFrame:
        """The queries of one group, such as relation="near", with a column of ranks for each entry.

        A rank is the mean of those that the tie rule allows. The columns are numbered from 0.
        """
        labels = group_labels(self.queries, list(group))
        inside = (labels[list(group)].astype(str) == list(group.values())).all(axis=1)
        table = self.queries[[*COLUMNS, "relation_name", "side"]].copy()
        for place, entry in enumerate(entries):
            table[place] = self._values(entry, ties).mean(0)[:, METRICS.index("mr")]
        return table[inside].reset_index(drop=True)


def _with_means(by_relation: pd.DataFrame, overall: pd.DataFrame) -> pd.DataFrame:
    """Two more rows for each entry: every query weighs the same, then every relation does."""
    names = by_relation.filter(like="relation").columns
    micro = overall[by_relation.columns.drop(names)]
    macro = micro[["run", "seeds", "queries"]].join(
        by_relation.groupby("run")[_MEANS].mean(), "run"
    )
    means = micro.assign(**dict.fromkeys(names, MICRO)), macro.assign(**dict.fromkeys(names, MACRO))
    return pd.concat([by_relation, *means], ignore_index=True)
