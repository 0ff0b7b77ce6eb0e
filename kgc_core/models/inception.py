"""InceptionE: the query encoder of Xie et al. 2020."""

from typing import Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.memory import chunk_size
from kgc_core.models.base import LARGEST_SIZE, Options, QueryModel
from kgc_core.models.layers import Dropout, in_safe_layout, n3_penalty, short_side


class InceptionOptions(Options):
    channels: int = Field(32, ge=1, le=LARGEST_SIZE, description="Filters in each convolution.")
    dropout: float = Field(0, ge=0, lt=1, description="Dropout on the convolutions' features.")
    query_dropout: float = Field(0, ge=0, lt=1, description="Dropout on the query vector.")
    layer_norm: bool = Field(
        False, description="Normalise before the last ReLU, so that it cannot switch off whole."
    )
    separate_answers: bool = Field(False, description="Give candidates their own entity table.")
    l2: float = Field(0, ge=0, description="Penalty on the dense layer and the batch's vectors.")
    input_dropout: float = Field(0, ge=0, lt=1, description="Dropout on the query's two vectors.")
    input_scale: float = Field(1, gt=0, description="Factor on the vectors before the filters.")
    n3: float = Field(0, ge=0, description="Weight of the N3 penalty on the batch's answers.")
    centred: bool = Field(
        False,
        description="Take the query's mean off it, as the last ReLU leaves it all above zero.",
    )
    filter_init: Literal["normal", "translation", "gate"] = Field(
        "normal",
        description="The network starts as noise, as TransE's h + r, or as h with the signs of r.",
    )

    def model_post_init(self, _: Any) -> None:
        if self.filter_init == "translation" and not (self.layer_norm and self.channels > 1):
            raise ValueError("filter_init=translation needs layer_norm and 2 channels or more")
        if self.filter_init == "gate" and (self.layer_norm or self.channels < 4):
            raise ValueError("filter_init=gate needs layer_norm=false and 4 channels or more")


