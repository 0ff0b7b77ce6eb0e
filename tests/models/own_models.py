"""Models as a researcher would write them: one sound, and one for each way to go wrong."""

import torch
from pydantic import Field

from kgc_core.models.base import Options, QueryModel, TripleModel


class HolEOptions(Options):
    gain: float = Field(1, gt=0, description="Factor on the scores.")


class HolE(QueryModel):
    """Holographic embeddings: the circular convolution of h and r, dotted with t."""

    options_type = HolEOptions
    presets = {"quick": {"negatives": "all", "dim": 32}, "best": {"dim": 128}}  # noqa: RUF012

    def __init__(self, graph, options):
        super().__init__(graph, options)
        self.gain = options.gain

    def query(self, entity, relation, context):
        h, r = self.entity(entity), self.relation(relation)
        return self.gain * torch.fft.irfft(torch.fft.rfft(h) * torch.fft.rfft(r), h.shape[1])


class Gauss(TripleModel):
    def score(self, head, relation, tail):
        return -(head * relation - tail).square().sum(-1)


class Deaf(Gauss):
    def score(self, head, relation, tail):
        return -(head - tail).square().sum(-1) + 0 * relation.sum(-1)


class Infinite(Gauss):
    def score(self, head, relation, tail):
        return super().score(head, relation, tail) / 0


class TwoFormulas(Gauss):
    def score_all(self, asked, table):
        return asked.given * asked.relation @ table.T


class LooksAtItsBatch(HolE):
    def query(self, entity, relation, context):
        query = super().query(entity, relation, context)
        return query - query.mean(0)


class Remembers(HolE):
    def query(self, entity, relation, context):
        self.last = entity
        return super().query(entity, relation, context)


class KeepsASecret(HolE):
    def __init__(self, graph, options):
        super().__init__(graph, options)
        self.gain = torch.rand(options.dim)


class Idle(HolE):
    def __init__(self, graph, options):
        super().__init__(graph, options)
        self.unused = torch.nn.Linear(2, 2)


class ReadsTheWholeTable(QueryModel):
    def query(self, entity, relation, context):
        return self.entity.weight[entity] * self.relation(relation) + self.entity.weight.mean(0)


class AsksForAValue(HolE):
    def query(self, entity, relation, context):
        assert entity.max().item() >= 0
        return super().query(entity, relation, context)
