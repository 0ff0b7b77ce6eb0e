"""Small parts that several models share."""

from math import ceil, isqrt
from typing import Any

import torch
from torch import Tensor, nn

LEAKY_SLOPE = 0.2


class Dropout(nn.Dropout):
    """Dropout that is faster on a CPU: each 64 random bits decide four elements, not one."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return super().forward(input)
        count = input.numel()
        bits = torch.empty(ceil(count / 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[:count].view(input.shape)
        threshold = int(self.p * 2**16) - 2**15  # a share p of all int16 values lies below it
        kept = torch.ge(draws, threshold, out=input.new_empty(input.shape))
        return input * kept.div_(1 - self.p)


def in_safe_layout(image: Tensor) -> Tensor:
    """Return the image as it is on a CPU or CUDA, and with its channels first elsewhere.

    With the channels last, MPS fails or gives wrong gradients in batch norm, ReLU and padding.
    """
    return image if image.device.type in ("cpu", "cuda") else image.contiguous()


def short_side(length: int) -> int:
    """Return the largest divisor of `length` that is at most its square root.

    That is the short side of the most nearly square grid to which a vector can be reshaped.
    """
    return max(side for side in range(1, isqrt(length) + 1) if length % side == 0)


class _SumOfCubes(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, squares: Tensor) -> Tensor:
        moduli = squares.sqrt()
        context.save_for_backward(moduli)
        return (squares * moduli).sum()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (moduli,) = context.saved_tensors
        return moduli * (1.5 * gradient)


def n3_penalty(squares: Tensor) -> Tensor:
    """Return the sum of |x|^3, given each |x|^2, in a fraction of the time of pow(1.5)."""
    return _SumOfCubes.apply(squares)
