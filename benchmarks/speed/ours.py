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
from kgc_core.evaluation.ranking import full_precision, rank_model
from kgc_core.kernels.product import dot_products
from kgc_core.methods.presets import resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.models import MODELS
from kgc_core.runs.weights import save_weights
from kgc_core.training.loop import Trainer

_SAMPLED = {"sides": "bernoulli", "negatives": 1}
_OWN: dict[str, dict[str, Any]] = {
    "transe": _SAMPLED | {"loss": "margin"},
    "convkb": _SAMPLED | {"loss": "softplus", "filters": FILTERS},
    "distmult": {"negatives": "all", "softmax_sample": 1024, "init_scale": 0.1, "batch_size": 2048},
    "complex": {"negatives": "all", "softmax_sample": 1024, "init_scale": 0.1, "batch_size": 2048},
}


def _recipe(data: Dataset, model: str) -> Recipe:
    """The models that the peers have are at the peers' size, and the rest at their paper's."""
    if model not in _OWN:
        return resolve(data, model, "paper", {"epochs": 1000, "warm_epochs": 0})
    return Recipe.parse(
        model, {"dim": DIM, "batch_size": BATCH, "lr": LR, "epochs": 1000} | _OWN[model]
    )


def epoch(data: Dataset, model: str, device: torch.device) -> Work:
    recipe, train = _recipe(data, model), data.graphs["train"].to(device)

    def prepare(facts: int, _: None) -> Callable[[], object]:
        graph = Graph(train.triples[:facts], train.num_entities, train.num_relations)
        epochs = Trainer(recipe.build(graph), recipe.training).epochs(tuple, lambda _: None)
        return lambda: next(epochs)

    return Work(len(train.triples), prepare, smallest=4 * BATCH)


def _numbered(test: Graph) -> tuple[Tensor, int]:
    """For each test edge, its query's place among the distinct ones in a random order; how many."""
    distinct, place = test.query_key(*test.edges[:, :2].T).unique(return_inverse=True)
    return torch.randperm(len(distinct))[place], len(distinct)


def ranking(data: Dataset, model: str, device: torch.device) -> Work:
    """A unit is a distinct query, with all the test facts that answer it."""
    built = _recipe(data, model).build(data.graphs["train"].to(device))
    known, (place, total) = data.graphs["all"].to(device), _numbered(test := data.graphs["test"])

    def prepare(count: int, _: None) -> Callable[[], object]:
        queries = test.edges[place < count].to(device)
        return lambda: rank_model(built, queries, known)

    return Work(total, prepare, smallest=1)


def plain_ranking(data: Dataset, model: str, device: torch.device) -> Work:
    os.environ["KGC_PLAIN"] = "1"
    return ranking(data, model, device)


def _torch_product(queries: Tensor, table: Tensor, out: Tensor) -> Tensor:
    return torch.mm(queries, table.T, out=out)


def floor(
    data: Dataset, model: str, device: torch.device, product: Callable[..., Tensor] = _torch_product
) -> Work:
    """The product of the distinct test queries with all entities, into memory that is ready."""
    width, test = MODELS[model].width(_recipe(data, model).options), data.graphs["test"]
    table = torch.randn(test.num_entities, width, device=device)

    def prepare(count: int, rows: int) -> Callable[[], object]:
        queries = torch.randn(count, width, device=device)
        out = torch.zeros(rows, len(table), device=device)

        def multiply() -> None:
            with full_precision():
                for chunk in queries.split(rows):
                    product(chunk, table, out[: len(chunk)])

        return multiply

    return Work(_numbered(test)[1], prepare, choices=(64, 128, 256, 512, 1024, 4096))


def own_floor(data: Dataset, model: str, device: torch.device) -> Work:
    """The same with the product that our ranking uses, which on some processors is faster."""
    return floor(data, model, device, lambda queries, table, _: dot_products(queries, table))


def predict(data: Dataset, model: str, device: torch.device) -> Work:
    """One call for every candidate's score, in a sorted table. The run has not been trained."""
    recipe = _recipe(data, model)
    folder = api.create_run(data, model, "quick", recipe.settings)
    save_weights(folder, recipe.build(data.graphs["train"].to(device)))
    run, (head, relation, _) = api.Run(folder), data.test.iloc[0]
    return Work(1, lambda *_: lambda: run.predict(head, relation, top=None), smallest=1)
