"""One bank of ConvKB's filters with its ReLU and output weights, forwards and backwards, on a CPU.

No feature map is stored: the backward pass computes it again, a tile of triples at a time.
N triples come as (N, 3k): head, relation and tail, end to end. F filters have t taps each, and tap
j of the filter at row d reads place `reads[j] + d`.
"""

from typing import Any

import numba
import torch
from numpy import ndarray
from torch import Tensor

from kgc_core.kernels.compiling import ZERO, kernel, lay_out, prange, relu, scratch

TILE = 256
#: Tiles are dealt to this many partial gradients, whatever the number of threads.
LANES = 16


@numba.njit(inline="always")
def _convolve(
    x: ndarray, reads: ndarray, taps: ndarray, bias: ndarray, d: int, f: int, z: ndarray
) -> None:
    for j in range(0, len(reads), 3):
        a, b, c = taps[f, j], taps[f, j + 1], taps[f, j + 2]
        u, v, w, start = reads[j] + d, reads[j + 1] + d, reads[j + 2] + d, bias[f]
        for n in range(TILE):
            z[n] = (z[n] if j else start) + a * x[u, n] + b * x[v, n] + c * x[w, n]


@kernel(threaded=True)
def _forward(
    triples: ndarray, reads: ndarray, taps: ndarray, bias: ndarray, weights: ndarray, out: ndarray
) -> None:
    for tile in prange(-(-len(triples) // TILE)):
        x, z, total = scratch(triples.shape[1], TILE), scratch(1, TILE)[0], scratch(1, TILE)[0]
        count = lay_out(triples, tile * TILE, x)
        for d in range(len(weights)):
            for f in range(len(taps)):
                _convolve(x, reads, taps, bias, d, f, z)
                weight = weights[d, f]
                for n in range(TILE):
                    total[n] += weight * relu(z[n])
        for n in range(count):
            out[tile * TILE + n] = total[n]


@kernel(threaded=True, any_order=True)
def _backward(
    triples: ndarray,
    reads: ndarray,
    taps: ndarray,
    bias: ndarray,
    weights: ndarray,
    d_out: ndarray,
    d_triples: ndarray,
    d_taps: ndarray,
    d_bias: ndarray,
    d_weights: ndarray,
) -> None:
    """The last three gradients have a row for each lane."""
    for lane in prange(len(d_taps)):
        for first in range(lane * TILE, len(triples), len(d_taps) * TILE):
            x, d_x = scratch(triples.shape[1], TILE), scratch(triples.shape[1], TILE)
            z, d_sum = scratch(1, TILE)[0], scratch(1, TILE)
            count = lay_out(triples, first, x)
            lay_out(d_out, first, d_sum)
            for d in range(len(weights)):
                for f in range(len(taps)):
                    _convolve(x, reads, taps, bias, d, f, z)
                    weight, for_weight, for_bias = weights[d, f], ZERO, ZERO
                    for n in range(TILE):
                        passed = d_sum[0, n] * (z[n] > ZERO)
                        for_weight += passed * z[n]
                        for_bias += passed
                        z[n] = passed * weight  # from here on, the gradient of z
                    d_weights[lane, d, f] += for_weight
                    d_bias[lane, f] += for_bias * weight
                    for j in range(len(reads)):
                        place, tap, for_tap = reads[j] + d, taps[f, j], ZERO
                        for n in range(TILE):
                            d_x[place, n] += z[n] * tap
                            for_tap += z[n] * x[place, n]
                        d_taps[lane, f, j] += for_tap
            part = d_triples[first : first + count]
            for place in range(len(d_x)):
                for n in range(count):
                    part[n, place] = d_x[place, n]


class _BankSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Tensor) -> Tensor:
        context.save_for_backward(*inputs)
        _forward(*inputs, out := torch.empty(len(inputs[0])))
        return out

    @staticmethod
    def backward(context: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        triples, _, *parameters = inputs = context.saved_tensors
        lanes = min(LANES, -(-len(triples) // TILE))
        d_triples = torch.empty_like(triples)
        partial = [torch.zeros(lanes, *parameter.shape) for parameter in parameters]
        _backward(*inputs, d_out.contiguous().view(-1, 1), d_triples, *partial)
        return d_triples, None, *(part.sum(0) for part in partial)


def bank_sum(triples: Tensor, filters: Tensor, bias: Tensor, weights: Tensor) -> Tensor:
    """(N,): the weighted sum of features, for filters (F, 3, height) and weights (rows, F)."""
    dim, height = triples.shape[1] // 3, filters.shape[2]
    reads = torch.tensor([part * dim + row for part in range(3) for row in range(height)])
    return _BankSum.apply(triples, reads, filters.flatten(1), bias, weights)
