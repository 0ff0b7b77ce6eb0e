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

GROUP_SIZE, RELATIONS, FACTS_PER_ENTITY = 20, 4, 10


def made_up_graph(facts: int) -> pd.DataFrame:
    """Return random facts whose tail is in the group that the relation joins to the head's."""
    rng = np.random.default_rng(0)
    group_size = min(GROUP_SIZE, facts // 40)
    groups = max(8, facts // (FACTS_PER_ENTITY * group_size))
    joined_group = np.stack([rng.permutation(groups) for _ in range(RELATIONS)])
    head = rng.integers(groups * group_size, size=facts)
    relation = rng.integers(RELATIONS, size=facts)
    tail_group = joined_group[relation, head // group_size]
    tail = tail_group * group_size + rng.integers(group_size, size=facts)
    return pd.DataFrame({"head": head, "relation": relation, "tail": tail})


def measure(facts: int) -> list[str]:
    """Import a graph of this size, train and discover on it, and return its row's cells."""
    data = kgc.import_dataset(made_up_graph(facts), "made-up")
    began = time.perf_counter()
    run = kgc.train(data, "complex", progress=False)
    trained = time.perf_counter()
    run.discover()
    discovered = time.perf_counter()
    mrr = per_query(run.counts())["mrr"].mean()
    baseline_mrr = per_query(baseline_counts(run.counts())["frequency"])["mrr"].mean()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak_gb = peak / (1e9 if sys.platform == "darwin" else 1e6)
    return [
        f"{len(data.facts):,}",
        f"{len(data.entities):,}",
        f"{mrr:.3f}",
        f"{baseline_mrr:.3f}",
        f"{trained - began:.0f}",
        f"{discovered - trained:.0f}",
        f"{peak_gb:.1f}",
    ]


def main() -> None:
    print("| Facts | Entities | MRR | Frequency | Train, s | Discover, s | Peak GB |")
    print("|---" * 7 + "|")
    for facts in map(int, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as home:
            os.environ["KGC_HOME"] = home
            print("|", " | ".join(measure(facts)), "|", flush=True)


if __name__ == "__main__":
    main()
