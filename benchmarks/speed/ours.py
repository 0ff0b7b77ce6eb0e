"""Our side of each comparison, the floor under ranking, and the plain formula."""

import os
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from benchmarks.speed.timing import BATCH, DIM, FILTERS, LR, Work
from kgc_core import api
from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph
from kgc_core.evaluation.ranking import full_precision, rank_predictor
from kgc_core.kernels.product import dot_products
from kgc_core.methods.presets import resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import model_class
from kgc_core.models.neural import NeuralPredictor
from kgc_core.runs.creation import create_run
from kgc_core.runs.weights import save_predictor
from kgc_core.training.loop import Trainer

_SAMPLED = {"sides": "bernoulli", "negatives": 1}
_PEER_SETTINGS: dict[str, dict[str, Any]] = {
    "transe": _SAMPLED | {"loss": "margin"},
    "convkb": _SAMPLED | {"loss": "softplus", "filters": FILTERS},
    "distmult": {"negatives": "all", "softmax_sample": 1024, "init_scale": 0.1, "batch_size": 2048},
    "complex": {"negatives": "all", "softmax_sample": 1024, "init_scale": 0.1, "batch_size": 2048},
}


def _recipe(data: Dataset, model: str) -> Recipe:
    """Return the peers' settings for a model that they have, and else its paper's."""
    if model not in _PEER_SETTINGS:
        return resolve(data, model, "paper", {"epochs": 1000, "warm_epochs": 0})
    return Recipe.from_values(
        model, {"dim": DIM, "batch_size": BATCH, "lr": LR, "epochs": 1000} | _PEER_SETTINGS[model]
    )


def epoch(data: Dataset, model: str, device: torch.device) -> Work:
    """Return an epoch of training, whose unit is a fact."""
    settings = _recipe(data, model).parsed
    train = data.graphs["train"].to(device)

    def prepare(facts: int, _: None) -> Callable[[], object]:
        graph = Graph(train.triples[:facts], train.num_entities, train.num_relations)
        epochs = Trainer(settings.build(graph), settings.training).epochs(tuple, lambda _: None)
        return lambda: next(epochs)

    return Work(len(train.triples), prepare, smallest=4 * BATCH)


def _shuffled_queries(test: Graph) -> tuple[Tensor, int]:
    """Return each test edge's index among the shuffled distinct queries, and their number."""
    distinct, index = test.query_key(*test.edges[:, :2].T).unique(return_inverse=True)
    return torch.randperm(len(distinct))[index], len(distinct)


def ranking(data: Dataset, model: str, device: torch.device) -> Work:
    """Return the ranking of the test split. A unit is a distinct query, with all its answers."""
    predictor = NeuralPredictor(_recipe(data, model).parsed.build(data.graphs["train"].to(device)))
    known = data.graphs["all"].to(device)
    test = data.graphs["test"]
    query_index, total = _shuffled_queries(test)

    def prepare(count: int, _: None) -> Callable[[], object]:
        queries = test.edges[query_index < count].to(device)
        return lambda: rank_predictor(predictor, queries, known)

    return Work(total, prepare, smallest=1)


def plain_ranking(data: Dataset, model: str, device: torch.device) -> Work:
    """Return the same ranking with torch's own operations, and none of our kernels."""
    os.environ["KGC_PLAIN"] = "1"
    return ranking(data, model, device)


def _torch_product(queries: Tensor, table: Tensor, out: Tensor) -> Tensor:
    return torch.mm(queries, table.T, out=out)


def floor(
    data: Dataset, model: str, device: torch.device, product: Callable[..., Tensor] = _torch_product
) -> Work:
    """Return the product of the distinct test queries with all entities, into ready memory."""
    width = model_class(model).width(_recipe(data, model).parsed.options)
    test = data.graphs["test"]
    table = torch.randn(test.num_entities, width, device=device)

    def prepare(count: int, rows: int) -> Callable[[], object]:
        queries = torch.randn(count, width, device=device)
        out = torch.zeros(rows, len(table), device=device)

        def multiply() -> None:
            with full_precision():
                for chunk in queries.split(rows):
                    product(chunk, table, out[: len(chunk)])

        return multiply

    _, distinct_queries = _shuffled_queries(test)
    return Work(distinct_queries, prepare, choices=(64, 128, 256, 512, 1024, 4096))


def own_floor(data: Dataset, model: str, device: torch.device) -> Work:
    """Return `floor` with the product that our ranking uses, which can be faster."""
    return floor(data, model, device, lambda queries, table, _: dot_products(queries, table))


def predict(data: Dataset, model: str, device: torch.device) -> Work:
    """Return one call of an untrained run for every candidate's score, in a sorted table."""
    recipe = _recipe(data, model)
    folder = create_run(data, recipe, "quick")
    save_predictor(folder, NeuralPredictor(recipe.parsed.build(data.graphs["train"].to(device))))
    run = api.Run(folder)
    head, relation, _ = data.test.iloc[0]
    return Work(1, lambda *_: lambda: run.predict(head, relation, top=None), smallest=1)
