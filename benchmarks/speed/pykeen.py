"""PyKEEN, through its own training loop and evaluator, with torch's fastest Adam."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import torch
from pykeen import models
from pykeen.evaluation import RankBasedEvaluator
from pykeen.predict import predict_target
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import TriplesFactory

from benchmarks.speed.timing import BATCH, DIM, FILTERS, LR, Work
from kgc_core.data.dataset import Dataset
from kgc_core.evaluation.ranking import sample_queries

_MODELS: dict[str, tuple[Any, dict[str, Any]]] = {
    "transe": (models.TransE, {"scoring_fct_norm": 1, "loss": "marginranking"}),
    "convkb": (models.ConvKB, {"num_filters": FILTERS, "loss": "softplus"}),
    "distmult": (models.DistMult, {}),
    "complex": (models.ComplEx, {}),
}


def silence() -> None:
    """Keep PyKEEN's warnings out of the table that is being printed."""
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", ".*pin_memory")


def _factory(data: Dataset, facts: int | None = None) -> TriplesFactory:
    """Return the first training facts, or all of them, as PyKEEN's triples with our indices."""
    entities, relations = (
        {name: index for index, name in enumerate(known.ids)}
        for known in (data.entities, data.relations)
    )
    return TriplesFactory(data.graphs["train"].triples[:facts], entities, relations)


def _model(factory: TriplesFactory, name: str, device: torch.device) -> Any:
    kind, options = _MODELS[name]
    return kind(triples_factory=factory, embedding_dim=DIM, random_seed=0, **options).to(device)


def epoch(data: Dataset, model: str, device: torch.device) -> Work:
    """Return an epoch of training, whose unit is a fact."""
    silence()

    def prepare(facts: int, _: None) -> Callable[[], object]:
        factory = _factory(data, facts)
        built = _model(factory, model, device)
        loop = SLCWATrainingLoop(
            model=built,
            triples_factory=factory,
            optimizer=torch.optim.Adam(built.parameters(), LR, fused=True),
            negative_sampler="bernoulli",
            automatic_memory_optimization=False,
        )
        return lambda: loop.train(
            factory, loop._epoch + 1, BATCH, continue_training=loop._epoch > 0, use_tqdm=False
        )

    return Work(len(data.train), prepare, smallest=4 * BATCH)


def ranking(data: Dataset, model: str, device: torch.device) -> Work:
    """Return the test split's ranking. A choice is a batch size and a slice of candidates."""
    silence()
    built = _model(_factory(data), model, device)
    known = data.graphs["all"].triples

    def prepare(count: int, choice: tuple[int, int | None]) -> Callable[[], object]:
        facts = sample_queries(data.graphs["test"], count).chunk(2)[0]
        return lambda: RankBasedEvaluator(metrics=["mrr"], add_defaults=False).evaluate(
            built, facts, *choice, use_tqdm=False, additional_filter_triples=[known]
        )

    choices: list[tuple[int, int | None]] = []
    if model == "convkb":
        choices += [(1, slice_size) for slice_size in (128, 256, 512, 1024, 4096)]
    choices += [(batch, None) for batch in (1, 4, 16, 64, 256, 1024)]
    return Work(2 * len(data.test), prepare, 2, choices)


def predict(data: Dataset, model: str, device: torch.device) -> Work:
    """Return one call for every candidate's score, in a sorted table."""
    silence()
    factory = _factory(data)
    built = _model(factory, model, device)
    head, relation, _ = data.test.iloc[0]
    query = {"head": head, "relation": relation, "triples_factory": factory}
    return Work(1, lambda *_: lambda: predict_target(built, **query).df, smallest=1)
