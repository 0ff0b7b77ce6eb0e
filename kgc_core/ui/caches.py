"""Cached calls into the core, shared by all reruns and all browser tabs.

The values must not be changed. A tab that wants what another is computing waits for it; no other
tab does. A run is keyed by its name and the version of its weights, since a name can be reused.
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
from kgc_core.inference.progress import OnProgress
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
from kgc_core.runs.trained import load_trained
from kgc_core.training.devices import answering_device
from kgc_core.ui import explaining

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")
TTL_SECONDS = 3600
# Read once, since a tab that starts during an estimate would inherit its thread count.
_THREADS = torch.get_num_threads()
TIMED_WHILE_BUSY = "That is timed beside a running job, so it may be much too long."


def _cache_key(*arguments: Any, **_: Any) -> Hashable:
    """Return the key for a call. Keyword arguments, such as progress callbacks, are ignored."""
    return tuple(
        (argument.name, argument.folder.weights_version())
        if isinstance(argument, Run)
        else argument
        for argument in arguments
    )


def _cache(
    entries: int, seconds: int = TTL_SECONDS
) -> Callable[[Callable[Arguments, Value]], Callable[Arguments, Value]]:
    """Return a decorator that keeps up to `entries` results, each for `seconds`."""
    return cached(TTLCache(entries, seconds), _cache_key, condition=Condition())


relation_table = _cache(5)(statistics.relation_table)
entity_table = _cache(5)(statistics.entity_table)
giveaways = _cache(5)(statistics.giveaways)
example_fact = _cache(5)(browsing.example_fact)
comparison_table = _cache(32)(Comparison.table)
paired_table = _cache(32)(Comparison.paired)
verdict = _cache(64)(Run.verdict)
new_facts = _cache(16)(Run.discover)
rules = _cache(16)(Run.rules)
clear_example = _cache(16)(explaining.clear_example)
ranked_answers = _cache(16)(explaining.ranked_answers)
score_parts = _cache(64)(explaining.parts)
strongest_rules = _cache(16)(explaining.strongest_rules)


@_cache(64)
def result(run: Run) -> Result:
    """Return the run's record and test counts."""
    return run.result()


@_cache(8)
def comparison(remove_own: bool, *runs: Run) -> Comparison:
    """Return the comparison of these runs."""
    return Comparison([result(run) for run in runs], remove_own)


@_cache(4)
def study(*runs: Run) -> filters.Study:
    """Return the filter-shape study that these runs make up."""
    return filters.Study([result(run) for run in runs])


study_gaps = _cache(32)(filters.Study.gaps)


@_cache(3)
def _reproduction(record_json: str, finished_run_ids: frozenset[str]) -> Reproduction:
    """Return the reproduction. The ids serve only as part of the cache's key."""
    return Reproduction(SweepRecord.model_validate_json(record_json))


def reproduction(record: SweepRecord) -> Reproduction:
    """Return the sweep's reproduction, read again when one of its runs finishes or is deleted."""
    runs = sweeps.runs_by_key(record.runs_from)
    existing = [runs[point.key] for point in record.points if point.key in runs]
    finished = frozenset(folder.record().id for folder, state in existing if state.status == "done")
    return _reproduction(record.model_dump_json(), finished)


@_cache(48)
def paper_section(reproduction: Reproduction, dataset: str, section: str) -> Section:
    """Return the finding and tables of one section of the papers' report."""
    return SECTIONS[section](reproduction, dataset)


@_cache(64)
def scores(run: Run, query: Query, *, on_progress: OnProgress) -> torch.Tensor:
    """Return the score of each candidate for the query, with shape (candidates,)."""
    return completions.query_scores(load_trained(run.folder), query, on_progress)


@_cache(8)
def neighbourhood(run: Run, query: Query) -> Neighbourhood:
    """Return the neighbours that the run attends to for the query."""
    return Neighbourhood(load_trained(run.folder), query)


effects = _cache(32)(Neighbourhood.effects)


@_cache(16)
def filter_activity(run: Run) -> pd.DataFrame:
    """Return how often each of the run's convolution filters is active."""
    return convolutions.filter_activity(load_trained(run.folder))


@_cache(4)
def directions(run: Run, of: str) -> torch.Tensor:
    """Return the unit vectors `of` entities or relations, with shape (points, dim)."""
    return projections.directions(load_trained(run.folder), of)


@_cache(8)
def map_points(run: Run, of: str) -> pd.DataFrame:
    """Return a row for each point of a map, with every column that it can be coloured by."""
    vectors = directions(run, of)
    table = points.describe_points(load_trained(run.folder).data, of, len(vectors))
    error = (
        points.error_per_point(table, of, result(run).counts) if run.has_metrics else float("nan")
    )
    return table.assign(cluster=points.clusters(vectors), error=error)


def _wait_for_idle_cpu() -> None:
    """Wait until the CPU is mostly idle, for 1.5 seconds at most.

    While a browser draws the page, torch's threads wait for each other at every operation, and a
    trial step can take fifty times too long.
    """
    for _ in range(15):
        if psutil.cpu_percent(interval=0.1) < 25:
            return


@_cache(32, seconds=120)
def time_estimate(data: Dataset, recipe: Recipe, warm_ready: bool, busy: bool) -> Estimate:
    """Return how long training would take.

    That depends on what else is running, so it is cached briefly, and apart for a `busy` machine.
    """
    if not busy:
        _wait_for_idle_cpu()
    try:
        torch.set_num_threads(1 if busy else _THREADS)  # one thread has no other to wait for
        seconds = estimate(data, recipe, answering_device(), warm_ready)
    finally:
        torch.set_num_threads(_THREADS)
    if torch.cuda.is_initialized():  # the worker, another process, will need the memory
        gc.collect()
        torch.cuda.empty_cache()
    return seconds
