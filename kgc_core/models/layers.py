"""Small parts that several models share."""

from math import isqrt
from typing import Any

import torch
from torch import Tensor, nn

LEAKY_SLOPE = 0.2


class Dropout(nn.Dropout):
    """On a CPU torch draws each decision by itself, slowly. Here a draw of 64 bits makes four."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: input.numel()].view(input.shape)
        kept = torch.ge(draws, int(self.p * 2**16) - 2**15, out=input.new_empty(input.shape))
        return input * kept.div_(1 - self.p)


def in_safe_layout(image: Tensor) -> Tensor:
    """Return the image as it is on a CPU or CUDA, and with its channels first elsewhere.

    With the channels last, MPS fails or gives wrong gradients in batch norm, ReLU and padding.
    """
    return image if image.device.type in ("cpu", "cuda") else image.contiguous()


def grid_width(length: int) -> int:
    """Of the squarest grid that a vector fills."""
    return max(side for side in range(1, isqrt(length) + 1) if length % side == 0)


class _Cubes(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, squares: Tensor) -> Tensor:
        context.save_for_backward(moduli := squares.sqrt())
        return (squares * moduli).sum()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return context.saved_tensors[0] * (1.5 * gradient)


def cubes(squares: Tensor) -> Tensor:
    """N3, the sum of |x|^3, given each |x|^2. It takes a fraction of the time of pow(1.5)."""
    return _Cubes.apply(squares)
