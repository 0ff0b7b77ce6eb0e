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
from kgc_core.results.tables import with_aids
from kgc_core.runs.counts import read_counts
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.outside.caveats import check_protocol, metric_notes, ties_known
from kgc_core.runs.records import Record, State
from kgc_core.words import counted, in_words

MICRO, MACRO = "(micro mean)", "(macro mean)"
NOISE, TOO_FEW = "noise", "too few facts"
ONE_SEED = "Another seed may change this: with one each, it compares two runs and not two models."
OWN_CAVEAT = (
    "These figures leave the query's own entity out of the candidates, as Xie's code does. That "
    "can only raise them, so they are not comparable with the default protocol's or the baselines'."
)
AIDS_CAVEAT = "Some runs here have aids. Their figures compare only with those of the same kind."
_MEANS = [*METRICS, "tie_rate"]


class Result(NamedTuple):
    """All that a comparison needs of a run: neither its weights nor its dataset."""

    name: str
    record: Record
    state: State
    counts: pd.DataFrame

    @classmethod
    def of(cls, folder: RunFolder) -> "Result":
        """Return the result of a done run."""
        return cls(folder.name, folder.record(), folder.state(), read_counts(folder))


def _on_shared_queries(results: Sequence[Result]) -> dict[str, pd.DataFrame]:
    """Return each run's counts, row for row about the same queries."""
    columns = [*COLUMNS, "side"]
    queries = [result.counts[columns] for result in results]
    if all(other.equals(queries[0]) for other in queries):
        return {result.name: result.counts for result in results}
    shared = reduce(pd.merge, [table.drop_duplicates() for table in queries])
    if shared.empty:
        raise KgcError("These runs have no test query in common, so they cannot be compared.")
    return {result.name: shared.merge(result.counts.drop_duplicates(columns)) for result in results}


def _seed_groups(results: Sequence[Result]) -> dict[str, list[str]]:
    """Return the runs that differ in nothing but their seed, under a name for their mean.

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
    """Return whether a difference's interval leaves out zero. Every verdict goes by this."""
    return bool(low > 0 or high < 0)


def decimals_for(low: float, high: float, fewest: int) -> int:
    """Return the decimals that an interval needs, so that a clear one does not seem to end at 0."""
    decimals = fewest
    while is_clear(low, high) and 0 in (round(low, decimals), round(high, decimals)):
        decimals += 1
    return decimals


def tie_caveats(ties: str) -> list[str]:
    """Return a sentence on the tie rule, unless it is the default."""
    rule = lookup("tie rule", ties, TIE_RULES)
    if rule == "random":
        return []
    return [
        f"These figures put the answer at the {rule} of its ties, so they are not comparable with "
        "those of the default rule, which baselines keep."
    ]


