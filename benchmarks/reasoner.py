"""The Reasoner's test MRR over seeds, its time, and how faithful its reasons are.

Usage: python -m benchmarks.reasoner [DATASET ...] [--preset P] [--seeds N] [--set KEY=VALUE ...]
       [--with-model MODEL] [--grail FOLDER] [--faithful ANSWERS]

With --with-model, that model's `quick` run is trained first, and becomes the Reasoner's `with_run`.
With --grail, the datasets are splits such as fb237_v1 in that folder. A run is then fitted on the
split, and asked the valid and test facts of its `_ind` graph, which has other entities.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import kgc_core as kgc
from kgc_core.api.answering import Answering
from kgc_core.data.dataset import COLUMNS
from kgc_core.data.readers import read_split_files
from kgc_core.methods.aids import labelled

Fact = tuple[str, str, str]


def train(dataset: str, preset: str, seed: int, settings: list[str]) -> tuple[kgc.Run, float]:
    """Return a new run, and the seconds of the whole command that made it."""
    name = f"{dataset}-{preset}-{seed}"
    command = [sys.executable, "-m", "kgc_core", "train", dataset, "--name", name]
    began = time.perf_counter()
    flags = ["--preset", preset, *(f"--set={pair}" for pair in [f"seed={seed}", *settings])]
    subprocess.run([*command, *flags], check=True, capture_output=True)
    return kgc.load_run(name), time.perf_counter() - began


def store_grail(folder: Path, split: str) -> kgc.Dataset:
    """Store a GraIL split under its name, and return its graph of other entities."""
    parts = dict(zip(("train", "valid", "test"), read_split_files(folder / split), strict=True))
    kgc.import_dataset(parts, split)
    observed, valid, test = read_split_files(folder / f"{split}_ind")
    return kgc.Dataset(f"{split}_ind", observed, valid[:0], pd.concat([valid, test]))


def faithful_share(run: kgc.Run, answers: int) -> float:
    """Return the share of right first answers for which hiding the facts of the three strongest
    reasons lowers the score more than hiding as many other facts about the same entities.
    """
    data, generator = kgc.load_dataset(run.dataset), np.random.default_rng(0)
    right = run.ranks().query("side == 'tail' and rank == 1")
    outcomes: list[bool] = []
    for fact in right.sample(frac=1, random_state=0)[COLUMNS].itertuples(index=False, name=None):
        cited: set[Fact] = set(run.explain(*fact)["facts"][:3].sum())
        entities = {entity for head, _, tail in {fact, *cited} for entity in (head, tail)}
        about = data.train[data.train["head"].isin(entities) | data.train["tail"].isin(entities)]
        others = sorted(set(about.itertuples(index=False, name=None)) - cited)
        control = [others[index] for index in generator.permutation(len(others))[: len(cited)]]
        outcomes.append(_score(run, fact, list(cited)) < _score(run, fact, control))
        if len(outcomes) == answers:
            break
    return float(np.mean(outcomes))


def _score(run: kgc.Run, fact: Fact, without: list[Fact]) -> float:
    try:
        return float(run.explain(*fact, without=without)["contribution"].sum())
    except kgc.KgcError:  # an entity has lost its last fact
        return -np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["world", "umls", "codex-s", "wn18rr", "fb15k-237"]
    parser.add_argument("datasets", nargs="*", default=usual)
    parser.add_argument("--preset", default="quick")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--with-model")
    parser.add_argument("--grail", type=Path)
    parser.add_argument("--faithful", type=int, default=0, help="answers to test the reasons of")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["KGC_HOME"] = home
        for dataset in arguments.datasets:
            other = store_grail(arguments.grail, dataset) if arguments.grail else None
            rows, settings = [], list(arguments.set)
            if arguments.with_model:
                first = kgc.train(dataset, arguments.with_model, progress=False)
                print(f"{first.name} alone: MRR {first.evaluate()['mrr'][0]:.4f}", flush=True)
                settings.append(f"with_run={first.name}")
            for seed in range(arguments.seeds):
                run, seconds = train(dataset, arguments.preset, seed, settings)
                asked: Answering = run.on(other) if other else run
                rows.append(asked.evaluate().assign(seconds=seconds))
            table = pd.concat(rows)
            means = table[["mrr", "hits@1", "hits@10", "mr"]].mean().round(4).to_dict()
            print(
                labelled(dataset, run.aids),
                *settings,
                means,
                f"sd {table['mrr'].std():.4f}",
                end=" ",
            )
            print(f"median {table['seconds'].median():.0f} s", flush=True)
            if arguments.faithful:
                print(f"  faithful: {faithful_share(run, arguments.faithful):.2f}", flush=True)


if __name__ == "__main__":
    main()
