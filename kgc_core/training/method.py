"""The gradient method: it fits any `NeuralModel` with the one training loop."""

import inspect
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any

import torch
from cachetools import LRUCache, cached
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.models.abilities import Ability
from kgc_core.models.embedding import Model, QueryModel
from kgc_core.models.method import Checkpoint, FitContext, Method, Parent, Trial, own_preset
from kgc_core.models.neural import NeuralModel, NeuralPredictor, Options
from kgc_core.models.predictor import Predictor
from kgc_core.settings import PresetValue, SettingsGroup, parse_group
from kgc_core.training import costs, presets
from kgc_core.training.devices import CPU, seeded
from kgc_core.training.loop import Epoch, Trainer
from kgc_core.training.settings import Training, WarmStart

#: A checkpoint is saved after an epoch, unless the last one is younger than this.
SAVE_SECONDS = 2
#: The share of a time budget that goes to the warm start.
WARM_SHARE = 0.25


@dataclass(frozen=True)
class GradientSettings:
    """A neural model's settings: its own options, those of training, and any warm start."""

    model_class: type[NeuralModel]
    options: Options
    training: Training
    warm: WarmStart | None

    def build(self, graph: Graph) -> NeuralModel:
        """Return a new model on the graph's device, with weights from torch's generator."""
        return self.model_class(graph, self.options).to(graph.triples.device)

    def outline(self, graph: Graph) -> NeuralModel:
        """Return the model with its shapes, but no memory behind its weights."""
        with torch.device("meta"):
            return self.model_class(graph, self.options)


class GradientMethod(Method):
    """Trains one class of neural model. A built-in one takes its presets from our files."""

    # Only some values of other settings allow these, as a start that needs four channels does.
    droppable_settings = ("length_penalty", "filter_init")

    def __init__(self, name: str, model_class: type[NeuralModel], built_in: bool) -> None:
        self.name, self.model_class, self.built_in = name, model_class, built_in
        self.revision = model_class.revision
        self.starts_warm = issubclass(model_class, Model) and model_class.starts_warm

    def fit(self, settings: GradientSettings, graph: Graph, context: FitContext) -> Predictor:
        with seeded(graph.triples.device, settings.training.seed, 0):
            model = settings.build(graph)
        predictor = NeuralPredictor(model, settings.training.score_scale)
        trainer = Trainer(model, settings.training, context.log, context.time_used)
        if context.checkpoint:
            history = [Epoch(*epoch) for epoch in context.checkpoint.notes["history"]]
            trainer.restore(context.checkpoint.tensors, history)
            context.log(f"Going on after epoch {len(history)}.")
        elif context.parents:
            entity, relation = context.parents[0].embeddings()
            assert isinstance(model, Model)
            assert relation is not None
            model.start_from(entity, relation)
        _train(trainer, predictor, context)
        model.load_state_dict(trainer.best_weights)
        return predictor

    def load(
        self, settings: GradientSettings, graph: Graph, state: Mapping[str, Tensor]
    ) -> Predictor:
        with seeded(graph.triples.device, 0, 0):
            model = settings.build(graph)
        model.load_state_dict(state)
        return NeuralPredictor(model.eval(), settings.training.score_scale)

    def abilities(self, settings: GradientSettings) -> set[Ability]:
        if not inspect.ismethod(self.model_class.abilities):
            raise KgcError(f"The `abilities` of {self.name} must be a @classmethod.")
        abilities = self.model_class.abilities(settings.options)
        if not self.built_in and _ignores_entity_table(settings):
            return abilities - {Ability.EMBEDDINGS}
        return abilities

    def parents(self, settings: GradientSettings, preset: str, data: Dataset) -> list[Parent]:
        """Return the TransE run to start from, if one is wanted."""
        warm, training = settings.warm, settings.training
        if warm is None or not warm.warm_epochs:
            return []
        if warm.warm_preset != "same":
            preset = warm.warm_preset
        listed = presets.listed_values(preset, "transe-start", data)
        changes = {key: entry.value for key, entry in listed.items()} | {
            "dim": settings.options.dim,
            "seed": training.seed,
            "epochs": warm.warm_epochs,
            "patience": 0,
            "margin": warm.warm_margin,
            "minutes": training.minutes * WARM_SHARE,
            "all_facts": training.all_facts,
        }
        return [Parent("transe", preset, changes)]

    # Settings

    def settings_groups(self) -> list[type[SettingsGroup]]:
        groups: list[type[SettingsGroup]] = [self.model_class.options_type, Training]
        return [*groups, WarmStart] if self.starts_warm else groups

    def parse(self, values: Mapping[str, Any]) -> GradientSettings:
        options = parse_group(self.model_class.options_type, values)
        training = parse_group(Training, values)
        warm = parse_group(WarmStart, values) if self.starts_warm else None
        if training.negatives == "all" and not self.model_class.trains_against_all:
            raise KgcError(f"{self.name} scores triples one by one, so give negatives as a count.")
        return GradientSettings(self.model_class, options, training, warm)

    def without_effect(self, settings: GradientSettings) -> dict[str, str]:
        reasons = settings.options.without_effect() | settings.training.without_effect()
        if settings.warm:
            reasons |= settings.warm.without_effect()
        if settings.training.sampled_softmax and not issubclass(self.model_class, QueryModel):
            only_there = ["softmax_sample", "by_degree", "near_negatives"]
            only_there += ["linked_negative", "length_penalty"]
            reasons |= dict.fromkeys(only_there, "a sampled softmax needs a QueryModel")
        return reasons

    def preset_values(self, preset: str, data: Dataset, minutes: float) -> dict[str, PresetValue]:
        if not self.built_in:
            quick = presets.quick_values("plug-in", self.defaults(), data, minutes)
            return quick | own_preset(self.model_class.presets, preset)
        if preset == "paper":
            return self.defaults() | presets.listed_values("paper", self.name, data)
        quick = presets.quick_values(self.name, self.defaults(), data, minutes)
        if preset == "best":
            return quick | presets.listed_values("best", self.name, data)
        return quick

    # Costs

    def count_parameters(self, settings: GradientSettings, graph: Graph) -> int:
        return costs.count_parameters(settings.outline(graph))

    def memory_needed(self, settings: GradientSettings, graph: Graph) -> int:
        return costs.training_bytes(settings.outline(graph), settings.training)

    def trial(self, settings: GradientSettings, graph: Graph) -> Trial:
        training = settings.training
        with seeded(graph.triples.device, training.seed, 0):
            model = settings.build(graph)
        seconds = training.epochs * costs.epoch_seconds(model, training)
        validations = math.ceil(training.epochs / training.validate_every)
        return Trial(NeuralPredictor(model), seconds, validations)


