"""Time the same work under this checkout and under another commit, and print a Markdown table.

The two take turns at each task, and who goes first alternates, so a machine whose speed drifts
treats them alike. A ratio is this checkout's median over the commit's: below 1 is faster.

Both kinds of run are a whole `kgc.train`. "Training" ranks next to nothing, and "ranking" trains
for one epoch of the cheapest kind. The benchmarks are timed only if they are on this machine.

Usage: python -m benchmarks.against_commit COMMIT
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

from kgc_core.data.catalogue import SOURCES
from kgc_core.files import datasets_dir

ROOT = Path(__file__).resolve().parents[1]
WORKER = ROOT / "benchmarks" / "commit_worker.py"
BENCHMARKS = ("fb15k-237", "wn18rr")

#: What to time: the keywords of a function in `commit_worker`.
Request = dict[str, Any]

# All that decides the cost is given, so that a change to a preset is not taken for one in speed.
SHARED_SETTINGS = {
    "seed": 0,
    "dim": 64,
    "optimizer": "adam",
    "lr": 1e-3,
    "schedule": "constant",
    "batch_size": 1024,
    "loss": "softplus",
    "negatives": 1,
    "softmax_sample": 0,
    "near_negatives": 0,
    "own_negative": 0,
    "sides": "bernoulli",
    "bfloat16": False,
    "validate_every": 1000,
    "valid_sample": 2,
    "patience": 0,
}
SOFTMAX = {"loss": "softmax", "negatives": "all", "softmax_sample": 256}
SMALL_INCEPTION = {"dim": 16, "channels": 2, "batch_size": 512, "warm_epochs": 0}
NO_DROPOUT = {"input_dropout": 0, "dropout": 0, "query_dropout": 0, "entity_dropout": 0}


class Workload(NamedTuple):
    """How one model is timed."""

    #: Its settings in both kinds of run.
    settings: dict[str, Any]
    #: Further ones for the run that times training.
    training: dict[str, Any]
    #: The test queries that it ranks on a benchmark: 0 for all, or None to leave benchmarks out.
    benchmark_queries: int | None


WORKLOADS = {
    "transe": Workload({"norm": 1}, {"loss": "margin", "negatives": 4}, 6000),
    "complex": Workload({"n3": 0, "relation_prediction": 0}, SOFTMAX, 0),
    "convkb": Workload({"filters": 16, "warm_epochs": 0}, {}, 1000),
    "reinceptione": Workload(SMALL_INCEPTION | NO_DROPOUT, SOFTMAX, None),
}
WORLD_EPOCHS = 3


class Timing(NamedTuple):
    wall: float
    cpu: float


class Worker:
    """A process that times requests with the code in one folder."""

    def __init__(self, process: "subprocess.Popen[str]", code: Path) -> None:
        self._process = process
        self._code = code

    def time(self, request: Request) -> Timing:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests is not None
        assert answers is not None
        print(json.dumps(request), file=requests, flush=True)
        answer = answers.readline()
        if not answer:
            sys.exit(f"The code in {self._code} failed at {request}.")
        return Timing(*json.loads(answer))


@contextmanager
def start_worker(code: Path, home: Path, threads: int) -> Iterator[Worker]:
    environment = os.environ | {
        "PYTHONPATH": str(code),
        "KGC_HOME": str(home),
        "OMP_NUM_THREADS": str(threads),
    }
    with subprocess.Popen(
        [sys.executable, "-P", WORKER],
        cwd=code,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Worker(process, code)


def export_commit(commit: str, folder: Path) -> None:
    """Write the commit's files into the folder."""
    command = ["git", "archive", "--end-of-options", commit]
    result = subprocess.run(command, cwd=ROOT, capture_output=True)
    if result.returncode:
        sys.exit(f"{commit} cannot be exported: {result.stderr.decode().strip()}")
    with tarfile.open(fileobj=BytesIO(result.stdout)) as archive:
        archive.extractall(folder, filter="data")


def run_tasks(dataset: str, models: Sequence[str], device: str) -> dict[str, Request]:
    """Return, by title, a run that mostly trains and one that mostly ranks for each model."""
    tasks = {}
    for model in models:
        workload = WORKLOADS[model]
        epochs = WORLD_EPOCHS if dataset == "world" else 1
        queries = 0 if dataset == "world" else workload.benchmark_queries
        if queries is None:
            continue
        changes = {
            "training": workload.training | {"epochs": epochs, "test_sample": 2},
            "ranking": {"epochs": 1, "batch_size": 8192, "test_sample": queries},
        }
        for kind, changed in changes.items():
            settings = SHARED_SETTINGS | changed | workload.settings | {"device": device}
            request = {"dataset": dataset, "model": model, "settings": settings}
            tasks[f"{dataset}: {model} {kind}"] = request
    return tasks


