"""What is worth keeping between reruns, for all tabs. Nothing is keyed on a run's name alone.

Values are shared and must not be changed. A tab that wants what another is computing waits for
it; no other tab does.
"""

import gc
from collections.abc import Callable, Hashable
from threading import Condition
from typing import Any, ParamSpec, TypeVar

import pandas as pd
import psutil
import torch
from cachetools import TTLCache, cached

from kgc_core.api import Run
from kgc_core.data import browsing, statistics
from kgc_core.data.dataset import Dataset
from kgc_core.inference import completions
from kgc_core.inference.completions import Query
from kgc_core.inference.plausibility import OnProgress
from kgc_core.inspection import convolutions, points, projections
from kgc_core.inspection.what_if import Neighbourhood
from kgc_core.methods.estimate import Estimate, estimate
from kgc_core.methods.recipe import Recipe
from kgc_core.papers import filters
from kgc_core.papers.report import SECTIONS
from kgc_core.papers.reproduction import Reproduction
from kgc_core.papers.wording import Section
from kgc_core.results.comparison import Comparison, Result
from kgc_core.runs import sweeps
from kgc_core.runs.sweeps import SweepRecord
from kgc_core.runs.trained import load_trained, weights_version
from kgc_core.training.devices import answering_device

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
SECONDS = 3600
# Read once, since a tab that starts during a forecast would inherit that one's count.
_THREADS = torch.get_num_threads()
TIMED_WHILE_BUSY = "That is timed beside a running job, so it may be much too long."


def _key(*arguments: Any, **_: Any) -> Hashable:
    """Keywords are no part of it."""
    return tuple(
        (a.name, weights_version(a.folder)) if isinstance(a, Run) else a for a in arguments
    )


def _kept(
    entries: int, seconds: int = SECONDS
) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    return cached(TTLCache(entries, seconds), _key, condition=Condition())


relation_table = _kept(5)(statistics.relation_table)
entity_table = _kept(5)(statistics.entity_table)
giveaways = _kept(5)(statistics.giveaways)
example_fact = _kept(5)(browsing.example_fact)
compared = _kept(32)(Comparison.table)
paired = _kept(32)(Comparison.paired)
verdict = _kept(64)(Run.verdict)
discovered = _kept(16)(Run.discover)


@_kept(64)
def result(run: Run) -> Result:
    return run.result()


@_kept(8)
def comparison(remove_own: bool, *runs: Run) -> Comparison:
    return Comparison([result(run) for run in runs], remove_own)


@_kept(4)
def study(*runs: Run) -> filters.Study:
    return filters.Study([result(run) for run in runs])


study_gaps = _kept(32)(filters.Study.gaps)


@_kept(3)
def _reproduction(record: str, done: frozenset[str]) -> Reproduction:
    return Reproduction(SweepRecord.model_validate_json(record))


def reproduction(record: SweepRecord) -> Reproduction:
    """Read again when one of its runs finishes or goes."""
    runs, keys = sweeps.runs_by_key(record.runs_from), {point.key for point in record.points}
    done = (runs[key][0] for key in keys & runs.keys() if runs[key][1].status == "done")
    return _reproduction(record.model_dump_json(), frozenset(f.record().id for f in done))


@_kept(48)
def paper_section(work: Reproduction, dataset: str, part: str) -> Section:
    return SECTIONS[part](work, dataset)


@_kept(64)
def scores(run: Run, query: Query, *, on_progress: OnProgress) -> torch.Tensor:
    return completions.query_scores(load_trained(run.folder), query, on_progress)


@_kept(8)
def neighbourhood(run: Run, query: Query) -> Neighbourhood:
    return Neighbourhood(load_trained(run.folder), query)


effects = _kept(32)(Neighbourhood.effects)


@_kept(16)
def filter_activity(run: Run) -> pd.DataFrame:
    return convolutions.filter_activity(load_trained(run.folder))


@_kept(4)
def directions(run: Run, of: str) -> torch.Tensor:
    return projections.directions(load_trained(run.folder), of)


@_kept(8)
def map_points(run: Run, of: str) -> pd.DataFrame:
    """Everything that a map can be coloured by."""
    vectors = directions(run, of)
    table = points.describe_points(load_trained(run.folder).data, of, len(vectors))
    error = points.errors(table, of, result(run).counts) if run.has_metrics else float("nan")
    return table.assign(cluster=points.clusters(vectors), error=error)


@_kept(32, seconds=120)
def forecast(data: Dataset, recipe: Recipe, warm_ready: bool, busy: bool) -> Estimate:
    """Kept briefly, and apart for a `busy` machine, since it depends on what else is running."""
    # While a browser draws the page, torch's threads wait for each other at every operation, and
    # a trial step can take fifty times too long.
    for _ in range(0 if busy else 15):
        if psutil.cpu_percent(interval=0.1) < 25:
            break
    try:
        torch.set_num_threads(1 if busy else _THREADS)  # one thread has no other to wait for
        seconds = estimate(data, recipe, answering_device(), warm_ready)
    finally:
        torch.set_num_threads(_THREADS)
    if torch.cuda.is_initialized():  # the worker, another process, will need the memory
        gc.collect()
        torch.cuda.empty_cache()
    return seconds
