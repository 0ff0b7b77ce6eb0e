"""How large a recipe's model is, and how long its run will take here, from a moment's trial."""

from dataclasses import dataclass

import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import (
    NotFiniteError,
    full_precision,
    rank_predictor,
    sample_queries,
)
from kgc_core.memory import total_memory
from kgc_core.methods.recipe import Recipe
from kgc_core.models.predictor import Predictor
from kgc_core.process import configure_process
from kgc_core.training.costs import least_seconds

TRIAL_CANDIDATES = 512


@dataclass(frozen=True)
class Estimate:
    """Seconds for each phase of a run. Training includes validation.

    All are 0 for a method that gives no estimate.
    """

    warm_start: float = 0
    training: float = 0
    ranking: float = 0

    @property
    def total(self) -> float:
        return self.warm_start + self.training + self.ranking


def count_parameters(data: Dataset, recipe: Recipe) -> int:
    """Return the number of weights that a run of the recipe learns."""
    return recipe.method.count_parameters(recipe.parsed, recipe.view(data).graphs["train"])


def memory_needed(data: Dataset, recipe: Recipe) -> int:
    """Return the bytes that fitting takes, with another run's twin but without its parents."""
    own = recipe.method.memory_needed(recipe.parsed, recipe.view(data).graphs["train"])
    return own + (memory_needed(data, recipe.other.recipe) if recipe.other else 0)


def check_memory(data: Dataset, recipe: Recipe, device: torch.device) -> None:
    """Refuse settings that cannot fit, before the system has to kill the process."""
    needed, limit = memory_needed(data, recipe), total_memory(device)
    if needed > limit:
        sizes = ("dim", "batch_size", "negatives", "filters", "shortlist", "folds", "fold_share")
        to_lower = " or ".join(key for key in sizes if key in recipe.settings) or "its sizes"
        raise KgcError(
            f"There is not enough memory for these settings (about {needed / 1e9:,.1f} GB needed, "
            f"{limit / 1e9:,.1f} GB in all): lower {to_lower}."
        )


def _distinct_queries(graph: Graph, edges: Tensor) -> int:
    """Return how many queries the ranker has to score for these edges (N, 3)."""
    entity, relation, _ = edges.T
    return len(graph.query_key(entity, relation).unique())


def _seconds_per_query(predictor: Predictor, data: Dataset) -> float:
    device, batch_size = predictor.device, predictor.ranking_batch_size()
    held_out = data.graphs["valid" if len(data.valid) else "all"]
    most = 32 if device.type == "cpu" else 4096  # a GPU takes as long for a few as for thousands
    queries = sample_queries(held_out, min(batch_size, most)).to(device)
    if batch_size < 4 and predictor.ranking_cost() > 1:
        # One whole query may take many seconds, so time a slice of one.
        entity, relation, _ = queries[:1].T
        candidates = queries.new_zeros(1, TRIAL_CANDIDATES)
        with full_precision():
            seconds = least_seconds(
                lambda: predictor.candidate_scores(entity, relation, candidates).sum().item()
            )
        return seconds * len(data.entities) / TRIAL_CANDIDATES
    known = data.graphs["all"].to(device)
    seconds = least_seconds(lambda: rank_predictor(predictor, queries, known))
    return seconds / _distinct_queries(known, queries)


def estimate(data: Dataset, recipe: Recipe, device: torch.device, parents_done: bool) -> Estimate:
    """Return a forecast for a whole run. Early stopping or a CUDA graph shortens it."""
    configure_process()
    data, settings = recipe.view(data), recipe.settings
    check_memory(data, recipe, device)
    trial = recipe.method.trial(recipe.parsed, data.graphs["train"].to(device))
    if trial is None:
        return Estimate()
    try:
        per_query = _seconds_per_query(trial.predictor, data)
    except NotFiniteError:  # the run itself will say so
        per_query = 0

    def ranking_seconds(split: str) -> float:
        graph = data.graphs[split]
        return per_query * _distinct_queries(
            graph, sample_queries(graph, settings[f"{split}_sample"])
        )

    validation, ranking = ranking_seconds("valid"), ranking_seconds("test")
    parents = [] if parents_done else recipe.parents
    warm_start = sum(estimate(data, parent, device, parents_done).total for parent in parents)
    training = trial.fit_seconds + trial.validations * validation
    if settings["minutes"]:
        left = 60 * settings["minutes"] - warm_start - ranking
        training = min(training, max(left, validation))
    return Estimate(warm_start, training, ranking)
