"""Training steps replayed as a CUDA graph, once that has given the results of plain ones."""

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

#: The first steps are plain ones, which make the optimiser's state and the graph's indexes.
WARM_UP_STEPS = 3
#: So many replays are compared with plain steps, on other batches than the captured one.
CHECKED_STEPS = 2
#: How far the two may differ, as a share of the loss or of the update. Sums on a GPU come in any
#: order, and Adam magnifies the rounding of a gradient that is nearly zero.
LOSS_TOLERANCE, UPDATE_TOLERANCE = 1e-3, 0.05
#: The host queues at most about twice this many steps ahead of the GPU.
STEPS_AHEAD = 32

#: GPUs that this process can no longer use. Before torch 2.13, a failed capture can leave the
#: generator or the allocator in a state that only a new process is free of.
BROKEN_DEVICES: set[torch.device] = set()


class CapturedStep(NamedTuple):
    """A CUDA graph of one step, with its static input `batch` (B, 3) and its output `loss`."""

    graph: torch.cuda.CUDAGraph
    batch: Tensor
    loss: Tensor

    def replay(self, batch: Tensor) -> Tensor:
        """Take the step on this batch, and return the loss, which the next replay overwrites."""
        self.batch.copy_(batch)
        self.graph.replay()
        return self.loss


@contextmanager
def _forbidding_sync() -> Iterator[None]:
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

    A capture is tried once. If it has no room, fails, or disagrees with plain steps, training
    goes on with those, and `log` is told why. A batch shorter than the first is always plain.
    """

    def __init__(self, model: NeuralModel, settings: Training, log: Callable[[str], None]) -> None:
        super().__init__(model, settings)
        self.device = model.device
        self.log = log
        # A graph reads each group's learning rate from a tensor.
        self.rates = [torch.zeros((), device=self.device) for _ in self.optimizer.param_groups]
        self.stream = torch.cuda.Stream(self.device)
        self.earlier_steps = torch.cuda.Event()
        self.steps = 0
        self.full_steps = 0  # those with a batch as long as the first
        self.full_size = 0
        self.captured: CapturedStep | None = None
        torch.cuda.empty_cache()  # what a warm start or a ranking left is no part of a step's needs
        torch.cuda.reset_peak_memory_stats(self.device)

    def __call__(self, batch: Tensor, rate: float) -> Tensor:
        for group, rate_tensor in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate_tensor.fill_(rate * group["share"])
        if not self.full_size:
            self.full_size = len(batch)
        with torch.cuda.device(self.device):
            self._limit_queue()
            if len(batch) != self.full_size:
                return self._plain_step(batch)
            return self._full_batch_step(batch)

    def _limit_queue(self) -> None:
        """Wait now and then for earlier steps, so that progress and the time budget stay true."""
        self.steps += 1
        if self.steps % STEPS_AHEAD == 0:
            self.earlier_steps.synchronize()
            self.earlier_steps.record()

    def _full_batch_step(self, batch: Tensor) -> Tensor:
        """Take a step of the current stage: warm-up, capture, checked replay, or replay."""
        self.full_steps += 1
        if self.full_steps == WARM_UP_STEPS + 1:
            self._try_capture(batch)
            return self._plain_step(batch)
        if self.captured is None:
            return self._plain_step(batch)
        if self.full_steps <= WARM_UP_STEPS + 1 + CHECKED_STEPS:
            return self._checked_step(self.captured, batch)
        return self.captured.replay(batch)

    def _plain_step(self, batch: Tensor) -> Tensor:
        """Take a plain step on the capture's stream, as torch asks of the steps before one."""
        current = torch.cuda.current_stream()
        self.stream.wait_stream(current)
        with torch.cuda.stream(self.stream):
            loss = self.learn(batch)
        current.wait_stream(self.stream)
        return loss

    def _fall_back(self, reason: str) -> None:
        self.captured = None
        self.log(f"Training takes plain steps, without a CUDA graph: {reason}.")

    def _try_capture(self, batch: Tensor) -> None:
        if 3 * torch.cuda.max_memory_allocated(self.device) > free_memory(self.device):
            self._fall_back("a graph would keep too much of the GPU's memory to itself")
            return
        try:
            self.captured = self._capture(batch.clone())
        except Exception as error:
            self._fall_back(f"the capture failed ({first_cause(error)})")
            self._require_working_device()

    def _capture(self, batch: Tensor) -> CapturedStep:
        """Record a step. Nothing is executed, so weights and moments stay as they are."""
        gc.collect()  # an older graph that is freed meanwhile would spoil this one
        graph = torch.cuda.CUDAGraph()
        groups = self.optimizer.param_groups
        capturing = torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local")
        self.optimizer.zero_grad()
        for group in groups:
            group["capturable"] = True  # only meanwhile, or Adam warns at every plain step
        try:
            # The outer context restores the stream, which `capturing` does not after a failure.
            with torch.cuda.stream(self.stream), capturing, _forbidding_sync():
                loss = self.learn(batch)
        finally:
            for group in groups:
                group["capturable"] = False
        return CapturedStep(graph, batch, loss)

    def _require_working_device(self) -> None:
        """Raise, and note the device as broken, if a failure has left it unusable."""
        try:
            with forked_generators(self.device):
                torch.rand(1, device=self.device).item()
            torch.cuda.empty_cache()
        except RuntimeError:
            BROKEN_DEVICES.add(self.device)
            raise

    def _checked_step(self, captured: CapturedStep, batch: Tensor) -> Tensor:
        """Replay a step, undo it, and take it the plain way, whose result is kept."""
        moments = [value for state in self.optimizer.state.values() for value in state.values()]
        state = [*self.model.state_dict().values(), *filter(torch.is_tensor, moments)]
        saved = [tensor.clone() for tensor in state]
        before = self._flat_weights()
        try:
            with forked_generators(self.device):  # so that both steps draw the same negatives
                replayed_loss = captured.replay(batch).item()
            replayed = self._flat_weights()
        except RuntimeError as error:
            self._fall_back(f"a replay failed ({first_cause(error)})")
            self._require_working_device()
        for tensor, old in zip(state, saved, strict=True):
            tensor.copy_(old)

        loss = self._plain_step(batch)
        if self.captured is None:
            return loss
        plain = self._flat_weights()
        same_loss = abs(replayed_loss - loss.item()) <= LOSS_TOLERANCE * abs(loss.item())
        same_update = (replayed - plain).norm() <= UPDATE_TOLERANCE * (plain - before).norm()
        if not (same_loss and same_update):
            self._fall_back("a replayed step gave other results than a plain one")
        elif self.full_steps == WARM_UP_STEPS + 1 + CHECKED_STEPS:
            self.log("Training replays its steps as a CUDA graph, which agreed with plain steps.")
        return loss

    def _flat_weights(self) -> Tensor:
        """Return a copy of all the model's weights, as one vector."""
        return torch.cat([weight.detach().flatten() for weight in self.model.parameters()])
