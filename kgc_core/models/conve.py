"""ConvE: head and relation as one image."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.memory import chunk_size
from kgc_core.models.base import LARGEST_SIZE, Options, QueryModel
from kgc_core.models.layers import Dropout, in_safe_layout, short_side


class ConvEOptions(Options):
    channels: int = Field(32, ge=1, le=LARGEST_SIZE, description="Filters in each convolution.")
    input_dropout: float = Field(0, ge=0, lt=1, description="Dropout on the query's two vectors.")
    dropout: float = Field(0, ge=0, lt=1, description="Dropout on the convolutions' features.")
    query_dropout: float = Field(0, ge=0, lt=1, description="Dropout on the query vector.")


class _BatchNorm(nn.BatchNorm2d):
    """Batch norm that uses its running statistics for a batch of one, as an epoch's last may be."""

    def forward(self, input: Tensor) -> Tensor:
        return F.batch_norm(
            in_safe_layout(input),
            self.running_mean,
            self.running_var,
            self.weight,
            self.bias,
            training=self.training and len(input) > 1,
        )


class ConvE(QueryModel):
    """3x3 filters over head and relation, folded and stacked; the result dotted with t, plus b_t.

    Dettmers et al. 2018, with their code's batch norms and without its sigmoid, which makes ties.
    The bias b_t is the last number of an entity's row. A grid too narrow for a filter is padded.
    """

    options_type = ConvEOptions
    starts_warm = True

    def __init__(self, graph: Graph, options: ConvEOptions) -> None:
        super().__init__(graph, options)
        k = options.dim
        channels = options.channels
        self.columns = short_side(k)
        rows = 2 * k // self.columns
        padding = 0 if self.columns >= 3 else 1
        map_rows = rows + 2 * padding - 2
        map_columns = self.columns + 2 * padding - 2
        self.feature_count = channels * map_rows * map_columns
        self.convolution = nn.Sequential(
            _BatchNorm(1),
            Dropout(options.input_dropout),
            nn.Conv2d(1, channels, 3, padding=padding, bias=False),
            _BatchNorm(channels),
            nn.ReLU(inplace=True),
            nn.Dropout2d(options.dropout),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.dense = nn.Sequential(nn.Linear(self.feature_count, k), Dropout(options.query_dropout))
        self.norm = _BatchNorm(k)
        nn.init.zeros_(self.entity.weight[:, -1])

    @staticmethod
    def width(options: Options) -> int:
        return options.dim + 1

    @classmethod
    def relation_width(cls, options: Options) -> int:
        return options.dim

    def start_from(self, entity: Tensor, relation: Tensor) -> None:
        super().start_from(F.pad(entity, (0, 1)), relation)

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        """Return query vectors (B, k + 1). The last number is 1, which picks up b_t."""
        stacked = torch.cat([self.entity(entity)[:, :-1], self.relation(relation)], 1)
        image = stacked.view(len(stacked), 1, -1, self.columns)
        maps = self.convolution(image)
        hidden = self.dense(maps.permute(0, 2, 3, 1).flatten(1))
        hidden = self.norm(hidden[..., None, None]).flatten(1).relu()
        return F.pad(hidden, (0, 1), value=1)

    def ranking_batch_size(self) -> int:
        feature_maps = chunk_size(self.device, 4 * self.feature_count, at_least=32)
        return min(super().ranking_batch_size(), feature_maps)

    def training_floats(self, candidates: int | None) -> int:
        return super().training_floats(candidates) + 8 * self.feature_count
