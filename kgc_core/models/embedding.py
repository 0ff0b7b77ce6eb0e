"""Neural models with a vector for each entity and relation, and the two usual ways to score them.

Shapes: B queries, K candidates a query, E entities, R relations, k dimensions.
"""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.kernels.product import dot_products
from kgc_core.memory import chunk_size
from kgc_core.models.abilities import Ability, Embeddings
from kgc_core.models.neural import NeuralModel, Options

#: Triples that a device can score at once. Before macOS 15.1, no convolution is wider than this.
MOST_TRIPLES = {"mps": 2**16}


class Model(NeuralModel):
    """An embedding model: it has the tables `entity` (E, k) and `relation`.

    That has 2R rows with `inverse_relations`, so that head queries have their own, or else R.
    """

    static_shapes = True
    #: Whether it can start from TransE's vectors, through `start_from`.
    starts_warm: ClassVar[bool] = False

    def __init__(self, graph: Graph, options: Options, inverse_relations: bool = True) -> None:
        super().__init__(graph, options)
        self.inverse_relations = inverse_relations
        self.entity = nn.Embedding(graph.num_entities, self.width(options))
        directions = 2 if inverse_relations else 1
        self.relation = nn.Embedding(directions * graph.num_relations, self.relation_width(options))
        for table in (self.entity, self.relation):
            nn.init.normal_(table.weight, std=0.5 / options.dim**0.5)

    @staticmethod
    def width(options: Options) -> int:
        """Return how many real numbers an entity's vector has."""
        return options.dim

    @classmethod
    def relation_width(cls, options: Options) -> int:
        """Return how many real numbers a relation's vector has."""
        return cls.width(options)

    @classmethod
    def abilities(cls, options: Any) -> set[Ability]:
        return super().abilities(options) | {Ability.EMBEDDINGS}

    def exported_embeddings(self) -> Embeddings:
        return Embeddings(self.entity.weight.detach(), self.relation.weight.detach())

    def start_from(self, entity: Tensor, relation: Tensor) -> None:
        """Copy in TransE's vectors, (E, k) and (R, k). An inverse relation starts as -r."""
        self.entity.weight.data.copy_(entity)
        directed = torch.cat([relation, -relation])
        self.relation.weight.data.copy_(directed[: self.relation.num_embeddings])

    def entity_tables(self) -> list[nn.Embedding]:
        return [self.entity]

    def training_floats(self, candidates: int | None) -> int:
        if candidates:
            return 4 * candidates * self.entity.embedding_dim
        return super().training_floats(candidates)


class QueryModel(Model):
    """Encodes the query as a vector, and compares that with each entity's, by default as q . t."""

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        """Return the vectors (B, k) of entities (B,) with directed relations (B,)."""
        raise NotImplementedError

    def meet(self, query: Tensor, candidates: Tensor) -> Tensor:
        """Return the scores (...) of query and candidate vectors (..., k) that broadcast."""
        return (query * candidates).sum(-1)

    def meet_all(self, query: Tensor, table: Tensor) -> Tensor:
        """Return the same scores for every pair: (B, k) and (E, k) to (B, E)."""
        return dot_products(query, table)

    def floats_per_pair(self) -> int:
        """Return about how many floats `meet_all` keeps in a step for one query and entity."""
        return 4

    def training_floats(self, candidates: int | None) -> int:
        if candidates:
            return super().training_floats(candidates)
        return self.graph.num_entities * self.floats_per_pair()

    def answer_table(self) -> nn.Embedding:
        """Return the table of the candidates' vectors."""
        return self.entity

    def entity_tables(self) -> list[nn.Embedding]:
        return list(dict.fromkeys([self.entity, self.answer_table()]))

    def forward(
        self,
        entity: Tensor,
        relation: Tensor,
        candidates: Tensor | None = None,
        context: Any = None,
    ) -> Tensor:
        query = self.query(entity, relation, context)
        if candidates is None:
            return self.meet_all(query, self.answer_table().weight)
        return self.meet(query[:, None], self.answer_table()(candidates))


class QueryVectors(NamedTuple):
    """Queries as vectors (B, k). Where `wants_head` (B,), the candidate is the fact's head."""

    given: Tensor
    relation: Tensor
    wants_head: Tensor


class TripleModel(Model):
    """Scores each triple by itself, so ranking goes through the entities in bounded chunks."""

    trains_against_all = False

    def score(self, head: Tensor, relation: Tensor, tail: Tensor) -> Tensor:
        """Return the scores (...) of triples, given as vectors (..., k) that broadcast."""
        raise NotImplementedError

    def floats_per_triple(self) -> int:
        """Return the size of the largest activation for one triple."""
        return self.entity.embedding_dim

    def training_floats(self, candidates: int | None) -> int:
        return 8 * (candidates or self.graph.num_entities) * self.floats_per_triple()

    def ranking_batch_size(self) -> int:
        """Return no more than a moment's work, so that progress shows and a stop is heard."""
        moment = 2**24 if self.device.type == "cpu" else 2**28
        work = self.graph.num_entities * self.ranking_cost()
        return max(1, min(super().ranking_batch_size(), int(moment / work)))

    def forward(
        self,
        entity: Tensor,
        relation: Tensor,
        candidates: Tensor | None = None,
        context: Any = None,
    ) -> Tensor:
        rows = self.relation.num_embeddings
        wants_head = relation >= rows
        asked = QueryVectors(self.entity(entity), self.relation(relation % rows), wants_head)
        if candidates is None:
            return self.score_all(asked, self.entity.weight)
        return self.score_candidates(asked, self.entity(candidates))

    def score_all(self, asked: QueryVectors, table: Tensor) -> Tensor:
        """Return scores (B, E) by the plain formula. A model may override this to be faster."""
        triples = chunk_size(self.device, 7 * self.floats_per_triple())  # several layers are alive
        rows = max(1, triples // len(table))
        scores = table.new_empty(len(asked.given), len(table))
        for row in range(0, len(scores), rows):
            for column in range(0, len(table), triples):
                queries, chunk = slice(row, row + rows), slice(column, column + triples)
                some = QueryVectors(*(part[queries] for part in asked))
                scores[queries, chunk] = self.score_candidates(some, table[None, chunk])
        return scores

    def score_candidates(self, asked: QueryVectors, candidates: Tensor) -> Tensor:
        """Return scores (B, K) for candidates (B, K, k), or (1, K, k) that all queries share.

        Without inverse relations, a head query scores (candidate, r, entity).
        """
        most = MOST_TRIPLES.get(self.device.type)
        if most and len(asked.given) <= most < len(asked.given) * candidates.shape[1]:
            chunks = candidates.split(most // len(asked.given), 1)
            return torch.cat([self.score_candidates(asked, chunk) for chunk in chunks], 1)
        given, relation, wants_head = (part[:, None] for part in asked)
        if self.inverse_relations:
            return self.score(given, relation, candidates)
        return self.score(
            torch.where(wants_head[..., None], candidates, given),
            relation,
            torch.where(wants_head[..., None], given, candidates),
        )
