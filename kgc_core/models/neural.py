"""A model that is trained by gradients, and the predictor that answers with it.

Shapes: B queries, K candidates a query, E entities, R relations. A batch is (B, 3) edges.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.memory import chunk_size
from kgc_core.models.abilities import Ability, Attention, Attentive, Embeddings
from kgc_core.models.predictor import Predictor, Scorer
from kgc_core.settings import SettingsGroup

#: The bound on a setting that is the length of an axis. Memory runs out well before it.
LARGEST_SIZE = 2**24


class Options(SettingsGroup):
    """A neural model's own settings. Those of training are added to them."""

    dim: int = Field(
        50, ge=1, le=LARGEST_SIZE, description="Length of an entity's vector, stored or computed."
    )


class NeuralModel(nn.Module):
    """A differentiable scorer, with no embedding tables of its own. Write `forward`.

    It is given the training graph, as `self.graph`, and no other facts.
    """

    options_type: ClassVar[type[Options]] = Options
    #: For a plug-in: each preset's settings, over a general `quick`. Ours are in training/presets.
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    #: Raise it when the same settings would give another result. It is part of a run's key.
    revision: ClassVar[int] = 1
    #: Whether all entities can be scored in training, or only sampled ones.
    trains_against_all: ClassVar[bool] = True
    #: Whether a step reads no tensor's value on the host, so that a CUDA graph can replay it.
    static_shapes: ClassVar[bool] = False

    def __init__(self, graph: Graph, options: Options) -> None:
        super().__init__()
        self.graph = graph

    @property
    def device(self) -> torch.device:
        return self.graph.triples.device

    def forward(
        self,
        entity: Tensor,
        relation: Tensor,
        candidates: Tensor | None = None,
        context: Any = None,
    ) -> Tensor:
        """Return logits (B, K) for queries (B,), or (B, E) if no candidates (B, K) are given."""
        raise NotImplementedError

    def encode_graph(self, entities: Tensor) -> Any:
        """Return the `context` that answers any query about these entities."""
        return None

    def undirected(self, relation: Tensor) -> tuple[Tensor, Tensor]:
        """Split directed relations (B,) into relations (B,) and signs (B, 1): -1 asks the head."""
        count = self.graph.num_relations
        return relation % count, torch.where(relation < count, 1.0, -1.0)[:, None]

    # Training

    def batches(self, edges: Tensor, size: int) -> Sequence[Tensor]:
        """Return one epoch's batches of these edges."""
        return edges[torch.randperm(len(edges), device=edges.device)].split(size)

    def encode_batch(self, batch: Tensor) -> Any:
        """Return the `context` for a training batch.

        A model that reads the graph must hide the batch's facts here, in both directions, or it
        learns to look them up: see `Graph.edges_outside`.
        """
        return None

    def penalty(self, batch: Tensor) -> Tensor | float:
        """Return the regularisation term, which is added to the batch's mean loss."""
        return 0.0

    def in_unit_ball(self) -> list[nn.Embedding]:
        """Return the tables whose rows are scaled back to length 1 when a step lengthens them."""
        return []

    def entity_tables(self) -> list[nn.Embedding]:
        """Return the tables of which a step may update only the rows that it looked up.

        With sampled negatives, these must be read by calling them, never through `weight`.
        """
        return []

    # Abilities

    @classmethod
    def abilities(cls, options: Any) -> set[Ability]:
        """Return what the model can do besides scoring."""
        return {Ability.LOCAL_ATTENTION} if issubclass(cls, Attentive) else set()

    def exported_embeddings(self) -> Embeddings:
        """Return the vectors for maps and exports."""
        raise NotImplementedError

    def attention_by_kind(
        self, entity: Tensor, relation: Tensor, local: bool
    ) -> dict[str, Attention]:
        """Return `Predictor.attention`. The default serves a model that is `Attentive`."""
        if not isinstance(self, Attentive):
            raise NotImplementedError
        context = self.encode_neighbours(entity)
        weights = self.attend_locally(entity, relation, context)
        return {"neighbours": Attention(context.edges, torch.ones_like(weights).bool(), weights)}

    # Costs, which size the chunks and the estimates

    def ranking_batch_size(self) -> int:
        """Return how many queries to rank together."""
        # With fewer than a few dozen, the arithmetic only waits for the table to be read.
        return chunk_size(self.device, self.graph.num_entities, at_least=32)

    def ranking_cost(self) -> float:
        """Return about what scoring one candidate costs, where DistMult's cost is 1."""
        return 1

    def training_floats(self, candidates: int | None) -> int:
        """Return about how many floats a query takes in a step, with so many candidates or all."""
        return 4 * (candidates or self.graph.num_entities)

    def graph_training_floats(self) -> int:
        """Return about how many floats a step takes to encode the graph, whatever the batch."""
        return 0


class NeuralPredictor(Predictor):
    """Answers with a neural model, whose loss took `score_scale` times the scores as logits."""

    def __init__(self, model: NeuralModel, score_scale: float = 1) -> None:
        super().__init__(model.graph)
        self.model, self.score_scale = model, score_scale

    def scores(self, entity: Tensor, relation: Tensor) -> Tensor:
        return self.scorer(entity)(entity, relation)

    def scorer(self, entities: Tensor) -> Scorer:
        context = self.model.eval().encode_graph(entities)
        return lambda entity, relation: self.model(entity, relation, None, context)

    def candidate_scores(self, entity: Tensor, relation: Tensor, candidates: Tensor) -> Tensor:
        return self.model.eval()(entity, relation, candidates, self.model.encode_graph(entity))

    def state(self) -> dict[str, Tensor]:
        return self.model.state_dict()

    def log_probabilities(self, scores: Tensor) -> Tensor:
        return (self.score_scale * scores).log_softmax(1)

    def embeddings(self) -> Embeddings:
        return self.model.exported_embeddings()

    def attention(self, entity: Tensor, relation: Tensor, local: bool) -> dict[str, Attention]:
        return self.model.eval().attention_by_kind(entity, relation, local)

    def ranking_batch_size(self) -> int:
        return self.model.ranking_batch_size()

    def ranking_cost(self) -> float:
        return self.model.ranking_cost()
