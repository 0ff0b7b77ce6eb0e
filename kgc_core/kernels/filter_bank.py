"""One bank of ConvKB's filters with its ReLU and output weights, forwards and backwards, on a CPU.

No feature map is stored: the backward pass computes it again, a tile of triples at a time.
N triples come as (N, 3k): head, relation and tail, end to end. F filters have t taps each, and tap
j of the filter at row d reads the triple's number at index `offsets[j] + d`.
"""

from math import ceil
from typing import Any

import numba
import torch
from numpy import ndarray
from torch import Tensor

from kgc_core.kernels.compiling import (
    ZERO,
    aligned_zeros,
    kernel,
    load_tile,
    prange,
    relu,
    tile_count,
)

TILE = 256
#: Tiles are dealt to this many partial gradients, whatever the number of threads.
LANES = 16


@numba.njit(inline="always")
def _convolve(
    x: ndarray, offsets: ndarray, taps: ndarray, bias: ndarray, d: int, f: int, z: ndarray
) -> None:
    """Write filter f's output at row d, before the ReLU, into z (TILE,), for a tile x."""
    for j in range(0, len(offsets), 3):
        a, b, c = taps[f, j], taps[f, j + 1], taps[f, j + 2]
        u, v, w = offsets[j] + d, offsets[j + 1] + d, offsets[j + 2] + d
        start = bias[f]
        for n in range(TILE):
            z[n] = (z[n] if j else start) + a * x[u, n] + b * x[v, n] + c * x[w, n]


@kernel(threaded=True)
def _forward(
    triples: ndarray, offsets: ndarray, taps: ndarray, bias: ndarray, weights: ndarray, out: ndarray
) -> None:
    """Write each triple's weighted sum of features into out (N,)."""
    for tile in prange(tile_count(len(triples), TILE)):
        x = aligned_zeros(triples.shape[1], TILE)
        z = aligned_zeros(1, TILE)[0]
        total = aligned_zeros(1, TILE)[0]
        count = load_tile(triples, tile * TILE, x)
        for d in range(len(weights)):
            for f in range(len(taps)):
                _convolve(x, offsets, taps, bias, d, f, z)
                weight = weights[d, f]
                for n in range(TILE):
                    total[n] += weight * relu(z[n])
        for n in range(count):
            out[tile * TILE + n] = total[n]


@kernel(threaded=True, any_order=True)
def _backward(
    triples: ndarray,
    offsets: ndarray,
    taps: ndarray,
    bias: ndarray,
    weights: ndarray,
    d_out: ndarray,
    d_triples: ndarray,
    d_taps: ndarray,
    d_bias: ndarray,
    d_weights: ndarray,
) -> None:
    """Write the gradients, given d_out (N, 1). The last three have a row for each lane."""
    for lane in prange(len(d_taps)):
        for first in range(lane * TILE, len(triples), len(d_taps) * TILE):
            x = aligned_zeros(triples.shape[1], TILE)
            d_x = aligned_zeros(triples.shape[1], TILE)
            z = aligned_zeros(1, TILE)[0]
            d_sum = aligned_zeros(1, TILE)
            count = load_tile(triples, first, x)
            load_tile(d_out, first, d_sum)
            for d in range(len(weights)):
                for f in range(len(taps)):
                    _convolve(x, offsets, taps, bias, d, f, z)
                    weight = weights[d, f]
                    d_weight = ZERO
                    d_active_sum = ZERO
                    for n in range(TILE):
                        d_active = d_sum[0, n] * (z[n] > ZERO)
                        d_weight += d_active * z[n]
                        d_active_sum += d_active
                        z[n] = d_active * weight  # from here on, the gradient of z
                    d_weights[lane, d, f] += d_weight
                    d_bias[lane, f] += d_active_sum * weight
                    for j in range(len(offsets)):
                        index = offsets[j] + d
                        tap = taps[f, j]
                        d_tap = ZERO
                        for n in range(TILE):
                            d_x[index, n] += z[n] * tap
                            d_tap += z[n] * x[index, n]
                        d_taps[lane, f, j] += d_tap
            part = d_triples[first : first + count]
            for index in range(len(d_x)):
                for n in range(count):
                    part[n, index] = d_x[index, n]


class _BankSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        context.save_for_backward(*inputs)
        out = torch.empty(len(inputs[0]))
        _forward(*inputs, out)
        return out

    @staticmethod
    def backward(context: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        inputs = context.saved_tensors
        triples, _offsets, *parameters = inputs
        lanes = min(LANES, ceil(len(triples) / TILE))
        d_triples = torch.empty_like(triples)
        by_lane = [torch.zeros(lanes, *parameter.shape) for parameter in parameters]
        _backward(*inputs, d_out.contiguous().view(-1, 1), d_triples, *by_lane)
        return d_triples, None, *(gradient.sum(0) for gradient in by_lane)


def bank_sum(triples: Tensor, filters: Tensor, bias: Tensor, weights: Tensor) -> Tensor:
    """Return the features' weighted sums (N,), for filters (F, 3, height) and weights (rows, F)."""
    dim = triples.shape[1] // 3
    height = filters.shape[2]
    offsets = torch.tensor([column * dim + row for column in range(3) for row in range(height)])
    return _BankSum.apply(triples, offsets, filters.flatten(1), bias, weights)