def command_tasks(workers: Sequence[Worker], scratch: Path) -> dict[str, Request]:
    """Make the tiny runs and the file that the commands read, and return the commands by title."""
    for worker in workers:
        for seed, name in enumerate(("first", "second")):
            settings = SHARED_SETTINGS | {"dim": 4, "epochs": 1, "seed": seed, "device": "cpu"}
            request = {"dataset": "world", "model": "transe", "settings": settings}
            worker.time(request | {"keep_as": name})
    facts = scratch / "facts.tsv"
    facts.write_text("".join(f"e{n % 20}\tr{n % 3}\te{n * 7 % 19}\n" for n in range(100)), "utf-8")
    commands = {
        "kgc runs": ["runs"],
        "kgc models": ["models"],
        "kgc evaluate": ["evaluate", "first"],
        "kgc compare": ["compare", "first", "second"],
        "kgc import --preview": ["import", str(facts), "--preview"],
    }
    return {title: {"arguments": arguments} for title, arguments in commands.items()}


def measure(
    workers: Sequence[Worker], tasks: Mapping[str, Request], repeats: int, deadline: float
) -> dict[str, dict[Worker, list[Timing]]]:
    """Return each task's timings by worker. No round begins that would end after the deadline."""
    timings = {title: {worker: list[Timing]() for worker in workers} for title in tasks}
    for repeat in range(repeats):
        began = time.monotonic()
        for index, (title, request) in enumerate(tasks.items()):
            order = workers if (repeat + index) % 2 else reversed(workers)
            for worker in order:
                timings[title][worker].append(worker.time(request))
        seconds = time.monotonic() - began
        print(f"Round {repeat + 1} took {seconds:.0f} s.", file=sys.stderr)
        if time.monotonic() + seconds > deadline:
            break
    return timings


def _median(timings: Sequence[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def table_row(title: str, before: Sequence[Timing], now: Sequence[Timing]) -> str:
    old, new = _median(before), _median(now)
    ratios = [this.wall / that.wall for this, that in zip(now, before, strict=True)]
    cells = [
        title,
        f"{old.wall:.2f}",
        f"{new.wall:.2f}",
        f"{new.wall / old.wall:.2f}",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
        f"{new.cpu / old.cpu:.2f}",
        str(len(ratios)),
    ]
    return f"| {' | '.join(cells)} |"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.against_commit", description=__doc__
    )
    add = parser.add_argument
    add("commit")
    add("--datasets", nargs="*", choices=["world", *BENCHMARKS], help="default: all that are here")
    add("--models", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    add("--repeats", type=int, default=5, help="rounds of all tasks, at most")
    add("--minutes", type=float, default=5, help="no round begins that would end later")
    add("--threads", type=int, default=min(4, os.cpu_count() or 1))
    add("--device", default="cpu")
    args = parser.parse_args()
    if min(args.repeats, args.threads) < 1:
        parser.error("--repeats and --threads must be 1 or more")
    return args


def main() -> None:
    args = _arguments()
    deadline = time.monotonic() + 60 * args.minutes
    os.environ.setdefault("KGC_DATA_MIRROR", str(datasets_dir()))  # so nothing is downloaded
    datasets = args.datasets
    if datasets is None:
        datasets = ["world", *(name for name in BENCHMARKS if SOURCES[name].ready)]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        export_commit(args.commit, scratch / "code")
        with (
            start_worker(scratch / "code", scratch / "commit-home", args.threads) as commit,
            start_worker(ROOT, scratch / "checkout-home", args.threads) as checkout,
        ):
            workers = [commit, checkout]
            commands = command_tasks(workers, scratch)
            # Untimed, so that the kernels and the byte code are compiled.
            warm_up = [*run_tasks("world", args.models, args.device).values(), commands["kgc runs"]]
            for request in warm_up:
                for worker in workers:
                    worker.time(request)
            tasks: dict[str, Request] = {}
            for dataset in datasets:
                tasks |= run_tasks(dataset, args.models, args.device)
            timings = measure(workers, tasks | commands, args.repeats, deadline)
    columns = ["Work", f"{args.commit}, s", "Now, s", "Ratio", "By round", "CPU ratio", "Rounds"]
    print(f"| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")
    for title, by_worker in timings.items():
        print(table_row(title, by_worker[commit], by_worker[checkout]))


if __name__ == "__main__":
    main()
