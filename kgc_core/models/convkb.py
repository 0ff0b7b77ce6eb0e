"""Convolutions over the k x 3 matrix [h, r, t]: Nguyen et al. 2018 and Miao et al. 2022.

In both papers a lower f is better, so the score here is -f. Departures, all off in the `paper`
preset: vectors of their own for inverse relations, a scale on the input, and filters that are
initialised to TransE's distance.

N triples go through the layers as one image (1, channels, rows, N): each triple is a column of
it, and no filter is wider than one. With the channels last in memory, that is the fastest layout.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import torch
import torch.nn.functional as F
from pydantic import Field, field_validator
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.kernels.checks import bank_sum_works
from kgc_core.kernels.features import Features, sums_work
from kgc_core.memory import chunk_size
from kgc_core.models.base import LARGEST_SIZE, Model, Options, QueryVectors, TripleModel
from kgc_core.models.layers import in_safe_layout

TRANSLATION_FILTER = (0.1, 0.1, -0.1)
HEAD_COLUMN, TAIL_COLUMN = 0, 2


class ConvKBOptions(Options):
    filters: tuple[int, int, int] = Field(
        (50, 0, 0), description="How many 1x3, 2x3 and 3x3 filters, as 50 or 100,40,20."
    )
    filter_init: Literal["normal", "translation", "distance"] = Field(
        "normal",
        description="Filters start as noise, all as h + r - t, or so that the score is TransE's.",
    )
    input_scale: float = Field(1, gt=0, description="Factor on the vectors before the filters.")
    inverse_relations: bool = Field(False, description="Give head queries their own vectors.")
    l2: float = Field(0, ge=0, description="Weight of the penalty on the output weights.")

    @field_validator("filters", mode="before")
    @classmethod
    def _three_counts(cls, value: Any) -> list[int]:
        """Return three counts for a list or a text of one to three."""
        parts = value if isinstance(value, list | tuple) else str(value).split(",")
        counts = [int(part) for part in parts if str(part).strip().isdecimal()]
        if len(counts) != len(parts) or len(counts) > 3 or not any(counts):
            raise ValueError("give one to three counts, such as 50 or 100,40,20, not all zero")
        if max(counts) > LARGEST_SIZE:
            raise ValueError(f"it should be less than or equal to {LARGEST_SIZE}")
        return counts + [0] * (3 - len(counts))

    def model_post_init(self, _: Any) -> None:
        if any(self.filters[self.dim :]):
            raise ValueError(f"a filter cannot be taller than dim={self.dim}")


class OneShapeOptions(ConvKBOptions):
    filters: tuple[int, int, int] = Field((50, 0, 0), description="How many 1x3 filters.")

    @field_validator("filters")
    @classmethod
    def _one_shape(cls, counts: tuple[int, int, int]) -> tuple[int, int, int]:
        if any(counts[1:]):
            raise ValueError("this model has only 1x3 filters, so give one count")
        return counts


def _filter_bank(height: int, count: int, init: str) -> nn.Conv2d:
    """Return `count` filters of one height. The matrix's three columns are their input channels."""
    bank = nn.Conv2d(3, count, (height, 1))
    nn.init.trunc_normal_(bank.weight, std=0.1, a=-0.2, b=0.2)
    if init == "translation":
        bank.weight.data[:] = torch.tensor(TRANSLATION_FILTER)[:, None, None]
    nn.init.zeros_(bank.get_parameter("bias"))
    return bank


def _init_as_distance(banks: nn.ModuleList) -> None:
    """Initialise the filters so that the sum of their ReLUs approximates TransE's distance.

    With x = h + r - t, a pair of filters gives ReLU(x - c) + ReLU(-x - c), which grows with |x|.
    The threshold c rises from pair to pair. A tall filter gets these weights in its top row only,
    so every mix of heights with as many filters in all starts about alike.
    """
    counts = [len(bank.get_parameter("bias")) for bank in banks]
    total = sum(counts)
    for bank, filter_numbers in zip(banks, torch.arange(total).split(counts), strict=True):
        signs = 1 - 2 * (filter_numbers % 2)
        pair_numbers = filter_numbers // 2
        weight = bank.get_parameter("weight").data
        weight *= 0.1
        weight[:, :, 0, 0] += signs[:, None] * torch.tensor(TRANSLATION_FILTER)
        bank.get_parameter("bias").data.copy_(-0.4 * pair_numbers.double() / total)


