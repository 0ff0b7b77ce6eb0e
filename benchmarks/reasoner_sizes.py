"""The Reasoner's time and memory on graphs of awkward sizes, and the time of one explained query.

Each graph is trained with no settings, by a process of its own.

Usage: python -m benchmarks.reasoner_sizes [GRAPH ...]
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pandas as pd

import kgc_core as kgc
from benchmarks.end_to_end import COLUMNS, measure
from benchmarks.sizes import made_up_graph
from kgc_core.files import datasets_dir

QUERIES = 50


def ten_times() -> pd.DataFrame:
    """Return ten copies of FB15k-237's training graph, in which one tail in ten is another's."""
    facts = kgc.load_dataset("fb15k-237").train
    copy, generator = np.repeat(np.arange(10), len(facts)), np.random.default_rng(0)
    other = np.where(
        generator.random(len(copy)) < 0.1, generator.integers(10, size=len(copy)), copy
    )
    copies = pd.concat([facts] * 10, ignore_index=True)
    return copies.assign(
        head=copies["head"] + "#" + copy.astype(str), tail=copies["tail"] + "#" + other.astype(str)
    )


def with_hub() -> pd.DataFrame:
    """Return a graph in which one entity has 50,000 facts."""
    spokes = pd.DataFrame({"head": range(1, 50_001), "relation": 9, "tail": 0})
    return pd.concat([made_up_graph(50_000), spokes])


def many_relations() -> pd.DataFrame:
    """Return a graph with 3,000 relations."""
    facts = made_up_graph(100_000)
    return facts.assign(relation=facts["relation"] * 750 + facts["head"] % 750)


GRAPHS: dict[str, Callable[[], pd.DataFrame]] = {
    "ten-times-fb15k-237": ten_times,
    "hub": with_hub,
    "3000-relations": many_relations,
    "one-relation": lambda: made_up_graph(50_000).assign(relation=0),
}


def query_milliseconds(dataset: str) -> float:
    """Return the median time of `predict` and then `explain`, for facts of the valid split."""
    run = kgc.train(dataset, folds=0, valid_sample=2, test_sample=2000, progress=False)
    seconds = []
    for head, relation, tail in (
        kgc.load_dataset(dataset).valid.sample(QUERIES, random_state=0).values
    ):
        began = time.perf_counter()
        run.predict(head, relation)
        run.explain(head, relation, tail)
        seconds.append(time.perf_counter() - began)
    return 1000 * float(np.median(seconds))


def main() -> None:
    os.environ.setdefault("KGC_DATA_MIRROR", str(datasets_dir()))
    print("|", " | ".join(["Graph", *COLUMNS[1:]]), "|\n" + "|---" * len(COLUMNS) + "|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["KGC_HOME"] = home
        for name in sys.argv[1:] or GRAPHS:
            kgc.import_dataset(GRAPHS[name](), name)
            print(
                "|", " | ".join([name, *measure(name, "reasoner", [], home)[1:]]), "|", flush=True
            )
        print(f"A query and its reasons on FB15k-237: {query_milliseconds('fb15k-237'):.0f} ms")


if __name__ == "__main__":
    main()
