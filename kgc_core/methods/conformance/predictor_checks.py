"""Checks of any method's predictor. Each docstring is what the user is shown."""

import copy

import torch
from safetensors.torch import load, save
from torch import Tensor

from kgc_core.evaluation.ranking import full_precision
from kgc_core.methods.conformance.subject import (
    ENTITIES,
    RELATIONS,
    Check,
    Subject,
    random_graph,
    require,
)
from kgc_core.models.abilities import Ability
from kgc_core.models.neural import NeuralPredictor
from kgc_core.models.predictor import Predictor


def _all_queries(predictor: Predictor) -> Tensor:
    """Return (2, B): every entity with every directed relation."""
    graph = predictor.graph
    entities, relations = torch.arange(graph.num_entities), torch.arange(2 * graph.num_relations)
    return torch.cartesian_prod(entities, relations).T


def _scores(predictor: Predictor, queries: Tensor | None = None) -> Tensor:
    """Return the scores (B, E) of these queries (2, B), or of all."""
    entity, relation = (_all_queries(predictor) if queries is None else queries).contiguous()
    with full_precision():
        return predictor.scorer(entity)(entity, relation)


def _close(one: Tensor, other: Tensor) -> bool:
    slack = 1e-4 * other.abs().max().item()
    return one.shape == other.shape and torch.allclose(one, other, rtol=1e-4, atol=slack)


def _require_scores_for_all(predictor: Predictor) -> Tensor:
    scores, graph = _scores(predictor), predictor.graph
    wanted = (2 * graph.num_relations * graph.num_entities, graph.num_entities)
    require(scores.shape == wanted, f"the scores have shape {tuple(scores.shape)}, not {wanted}")
    require(scores.dtype == torch.float32, f"the scores are {scores.dtype}")
    require(scores.isfinite().all(), "some scores are not finite")
    return scores


def scores_every_entity(subject: Subject) -> None:
    """Every query gets a finite float32 score for every entity, and not all the same."""
    predictor = subject.predictor()
    scores = _require_scores_for_all(predictor)
    require(scores.diff(dim=1).any(), "all entities tie")
    with full_precision():
        totals = predictor.log_probabilities(scores).exp().sum(1)
    require(_close(totals, torch.ones_like(totals)), "the probabilities do not add up to 1")


def tells_the_sides_apart(subject: Subject) -> None:
    """Scores depend on the query's entity, its relation, and the side that it asks for."""
    scores = _scores(subject.predictor()).view(ENTITIES, 2, RELATIONS, -1)
    for axis, part in enumerate(("entity", "side", "relation")):
        require(scores.diff(dim=axis).any(), f"the {part} makes no difference")


def trains_on_what_it_ranks(subject: Subject) -> None:
    """Chosen candidates get the scores that they have among all entities."""
    predictor = subject.predictor()
    entity, relation = _all_queries(predictor).contiguous()
    candidates = torch.arange(5 * len(entity)).view(-1, 5) * 7 % ENTITIES
    with full_precision():
        chosen = predictor.candidate_scores(entity, relation, candidates)
    require(_close(chosen, _scores(predictor).gather(1, candidates)), "the two ways disagree")


def answers_each_query_alone(subject: Subject) -> None:
    """In ranking, a query's scores do not depend on the others in its batch."""
    predictor = subject.predictor()
    queries = _all_queries(predictor)[:, ::23].split(1, dim=1)
    alone = torch.cat([_scores(predictor, query) for query in queries])
    require(_close(alone, _scores(predictor)[::23]), "the batch changes a query's scores")


def ranking_changes_nothing(subject: Subject) -> None:
    """Ranking draws nothing at random and stores nothing, since tabs share a model."""
    predictor = subject.predictor()
    owner = predictor.model if isinstance(predictor, NeuralPredictor) else predictor
    state, attributes = copy.deepcopy(predictor.state()), set(vars(owner))
    require(
        torch.equal(_scores(predictor), _scores(predictor)), "the same queries got other scores"
    )
    same_state = all(torch.equal(state[name], value) for name, value in predictor.state().items())
    require(same_state and attributes == set(vars(owner)), "the model was changed")


def is_its_stored_weights(subject: Subject) -> None:
    """The seed decides the result, and the stored state is all it takes to score again."""
    predictor = subject.predictor()
    scores = _scores(predictor)
    require(torch.equal(_scores(subject.predictor(stream=1)), scores), "one seed gave two results")
    for name, value in predictor.state().items():
        require(torch.is_tensor(value), f"the state's {name!r} is no tensor")
    stored = load(
        save({name: value.contiguous().clone() for name, value in predictor.state().items()})
    )
    loaded = subject.method.load(subject.settings, random_graph(), stored)
    require(torch.equal(_scores(loaded), scores), "something is not in the stored state")


def has_its_embeddings(subject: Subject) -> None:
    """It has a vector for each entity, as it says."""
    entity, relation = subject.predictor().embeddings()
    require(entity.ndim == 2 and len(entity) == ENTITIES, f"they have shape {tuple(entity.shape)}")
    if relation is not None:
        require(len(relation) in (RELATIONS, 2 * RELATIONS), "the relations' vectors do not fit")


def has_its_attention(subject: Subject) -> None:
    """It shows where it attends, as it says."""
    predictor = subject.predictor()
    entity, relation, _ = predictor.graph.edges[:1].T
    with full_precision():
        attentions = predictor.attention(entity, relation, local=True)
    require(attentions, "it shows no attention")
    for kind, (items, visible, weights) in attentions.items():
        require(visible.shape == weights.shape == (1, len(items)), f"the {kind} have other shapes")


def carries_over(subject: Subject) -> None:
    """Its state can be loaded on a graph with new entities or relations, as it says."""
    abilities = subject.method.abilities(subject.settings)
    entities = ENTITIES + 7 if Ability.NEW_ENTITIES in abilities else ENTITIES
    relations = RELATIONS + 2 if Ability.NEW_RELATIONS in abilities else RELATIONS
    state = subject.predictor().state()
    _require_scores_for_all(
        subject.method.load(subject.settings, random_graph(entities, relations), state)
    )


def checks_for(subject: Subject) -> list[Check]:
    """Return the checks of every predictor, and those of the abilities that this one claims."""
    checks: list[Check] = [
        scores_every_entity,
        trains_on_what_it_ranks,
        answers_each_query_alone,
        ranking_changes_nothing,
        is_its_stored_weights,
    ]
    if subject.is_neural:  # another method may ignore a part on purpose, as a baseline does
        checks.insert(1, tells_the_sides_apart)
    abilities = subject.method.abilities(subject.settings)
    if Ability.EMBEDDINGS in abilities:
        checks.append(has_its_embeddings)
    if abilities & {Ability.LOCAL_ATTENTION, Ability.GLOBAL_ATTENTION}:
        checks.append(has_its_attention)
    if abilities & {Ability.NEW_ENTITIES, Ability.NEW_RELATIONS}:
        checks.append(carries_over)
    return checks