def _branch(channels: int, *kernels: int) -> nn.Sequential:
    """Return a 1x1 convolution, then one of each kernel size, all same-padded and with ReLU."""
    layers: list[nn.Module] = [nn.Conv2d(2, channels, 1), nn.ReLU(inplace=True)]
    for size in kernels:
        if size % 2 == 0:
            layers.append(nn.ZeroPad2d((0, 1, 0, 1)))
        layers.append(nn.Conv2d(channels, channels, size, padding=(size - 1) // 2))
        layers.append(nn.ReLU(inplace=True))
    return nn.Sequential(*layers)


class Inception(nn.Module):
    """Equations 1 to 3: four branches of convolutions over h and r, then a dense layer.

    Each vector is reshaped to the most nearly square grid that it fills.
    """

    def __init__(self, options: InceptionOptions) -> None:
        super().__init__()
        k = options.dim
        channels = options.channels
        self.rows = short_side(k)
        self.centred = options.centred
        self.branches = nn.ModuleList(
            _branch(channels, *sizes) for sizes in [(), (2,), (3,), (3, 3)]
        )
        self.scale = options.input_scale
        self.input_dropout = Dropout(options.input_dropout)
        self.dropout = Dropout(options.dropout)
        self.dense = nn.Linear(4 * channels * k, k)
        self.norm = nn.LayerNorm(k) if options.layer_norm else nn.Identity()
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
                nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
                nn.init.zeros_(layer.bias)
        if options.filter_init == "translation":
            self._init_as_sum()
        if options.filter_init == "gate":
            self._init_as_gate()

    def _init_elementwise(self, filters: list[list[float]], weights: list[float]) -> None:
        """Initialise the first branch and the dense layer to an elementwise function of h and r.

        For each filter (a, b) and its weight w, output i gains w * ReLU(a * h[i] + b * r[i]).
        """
        k = self.dense.out_features
        convolution = self.get_parameter("branches.0.0.weight").data  # (channels, 2, 1, 1)
        channels = len(convolution)
        convolution[: len(filters)] = torch.tensor(filters)[..., None, None]
        # The dense layer's weights for the first branch, by output, grid cell and channel.
        dense = self.dense.weight.data[:, : k * channels].view(k, k, channels)
        dense[..., : len(weights)] += torch.eye(k)[..., None] * torch.tensor(weights)

    def _init_as_sum(self) -> None:
        """Initialise the network to about h + r, by x = ReLU(x) - ReLU(-x).

        Large weights drown the other features, and a bias keeps the sum above the last ReLU's zero.
        """
        self._init_elementwise(filters=[[1, 1], [-1, -1]], weights=[8, -8])
        nn.init.constant_(self.get_parameter("norm.bias"), 2)

    def _init_as_gate(self) -> None:
        """Initialise the network to about (|h + r| - |h - r|) / 2, plus a bias.

        That is h times the sign of r, wherever |r| is larger than |h|.
        """
        self.dense.weight.data *= 0.01
        self._init_elementwise(
            filters=[[1, 1], [-1, -1], [1, -1], [-1, 1]], weights=[0.5, 0.5, -0.5, -0.5]
        )
        nn.init.ones_(self.dense.bias)

    def forward(self, entity: Tensor, relation: Tensor) -> Tensor:
        """Return query vectors (B, k) for entity and relation vectors (B, k).

        After the last ReLU no number is negative, so a gradient step moves all of a candidate's
        numbers the same way, and with them its score for every query. `centred` removes that noise.
        """
        pairs = self.input_dropout(torch.stack([entity, relation], -1)) * self.scale
        grid = pairs.unflatten(1, (self.rows, -1))
        image = in_safe_layout(grid.permute(0, 3, 1, 2))  # (B, 2, rows, columns)
        maps = [branch(image).permute(0, 2, 3, 1).flatten(1) for branch in self.branches]
        features = self.dropout(torch.cat(maps, 1))
        query = self.norm(self.dense(features)).relu()
        return query - query.mean(1, keepdim=True) if self.centred else query


class InceptionE(QueryModel):
    """Head and relation as two channels of an Inception network; the result dotted with t.

    Xie et al. 2020, Section 2.2. As in their code, each branch has its own 1x1 convolution,
    the dense layer has a bias, and candidates may have their own table. The layer norm is ours.
    """

    options_type: ClassVar[type[Options]] = InceptionOptions
    starts_warm = True

    def __init__(self, graph: Graph, options: InceptionOptions) -> None:
        super().__init__(graph, options)
        self.options = options
        self.inception = Inception(options)
        self.query_dropout = Dropout(options.query_dropout)
        if options.filter_init == "gate":
            nn.init.normal_(self.relation.weight, std=3 / options.dim**0.5)
        if options.separate_answers:
            self.answer = nn.Embedding.from_pretrained(
                self.entity.weight.data.clone(), freeze=False
            )

    def answer_table(self) -> nn.Embedding:
        return self.answer if self.options.separate_answers else self.entity

    def start_from(self, entity: Tensor, relation: Tensor) -> None:
        if self.options.filter_init == "translation":  # so that the bias favours no entity
            entity = entity - entity.mean(1, keepdim=True)
        if self.options.filter_init == "gate":  # its relations are signs, not translations
            self.entity.weight.data.copy_(entity)
        else:
            super().start_from(entity, relation)
        self.answer_table().weight.data.copy_(self.entity.weight)

    def encode(self, entity: Tensor, relation: Tensor) -> Tensor:
        """Return Inception(v_e, v_r), (B, k), for entities and directed relations (B,)."""
        return self.inception(self.entity(entity), self.relation(relation))

    def query(self, entity: Tensor, relation: Tensor, context: Any) -> Tensor:
        return self.query_dropout(self.encode(entity, relation))

    def encoding_batch_size(self) -> int:
        """Return how many queries may go through the Inception network together."""
        return chunk_size(self.device, 4 * self.inception.dense.in_features, at_least=128)

    def ranking_batch_size(self) -> int:
        return min(self.encoding_batch_size(), super().ranking_batch_size())

    def training_floats(self, candidates: int | None) -> int:
        return super().training_floats(candidates) + 8 * self.inception.dense.in_features

    def penalty(self, batch: Tensor) -> Tensor | float:
        """Return the L2 penalty on the dense layer and the queries, plus N3 on the answers."""
        total: Tensor | float = 0.0
        if self.options.l2:
            entity = self.entity(batch[:, 0])
            relation = self.relation(batch[:, 1])
            parts = self.inception.dense.weight, entity, relation
            total = self.options.l2 / 2 * sum(part.square().sum() for part in parts)
        if self.options.n3:
            answers = self.answer_table()(batch[:, 2])
            total = total + self.options.n3 * n3_penalty(answers.square()) / len(batch)
        return total
