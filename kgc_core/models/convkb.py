"""Convolutions over the k x 3 matrix [h, r, t]: Nguyen et al. 2018 and Miao et al. 2022.

In both papers a lower f is better, so the score here is -f. Departures, all off in the `paper`
preset: vectors of their own for inverse relations, and a scale on the input.
"""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from pydantic import Field, field_validator
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.models.base import Options, TripleModel

TRANSLATION_FILTER = (0.1, 0.1, -0.1)


class ConvKBOptions(Options):
    filters: tuple[int, int, int] = Field(
        (50, 0, 0), description="How many 1x3, 2x3 and 3x3 filters, as 50 or 100,40,20."
    )
    filter_init: Literal["normal", "translation"] = Field(
        "normal", description="Filters start as noise, or all as h + r - t."
    )
    input_scale: float = Field(1, gt=0, description="Factor on the vectors before the filters.")
    inverse_relations: bool = Field(False, description="Give head queries their own vectors.")
    l2: float = Field(0, ge=0, description="Weight of the penalty on the output weights.")

    @field_validator("filters", mode="before")
    @classmethod
    def _three_counts(cls, value: Any) -> list[int]:
        parts = value if isinstance(value, list | tuple) else str(value).split(",")
        counts = [int(part) for part in parts if str(part).strip().isdecimal()]
        if len(counts) != len(parts) or len(counts) > 3 or not any(counts):
            raise ValueError("give one to three counts, such as 50 or 100,40,20, not all zero")
        return counts + [0] * (3 - len(counts))

    def model_post_init(self, _: Any) -> None:
        if any(self.filters[self.dim :]):
            raise ValueError(f"a filter cannot be taller than dim={self.dim}")


class DPConvKBOptions(ConvKBOptions):
    filters: tuple[int, int, int] = Field(
        (50, 0, 0), description="How many 1x3 filters, and channels at each level."
    )

    @field_validator("filters")
    @classmethod
    def _one_shape(cls, counts: tuple[int, int, int]) -> tuple[int, int, int]:
        if any(counts[1:]):
            raise ValueError("DP-ConvKB has only 1x3 filters, so give one count")
        return counts


class FilterBank(nn.Linear):
    """Filters of one height, each slid down the matrix (Miao, Equation 1)."""

    def __init__(self, height: int, count: int, init: str) -> None:
        super().__init__(3 * height, count)
        self.height = height
        nn.init.zeros_(self.bias)
        nn.init.trunc_normal_(self.weight, std=0.1, a=-0.2, b=0.2)
        if init == "translation":
            self.weight.data[:] = torch.tensor(TRANSLATION_FILTER * height)

    def forward(self, matrix: Tensor) -> Tensor:
        """Matrices (N, k, 3) to feature maps (N, k - height + 1, count)."""
        filters = self.weight.view(-1, self.height, 1, 3).permute(0, 3, 1, 2)
        return convolve(matrix, filters, self.bias).relu_()


def convolve(rows: Tensor, filters: Tensor, bias: Tensor | None) -> Tensor:
    """Slide filters (out, in, height, 1) down (N, length, in), without padding."""
    image = rows[:, :, None].permute(0, 3, 1, 2)  # channels stay last in memory, which is fastest
    return F.conv2d(image, filters, bias).permute(0, 2, 3, 1).squeeze(2)


class ConvKB(TripleModel):
    """1x3 filters over [h, r, t], ReLU, then one weight for each feature.

    Nguyen et al. 2018. As in their code, the output has a bias.
    """

    options_type = ConvKBOptions
    starts_warm = True

    def __init__(self, graph: Graph, options: ConvKBOptions) -> None:
        super().__init__(graph, options, options.inverse_relations)
        self.options = options
        shapes = [(height, n) for height, n in enumerate(options.filters, 1) if n]
        self.banks = nn.ModuleList(FilterBank(*shape, options.filter_init) for shape in shapes)
        #: Features that each bank hands to the output layer.
        self.sizes = self.feature_counts(shapes)
        self.output = nn.Linear(sum(self.sizes), 1)

    def feature_counts(self, shapes: list[tuple[int, int]]) -> list[int]:
        return [count * (self.options.dim - height + 1) for height, count in shapes]

    def features(self, matrix: Tensor) -> list[Tensor]:
        """Matrices (N, k, 3) to the parts (N, size) of the vector V."""
        return [bank(matrix).flatten(1) for bank in self.banks]

    def score(self, head: Tensor, relation: Tensor, tail: Tensor) -> Tensor:
        scale = self.options.input_scale
        matrix = torch.stack(torch.broadcast_tensors(head, relation, tail), -1) * scale
        parts = self.features(matrix.flatten(0, -3))
        weights = self.output.weight[0].split(self.sizes)
        f = sum(((part * w).sum(1) for part, w in zip(parts, weights, strict=True)), self.output.bias)
        return -f.view(matrix.shape[:-2])

    def floats_per_triple(self) -> int:
        return self.options.dim * max(3, *self.options.filters)

    def penalty(self, batch: Tensor) -> Tensor:
        return self.options.l2 / 2 * self.output.weight.square().sum()


class MFConvKB(ConvKB):
    """ConvKB with 1x3, 2x3 and 3x3 filters side by side.

    Miao et al. 2022, Equations 1 to 3. The weight vector has an entry for each filter and
    position, as the concatenation needs; the text says one for each filter.
    """


class ResidualBlock(nn.Module):
    """x + conv(ReLU(conv(ReLU(x)))), with kernels of 2 and a zero row below to keep the length."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, (2, 1)) for _ in range(2))
        for conv in (self.first, self.second):
            nn.init.normal_(conv.weight, std=0.5 / (2 * channels) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        """(N, length, channels), in and out."""
        y = x
        for conv in (self.first, self.second):
            y = convolve(F.pad(y, (0, 0, 0, 1)).relu_(), conv.weight, conv.bias)
        return y.add_(x)


class DPConvKB(ConvKB):
    """ConvKB's feature maps, then a pyramid of residual blocks that halves them to one row.

    Miao et al. 2022, Section 3.2. The paper leaves padding and depth open. Here each level has
    its own weights, and pooling keeps an odd last row, so that no dimension is dropped.
    """

    options_type = DPConvKBOptions

    def __init__(self, graph: Graph, options: DPConvKBOptions) -> None:
        super().__init__(graph, options)
        levels = 1 + (options.dim - 1).bit_length()
        self.blocks = nn.ModuleList(ResidualBlock(options.filters[0]) for _ in range(levels))

    def feature_counts(self, shapes: list[tuple[int, int]]) -> list[int]:
        return [self.options.filters[0]]

    def features(self, matrix: Tensor) -> list[Tensor]:
        first, *rest = self.blocks
        x = first(self.banks[0](matrix))
        for block in rest:
            if x.shape[1] % 2:
                x = torch.cat([x, x[:, -1:]], 1)
            x = block(torch.maximum(x[:, 0::2], x[:, 1::2]))
        return [x.flatten(1)]
