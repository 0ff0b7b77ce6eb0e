"""The Reasoner as a method: hide folds, learn to weigh their evidence, then count on all facts."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph
from kgc_core.models.abilities import Ability
from kgc_core.models.method import FitContext, Method
from kgc_core.models.predictor import Predictor
from kgc_core.reasoner.adjacency import adjacency_of
from kgc_core.reasoner.columns import evidence_count
from kgc_core.reasoner.evidence import CONTEXT_COUNT, Evidence, Search
from kgc_core.reasoner.learning import Examples, fold_examples, joined, train_network
from kgc_core.reasoner.network import Weighing
from kgc_core.reasoner.paths import longest_body
from kgc_core.reasoner.predictor import ReasonerPredictor
from kgc_core.reasoner.rules import Rules, count_rules
from kgc_core.reasoner.settings import ReasonerSettings, sized_values
from kgc_core.settings import PresetValue
from kgc_core.training.devices import CPU, cpu_threads, seeded

# The shares of a fit at which counting and the folds end. Training the network takes the rest.
_RULES_END, _FOLDS_END = 0.1, 0.7
#: Under a time budget, the network gets at least the time that would be left at this share.
_LATEST_START = 0.75


def _search(settings: ReasonerSettings, graph: Graph) -> Search:
    max_length = min(settings.max_length, longest_body(2 * graph.num_relations))
    return Search(max_length, settings.path_budget, settings.shortlist)


def _counted_evidence(
    settings: ReasonerSettings, graph: Graph, on_progress: Callable[[float], None]
) -> Evidence:
    """Return the evidence of a graph, under rules that are counted on it."""
    adjacency, search = adjacency_of(graph), _search(settings, graph)
    sources = np.flatnonzero(np.diff(adjacency.start)).astype(np.int32)
    sources = np.random.default_rng(settings.seed).permutation(sources)
    sources = sources[: settings.rule_sources or None]
    rules = count_rules(adjacency, sources, search.max_length, search.path_budget, on_progress)
    return Evidence(graph, adjacency, rules, search)


def _folds(settings: ReasonerSettings, graph: Graph) -> list[Tensor]:
    """Return a mask (N,) of the facts that each fold hides. Folds overlap only if they must."""
    facts = len(graph.triples)
    order = torch.from_numpy(np.random.default_rng(settings.seed).permutation(facts))
    size = max(1, round(settings.fold_share * facts))
    return [(order - fold * size) % facts < size for fold in range(settings.folds)]


def _stage(context: FitContext, start: float, end: float) -> Callable[[float], None]:
    """Return a function that reports the progress of a stage, within these shares of the fit."""
    return lambda share: context.progress(start + share * (end - start))


def _examples(settings: ReasonerSettings, graph: Graph, context: FitContext) -> Examples:
    """Hide each fold in turn, and return its facts' evidence from the rest of the graph."""
    parts: list[Examples] = []
    for fold, is_hidden in enumerate(_folds(settings, graph)):
        if parts and context.time_used() > _FOLDS_END:
            context.log(f"The time budget allows {fold} of the {settings.folds} folds.")
            break
        shares = (fold + np.array([0, 0.3, 1])) / settings.folds
        start, middle, end = _RULES_END + (_FOLDS_END - _RULES_END) * shares
        rest = replace(graph, triples=graph.triples[~is_hidden])
        hidden = replace(graph, triples=graph.triples[is_hidden])
        evidence = _counted_evidence(settings, rest, _stage(context, start, middle))
        parts.append(fold_examples(evidence, hidden, _stage(context, middle, end)))
    return joined(parts)


def _new_network(settings: ReasonerSettings, graph: Graph) -> Weighing:
    with seeded(CPU, settings.seed, 0):
        return Weighing(graph.num_relations, _search(settings, graph).max_length, settings.width)


class Reasoner(Method):
    """Weighs counted rules, peers and look-alikes, and can give its reasons.

    Path rules are AnyBURL's (Meilicke et al. 2019), their random-walk share is path ranking's (Lao
    and Cohen 2010), and learning to aggregate them follows Betz et al. 2022. It runs on the CPU.
    """

    settings_type = ReasonerSettings

    def fit(self, settings: ReasonerSettings, graph: Graph, context: FitContext) -> Predictor:
        on_cpu = graph.to(CPU)
        evidence = _counted_evidence(settings, on_cpu, _stage(context, 0, _RULES_END))
        context.log(f"Counted {len(evidence.rules.body):,} path rules.")
        examples = _examples(settings, on_cpu, context)
        context.log(f"Learning to weigh from {len(examples.query):,} hidden answers.")

        time_at_start = context.time_used()

        def report(share: float) -> float:
            _stage(context, _FOLDS_END, 1)(share)
            return max(
                share,
                (context.time_used() - time_at_start) / (1 - min(time_at_start, _LATEST_START)),
            )

        network = _new_network(settings, graph)
        # With more threads, sums would depend on their number.
        with seeded(CPU, settings.seed, 1), cpu_threads(1):
            train_network(network, examples, settings, report)
        return ReasonerPredictor(graph, evidence, network)

    def load(
        self, settings: ReasonerSettings, graph: Graph, state: Mapping[str, Tensor]
    ) -> Predictor:
        rules = Rules(*(state[f"rules.{name}"].cpu().numpy() for name in Rules._fields))
        network = _new_network(settings, graph)
        network.load_state_dict({name: state[f"network.{name}"] for name in network.state_dict()})
        evidence = Evidence(graph, adjacency_of(graph), rules, _search(settings, graph))
        return ReasonerPredictor(graph, evidence, network)

    def abilities(self, settings: ReasonerSettings) -> set[Ability]:
        return {Ability.NEW_ENTITIES, Ability.REASONS}

    def preset_values(self, preset: str, data: Dataset, minutes: float) -> dict[str, PresetValue]:
        return super().preset_values(preset, data, minutes) | sized_values(preset, data)

    def count_parameters(self, settings: ReasonerSettings, graph: Graph) -> int:
        return sum(weight.numel() for weight in _new_network(settings, graph).parameters())

    def memory_needed(self, settings: ReasonerSettings, graph: Graph) -> int:
        """Return the bytes of the folds' evidence, which is held twice while it is joined."""
        queries = 2 * settings.folds * settings.fold_share * len(graph.triples)
        figures = evidence_count(settings.max_length) + CONTEXT_COUNT
        return int(2 * 2 * queries * min(settings.shortlist, graph.num_entities) * figures)
