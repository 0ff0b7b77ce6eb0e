"""One step of training: as torch has it, and the two ways to take the same step sooner."""

import gc
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from kgc_core import kernels
from kgc_core.errors import KgcError
from kgc_core.memory import free_memory
from kgc_core.models.base import Model
from kgc_core.training.devices import has_bfloat16
from kgc_core.training.losses import batch_loss
from kgc_core.training.settings import Training


def _groups(model: Model, layer_rate: float) -> list[dict[str, Any]]:
    """Parameters, each group with its `share` of the learning rate. The first has the tables."""
    if layer_rate == 1:
        return [{"params": list(model.parameters()), "share": 1}]
    tables = [part.weight for part in model.modules() if isinstance(part, nn.Embedding)]
    layers = [weight for weight in model.parameters() if all(weight is not t for t in tables)]
    return [{"params": tables, "share": 1}, {"params": layers, "share": layer_rate}]


def _optimizer(model: Model, settings: Training) -> torch.optim.Optimizer:
    groups, triples = _groups(model, settings.layer_rate), model.graph.triples
    if settings.optimizer == "adam":
        return torch.optim.Adam(groups, settings.lr, fused=True)
    if settings.optimizer == "adagrad":
        return torch.optim.Adagrad(groups, settings.lr, fused=triples.is_cpu or None)
    return torch.optim.SGD(groups, settings.lr, fused=triples.is_cuda)


class Step:
    """Nothing in it waits for the device, and its shapes follow from the batch's alone."""

    def __init__(self, model: Model, settings: Training) -> None:
        self.model, self.settings = model, settings
        self.optimizer = _optimizer(model, settings)
        self.bounded = model.in_unit_ball()
        short = settings.bfloat16 and has_bfloat16(model.device)
        cast = partial(torch.autocast, model.device.type, torch.bfloat16, cache_enabled=False)
        self.precision: Callable[[], AbstractContextManager[Any]] = cast if short else nullcontext

    def __call__(self, batch: Tensor, rate: float) -> Tensor:
        """Learn from edges (B, 3), and return their loss."""
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["share"]
        return self.learn(batch)

    def learn(self, batch: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        with self.precision():
            loss = batch_loss(self.model, batch, self.settings) + self.model.penalty(batch)
        loss.backward()
        self.optimizer.step()
        for table in self.bounded:
            table.weight.data /= table.weight.data.norm(dim=1, keepdim=True).clamp(min=1)
        return loss.detach()

    def settle(self) -> None:
        """Called at the end of an epoch."""


class RowwiseStep(Step):
    """On a CPU, with sampled negatives: a step costs the same however many entities there are."""

    def __init__(self, model: Model, settings: Training) -> None:
        super().__init__(model, settings)
        updates, tables = (
            import_module("kgc_core.training.rowwise").RowUpdates,
            model.entity_tables(),
        )
        self.tables = [updates(table, self.optimizer, table in self.bounded) for table in tables]
        self.bounded = [table for table in self.bounded if table not in tables]

    def learn(self, batch: Tensor) -> Tensor:
        with ExitStack() as stack:
            for table in self.tables:
                stack.enter_context(table.reading())
            loss = super().learn(batch)
        for table in self.tables:
            table.step()
        return loss

    def settle(self) -> None:
        for table in self.tables:
            table.settle()


class ReplayedStep(Step):
    """On a GPU, where launching a step's kernels takes longer than running them: a CUDA graph.

    The first few steps are ordinary ones, which make the optimiser's state. So is a short batch.
    A graph keeps a step's memory to itself, so a step that needs much of the GPU's is not recorded.
    """

    ORDINARY, AHEAD = 3, 32

    def __init__(self, model: Model, settings: Training) -> None:
        super().__init__(model, settings)
        self.device = model.device
        self.rates = [torch.zeros((), device=self.device) for _ in self.optimizer.param_groups]
        self.stream, self.earlier = torch.cuda.Stream(self.device), torch.cuda.Event()
        self.taken = 0
        self.recorded: tuple[torch.cuda.CUDAGraph, Tensor, Tensor] | None = None

    def __call__(self, batch: Tensor, rate: float) -> Tensor:
        for group, held in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = held.fill_(rate * group["share"])
        self.taken += 1
        with torch.cuda.device(self.device):
            if self.taken % self.AHEAD == 0:  # the GPU stays busy, and the clock stays honest
                self.earlier.synchronize()
                self.earlier.record()
            whole = len(batch) == self.settings.batch_size
            if whole and not self.recorded and self.taken > self.ORDINARY and self._has_room():
                self._record(batch.clone())
            if not (whole and self.recorded):
                return self._on_own_stream(batch)
            graph, given, loss = self.recorded
            given.copy_(batch)
            graph.replay()
            return loss

    def _has_room(self) -> bool:
        return 3 * torch.cuda.memory_reserved(self.device) < free_memory(self.device)

    def _on_own_stream(self, batch: Tensor) -> Tensor:
        self.stream.wait_stream(usual := torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            loss = self.learn(batch)
        usual.wait_stream(self.stream)
        return loss

    def _record(self, batch: Tensor) -> None:
        gc.collect()  # an older graph that is freed meanwhile would spoil this one
        graph, groups = torch.cuda.CUDAGraph(), self.optimizer.param_groups
        recording = torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local")
        self.optimizer.zero_grad()
        for group in groups:
            group["capturable"] = True  # only meanwhile, or Adam warns at every ordinary step
        try:
            with torch.cuda.stream(self.stream), recording:
                self.recorded = graph, batch, self.learn(batch)
        except RuntimeError as error:
            raise KgcError(
                f"A step could not be recorded as a CUDA graph ({str(error).splitlines()[0]}). "
                "With KGC_PLAIN=1 in the environment, it trains without one."
            ) from error
        finally:
            for group in groups:
                group["capturable"] = False


def step_for(model: Model, settings: Training) -> Step:
    triples, sampled = model.graph.triples, settings.negatives != "all" or settings.softmax_sample
    if kernels.wanted() and triples.is_cpu and sampled:
        return RowwiseStep(model, settings)
    if kernels.wanted() and triples.is_cuda and settings.optimizer != "adagrad":
        return ReplayedStep(model, settings)  # Adagrad counts its steps on the host
    return Step(model, settings)
