"""Training steps replayed as a CUDA graph, once that has given the results of ordinary ones."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from kgc_core.errors import first_cause
from kgc_core.memory import free_memory
from kgc_core.models.neural import NeuralModel
from kgc_core.training.devices import forked_generators
from kgc_core.training.settings import Training
from kgc_core.training.steps import Step

#: The first steps are ordinary ones, which make the optimiser's state and the graph's indexes.
WARM_UP_STEPS = 3
#: So many replays are compared with ordinary steps, on other batches than the captured one.
CHECKED_STEPS = 2
#: How far the two may differ, as a share of the loss or of the update. Sums on a GPU come in any
#: order, and Adam magnifies the rounding of a gradient that is nearly zero.
LOSS_TOLERANCE, UPDATE_TOLERANCE = 1e-3, 0.05
#: The host queues at most about twice this many steps ahead of the GPU.
STEPS_AHEAD = 32

#: GPUs that this process can no longer use. Before torch 2.13, a failed capture can leave the
#: generator or the allocator in a state that only a new process is free of.
BROKEN_DEVICES: set[torch.device] = set()


class Captured(NamedTuple):
    """A replay of `graph` learns from what `batch` (B, 3) then holds, and overwrites `loss`."""

    graph: torch.cuda.CUDAGraph
    batch: Tensor
    loss: Tensor

    def replay(self, batch: Tensor) -> Tensor:
        self.batch.copy_(batch)
        self.graph.replay()
        return self.loss


@contextmanager
def _refusing_waits() -> Iterator[None]:
    """Raise where the host would wait for the GPU, before that can invalidate a capture."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode does not see every wait
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


class ReplayedStep(Step):
    """A step for a GPU, where launching the kernels takes longer than running them.

    A capture is tried once. If it has no room, fails, or disagrees with ordinary steps, training
    goes on with those, and `log` is told why. A batch shorter than the first is always ordinary.
    """

    def __init__(self, model: NeuralModel, settings: Training, log: Callable[[str], None]) -> None:
        super().__init__(model, settings)
        self.device, self.log = model.device, log
        self.rates = [torch.zeros((), device=self.device) for _ in self.optimizer.param_groups]
        self.stream, self.earlier = torch.cuda.Stream(self.device), torch.cuda.Event()
        self.steps = self.full_steps = self.full_size = 0
        self.captured: Captured | None = None
        torch.cuda.empty_cache()  # what a warm start or a ranking left is no part of a step's needs
        torch.cuda.reset_peak_memory_stats(self.device)

    def __call__(self, batch: Tensor, rate: float) -> Tensor:
        for group, held in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = held.fill_(rate * group["share"])
        self.full_size = self.full_size or len(batch)
        with torch.cuda.device(self.device):
            self._keep_pace()
            if len(batch) != self.full_size:
                return self._ordinary(batch)
            return self._full(batch)

    def _keep_pace(self) -> None:
        """Keep the GPU busy, but not so far behind that progress and the time budget are wrong."""
        self.steps += 1
        if self.steps % STEPS_AHEAD == 0:
            self.earlier.synchronize()
            self.earlier.record()

    def _full(self, batch: Tensor) -> Tensor:
        self.full_steps += 1
        if self.full_steps == WARM_UP_STEPS + 1:
            self._try_capture(batch)
            return self._ordinary(batch)
        if self.captured is None:
            return self._ordinary(batch)
        if self.full_steps <= WARM_UP_STEPS + 1 + CHECKED_STEPS:
            return self._checked(self.captured, batch)
        return self.captured.replay(batch)

    def _ordinary(self, batch: Tensor) -> Tensor:
        """Take a plain step on the capture's stream, as torch asks of the steps before one."""
        usual = torch.cuda.current_stream()
        self.stream.wait_stream(usual)
        with torch.cuda.stream(self.stream):
            loss = self.learn(batch)
        usual.wait_stream(self.stream)
        return loss

    def _give_up(self, reason: str) -> None:
        self.captured = None
        self.log(f"Training takes plain steps, without a CUDA graph: {reason}.")

    def _try_capture(self, batch: Tensor) -> None:
        if 3 * torch.cuda.max_memory_allocated(self.device) > free_memory(self.device):
            self._give_up("a graph would keep too much of the GPU's memory to itself")
            return
        try:
            self.captured = self._capture(batch.clone())
        except Exception as error:
            self._give_up(f"the capture failed ({first_cause(error)})")
            self._require_working_device()

    def _capture(self, batch: Tensor) -> Captured:
        """Record a step. Nothing is executed, so weights and moments stay as they are."""
        gc.collect()  # an older graph that is freed meanwhile would spoil this one
        graph, groups = torch.cuda.CUDAGraph(), self.optimizer.param_groups
        capturing = torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local")
        self.optimizer.zero_grad()
        for group in groups:
            group["capturable"] = True  # only meanwhile, or Adam warns at every ordinary step
        try:
            # The outer context restores the stream, which `capturing` does not after a failure.
            with torch.cuda.stream(self.stream), capturing, _refusing_waits():
                loss = self.learn(batch)
        finally:
            for group in groups:
                group["capturable"] = False
        return Captured(graph, batch, loss)

    def _require_working_device(self) -> None:
        try:
            with forked_generators(self.device):
                torch.rand(1, device=self.device).item()
            torch.cuda.empty_cache()
        except RuntimeError:
            BROKEN_DEVICES.add(self.device)
            raise

    def _checked(self, captured: Captured, batch: Tensor) -> Tensor:
        """Replay a step, undo it, and take it the ordinary way, whose result is kept."""
        moments = [value for state in self.optimizer.state.values() for value in state.values()]
        state = [*self.model.state_dict().values(), *filter(torch.is_tensor, moments)]
        saved, before = [tensor.clone() for tensor in state], self._weights()
        try:
            with forked_generators(self.device):  # so that both steps draw the same negatives
                replayed_loss = captured.replay(batch).item()
            replayed = self._weights()
        except RuntimeError as error:
            self._give_up(f"a replay failed ({first_cause(error)})")
            self._require_working_device()
        for tensor, old in zip(state, saved, strict=True):
            tensor.copy_(old)

        loss = self._ordinary(batch)
        if self.captured is None:
            return loss
        plain = self._weights()
        same_loss = abs(replayed_loss - loss.item()) <= LOSS_TOLERANCE * abs(loss.item())
        same_update = (replayed - plain).norm() <= UPDATE_TOLERANCE * (plain - before).norm()
        if not (same_loss and same_update):
            self._give_up("a replayed step gave other results than a plain one")
        elif self.full_steps == WARM_UP_STEPS + 1 + CHECKED_STEPS:
            self.log("Training replays its steps as a CUDA graph, which agreed with plain steps.")
        return loss

    def _weights(self) -> Tensor:
        """Return a copy of all the model's weights, end to end."""
        return torch.cat([weight.detach().flatten() for weight in self.model.parameters()])