class Comparison:
    """Runs on one dataset, side by side.

    An *entry* is a run, the mean of runs that differ only in their seed, or a baseline.
    """

    def __init__(self, results: Sequence[Result], remove_own: bool = False) -> None:
        if not results:
            raise KgcError("Choose at least one run.")
        datasets = sorted({result.record.dataset for result in results})
        if len(datasets) > 1:
            raise KgcError(f"Compare runs on one dataset; these are on {' and '.join(datasets)}.")
        self.remove_own = remove_own
        if remove_own:
            for result in results:
                check_protocol(result.name, result.record, remove_own=True)
            results = [result._replace(counts=without_own(result.counts)) for result in results]
        self.results = {result.name: result for result in results}
        self._counts = _on_shared_queries(results)
        #: A row for each shared query.
        self.queries = next(iter(self._counts.values()))
        #: Each entry's runs, baselines aside.
        self.entries = {name: [name] for name in self.results} | _seed_groups(results)
        #: Each entry's aids, or "".
        self.aids = {
            entry: self.results[runs[0]].record.aids for entry, runs in self.entries.items()
        }
        self._fact = self.queries.groupby(COLUMNS).ngroup().to_numpy()

    @property
    def caveats(self) -> list[str]:
        """Whatever makes these figures other than those of one protocol on a whole test set."""
        results = self.results.values()
        caveats = [OWN_CAVEAT] if self.remove_own else []
        if any(run.state.sampled or len(run.counts) > len(self.queries) for run in results):
            caveats.append(
                "Not every run here ranked the same whole test set. "
                f"All figures are for the {counted(len(self.queries), 'query', 'queries')} "
                "that they share."
            )
        candidates = {
            counts["candidates"].to_numpy(np.int64).tobytes() for counts in self._counts.values()
        }
        protocols = {(run.record.fingerprint, run.state.split) for run in results}
        if len(protocols) > 1 or len(candidates) > 1:
            caveats.append(
                "These runs differ in their facts, their split or the candidates that they ranked, "
                "so a gap between them may come from the protocol and not from the model."
            )
        for run in results:
            if notes := metric_notes(run.name, run.record, run.state):
                caveats.append(" ".join(notes))
        if any(self.aids.values()):
            caveats.append(AIDS_CAVEAT)
        return caveats

    @property
    def sides(self) -> list[str]:
        """The entries to set against each other: means over seeds stand for their runs."""
        means = {run: entry for entry, runs in self.entries.items() for run in runs}
        sides = list(dict.fromkeys(means.values()))
        return sides if len(sides) > 1 else list(self.results)

    def side_of(self, run: str) -> str:
        """Return the entry that stands for a run: the mean over its seeds, if there is one."""
        return [entry for entry, runs in self.entries.items() if run in runs][-1]

    def is_outside(self, entry: str) -> bool:
        """Return whether the entry is a run that was brought from outside."""
        return entry in self.results and self.results[entry].record.outside is not None

    def check_tie_rule(self, ties: str) -> None:
        """Refuse a tie rule under which one of the runs has no figures."""
        for result in self.results.values():
            check_protocol(result.name, result.record, ties)

    def _values(self, entry: str, ties: str) -> np.ndarray:
        """Return the entry's figures (seeds, queries, metrics), with the metrics of _MEANS."""
        by_seed = []
        for run in self.entries[entry]:
            check_protocol(run, self.results[run].record, ties)
            by_seed.append(per_query(self._counts[run], ties)[_MEANS].to_numpy(float))
        return np.stack(by_seed)

    def _groups(self, by: By) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
        """Yield the labels and the rows of each group that has queries."""
        labels = group_labels(self.queries, by)
        if labels.columns.empty:
            yield {}, np.arange(len(labels))
            return
        for key, group in labels.reset_index(drop=True).groupby(list(labels.columns)):
            yield dict(zip(labels.columns, key, strict=True)), group.index.to_numpy()

    def table(self, by: By = None, ties: str = "random") -> pd.DataFrame:
        """Return a row of metrics for each group and entry.

        Each metric comes with `_low` and `_high`, its 95% interval, and `_sd`, its standard
        deviation over seeds. Baselines always break ties at random, since they are little but
        ties. If any run is from outside, the column `outside` says which; likewise `aids`.
        """
        table = self._metrics(by, ties)
        groupings = set(group_labels(self.queries, by).columns) - {"relation_name"}
        if not groupings:
            table = table.join(self._costs(), on="run")
        elif groupings == {"relation"}:
            table = _with_means(table, self._metrics(None, ties))
        untold = [name for name, result in self.results.items() if not ties_known(result.record)]
        table.loc[table["run"].isin(untold), "tie_rate"] = np.nan
        if any(map(self.is_outside, self.results)):
            table["outside"] = table["run"].map(self.is_outside)
        return with_aids(table, table["run"].map(self.aids), after="run")

    def _metrics(self, by: By, ties: str) -> pd.DataFrame:
        """Return the metrics and their intervals, for each group and each entry or baseline."""
        values = {entry: self._values(entry, ties) for entry in self.entries}
        for name, counts in baseline_counts(self.queries).items():
            values[f"{name} baseline"] = per_query(counts)[_MEANS].to_numpy(float)[None]
        # Side by side, so that one bootstrap serves all entries.
        means = np.concatenate([seeds.mean(0) for seeds in values.values()], 1)
        rows = []
        for labels, members in self._groups(by):
            lows, highs = interval(means[members], self._fact[members]).reshape(2, len(values), -1)
            for (entry, seeds), low, high in zip(values.items(), lows, highs, strict=True):
                about = {"run": entry, "seeds": len(seeds), "queries": len(members)}
                rows.append(labels | about | _figures(seeds[:, members].mean(1), low, high))
        return pd.DataFrame(rows)

    def _costs(self) -> pd.DataFrame:
        """Return each entry's seconds and parameters. Those of a run from outside are unknown."""
        costs: dict[str, dict[str, Any]] = {}
        for entry, runs in self.entries.items():
            if self.is_outside(entry):
                costs[entry] = {"seconds": np.nan, "parameters": None}
                continue
            results = [self.results[run] for run in runs]
            seconds = [result.state.seconds - result.state.warm_seconds for result in results]
            costs[entry] = {"seconds": np.mean(seconds), "parameters": results[0].record.parameters}
        return pd.DataFrame.from_dict(costs, "index").astype({"parameters": "Int64"})

    def paired(
        self, first: str, second: str, by: By = None, ties: str = "random", metric: str = "mrr"
    ) -> pd.DataFrame:
        """Return for each group the first entry's mean less the second's, query by query.

        `better` names the winner if the 95% interval leaves out zero. `flips` says that it is
        the one that clearly loses over all queries. Between means over seeds, the interval also
        covers the spread of the seeds. If either is from outside, `from_outside` names it. If
        either has aids, there are `first_aids` and `second_aids`.
        """
        metric = lookup("metric", metric, METRICS)
        column = METRICS.index(metric)
        seeds = [self._values(entry, ties)[..., column] for entry in (first, second)]
        first_values, second_values = (values.mean(0) for values in seeds)
        gap = first_values - second_values

        def bounds(members: np.ndarray) -> np.ndarray:
            mean = gap[members].mean()
            by_facts = interval(gap[members, None], self._fact[members])[:, 0] - mean
            by_seeds = seed_margin(*(values[:, members].mean(1) for values in seeds))
            return np.asarray(mean + np.hypot(by_facts, by_seeds) * [-1, 1])

        overall = bounds(np.arange(len(gap)))
        rows = []
        for labels, members in self._groups(by):
            low, high = bounds(members) if labels else overall
            mean = gap[members].mean()
            clear = is_clear(low, high)
            if clear:
                first_wins = mean < 0 if metric == "mr" else mean > 0
                better = first if first_wins else second
            else:
                better = TOO_FEW if np.isnan(low) else NOISE
            rows.append(
                {
                    **labels,
                    "queries": len(members),
                    "first": first,
                    "second": second,
                    f"first_{metric}": first_values[members].mean(),
                    f"second_{metric}": second_values[members].mean(),
                    "difference": mean,
                    "difference_low": low,
                    "difference_high": high,
                    "better": better,
                    "flips": clear and bool((mean * overall < 0).all()),
                }
            )
        table = pd.DataFrame(rows)
        outside = [entry for entry in (first, second) if self.is_outside(entry)]
        if outside:
            table["from_outside"] = in_words(outside)
        if self.aids[first] or self.aids[second]:
            table = table.assign(first_aids=self.aids[first], second_aids=self.aids[second])
        return table

    def ranks(self, entries: Sequence[str], ties: str, **group: str) -> pd.DataFrame:
        """Return the queries of one group, such as relation="near", with each entry's ranks.

        A rank is the mean of those that the tie rule allows. The columns are numbered from 0.
        """
        labels = group_labels(self.queries, list(group))
        inside = (labels[list(group)].astype(str) == list(group.values())).all(axis=1)
        table = self.queries[[*COLUMNS, "relation_name", "side"]].copy()
        for column, entry in enumerate(entries):
            table[column] = self._values(entry, ties).mean(0)[:, METRICS.index("mr")]
        return table[inside].reset_index(drop=True)


