"""The Reasoner as a method: count on all facts, hide folds, and learn to weigh their evidence."""

from collections.abc import Mapping
from typing import ClassVar

from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph
from kgc_core.models.abilities import Ability
from kgc_core.models.method import FitContext, Method, OtherRun
from kgc_core.models.predictor import Predictor
from kgc_core.reasoner import carried
from kgc_core.reasoner.adjacency import adjacency_of
from kgc_core.reasoner.evidence import Evidence
from kgc_core.reasoner.examples import KEPT_BEST, KEPT_OTHERS
from kgc_core.reasoner.folds import (
    FOLDS_END,
    FOLDS_START,
    all_examples,
    counted_evidence,
    search_of,
    stage,
)
from kgc_core.reasoner.learning import train_network
from kgc_core.reasoner.network import Weighing
from kgc_core.reasoner.other_run import OtherScores
from kgc_core.reasoner.predictor import ReasonerPredictor
from kgc_core.reasoner.roles import COUNTS, profile_size
from kgc_core.reasoner.rules import Rules
from kgc_core.reasoner.settings import ReasonerSettings, sized_values
from kgc_core.settings import PresetValue
from kgc_core.training.devices import CPU, cpu_threads, seeded

#: Under a time budget, the network gets at least the time that would be left at this share.
_LATEST_START = 0.75
_BEST = {"width": 128, "lr": 4e-3}


def _new_network(settings: ReasonerSettings, graph: Graph) -> Weighing:
    relations = graph.num_relations
    with seeded(CPU, settings.seed, 0):
        if settings.folds == 0:
            return carried.new_network(relations)
        figures = len(search_of(settings, graph).kinds)
        return Weighing(relations, figures, profile_size(relations), settings.width)


def _trained_network(settings: ReasonerSettings, graph: Graph, context: FitContext) -> Weighing:
    examples = all_examples(settings, graph, context)
    context.log(f"Learning to weigh from {len(examples.query):,} hidden answers.")
    time_at_start = context.time_used()

    def report(share: float) -> float:
        stage(context, FOLDS_END, 1)(share)
        by_time = (context.time_used() - time_at_start) / (1 - min(time_at_start, _LATEST_START))
        return max(share, by_time)

    network = _new_network(settings, graph)
    # With more threads, sums would depend on their number.
    with seeded(CPU, settings.seed, 1), cpu_threads(1):
        train_network(network, examples, settings, report)
    return network


class Reasoner(Method):
    """Weighs counted rules, peers and look-alikes, and can give its reasons.

    Path rules are AnyBURL's (Meilicke et al. 2019), their random-walk share is path ranking's (Lao
    and Cohen 2010), and learning to aggregate them follows Betz et al. 2022. It runs on the CPU.
    """

    settings_type = ReasonerSettings
    presets: ClassVar = {"best": _BEST, "paper": _BEST}
    droppable_settings = ("regression",)
    revision = 2

    def fit(self, settings: ReasonerSettings, graph: Graph, context: FitContext) -> Predictor:
        other = context.other.predictor if context.other else None
        counting = stage(context, 0, FOLDS_START if settings.folds else 1)
        evidence = counted_evidence(settings, graph, other, counting)
        context.log(f"Counted {len(evidence.rules.body):,} path rules.")
        if settings.folds == 0:
            return ReasonerPredictor(graph, evidence, carried.shipped_network(graph.num_relations))
        return ReasonerPredictor(graph, evidence, _trained_network(settings, graph, context))

    def load(
        self, settings: ReasonerSettings, graph: Graph, state: Mapping[str, Tensor]
    ) -> Predictor:
        rules = Rules(*(state[f"rules.{name}"].cpu().numpy() for name in Rules._fields))
        network = _new_network(settings, graph)
        network.load_state_dict({name: state[f"network.{name}"] for name in network.state_dict()})
        evidence = Evidence(graph, adjacency_of(graph), rules, search_of(settings, graph))
        return ReasonerPredictor(graph, evidence, network)

    def other_run(self, settings: ReasonerSettings) -> str:
        return settings.with_run

    def joined(self, predictor: Predictor, other: OtherRun) -> Predictor:
        assert isinstance(predictor, ReasonerPredictor)
        predictor.evidence.sources.append(OtherScores(other.predictor))
        return predictor

    def abilities(self, settings: ReasonerSettings) -> set[Ability]:
        return {Ability.NEW_ENTITIES, Ability.REASONS}

    def preset_values(self, preset: str, data: Dataset, minutes: float) -> dict[str, PresetValue]:
        return super().preset_values(preset, data, minutes) | sized_values(preset, data)

    def count_parameters(self, settings: ReasonerSettings, graph: Graph) -> int:
        return sum(weight.numel() for weight in _new_network(settings, graph).parameters())

    def memory_needed(self, settings: ReasonerSettings, graph: Graph) -> int:
        """Return the bytes of the folds' evidence, which is held twice while it is joined."""
        queries = 2 * settings.folds * settings.fold_share * len(graph.triples)
        row = len(search_of(settings, graph).kinds) + COUNTS + profile_size(graph.num_relations)
        return int(2 * 2 * queries * min(KEPT_BEST + KEPT_OTHERS, graph.num_entities) * row)
