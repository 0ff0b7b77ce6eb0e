"""CUDA graphs imitated on a CPU: a capture notes torch's operations, and a replay repeats them.

As on a GPU, a capture changes no tensor, and a replay runs no Python of the model's: it reads and
writes the same memory as the captured step did, with fresh random numbers.
"""

from contextlib import contextmanager, nullcontext
from unittest.mock import Mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def _tensors(nested):
    return [leaf for leaf in tree_leaves(nested) if isinstance(leaf, torch.Tensor)]


class Graph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations, self.inputs, self.replays = [], [], 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if torch.Tag.data_dependent_output in operation.tags:
            raise RuntimeError("called a synchronizing CUDA operation")
        # Aliases, so that a later change of a tensor's shape does not reach what is kept.
        given = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}))
        self.inputs += [(t.untyped_storage(), t.untyped_storage().clone()) for t in _tensors(given)]
        result = operation(*args, **kwargs or {})
        shapes_only = operation.is_view or torch.Tag.inplace_view in operation.tags
        if operation.namespace == "aten" and not shapes_only:
            self.operations.append((operation, *given, [t.detach() for t in _tensors(result)]))
        return result

    def replay(self):
        self.replays += 1
        for operation, args, kwargs, outputs in self.operations:
            for output, new in zip(outputs, _tensors(operation(*args, **kwargs)), strict=True):
                output.copy_(new.clone())


@contextmanager
def capturing(graph, **_):
    try:
        with torch.random.fork_rng([]), graph:
            yield
    except RuntimeError:
        raise RuntimeError("operation failed due to a previous error during capture")  # noqa: B904
    finally:
        for storage, before in reversed(graph.inputs):
            storage.copy_(before)


def install(monkeypatch):
    """Let `ReplayedStep` work on the CPU. The compiled loops would be hidden from a capture."""
    monkeypatch.setenv("KGC_PLAIN", "1")
    idle = ["Stream", "Event", "current_stream", "empty_cache", "reset_peak_memory_stats"]
    for name in [*idle, "get_sync_debug_mode", "set_sync_debug_mode"]:
        monkeypatch.setattr(torch.cuda, name, Mock())
    for name in ("device", "stream"):
        monkeypatch.setattr(torch.cuda, name, nullcontext)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda device: 1000)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", Graph)
    monkeypatch.setattr(torch.cuda, "graph", capturing)