def _train(trainer: Trainer, predictor: Predictor, context: FitContext) -> None:
    """Run the trainer's epochs, with the run's validation, checkpoints and curve."""
    settings = trainer.settings

    def report(epochs_done: float) -> None:
        context.progress(min(1, max(epochs_done / settings.epochs, context.time_used())))

    def validate() -> Sequence[float]:
        report(len(trainer.history) + 1)
        scores = context.validate(predictor)
        metrics = ["mrr"] if settings.select_by == "mrr" else ["mrr", settings.select_by]
        return [scores[metric] for metric in metrics] if scores else []

    def publish_curve() -> None:
        best = trainer.best.epoch if trainer.best else None
        context.record_epochs([epoch._asdict() for epoch in trainer.history], best)

    publish_curve()
    report(len(trainer.history))
    saved_at = time.monotonic()
    for epoch in trainer.epochs(validate, report):
        checkpoint_due = trainer.finished or time.monotonic() - saved_at > SAVE_SECONDS
        if checkpoint_due:
            context.save_checkpoint(Checkpoint(trainer.state(), {"history": trainer.history}))
            saved_at = time.monotonic()
        validated = epoch.valid_mrr is not None
        if validated:
            context.log(
                f"Epoch {epoch.epoch}: loss {epoch.loss:.4f}, valid MRR {epoch.valid_mrr:.4f}."
            )
        if epoch is trainer.best and (validated or checkpoint_due):
            context.save_best(predictor)
        publish_curve()


@cached(LRUCache(64), key=lambda s: (s.model_class, s.options.model_dump_json()), lock=Lock())
def _ignores_entity_table(settings: GradientSettings) -> bool:
    """Return whether a plug-in inherits an entity table on which its scores do not depend."""
    model_class, options = settings.model_class, settings.options
    if not issubclass(model_class, Model):
        return False
    ring = Graph(torch.tensor([[entity, 0, (entity + 1) % 8] for entity in range(8)]), 8, 1)
    entity, relation, _ = ring.edges.T
    try:
        with seeded(CPU, 0, 0), torch.enable_grad():
            model = model_class(ring, options).eval()
            scores = model(entity, relation, ring.edges[:, ::2], model.encode_graph(entity))
            table = model.exported_embeddings().entity
            inherited = table.data_ptr() == model.entity.weight.data_ptr()
            (gradient,) = torch.autograd.grad(scores.sum(), model.entity.weight, allow_unused=True)
    except Exception:  # it needs its real graph, so its word is taken
        return False
    return inherited and gradient is None
