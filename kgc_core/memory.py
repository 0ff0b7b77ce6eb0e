"""How much to compute at a time: what suits the device, unless less memory than that is free."""

import psutil
import torch

# Floats in a chunk's largest tensor. A CPU is fastest in its cache, and a GPU when it is kept busy.
_PREFERRED_FLOATS = {"cpu": 7 * 2**20, "mps": 2**25, "cuda": 2**28}
# A chunk has a few such tensors, and other programs need room too.
_SHARE_OF_FREE_MEMORY = 1 / 8


def free_memory(device: torch.device) -> int:
    """Return the bytes that this process could still use, torch's idle cached blocks included."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return psutil.virtual_memory().available


def total_memory(device: torch.device) -> int:
    """Return the device's bytes in all. What is free now may differ when a queued run starts."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return psutil.virtual_memory().total


def chunk_size(device: torch.device, floats_each: int, at_least: int = 1) -> int:
    """Return how many items to compute at a time, if each takes `floats_each` floats.

    It is below `at_least` only when memory is short, and never below 1.
    """
    preferred_floats = _PREFERRED_FLOATS.get(device.type, _PREFERRED_FLOATS["cpu"])
    preferred = max(at_least, preferred_floats // floats_each)
    affordable = int(_SHARE_OF_FREE_MEMORY * free_memory(device)) // (4 * floats_each)
    return max(1, min(preferred, affordable))