def _figures(by_seed: np.ndarray, low: np.ndarray, high: np.ndarray) -> dict[str, float]:
    """Return one row's figures, from means (seeds, metrics) and their bounds (metrics,)."""
    mean = by_seed.mean(0)
    sd = by_seed.std(0, ddof=1) if len(by_seed) > 1 else np.full(len(_MEANS), np.nan)
    figures = {}
    for index, metric in enumerate(METRICS):
        figures[metric] = mean[index]
        figures[f"{metric}_low"] = low[index]
        figures[f"{metric}_high"] = high[index]
        figures[f"{metric}_sd"] = sd[index]
    return figures | {"tie_rate": mean[_MEANS.index("tie_rate")]}


def _with_means(by_relation: pd.DataFrame, overall: pd.DataFrame) -> pd.DataFrame:
    """Return the table with each entry's mean over queries (micro) and over relations (macro)."""
    names = by_relation.filter(like="relation").columns
    micro = overall[by_relation.columns.drop(names)]
    over_relations = by_relation.groupby("run")[_MEANS].mean()
    macro = micro[["run", "seeds", "queries"]].join(over_relations, "run")
    micro = micro.assign(**dict.fromkeys(names, MICRO))
    macro = macro.assign(**dict.fromkeys(names, MACRO))
    return pd.concat([by_relation, micro, macro], ignore_index=True)