class FilterModel(TripleModel):
    """The first layer of the whole family: filters over [h, r, t], then ReLU."""

    options_type: ClassVar[type[Options]] = ConvKBOptions
    starts_warm = True

    def __init__(self, graph: Graph, options: ConvKBOptions) -> None:
        super().__init__(graph, options, options.inverse_relations)
        self.options = options
        #: The height and the number of filters of each bank.
        self.shapes = [(height, count) for height, count in enumerate(options.filters, 1) if count]
        self.banks = nn.ModuleList(
            _filter_bank(height, count, options.filter_init) for height, count in self.shapes
        )
        if options.filter_init == "distance":
            _init_as_distance(self.banks)

    def features(self, matrix: Tensor) -> list[Tensor]:
        """Return each bank's feature maps (1, filters, rows, N) for the image (1, 3, k, N)."""
        return [bank(matrix).relu_() for bank in self.banks]

    def image(self, *vectors: Tensor) -> Tensor:
        """Return the image (1, 3, k, N) of heads, relations and tails of one shape (..., k)."""
        columns = [vector.flatten(0, -2).T for vector in vectors]
        matrix = torch.stack(columns, -1) * self.options.input_scale  # (k, N, 3)
        return in_safe_layout(matrix[None].permute(0, 3, 1, 2))

    def floats_per_triple(self) -> int:
        return self.options.dim * max(3, *self.options.filters)

    def ranking_cost(self) -> float:
        layers = sum(isinstance(part, nn.Conv2d) for part in self.modules())
        return max(1, layers * self.floats_per_triple() / 16)


class Convolutional(FilterModel):
    """The plain formula of ConvKB and Miao's two models: f is a weighted sum of the features."""

    def __init__(self, graph: Graph, options: ConvKBOptions) -> None:
        super().__init__(graph, options)
        self.sizes = self.feature_counts()
        self.output = nn.Linear(sum(self.sizes), 1)
        if options.filter_init == "distance":
            nn.init.constant_(self.output.weight, 200 / sum(self.sizes))

    def feature_counts(self) -> list[int]:
        """Return how many features each bank hands to the output layer."""
        return [count * (self.options.dim - height + 1) for height, count in self.shapes]

    def _output_weights(self) -> tuple[Tensor, ...]:
        """Return the output layer's weights for each bank's features."""
        return self.output.weight[0].split(self.sizes)

    def score(self, head: Tensor, relation: Tensor, tail: Tensor) -> Tensor:
        vectors = torch.broadcast_tensors(head, relation, tail)
        feature_maps = self.features(self.image(*vectors))
        f: Tensor = self.output.bias
        for maps, weights in zip(feature_maps, self._output_weights(), strict=True):
            rows = maps[0].permute(1, 2, 0)  # (rows, N, filters)
            f = f + (rows * weights.view(len(rows), 1, -1)).sum(0).sum(1)
        return -f.view(vectors[0].shape[:-1])

    def penalty(self, batch: Tensor) -> Tensor:
        return self.options.l2 / 2 * self.output.weight.square().sum()


