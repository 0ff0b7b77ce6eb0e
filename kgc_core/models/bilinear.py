"""Scores that are a sum of products of head, relation and tail."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.memory import chunk_size
from kgc_core.models.base import Options, QueryModel
from kgc_core.models.layers import n3_penalty


class ProductOptions(Options):
    n3: float = Field(0, ge=0, description="Weight of the N3 penalty on the batch's vectors.")
    init_scale: float = Field(1e-3, gt=0, description="Spread of the starting vectors.")


class BilinearOptions(ProductOptions):
    relation_prediction: float = Field(
        0, ge=0, description="Weight of a second loss: name the relation between head and tail."
    )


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
        """Return the elementwise product of vectors (..., k)."""
        return a * b

    def conjugate(self, a: Tensor) -> Tensor:
        """Return the complex conjugate, which for a real vector is the vector itself."""
        return a

    def squared_modulus(self, a: Tensor) -> Tensor:
        """Return |x|^2 for each of a vector's `dim` numbers."""
        return a.square()

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        return self.product(self.entity(entity), self.relation(relation))

    def relation_scores(self, head: Tensor, tail: Tensor) -> Tensor:
        """Return the scores (B, 2R) of every directed relation between heads and tails (B, k)."""
        return self.product(self.conjugate(head), tail) @ self.relation.weight.T

    def penalty(self, batch: Tensor) -> Tensor:
        """Return the N3 penalty, plus the relation-prediction loss."""
        head, tail = self.entity(batch[:, ::2]).unbind(1)
        factors = torch.cat([head, self.relation(batch[:, 1]), tail])
        total = self.options.n3 * n3_penalty(self.squared_modulus(factors)) / len(batch)
        if self.options.relation_prediction:
            relation_loss = F.cross_entropy(self.relation_scores(head, tail), batch[:, 1])
            total = total + self.options.relation_prediction * relation_loss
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
        a_re, a_im = a.chunk(2, -1)
        b_re, b_im = b.chunk(2, -1)
        return torch.cat([a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re], -1)

    def conjugate(self, a: Tensor) -> Tensor:
        real, imaginary = a.chunk(2, -1)
        return torch.cat([real, -imaginary], -1)

    def squared_modulus(self, a: Tensor) -> Tensor:
        real, imaginary = a.chunk(2, -1)
        return real.square() + imaginary.square()


class SimplE(QueryModel):
    """An entity has one vector as a head and one as a tail: the mean of h r t and t' r' h'.

    Kazemi and Poole 2018, with N3 in place of their L2 penalty. An entity's row holds its head
    vector, then its tail vector; a relation's holds r, then r', which reads the fact backwards.
    """

    options_type = ProductOptions

    def __init__(self, graph: Graph, options: ProductOptions) -> None:
        super().__init__(graph, options, inverse_relations=False)
        self.options = options
        for table in (self.entity, self.relation):
            nn.init.normal_(table.weight, std=options.init_scale)

    @staticmethod
    def width(options: Options) -> int:
        return 2 * options.dim

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        """Return query vectors (B, 2 dim), whose dot product with an entity's row is the score."""
        table = self.relation.weight
        swapped = self._swap_halves(table)  # for head queries, r and r' change roles
        relation_vectors = torch.cat([table, swapped]).index_select(0, relation)
        # Swapped again, the entity's head vector meets the candidate's tail vector, and vice versa.
        return self._swap_halves(self.entity(entity) * relation_vectors) / 2

    def _swap_halves(self, rows: Tensor) -> Tensor:
        return rows.roll(self.options.dim, 1)

    def penalty(self, batch: Tensor) -> Tensor:
        """Return the N3 penalty."""
        relation = self.relation(batch[:, 1] % self.graph.num_relations)
        factors = torch.cat([self.entity(batch[:, ::2]).flatten(0, 1), relation])
        return self.options.n3 / 2 * n3_penalty(factors.square()) / len(batch)


class RescalOptions(Options):
    dura: float = Field(0, ge=0, description="Weight of the DURA penalty on the batch's vectors.")
    init_scale: float = Field(1e-3, gt=0, description="Spread of the starting vectors.")


class RESCAL(QueryModel):
    """A relation is a whole matrix: h M t.

    Nickel et al. 2011, who fit it by least squares. Here it is trained as in Zhang et al. 2020:
    inverse relations have their own matrices, and the penalty is DURA.
    """

    options_type = RescalOptions

    def __init__(self, graph: Graph, options: RescalOptions) -> None:
        super().__init__(graph, options)
        self.options = options
        for table in (self.entity, self.relation):
            nn.init.normal_(table.weight, std=options.init_scale)

    @classmethod
    def relation_width(cls, options: Options) -> int:
        return options.dim**2

    def _matrix(self, relation: Tensor) -> Tensor:
        """Return the matrices (B, k, k) of directed relations (B,)."""
        return self.relation(relation).unflatten(1, (self.options.dim, -1))

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        return (self.entity(entity)[:, None] @ self._matrix(relation))[:, 0]

    def training_floats(self, candidates: int | None) -> int:
        return super().training_floats(candidates) + 4 * self.relation.embedding_dim

    def ranking_batch_size(self) -> int:
        matrices = chunk_size(self.device, self.relation.embedding_dim, at_least=32)
        return min(super().ranking_batch_size(), matrices)

    def penalty(self, batch: Tensor) -> Tensor:
        """Return the DURA penalty: |h|^2 + |t|^2 + |h M|^2 + |M t|^2."""
        head, tail = self.entity(batch[:, ::2]).split(1, 1)  # each (B, 1, k)
        matrix = self._matrix(batch[:, 1])
        parts = torch.cat([head, tail, head @ matrix, tail @ matrix.mT])
        return self.options.dura * parts.square().sum() / len(batch)
