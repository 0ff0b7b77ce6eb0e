"""The plug-ins of the stored runs, written as docs/own-models.md shows."""

import torch
from pydantic import Field

from kgc_core.models.base import Options, QueryModel, TripleModel


class HolE(QueryModel):
    """The circular convolution of h and r, dotted with t."""

    presets = {"quick": {"dim": 64, "negatives": "all", "epochs": 5}}  # noqa: RUF012

    def query(self, entity, relation, context):
        h, r = self.entity(entity), self.relation(relation)
        return torch.fft.irfft(torch.fft.rfft(h) * torch.fft.rfft(r), h.shape[1])


class WarmOptions(Options):
    sharpness: float = Field(2, gt=0, description="Factor on the squared distance.")


class Warm(TripleModel):
    """The squared distance from h + r to t, starting from TransE's vectors."""

    options_type = WarmOptions
    starts_warm = True

    def __init__(self, graph, options):
        super().__init__(graph, options)
        self.sharpness = options.sharpness

    def score(self, head, relation, tail):
        return -self.sharpness * (head + relation - tail).square().sum(-1)
