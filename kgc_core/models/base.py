"""What a model is: a scorer of candidates for (entity, directed relation), higher is better.

Shapes throughout: B queries, K candidates a query, E entities, R relations, k dimensions.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.kernels.product import dot_products
from kgc_core.memory import chunk_size

PRESETS = ("quick", "paper", "best")
#: The bound on a setting that is the length of an axis. Memory runs out well before it.
LARGEST_SIZE = 2**24
#: Triples that a device can score at once. Before macOS 15.1, no convolution is wider than this.
MOST_TRIPLES = {"mps": 2**16}


class SettingsGroup(BaseModel):
    """Typed, documented settings. `--set` and the training form are derived from the fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def optional(default: Any, description: str, **limits: Any) -> Any:
    """A setting that is stored only when it is changed, so it leaves other runs' keys alone."""
    return Field(default, description=description, exclude_if=lambda v: v == default, **limits)


class Options(SettingsGroup):
    dim: int = Field(50, ge=1, le=LARGEST_SIZE, description="Length of an entity's vector.")


class Model(nn.Module):
    """A model is given the training graph and nothing else."""

    options_type: ClassVar[type[Options]] = Options
    #: Whether it can start from TransE's vectors, through `start_from`.
    starts_warm: ClassVar[bool] = False
    #: Whether all entities can be scored in training, or only sampled ones.
    trains_against_all: ClassVar[bool] = True
    #: For a plug-in: each preset's settings, over a general `quick`. Ours are in training/presets.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    def __init__(self, graph: Graph, options: Options, inverse_relations: bool = True) -> None:
        super().__init__()
        self.graph = graph
        self.inverse_relations = inverse_relations
        self.entity = nn.Embedding(graph.num_entities, self.width(options))
        directions = 2 if inverse_relations else 1
        self.relation = nn.Embedding(directions * graph.num_relations, self.relation_width(options))
        for table in (self.entity, self.relation):
            nn.init.normal_(table.weight, std=0.5 / options.dim**0.5)

    @property
    def device(self) -> torch.device:
        return self.graph.triples.device

    @staticmethod
    def width(options: Options) -> int:
        """Real numbers in an entity's vector."""
        return options.dim

    @classmethod
    def relation_width(cls, options: Options) -> int:
        return cls.width(options)

    def forward(
        self,
        entity: Tensor,
        relation: Tensor,
        candidates: Tensor | None = None,
        context: Any = None,
    ) -> Tensor:
        """Raw scores (B, K) for queries (B,), or (B, E) if no candidates (B, K) are given."""
        raise NotImplementedError

    def undirected(self, relation: Tensor) -> tuple[Tensor, Tensor]:
        """Directed relations (B,) as relations (B,) and signs (B, 1): -1 for a head query."""
        count = self.graph.num_relations
        return relation % count, torch.where(relation < count, 1.0, -1.0)[:, None]

    def encode_graph(self, entities: Tensor) -> Any:
        """The `context` that answers any query about these entities."""
        return None

    def ranking_batch_size(self) -> int:
        """How many queries to rank together."""
        # With fewer than a few dozen, the arithmetic only waits for the table to be read.
        return chunk_size(self.device, self.graph.num_entities, at_least=32)

    def ranking_cost(self) -> float:
        """About what scoring one candidate costs, where DistMult's is 1."""
        return 1

    def training_floats(self, candidates: int | None) -> int:
        """About how many floats a query takes in a step, with so many candidates or with all."""
        return 4 * (
            candidates * self.entity.embedding_dim if candidates else self.graph.num_entities
        )

    def graph_training_floats(self) -> int:
        """And about how many a step takes for the graph, whatever the batch."""
        return 0

    def start_from(self, entity: Tensor, relation: Tensor) -> None:
        """Take over TransE's vectors, (E, k) and (R, k). An inverse starts as the opposite."""
        self.entity.weight.data.copy_(entity)
        both = torch.cat([relation, -relation])
        self.relation.weight.data.copy_(both[: self.relation.num_embeddings])

    # What training asks of a model. A batch is (B, 3) edges.

    def batches(self, edges: Tensor, size: int) -> Sequence[Tensor]:
        return edges[torch.randperm(len(edges), device=edges.device)].split(size)

    def encode_batch(self, batch: Tensor) -> Any:
        """The `context` for a training batch."""
        return None

    def penalty(self, batch: Tensor) -> Tensor | float:
        """Added to the batch's mean loss."""
        return 0.0

    def in_unit_ball(self) -> list[nn.Embedding]:
        """The tables whose rows are pulled back to a length of 1 when a step takes them beyond."""
        return []

    def entity_tables(self) -> list[nn.Embedding]:
        """With sampled negatives, these must be read by calling them, never through `weight`."""
        return [self.entity]


class QueryModel(Model):
    """Encodes the query as a vector, which meets all entities at once: by default, in a product."""

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        """(B, k)"""
        raise NotImplementedError

    def meet(self, query: Tensor, candidates: Tensor) -> Tensor:
        """Scores (...) for vectors (..., k) that broadcast."""
        return (query * candidates).sum(-1)

    def meet_all(self, query: Tensor, table: Tensor) -> Tensor:
        """The same for every pair: (B, k) and (E, k) to (B, E)."""
        return dot_products(query, table)

    def floats_per_pair(self) -> int:
        """About how many floats `meet_all` keeps in a step, for one query and one entity."""
        return 4

    def training_floats(self, candidates: int | None) -> int:
        if candidates:
            return super().training_floats(candidates)
        return self.graph.num_entities * self.floats_per_pair()

    def answer_table(self) -> nn.Embedding:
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
    """Queries as vectors (B, k). Where `wants_head` (B,), a candidate takes the head's place."""

    given: Tensor
    relation: Tensor
    wants_head: Tensor


class TripleModel(Model):
    """Scores each triple by itself, so ranking goes through the entities in bounded chunks."""

    trains_against_all = False

    def score(self, head: Tensor, relation: Tensor, tail: Tensor) -> Tensor:
        """Scores (...) for vectors (..., k) that broadcast."""
        raise NotImplementedError

    def floats_per_triple(self) -> int:
        """The size of the largest activation."""
        return self.entity.embedding_dim

    def training_floats(self, candidates: int | None) -> int:
        return 8 * (candidates or self.graph.num_entities) * self.floats_per_triple()

    def ranking_batch_size(self) -> int:
        """No more than a moment's work, so that progress shows and a stop is heard."""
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
        known = self.relation.num_embeddings
        asked = QueryVectors(
            self.entity(entity), self.relation(relation % known), relation >= known
        )
        if candidates is None:
            return self.score_all(asked, self.entity.weight)
        return self.score_candidates(asked, self.entity(candidates))

    def score_all(self, asked: QueryVectors, table: Tensor) -> Tensor:
        """(B, E), by the plain formula. A model may override this with a faster way."""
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


@runtime_checkable
class Attentive(Protocol):
    """A model that weighs an entity's P training facts. With these methods, it can be explained."""

    def encode_neighbours(self, entities: Tensor) -> Any:
        """A `context` whose `edges` (P, 3) arrive at these entities, in the graph's order."""

    def attend_locally(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        """The weights (B, P) of those edges for queries (B,)."""

    def hiding(self, context: Any, places: Sequence[int]) -> Any:
        """The context, had the edges at these places not been there to attend to."""
