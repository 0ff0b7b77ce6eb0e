"""What the ranker, the training loop and the app rely on in a model, as checks that any can take.

They run on a small random graph, in seconds. Whether a formula is the paper's is not among them.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.errors import with_location
from kgc_core.evaluation.ranking import full_precision
from kgc_core.models.base import Model
from kgc_core.models.names import chosen_by_user, model_class
from kgc_core.training.devices import seeded
from kgc_core.training.losses import batch_loss
from kgc_core.training.settings import Recipe, check_names
from kgc_core.training.steps import Step

_CPU = torch.device("cpu")
_ENTITIES, _RELATIONS, _FACTS = 40, 3, 60
_SETTINGS = {"dim": 12, "negatives": 4, "loss": "softmax", "optimizer": "adam"}


class _UnmetError(Exception):
    pass


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _UnmetError(otherwise)


def _graph() -> Graph:
    """Its last entity is in no fact, as happens in real test sets."""
    generator = torch.Generator().manual_seed(0)
    sizes = _ENTITIES - 1, _RELATIONS, _ENTITIES - 1
    columns = [torch.randint(size, (_FACTS,), generator=generator) for size in sizes]
    return Graph(torch.stack(columns, 1).unique(dim=0), _ENTITIES, _RELATIONS)


def _new(recipe: Recipe, seed: int = 0) -> Model:
    """With noise on every weight, so that none hides behind a start at zero."""
    with seeded(_CPU, seed, 0):
        model = recipe.build(_graph())
        for parameter in model.parameters():
            parameter.data += 0.2 * torch.randn_like(parameter)
    return model


def _queries() -> Tensor:
    """(2, B): every entity with every directed relation."""
    return torch.cartesian_prod(torch.arange(_ENTITIES), torch.arange(2 * _RELATIONS)).T


def _scores(model: Model, queries: Tensor, candidates: Tensor | None = None) -> Tensor:
    entity, relation = queries.contiguous()
    with full_precision():
        return model.eval()(entity, relation, candidates, model.encode_graph(entity))


def _close(one: Tensor, other: Tensor) -> bool:
    slack = 1e-4 * other.abs().max().item()
    return one.shape == other.shape and torch.allclose(one, other, rtol=1e-4, atol=slack)


def scores_every_entity(recipe: Recipe) -> None:
    """Every query gets a finite float32 score for every entity, and not all the same."""
    scores = _scores(_new(recipe), queries := _queries())
    wanted = (queries.shape[1], _ENTITIES)
    _require(scores.shape == wanted, f"the scores have shape {tuple(scores.shape)}, not {wanted}")
    _require(scores.dtype == torch.float32, f"the scores are {scores.dtype}")
    _require(scores.isfinite().all(), "some scores are not finite")
    _require(scores.diff(dim=1).any(), "all entities tie")


def tells_the_sides_apart(recipe: Recipe) -> None:
    """Scores depend on the query's entity, its relation, and the side that it asks for."""
    scores = _scores(_new(recipe), _queries()).view(_ENTITIES, 2, _RELATIONS, -1)
    for axis, part in enumerate(("entity", "side", "relation")):
        _require(scores.diff(dim=axis).any(), f"the {part} makes no difference")


def trains_on_what_it_ranks(recipe: Recipe) -> None:
    """Chosen candidates get the scores that they have among all entities."""
    model, queries = _new(recipe), _queries()
    candidates = torch.arange(5 * queries.shape[1]).view(-1, 5) * 7 % _ENTITIES
    among_all = _scores(model, queries).gather(1, candidates)
    _require(_close(_scores(model, queries, candidates), among_all), "the two ways disagree")


def answers_each_query_alone(recipe: Recipe) -> None:
    """In ranking, a query's scores do not depend on the others in its batch."""
    model, queries = _new(recipe), _queries()
    alone = torch.cat([_scores(model, query) for query in queries[:, ::23].split(1, 1)])
    _require(_close(alone, _scores(model, queries)[::23]), "the batch changes a query's scores")


