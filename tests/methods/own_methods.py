"""Models without an entity table, as a researcher would write them, and ways to get them wrong."""

from typing import Literal

import torch
from pydantic import Field

from kgc_core.models.base import (
    Ability,
    Checkpoint,
    Method,
    NeuralModel,
    Parent,
    Predictor,
    RunSettings,
    TripleModel,
)


class MirrorSettings(RunSettings):
    smoothing: float = Field(1, gt=0, description="Added to each relation's number of facts.")


class MirrorPredictor(Predictor):
    def __init__(self, graph, confidence):
        super().__init__(graph)
        self.confidence = confidence

    def scores(self, entity, relation):
        graph = self.graph
        scores = torch.zeros(len(entity), graph.num_entities, device=self.device)
        row, mirrored = graph.answers.members(graph.query_key(entity, graph.inverse(relation)))
        scores[row, mirrored] = self.confidence[relation[row]]
        return scores

    def state(self):
        return {"confidence": self.confidence}


class Mirror(Method):
    """One rule for each relation: (t, r, h) if (h, r, t)."""

    settings_type = MirrorSettings

    def fit(self, settings, graph, context):
        entity, relation, answer = graph.edges.T
        holds = graph.answers.contains(graph.query_key(answer, relation), entity)
        size = 2 * graph.num_relations
        hits, facts = relation[holds].bincount(minlength=size), relation.bincount(minlength=size)
        return MirrorPredictor(graph, (hits + 0.01) / (facts + settings.smoothing))

    def load(self, settings, graph, state):
        return MirrorPredictor(graph, state["confidence"])

    def abilities(self, settings):
        return {Ability.NEW_ENTITIES}


class ClaimsNewRelations(Mirror):
    def abilities(self, settings):
        return {Ability.NEW_RELATIONS}


class Unseeded(Mirror):
    def fit(self, settings, graph, context):
        return MirrorPredictor(graph, torch.rand(2 * graph.num_relations))


class Forgetful(Mirror):
    def load(self, settings, graph, state):
        return MirrorPredictor(graph, torch.ones(2 * graph.num_relations))


class InTwoGoes(Mirror):
    """Saves a checkpoint and is interrupted, then goes on from that."""

    def fit(self, settings, graph, context):
        if context.checkpoint is None:
            confidence = super().fit(settings, graph, context).confidence
            context.save_checkpoint(Checkpoint({"confidence": confidence}, {"step": 1}))
            raise KeyboardInterrupt
        assert context.checkpoint.notes == {"step": 1}
        return MirrorPredictor(graph, context.checkpoint.tensors["confidence"])


class TablePredictor(Predictor):
    """Returns a view of its own state, which the ranker must not overwrite."""

    def __init__(self, graph, table):
        super().__init__(graph)
        self.table = table

    def scores(self, entity, relation):
        return self.table.expand(len(entity), -1)

    def state(self):
        return {"table": self.table}


class LongVectors(Method):
    """Scores a candidate by the length of its vector in a DistMult run."""

    def parents(self, settings, preset, data):
        return [Parent("distmult", preset, {"dim": 4, "epochs": 1})]

    def fit(self, settings, graph, context):
        return TablePredictor(graph, context.parents[0].embeddings().entity.norm(dim=1))

    def load(self, settings, graph, state):
        return TablePredictor(graph, state["table"])


class Roles(NeuralModel):
    """An entity is the directed relations that it has, put through one layer."""

    def __init__(self, graph, options):
        super().__init__(graph, options)
        roles = torch.zeros(graph.num_entities, 2 * graph.num_relations, device=self.device)
        roles[graph.edges[:, 0], graph.edges[:, 1]] = 1
        self.register_buffer("roles", roles, persistent=False)
        self.encoder = torch.nn.Linear(2 * graph.num_relations, options.dim)
        self.relation = torch.nn.Embedding(2 * graph.num_relations, options.dim)

    def forward(self, entity, relation, candidates=None, context=None):
        vectors = self.encoder(self.roles)
        scores = (vectors[entity] * self.relation(relation)) @ vectors.T
        return scores if candidates is None else scores.gather(1, candidates)

    @classmethod
    def abilities(cls, options):
        return {Ability.NEW_ENTITIES}


class IgnoresItsTable(TripleModel):
    def forward(self, entity, relation, candidates=None, context=None):
        scores = self.relation(relation)[:, :1] * self.graph.degree
        return scores if candidates is None else scores.gather(1, candidates)


class TunedSettings(MirrorSettings):
    norm: Literal["L1", "none"] = "none"
    tried: tuple[float, ...] = (1.0,)
    label: str = ""


class Tuned(Mirror):
    settings_type = TunedSettings

    def fit(self, settings, graph, context):
        options = [settings.model_copy(update={"smoothing": value}) for value in settings.tried]
        fitted = [Mirror().fit(option, graph, context) for option in options]
        return max(fitted, key=lambda predictor: context.validate(predictor)["mrr"])


class Spreads(Roles):
    """Adds each entity's neighbours' vectors, over the edges of its context."""

    def encode_graph(self, entities):
        return self.graph.edges

    def encode_batch(self, batch):
        return self.graph.edges[self.graph.edges_outside(batch)]

    def forward(self, entity, relation, candidates=None, context=None):
        own = self.encoder(self.roles)
        vectors = own.index_add(0, context[:, 0], own[context[:, 2]])
        scores = (vectors[entity] * self.relation(relation)) @ vectors.T
        return scores if candidates is None else scores.gather(1, candidates)


class HidesOneDirection(Spreads):
    def encode_batch(self, batch):
        edges = self.graph.edges
        return edges[~(edges[:, None] == batch).all(2).any(1)]
