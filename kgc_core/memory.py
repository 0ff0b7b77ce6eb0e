"""How much to compute at a time: what suits the device, unless less memory than that is free."""

import psutil
import torch

# Floats in a chunk's largest tensor. A CPU is fastest in its cache, and a GPU when it is kept busy.
_SUITS = {"cpu": 7 * 2**20, "mps": 2**25, "cuda": 2**28}
# A chunk has a few such tensors, and other programs need room too.
_SHARE = 1 / 8


def free_memory(device: torch.device) -> int:
    """Return the bytes that this process could still use, torch's idle cached blocks included."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return psutil.virtual_memory().available


def total_memory(device: torch.device) -> int:
    """Not what is free now, which says little about the moment when a queued run starts."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return psutil.virtual_memory().total


def chunk_size(device: torch.device, floats_each: int, at_least: int = 1) -> int:
    """The size of a chunk. Even `at_least` gives way when memory is short."""
    wish = max(at_least, _SUITS.get(device.type, _SUITS["cpu"]) // floats_each)
    return max(1, min(wish, int(_SHARE * free_memory(device)) // (4 * floats_each)))