class ConvKB(Convolutional):
    """1x3 filters over [h, r, t], ReLU, then one weight for each feature.

    Nguyen et al. 2018. As in their code, the output has a bias. With nothing between the filters
    and the sum, no feature map needs to be stored: the overrides here give the same scores sooner.
    """

    def score(self, head: Tensor, relation: Tensor, tail: Tensor) -> Tensor:
        if not (self.training and head.is_cpu and bank_sum_works()):
            return super().score(head, relation, tail)
        from kgc_core.kernels.filter_bank import bank_sum  # noqa: PLC0415

        triples = torch.cat(torch.broadcast_tensors(head, relation, tail), -1)
        f: Tensor = self.output.bias
        for bank, filters, weights in self._bank_parameters():
            f = f + bank_sum(triples.flatten(0, -2), filters, bank.bias, weights)
        return -f.view(triples.shape[:-1])

    def score_all(self, asked: QueryVectors, table: Tensor) -> Tensor:
        if not sums_work(self.device):
            return super().score_all(asked, table)
        given, relation, wants_head = asked
        scores = given.new_empty(len(given), len(table))
        blank = torch.zeros_like(given)
        sides = (
            (~wants_head, TAIL_COLUMN, (given, relation, blank)),
            (wants_head, HEAD_COLUMN, (blank, relation, given)),
        )
        for chosen, candidate_column, triple in sides:
            if chosen.any():
                image = self.image(*(vectors[chosen] for vectors in triple))
                scores[chosen] = self._split_features(image, candidate_column).sums(table)
        return scores.add_(self.output.bias).neg_()

    def _bank_parameters(self) -> Iterator[tuple[Any, Tensor, Tensor]]:
        """Yield each bank, its filters (F, 3, height), and its output weights (rows, F).

        The filters include `input_scale`, so they apply to the vectors as they are.
        """
        for bank, weights in zip(self.banks, self._output_weights(), strict=True):
            filters = bank.get_parameter("weight")[..., 0] * self.options.input_scale
            yield bank, filters, weights.view(-1, len(filters))

    def _split_features(self, image: Tensor, candidate_column: int) -> Features:
        """Return every feature as the query's term and the filter weights that meet a candidate.

        The image (1, 3, k, B) holds the queries, with zeros in the candidate's column.
        """
        by_bank = []
        for bank, filters, weights in self._bank_parameters():
            row_count, filter_count = weights.shape
            height = filters.shape[2]
            rows = torch.arange(row_count, device=self.device).repeat_interleave(filter_count)
            taps = F.pad(filters[:, candidate_column], (0, 3 - height)).repeat(row_count, 1)
            query_terms = bank(image)[0].transpose(0, 1).flatten(0, 1)
            by_bank.append(Features(rows, taps, query_terms, weights.flatten()))
        return Features(*(torch.cat(field) for field in zip(*by_bank, strict=True)))

    def ranking_cost(self) -> float:
        if not sums_work(self.device):
            return super().ranking_cost()
        return 1 + sum(self.sizes) / 1000

    def ranking_batch_size(self) -> int:
        """Return how many queries' terms fit in memory, and on a CPU their sums in the cache."""
        if not sums_work(self.device):
            return super().ranking_batch_size()
        in_memory = chunk_size(self.device, sum(self.sizes), at_least=32)
        most = 64 if self.device.type == "cpu" else 2048
        return min(most, in_memory, Model.ranking_batch_size(self))


class MFConvKB(ConvKB):
    """ConvKB with 1x3, 2x3 and 3x3 filters side by side.

    Miao et al. 2022, Equations 1 to 3. The weight vector has an entry for each filter and
    position, as the concatenation needs; the text says one for each filter.
    """


class ResidualBlock(nn.Module):
    """x + conv(ReLU(conv(ReLU(x)))), with kernels of 2. Zeros at both ends of x keep the length."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(channels, channels, (2, 1), padding=(1, 0))
        self.second = nn.Conv2d(channels, channels, (2, 1))
        for conv in (self.first, self.second):
            nn.init.normal_(conv.weight, std=0.5 / (2 * channels) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x.relu()).relu_()).add_(x)


class DPConvKB(Convolutional):
    """ConvKB's feature maps, then a pyramid of residual blocks that halves them to one row.

    Miao et al. 2022, Section 3.2. The paper leaves padding and depth open. Here each level has
    its own weights, and pooling keeps an odd last row, so that no dimension is dropped.
    """

    options_type = OneShapeOptions

    def __init__(self, graph: Graph, options: OneShapeOptions) -> None:
        super().__init__(graph, options)
        levels = 1 + (options.dim - 1).bit_length()
        self.blocks = nn.ModuleList(ResidualBlock(options.filters[0]) for _ in range(levels))

    def feature_counts(self) -> list[int]:
        return [self.options.filters[0]]

    def levels(self, matrix: Tensor) -> Iterator[Tensor]:
        """Yield ConvKB's feature maps, then each block's output, all (1, filters, rows, N)."""
        maps = self.banks[0](matrix).relu_()
        yield maps
        for depth, block in enumerate(self.blocks):
            if depth > 0:
                maps = F.max_pool2d(maps, (2, 1), ceil_mode=True)
            maps = block(maps)
            yield maps

    def features(self, matrix: Tensor) -> list[Tensor]:
        """Return the top of the pyramid (1, filters, 1, N), holding no lower level in memory."""
        return list(deque(self.levels(matrix), maxlen=1))
