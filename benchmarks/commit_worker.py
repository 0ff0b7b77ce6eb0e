"""Time work for `against_commit`, with whichever kgc_core is on the path.

It reads a request from each line of its input, and answers with a line: the wall and CPU seconds.
Both are JSON. It uses only the public API and the command, which every commit has.
"""

import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import kgc_core as kgc

_dataset = cache(kgc.load_dataset)


def _cpu_seconds() -> float:
    """Return the CPU time of this process and of its children that have ended."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def _timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), _cpu_seconds()
    work()
    return time.perf_counter() - wall, _cpu_seconds() - cpu


def train(
    dataset: str, model: str, settings: dict[str, Any], keep_as: str | None = None
) -> tuple[float, float]:
    """Time a run, without the loading of its dataset. Unless it is to be kept, delete it."""
    name = keep_as or "timed"
    data = _dataset(dataset)
    seconds = _timed(partial(kgc.train, data, model, name=name, progress=False, **settings))
    if not keep_as:
        kgc.load_run(name).delete()
        kgc.empty_trash()
    return seconds


def command(arguments: list[str]) -> tuple[float, float]:
    """Time a `kgc` command, with Python's start."""

    def run() -> None:
        line = [sys.executable, "-m", "kgc_core", *arguments]
        result = subprocess.run(line, capture_output=True, text=True)
        if result.returncode:
            sys.exit(result.stderr)

    return _timed(run)


def main() -> None:
    if not Path(kgc.__file__).resolve().is_relative_to(Path.cwd().resolve()):
        sys.exit(f"The code in {Path.cwd()} was to be timed, but {kgc.__file__} was imported.")
    warnings.simplefilter("ignore")  # such brief runs do not beat the baseline
    for line in sys.stdin:
        request = json.loads(line)
        seconds = command(**request) if "arguments" in request else train(**request)
        print(json.dumps(seconds), flush=True)


if __name__ == "__main__":
    main()
