"""Time KGC Explorer beside PyKEEN and TorchKGE, and print a Markdown table for each section."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import NamedTuple

import pandas as pd
import torch

from benchmarks.speed.timing import Job, Timing, figure, measure
from kgc_core import load_dataset
from kgc_core.data.dataset import Dataset
from kgc_core.files import datasets_dir
from kgc_core.runs.datasets import shared_dataset, store_dataset
from kgc_core.runs.records import duration
from kgc_core.training.devices import choose_device

PEERS = {"pykeen": "PyKEEN", "torchkge": "TorchKGE"}
COLUMNS = "Work", "Who", "Seconds", "Least to most", "Queries a second", "Timed", "Peak GB", "Ratio"
FLOORS = {"floor": "floor: torch.mm", "own_floor": "floor: our product"}
TENFOLD = "tenfold"


class Row(NamedTuple):
    """A job, and the label of its row in the table."""

    label: str
    job: Job


Group = tuple[str, list[Row]]  # each row's ratio is its time over the first row's
MakeJob = Callable[..., Job]


def _with_peers(job: MakeJob, task: str, model: str) -> list[Row]:
    names = {"ours": "ours"} | PEERS
    return [Row(label, job(library, task, model)) for library, label in names.items()]


def training(job: MakeJob) -> Iterator[Group]:
    """Yield an epoch of each model, beside the peers."""
    for model in ("transe", "convkb"):
        yield f"{model} epoch", _with_peers(job, "epoch", model)


def ranking(job: MakeJob) -> Iterator[Group]:
    """Yield the ranking of the test split and one prediction, beside the floors and peers."""
    for model in ("distmult", "complex"):
        floors = [Row(label, job("ours", task, model)) for task, label in FLOORS.items()]
        yield f"{model} ranking", [*floors, *_with_peers(job, "ranking", model)]
    for model in ("transe", "convkb"):
        yield f"{model} ranking", _with_peers(job, "ranking", model)
    yield "convkb predict", _with_peers(job, "predict", "convkb")


def papers(job: MakeJob) -> Iterator[Group]:
    """Yield the work of the papers' models, which no peer has."""
    pair = "inceptione", "reinceptione"
    yield "epoch", [Row(model, job("ours", "epoch", model)) for model in pair]
    tasks = {"ours": "ranking", "plain formula": "plain_ranking"}
    yield (
        "mf-convkb ranking",
        [Row(label, job("ours", task, "mf-convkb")) for label, task in tasks.items()],
    )
    yield "dp-convkb ranking", [Row("ours", job("ours", "ranking", "dp-convkb"))]


def growth(job: MakeJob) -> Iterator[Group]:
    """Yield work on the graph and on ten copies of it. Epochs are whole, to touch all entities."""
    for task in ("epoch", "predict"):
        for model in ("transe", "convkb", "complex"):
            usual = job("ours", task, model, whole_seconds=float("inf"))
            larger = replace(usual, dataset=f"{usual.dataset}-{TENFOLD}")
            yield f"{model} {task}", [Row("as it is", usual), Row(TENFOLD, larger)]


SECTIONS = {section.__name__: section for section in (training, ranking, papers, growth)}


def _store_tenfold(name: str) -> None:
    """Store ten copies of the graph, which share their relations and no entity, as one."""
    data = load_dataset(name)

    def copies(facts: pd.DataFrame) -> pd.DataFrame:
        ends = [{end: facts[end] + f"#{n}" for end in ("head", "tail")} for n in range(10)]
        return pd.concat([facts.assign(**renamed) for renamed in ends], ignore_index=True)

    splits = map(copies, (data.train, data.valid, data.test))
    store_dataset(Dataset(f"{name}-{TENFOLD}", *splits), f"Ten copies of {name}.")  # type: ignore[arg-type]


def _cells(row: Row, timing: Timing, first: Timing) -> list[str]:
    """Return a row's cells. Its ratio is to the timing `first`."""
    ranks = row.job.task.endswith(("ranking", "floor"))
    timed = "all" if timing.units == timing.total else f"sample of {timing.units:,}"
    choice = timing.choice
    if isinstance(choice, tuple):
        batch, slice_size = choice
        choice = f"{batch}, slices of {slice_size}" if slice_size else batch
    if choice:
        timed += f", batch {choice}"
    seconds = figure(timing.median)
    if timing.median >= 7200:
        seconds += f" ({duration(timing.median)})"
    return [
        row.label,
        seconds,
        f"{figure(timing.least)} to {figure(timing.most)}",
        figure(2 * len(shared_dataset(row.job.dataset).test) / timing.median) if ranks else "",
        timed,
        f"{timing.peak_gb:.1f}",
        "" if timing is first else figure(timing.median / first.median),
    ]


def _report(groups: Iterator[Group], only: list[str], rounds: int) -> None:
    """Time the groups, or `only` those of some models, and print their table."""
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for work, rows in groups:
        if only and rows[0].job.model not in only:
            continue
        timings = measure([row.job for row in rows], rounds)
        for row, timing in zip(rows, timings, strict=True):
            cells = [work if row is rows[0] else "", *_cells(row, timing, timings[0])]
            print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--datasets", nargs="+", default=["fb15k-237", "wn18rr"])
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--models", nargs="+", default=[], help="default: all in a section")
    parser.add_argument("--device", help="default: the best there is")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    device = choose_device(args.device)
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else platform.machine()
    packages = ", ".join(f"{name} {version(name)}" for name in ("torch", "numba", *PEERS))
    print(f"{hardware}, {args.threads} threads, Python {sys.version.split()[0]}, {packages}")
    for name in args.datasets:
        load_dataset(name)  # so that it is downloaded once, and to the usual folder
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("KGC_DATA_MIRROR", str(datasets_dir()))
        os.environ.update(KGC_HOME=home, PYSTOW_HOME=home)
        for section in args.sections:
            datasets = args.datasets[:1] if section == "growth" else args.datasets
            for name in datasets:
                if section == "growth":
                    _store_tenfold(name)
                print(f"\n{section.capitalize()}: {name}\n")
                job = partial(Job, name, device=str(device), threads=args.threads)
                _report(SECTIONS[section](job), args.models, args.rounds)


if __name__ == "__main__":
    main()
