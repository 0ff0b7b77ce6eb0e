"""Hiding folds of the training facts in turn, to make examples of them."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.models.method import Checkpoint, FitContext
from kgc_core.models.predictor import Predictor
from kgc_core.reasoner.adjacency import adjacency_of
from kgc_core.reasoner.evidence import Evidence
from kgc_core.reasoner.examples import Examples, fold_examples, joined
from kgc_core.reasoner.paths import longest_body
from kgc_core.reasoner.rules import count_rules
from kgc_core.reasoner.search import Search
from kgc_core.reasoner.settings import ReasonerSettings

#: The shares of a fit at which the folds begin and end.
FOLDS_START, FOLDS_END = 0.1, 0.7
#: The examples are saved after so many seconds more, while they are small enough to copy.
CHECKPOINT_SECONDS, CHECKPOINT_BYTES = 60, 2**30


def search_of(settings: ReasonerSettings, graph: Graph) -> Search:
    """Return the settings' search, with paths no longer than a rule's body can be."""
    return Search(
        min(settings.max_length, longest_body(2 * graph.num_relations)),
        settings.path_budget,
        settings.shortlist,
        settings.walk_steps,
        settings.regression,
        settings.text,
        bool(settings.with_run),
        settings.ignore,
    )


def counted_evidence(
    settings: ReasonerSettings,
    graph: Graph,
    other: Predictor | None,
    on_progress: Callable[[float], None],
) -> Evidence:
    """Return the evidence of a graph, under rules that are counted on it."""
    adjacency, search = adjacency_of(graph), search_of(settings, graph)
    sources = np.flatnonzero(np.diff(adjacency.start)).astype(np.int32)
    sources = np.random.default_rng(settings.seed).permutation(sources)
    sources = sources[: settings.rule_sources or None]
    rules = count_rules(adjacency, sources, search.max_length, search.path_budget, on_progress)
    return Evidence(graph, adjacency, rules, search, other)


def _may_hide(settings: ReasonerSettings, graph: Graph) -> np.ndarray:
    """Return the indices of the facts that a fold may hide."""
    head, _, tail = graph.triples.cpu().numpy().T
    if settings.hide == "facts":
        return np.arange(len(head))
    pairs = np.minimum(head, tail) * graph.num_entities + np.maximum(head, tail)
    _, first, counts = np.unique(pairs, return_index=True, return_counts=True)
    if not (counts == 1).any():
        raise KgcError("With hide=pairs, no fact can be hidden: each pair has another link too.")
    return first[counts == 1]


def hidden_masks(settings: ReasonerSettings, graph: Graph) -> list[Tensor]:
    """Return a mask (N,) of the facts that each fold hides. Folds overlap only if they must."""
    facts = np.random.default_rng(settings.seed).permutation(_may_hide(settings, graph))
    size = max(1, min(round(settings.fold_share * len(graph.triples)), len(facts) // 2))
    masks = torch.zeros(settings.folds, len(graph.triples), dtype=torch.bool)
    for fold, mask in enumerate(masks):
        mask[np.roll(facts, -fold * size)[:size]] = True
    return list(masks.to(graph.triples.device))


def stage(context: FitContext, start: float, end: float) -> Callable[[float], None]:
    """Return a function that reports the progress of a stage, within these shares of the fit."""
    return lambda share: context.progress(start + share * (end - start))


def _one_fold(
    settings: ReasonerSettings, graph: Graph, is_hidden: Tensor, fold: int, context: FitContext
) -> Examples:
    rest = replace(graph, triples=graph.triples[~is_hidden])
    hidden = replace(graph, triples=graph.triples[is_hidden].cpu())
    within = np.array([0, 0.8, 0.85, 1] if context.other else [0, 0, 0.2, 1])
    shares = FOLDS_START + (FOLDS_END - FOLDS_START) * (fold + within) / settings.folds
    # The other run has seen the hidden facts, and the network would learn to trust it blindly.
    twin = context.other.twin(rest, stage(context, *shares[0:2])) if context.other else None
    evidence = counted_evidence(settings, rest, twin, stage(context, *shares[1:3]))
    return fold_examples(evidence, hidden, stage(context, *shares[2:4]))


def all_examples(settings: ReasonerSettings, graph: Graph, context: FitContext) -> Examples:
    """Hide each fold in turn, and return its facts' evidence from the rest of the graph."""
    parts, done, saved_at = [], 0, time.monotonic()
    if context.checkpoint:
        parts, done = [Examples(**context.checkpoint.tensors)], context.checkpoint.notes["folds"]
        context.log(f"Going on after fold {done} of {settings.folds}.")
    for fold, is_hidden in list(enumerate(hidden_masks(settings, graph)))[done:]:
        if parts and context.time_used() > FOLDS_END:
            context.log(f"The time budget allows {fold} of the {settings.folds} folds.")
            break
        parts.append(_one_fold(settings, graph, is_hidden, fold, context))
        is_due = time.monotonic() - saved_at >= CHECKPOINT_SECONDS
        if is_due and sum(part.wrong.nbytes for part in parts) <= CHECKPOINT_BYTES:
            parts = [joined(parts)]
            context.save_checkpoint(Checkpoint(parts[0]._asdict(), {"folds": fold + 1}))
            saved_at = time.monotonic()
    return joined(parts)
