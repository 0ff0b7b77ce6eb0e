"""Time `kgc train` from start to finish, and print a Markdown table.

Each run has an empty home, so its time includes Python's start and any warm start.

Usage: python benchmarks/end_to_end.py DATASET [MODEL ...] [--set KEY=VALUE ...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kgc_core import load_dataset
from kgc_core.files import datasets_dir
from kgc_core.methods.registry import fields_of, neural_models

COLUMNS = ["Model", "MRR", "MR", "Hits@1", "Hits@10", "Tie rate", "Queries", "Seconds", "Peak GB"]
FORMATS = {
    "mrr": ".3f",
    "mr": ",.0f",
    "hits@1": ".3f",
    "hits@10": ".3f",
    "tie_rate": ".1%",
    "queries": ",",
}


def measure(dataset: str, model: str, settings: list[str], home: str) -> list[str]:
    """Train a model with those of the settings that it takes, and return its row's cells."""
    flags = [f"--set={pair}" for pair in settings if pair.partition("=")[0] in fields_of(model)]
    command = [sys.executable, "-m", "kgc_core", "train", dataset, model, "--json", *flags]
    with Path(home, "result").open("w+") as output:
        environment = {"KGC_DATA_MIRROR": str(datasets_dir()), **os.environ, "KGC_HOME": home}
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=output)
        _, failure, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if failure:
            return [model, "failed"]
        output.seek(0)
        result = json.load(output)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    metrics = [format(result[name], spec) for name, spec in FORMATS.items()]
    return [model, *metrics, f"{seconds:.0f}", f"{peak_bytes / 1e9:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("models", nargs="*", default=neural_models())
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    load_dataset(args.dataset)  # a download is no part of the time
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for model in args.models:
        with tempfile.TemporaryDirectory() as home:
            print("|", " | ".join(measure(args.dataset, model, args.set, home)), "|", flush=True)


if __name__ == "__main__":
    main()
