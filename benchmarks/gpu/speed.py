"""The rows of the speed table in docs/performance.md, each timed once and briefly."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from benchmarks.gpu.tasks import Result, Task
from benchmarks.speed.timing import Job, figure, measure_here
from kgc_core import Dataset, KgcError, load_dataset
from kgc_core.data.catalogue import SOURCES
from kgc_core.runs.datasets import store_dataset

#: Work that would take longer than this is timed on a sample.
WHOLE_SECONDS = 3
#: Entities, relations, and facts in train, valid and test.
SIZES = {
    "fb15k-237": (14_541, 237, 272_115, 17_535, 20_466),
    "wn18rr": (40_943, 11, 86_835, 3_034, 3_134),
}


class Timed(NamedTuple):
    """A piece of work, as `benchmarks.speed` names it."""

    library: str
    task: str
    model: str

    def task_name(self, dataset: str) -> str:
        return f"{dataset}: {self.model} {self.task}, {self.library}"


def _row(task: str, model: str, *others: Timed | str) -> tuple[Timed, list[Timed]]:
    """Return our work and what it is set against. A name stands for that peer's same work."""
    against = [Timed(other, task, model) if isinstance(other, str) else other for other in others]
    return Timed("ours", task, model), against


ROWS = [
    _row("ranking", "convkb", "pykeen"),
    _row("predict", "convkb", "pykeen"),
    _row("ranking", "distmult", Timed("ours", "floor", "distmult")),
    _row("ranking", "complex", Timed("ours", "floor", "complex")),
    _row("epoch", "transe", "pykeen", "torchkge"),
    _row("epoch", "convkb", "pykeen", "torchkge"),
    _row("epoch", "reinceptione", Timed("ours", "epoch", "inceptione")),
    _row("ranking", "mf-convkb", Timed("ours", "plain_ranking", "mf-convkb")),
    _row("ranking", "dp-convkb"),
]


def _store_random_graph(name: str) -> str:
    """Store a random graph of a benchmark's size, and return its name."""
    entities, relations, *splits = SIZES[name]
    codes = np.random.default_rng(0).choice(entities * relations * entities, sum(splits), False)
    heads, relation_ids, tails = np.unravel_index(codes, (entities, relations, entities))
    facts = pd.DataFrame({"head": heads, "relation": relation_ids, "tail": tails}).astype("str")
    first, second = np.cumsum(splits[:2])
    data = Dataset(f"random-like-{name}", facts[:first], facts[first:second], facts[second:])
    return store_dataset(data, f"Random facts, as many as {name} has.").name


def dataset_to_time(name: str) -> str:
    """Return the name, or that of a random substitute if the benchmark needs a download."""
    if name in SIZES and not SOURCES[name].ready:
        return _store_random_graph(name)
    if name not in SOURCES or not SOURCES[name].ready:
        raise KgcError(f"{name} is not a built-in dataset that is on this machine.")
    return load_dataset(name).name


def _rows_for(models: Sequence[str]) -> list[tuple[Timed, list[Timed]]]:
    """Return the rows of these models, without the peers that are not installed."""
    return [
        (ours, [other for other in against if other.library == "ours" or find_spec(other.library)])
        for ours, against in ROWS
        if ours.model in models
    ]


def tasks(datasets: Sequence[str], models: Sequence[str], device: torch.device) -> dict[str, Task]:
    """Return the timings in order of importance, should time run out: ours, floors, then peers."""
    rows = _rows_for(models)
    threads = min(4, os.cpu_count() or 1)
    others = [other for _, against in rows for other in against]
    works = [ours for ours, _ in rows] + sorted(others, key=lambda other: other.library != "ours")
    return {
        work.task_name(name): partial(
            measure_here, Job(name, *work, str(device), threads, WHOLE_SECONDS)
        )
        for work in works
        for name in datasets
    }


def _seconds(result: Result) -> str:
    """Return a timing's cell."""
    if result.fault:
        return "not measured"
    sampled = " (from a sample)" if result.value.units < result.value.total else ""
    return f"{figure(result.value.median)}{sampled}"


def rows(
    results: Mapping[str, Result], datasets: Sequence[str], models: Sequence[str]
) -> list[dict[str, str]]:
    """Return the report's rows: each of our timings beside each that it is set against."""
    table = []
    for name in datasets:
        for ours, against in _rows_for(models):
            own = results[ours.task_name(name)]
            row = {"Dataset": name, "Work": f"{ours.model} {ours.task}", "Seconds": _seconds(own)}
            if not against:
                table.append(row)
            for other in against:
                theirs = results[other.task_name(name)]
                who = f"{other.model} {other.task}" if other.library == "ours" else other.library
                beside = {"Against": who, "Its seconds": _seconds(theirs)}
                if own.value and theirs.value:
                    beside["Ratio"] = figure(theirs.value.median / own.value.median)
                table.append(row | beside)
    return table
