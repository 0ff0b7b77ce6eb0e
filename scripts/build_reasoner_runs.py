"""Train the Reasoner's `best` runs on the benchmarks, and replace the shipped ones.

Usage: python -m scripts.build_reasoner_runs [NAME ...]   (all of them, or only those named)
"""

import os
import sys
import tempfile
from typing import Any

import kgc_core as kgc
from kgc_core.files import datasets_dir
from scripts.shipping import ship

RUNS: dict[str, tuple[str, dict[str, Any]]] = {
    "wn18rr-reasoner": ("wn18rr", {}),
    "wn18rr-reasoner-text": ("wn18rr", {"text": True}),
    "fb15k-237-reasoner": ("fb15k-237", {}),
    "fb15k-237-reasoner-pairs": ("fb15k-237", {"hide": "pairs"}),
}
#: The others ship their results alone, as their rules take many megabytes.
WITH_WEIGHTS = "fb15k-237-reasoner"


def main() -> None:
    os.environ.setdefault("KGC_DATA_MIRROR", str(datasets_dir()))
    with tempfile.TemporaryDirectory() as home:
        os.environ["KGC_HOME"] = home
        for name in sys.argv[1:] or RUNS:
            dataset, settings = RUNS[name]
            run = kgc.train(dataset, name=f"new-{name}", preset="best", device="cpu", **settings)
            ship(run, name, with_weights=name == WITH_WEIGHTS)


if __name__ == "__main__":
    main()
