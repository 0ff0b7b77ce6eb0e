"""Import, train and discover with no settings, on made-up graphs of any size.

Entities fall into groups of 20, and each relation joins every group to one other.

Usage: python benchmarks/sizes.py FACTS ...
"""

import os
import resource
import sys
import tempfile
import time

import numpy as np
import pandas as pd

import kgc_core as kgc
from kgc_core.evaluation.baselines import baseline_counts
from kgc_core.evaluation.metrics import per_query

GROUP, RELATIONS, FACTS_EACH = 20, 4, 10


def made_up(facts: int) -> pd.DataFrame:
    draw, size = np.random.default_rng(0), min(GROUP, facts // 40)
    groups = max(8, facts // (FACTS_EACH * size))
    target = np.stack([draw.permutation(groups) for _ in range(RELATIONS)])
    head, relation = draw.integers(groups * size, size=facts), draw.integers(RELATIONS, size=facts)
    tail = target[relation, head // size] * size + draw.integers(size, size=facts)
    return pd.DataFrame({"head": head, "relation": relation, "tail": tail})


def main() -> None:
    print("| Facts | Entities | MRR | Frequency | Train, s | Discover, s | Peak GB |")
    print("|---" * 7 + "|")
    for facts in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as os.environ["KGC_HOME"]:
            data = kgc.import_dataset(made_up(facts), "made-up")
            began = time.perf_counter()
            run = kgc.train(data, "complex", progress=False)
            trained = time.perf_counter()
            run.discover()
            seconds = trained - began, time.perf_counter() - trained
            both = run.counts(), baseline_counts(run.counts())["frequency"]
            own, baseline = (per_query(counts)["mrr"].mean() for counts in both)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak_gb = peak / (1e9 if sys.platform == "darwin" else 1e6)
        print(
            f"| {len(data.facts):,} | {len(data.entities):,} | {own:.3f} "
            f"| {baseline:.3f} | {seconds[0]:.0f} | {seconds[1]:.0f} | {peak_gb:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
