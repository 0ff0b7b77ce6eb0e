"""Seconds of training until a validation MRR is reached: the Reasoner, our ComplEx and PyKEEN's.

Validation is off the clock. PyKEEN gets our ComplEx's size, loss, optimiser and penalty.

Usage: python -m benchmarks.reasoner_race [DATASET] [--levels MRR ...] [--seconds MOST]
"""

import argparse
import time
from collections.abc import Iterator

import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.models import ComplEx
from pykeen.regularizers import PowerSumRegularizer
from pykeen.training import LCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

import kgc_core as kgc
from benchmarks.speed.pykeen import silence
from kgc_core.evaluation.metrics import per_query
from kgc_core.evaluation.ranking import rank_predictor
from kgc_core.methods.presets import resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.models.method import FitContext
from kgc_core.models.predictor import Predictor

#: The seconds of training so far, and the validation MRR then.
Point = tuple[float, float]


class Stopwatch(FitContext):
    """Notes a point at each validation."""

    def __init__(self, data: kgc.Dataset) -> None:
        self.graphs, self.began = data.graphs, time.perf_counter()
        self.points: list[Point] = []

    def validate(self, predictor: Predictor) -> dict[str, float]:
        paused = time.perf_counter()
        counts = rank_predictor(predictor, self.graphs["valid"].edges, self.graphs["all"])
        means = per_query(counts)[["mrr", "hits@10"]].mean()
        self.points.append((paused - self.began, means["mrr"]))
        self.began += time.perf_counter() - paused
        return {metric: float(means[metric]) for metric in means.index}


def ours(data: kgc.Dataset, recipe: Recipe) -> list[Point]:
    """Return the points of one fit."""
    watch = Stopwatch(data)
    watch.validate(recipe.method.fit(recipe.parsed, data.graphs["train"], watch))
    return watch.points


def pykeen(data: kgc.Dataset, like: Recipe, most_seconds: float) -> Iterator[Point]:
    """Yield a point after each epoch."""
    silence()
    train, settings = data.graphs["train"], like.settings
    factory = CoreTriplesFactory.create(
        train.triples, train.num_entities, train.num_relations, create_inverse_triples=True
    )
    model = ComplEx(
        triples_factory=factory,
        embedding_dim=settings["dim"] // 2,
        entity_initializer=lambda x: torch.nn.init.normal_(x, std=settings["init_scale"]),
        relation_initializer=lambda x: torch.nn.init.normal_(x, std=settings["init_scale"]),
        regularizer=PowerSumRegularizer(weight=settings["n3"], p=3),
        loss="crossentropy",
        random_seed=0,
    )
    loop = LCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer=torch.optim.Adagrad(model.parameters(), settings["lr"]),
        automatic_memory_optimization=False,
    )
    seconds, epoch = 0.0, 0
    while seconds < most_seconds:
        began, epoch = time.perf_counter(), epoch + 1
        loop.train(
            factory, epoch, settings["batch_size"], continue_training=epoch > 1, use_tqdm=False
        )
        seconds += time.perf_counter() - began
        results = RankBasedEvaluator(metrics=["mrr"], add_defaults=False).evaluate(
            model,
            data.graphs["valid"].triples,
            256,
            use_tqdm=False,
            additional_filter_triples=[data.graphs["all"].triples],
        )
        yield seconds, results.get_metric("mrr")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", default="codex-s")
    parser.add_argument("--levels", type=float, nargs="+", default=[0.3, 0.4, 0.45, 0.5])
    parser.add_argument("--seconds", type=float, default=60, help="for PyKEEN")
    arguments = parser.parse_args()
    data = kgc.load_dataset(arguments.dataset)
    counting = resolve(data, "reasoner", "quick", {"folds": 0})
    ours(data, counting)  # compiles
    complex_ = resolve(data, "complex", "quick", {"validate_every": 1, "patience": 0})
    racers = {
        "Reasoner, folds=0": ours(data, counting),
        "Reasoner": ours(data, resolve(data, "reasoner", "quick", {})),
        "Our ComplEx": ours(data, complex_),
        "PyKEEN's ComplEx": list(pykeen(data, complex_, arguments.seconds)),
    }
    print("| |", " | ".join(map(str, arguments.levels)), "| Best MRR |")
    print("|---" * (len(arguments.levels) + 2) + "|")
    for name, points in racers.items():
        reached = [[f"{s:.1f}" for s, mrr in points if mrr >= level] for level in arguments.levels]
        cells = [times[0] if times else "never" for times in reached]
        print(f"| {name} |", " | ".join(cells), f"| {max(mrr for _, mrr in points):.3f} |")


if __name__ == "__main__":
    main()