def ranking_changes_nothing(recipe: Recipe) -> None:
    """Ranking draws nothing at random and stores nothing, since tabs share a model."""
    model = _new(recipe)
    state, names = copy.deepcopy(model.state_dict()), set(vars(model))
    first, second = _scores(model, _queries()), _scores(model, _queries())
    _require(torch.equal(first, second), "the same queries got other scores")
    same = all(torch.equal(state[name], value) for name, value in model.state_dict().items())
    _require(same and names == set(vars(model)), "the model was changed")


def is_its_stored_weights(recipe: Recipe) -> None:
    """The seed decides the start, and the state dict is all there is to store."""
    scores, other = _scores(model := _new(recipe), _queries()), _new(recipe, 1)
    _require(torch.equal(_scores(_new(recipe), _queries()), scores), "one seed gave two starts")
    other.load_state_dict(model.state_dict())
    _require(torch.equal(_scores(other, _queries()), scores), "something is not in the state dict")


def learns(recipe: Recipe) -> None:
    """Every weight gets a gradient, a batch may hold one query, and the loss falls."""
    model = _new(recipe).train()
    step, edges = Step(model, recipe.training), model.graph.edges

    def loss() -> float:
        with seeded(_CPU, 0, 1):
            return sum(batch_loss(model, b, recipe.training).item() for b in edges.split(40))

    before = loss()
    with seeded(_CPU, 0, 2):
        step(edges[:1], 0)
        for batch in [batch for _ in range(12) for batch in model.batches(edges, 40)]:
            step(batch, 0.01)
    idle = [name for name, weight in model.named_parameters() if weight.grad is None]
    _require(not idle, f"no gradient reaches {', '.join(idle)}")
    _require((after := loss()) < before, f"the loss went from {before:.3f} to {after:.3f}")


def reads_its_tables_by_rows(recipe: Recipe) -> None:
    """With sampled negatives, entities are looked up, so a step can update those rows alone."""
    model = _new(recipe).train()
    step = import_module("kgc_core.training.rowwise").RowwiseStep(model, recipe.training)
    with seeded(_CPU, 0, 1):
        step(model.graph.edges[:30], 0.1)
    by_rows = all(table.weight.grad is None for table in model.entity_tables())
    _require(by_rows, "call the tables of `entity_tables`, and never read their `weight`")


def never_waits_for_the_device(recipe: Recipe) -> None:
    """A training step asks for no tensor's value, so a GPU can replay it as a CUDA graph."""
    real = _graph()
    graph = replace(real, triples=real.triples.to("meta"))
    for index in ("degree", "answers", "heads", "incoming"):  # a meta tensor has no values to index
        vars(graph)[index] = getattr(real, index).to(torch.device("meta"))
    model = recipe.build(real).to("meta")
    model.graph = graph
    Step(model, recipe.training.model_copy(update={"optimizer": "sgd"}))(graph.edges[:8], 0.1)


CHECKS: tuple[Callable[[Recipe], None], ...] = (
    scores_every_entity,
    tells_the_sides_apart,
    trains_on_what_it_ranks,
    answers_each_query_alone,
    ranking_changes_nothing,
    is_its_stored_weights,
    learns,
    reads_its_tables_by_rows,
    never_waits_for_the_device,
)


def check_model(model: str | type[Model], **settings: Any) -> pd.DataFrame:
    """A row for each `check`: whether it `passed`, and if not, the `problem`.

    The model is a name, "module:Class" or a class. Keywords are its settings, over `dim=12`.
    """
    recipe, rows = Recipe.parse(chosen_by_user(model), _SETTINGS | settings), []
    for values in model_class(recipe.model).presets.values():
        check_names(recipe.model, values)
    for check in CHECKS:
        try:
            check(recipe)
            problem = ""
        except Exception as error:
            problem = str(error) if isinstance(error, _UnmetError) else with_location(error)
        rows.append((check.__doc__, not problem, problem))
    return pd.DataFrame(rows, columns=["check", "passed", "problem"])
