"""Scores that are a sum of products of head, relation and tail."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.models.base import Options, QueryModel


class BilinearOptions(Options):
    n3: float = Field(0, ge=0, description="Weight of the N3 penalty on the batch's vectors.")
    relation_prediction: float = Field(
        0, ge=0, description="Weight of a second loss: name the relation between head and tail."
    )
    init_scale: float = Field(1e-3, gt=0, description="Spread of the starting vectors.")


class DistMult(QueryModel):
    """The sum over dimensions of h r t.

    Yang et al. 2015, trained as in Lacroix et al. 2018: inverse relations have their own
    vectors, and the penalty is N3. The relation-prediction loss is from Chen et al. 2021.
    """

    options_type = BilinearOptions

    def __init__(self, graph: Graph, options: BilinearOptions) -> None:
        super().__init__(graph, options)
        self.options = options
        for table in (self.entity, self.relation):
            nn.init.normal_(table.weight, std=options.init_scale)

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        return a * b

    def conjugate(self, a: Tensor) -> Tensor:
        return a

    def squared_modulus(self, a: Tensor) -> Tensor:
        return a.square()

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        return self.product(self.entity(entity), self.relation(relation))

    def relation_scores(self, head: Tensor, tail: Tensor) -> Tensor:
        """(B, 2R): the same score, for every directed relation between vectors (B, k)."""
        return self.product(self.conjugate(head), tail) @ self.relation.weight.T

    def penalty(self, batch: Tensor) -> Tensor:
        head, tail = self.entity(batch[:, ::2]).unbind(1)
        factors = torch.cat([head, self.relation(batch[:, 1]), tail])
        total = self.options.n3 * self.squared_modulus(factors).pow(1.5).sum() / len(batch)
        if weight := self.options.relation_prediction:
            total = total + weight * F.cross_entropy(self.relation_scores(head, tail), batch[:, 1])
        return total


class ComplEx(DistMult):
    """The real part of the sum of h r conj(t), over complex vectors.

    Trouillon et al. 2016, trained as DistMult is. A vector holds `dim` real parts, then `dim`
    imaginary parts, so that Re(q conj(t)) is an ordinary dot product.
    """

    @staticmethod
    def width(options: Options) -> int:
        return 2 * options.dim

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        (a_re, a_im), (b_re, b_im) = a.chunk(2, -1), b.chunk(2, -1)
        return torch.cat([a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re], -1)

    def conjugate(self, a: Tensor) -> Tensor:
        real, imaginary = a.chunk(2, -1)
        return torch.cat([real, -imaginary], -1)

    def squared_modulus(self, a: Tensor) -> Tensor:
        real, imaginary = a.chunk(2, -1)
        return real.square() + imaginary.square()
