"""The method of runs that were brought from outside. They hold results, and perhaps vectors."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.methods.origin import Origin
from kgc_core.methods.registry import NOT_TRAINABLE
from kgc_core.models.abilities import Ability, Embeddings
from kgc_core.models.method import FitContext, Method
from kgc_core.models.predictor import Predictor
from kgc_core.settings import SettingsGroup, parse_group


class StoredEmbeddings(Predictor):
    """Has vectors, and gives no scores."""

    def __init__(self, graph: Graph, embeddings: Embeddings) -> None:
        super().__init__(graph)
        self._embeddings = embeddings

    def scores(self, entity: Tensor, relation: Tensor) -> Tensor:
        raise KgcError("A run from outside holds results only, so it cannot answer queries.")

    def embeddings(self) -> Embeddings:
        return self._embeddings

    def state(self) -> dict[str, Tensor]:
        by_kind = self._embeddings._asdict()
        return {kind: vectors for kind, vectors in by_kind.items() if vectors is not None}


class Outside(Method):
    """Someone else's model, of which only the test results and any embeddings are kept."""

    answers_queries = False

    def fit(self, settings: Origin, graph: Graph, context: FitContext) -> Predictor:
        raise KgcError(NOT_TRAINABLE)

    def load(self, settings: Origin, graph: Graph, state: Mapping[str, Tensor]) -> Predictor:
        """Return the stored vectors. Any that do not fit the graph raise ValueError."""
        allowed_rows = {
            "entity": [graph.num_entities],
            "relation": [graph.num_relations, 2 * graph.num_relations],
        }
        for kind, vectors in state.items():
            is_matrix = vectors.dim() == 2 and vectors.shape[1] > 0
            if not is_matrix or len(vectors) not in allowed_rows.get(kind, []):
                raise ValueError(f"the {kind} vectors have another shape")
            if vectors.dtype != torch.float32 or not vectors.isfinite().all():
                raise ValueError(f"the {kind} vectors are not finite float32")
        return StoredEmbeddings(graph, Embeddings(**state))

    def abilities(self, settings: Origin) -> set[Ability]:
        return {Ability.EMBEDDINGS} if settings.embeddings else set()

    def settings_groups(self) -> list[type[SettingsGroup]]:
        return [Origin]

    def parse(self, values: Mapping[str, Any]) -> Origin:
        return parse_group(Origin, values)
