"""How large a recipe's model is, and how long it will take here, from a moment's trial."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import NotFiniteError, full_precision, rank_model, sample_queries
from kgc_core.memory import total_memory
from kgc_core.models.base import Model, QueryModel, TripleModel
from kgc_core.models.names import model_class
from kgc_core.training.devices import seeded
from kgc_core.training.loop import uncaptured_step
from kgc_core.training.sampling import LINKED_SAMPLES, epoch_edges
from kgc_core.training.settings import Recipe

TRIAL_SECONDS = 0.1
TRIAL_CANDIDATES = 512
# Weights, gradients, two moments, the best weights, and the same again while they are saved.
COPIES = 10


@dataclass(frozen=True)
class Estimate:
    """Seconds for each phase of a run. Training includes validation."""

    warm_start: float
    training: float
    ranking: float

    @property
    def total(self) -> float:
        return self.warm_start + self.training + self.ranking


def _outline(data: Dataset, recipe: Recipe) -> Model:
    """The model with its shapes, but no memory behind them."""
    graph = data.graphs["train"]
    with torch.device("meta"):
        return model_class(recipe.model)(graph, recipe.options)


def count_parameters(data: Dataset, recipe: Recipe) -> int:
    return sum(parameter.numel() for parameter in _outline(data, recipe).parameters())


def memory_needed(data: Dataset, recipe: Recipe) -> int:
    """In bytes, for training."""
    settings = recipe.training
    candidates = (
        None if settings.negatives == "all" else settings.negatives + settings.near_negatives + 1
    )
    model = _outline(data, recipe)
    each = model.training_floats(candidates)
    if not candidates and settings.softmax_sample and isinstance(model, QueryModel):
        linked = LINKED_SAMPLES * bool(settings.linked_negative)
        each = model.training_floats(1 + settings.near_negatives + linked)
        each += settings.softmax_sample * model.floats_per_pair()
    floats = min(settings.batch_size, 2 * len(data.train)) * each + model.graph_training_floats()
    return 4 * (floats + COPIES * count_parameters(data, recipe))


def check_memory(data: Dataset, recipe: Recipe, device: torch.device) -> None:
    """Refuse settings that cannot fit, before the system has to kill the process."""
    needed, limit = memory_needed(data, recipe), total_memory(device)
    if needed > limit:
        raise KgcError(
            f"There is not enough memory for these settings (about {needed / 1e9:,.1f} GB needed, "
            f"{limit / 1e9:,.1f} GB in all): lower dim, batch_size, negatives or filters."
        )


def _seconds(work: Callable[[], object]) -> float:
    """The quickest of a few calls, since the first one pays for setting things up."""
    times: list[float] = []
    while len(times) < 2 or (sum(times) < TRIAL_SECONDS and len(times) < 10):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _distinct(graph: Graph, edges: Tensor) -> int:
    """Return how many queries the ranker has to score for these edges (N, 3)."""
    entity, relation, _ = edges.T
    return len(graph.query_key(entity, relation).unique())


def _seconds_a_query(model: Model, data: Dataset) -> float:
    device = model.device
    held_out = data.graphs["valid" if len(data.valid) else "all"]
    most = 32 if device.type == "cpu" else 4096  # a GPU takes as long for a few as for thousands
    queries = sample_queries(held_out, min(model.ranking_batch_size(), most)).to(device)
    if isinstance(model, TripleModel) and model.ranking_batch_size() < 4:
        # One whole query may take many seconds, so time a slice of one.
        candidates = queries.new_zeros(1, TRIAL_CANDIDATES)
        with full_precision():
            seconds = _seconds(lambda: model(*queries[:1, :2].T, candidates).sum().item())
        return seconds * len(data.entities) / TRIAL_CANDIDATES
    known = data.graphs["all"].to(device)
    return _seconds(lambda: rank_model(model, queries, known)) / _distinct(known, queries)


def estimate(data: Dataset, recipe: Recipe, device: torch.device, warm_ready: bool) -> Estimate:
    """Return a forecast for all the recipe's epochs. Early stopping or a CUDA graph shortens it."""
    data, settings = recipe.view(data), recipe.training
    check_memory(data, recipe, device)
    with seeded(device, settings.seed, 0):
        model = recipe.build(data.graphs["train"].to(device))
        batches = model.batches(epoch_edges(model.graph, settings.sides), settings.batch_size)
    try:
        query = _seconds_a_query(model, data)
    except NotFiniteError:  # the run itself will say so
        query = 0

    step = uncaptured_step(model.train(), settings)
    repeats = 8 if device.type == "cuda" else 1  # a GPU works on one step while the next is queued

    def steps() -> None:
        with seeded(device, settings.seed, 0):  # briefly, as other threads wait for it
            for _ in range(repeats):
                loss = step(batches[0], settings.lr)
            loss.item()

    epoch = len(batches) * _seconds(steps) / repeats
    valid = _distinct(model.graph, sample_queries(data.graphs["valid"], settings.valid_sample))
    test = _distinct(model.graph, sample_queries(data.graphs["test"], settings.test_sample))
    validations = math.ceil(settings.epochs / settings.validate_every)
    start = None if warm_ready else recipe.start
    warm_start, ranking = estimate(data, start, device, True).total if start else 0, test * query
    training = settings.epochs * epoch + validations * valid * query
    if settings.minutes:
        training = min(training, max(60 * settings.minutes - warm_start - ranking, valid * query))
    return Estimate(warm_start, training, ranking)
