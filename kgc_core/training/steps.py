"""The plain training step: loss, backward pass and a step of torch's optimiser."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from kgc_core.evaluation.ranking import without_autocast
from kgc_core.models.neural import NeuralModel
from kgc_core.training.devices import has_bfloat16
from kgc_core.training.losses import batch_loss
from kgc_core.training.settings import Training


def _parameter_groups(model: NeuralModel, layer_rate: float) -> list[dict[str, Any]]:
    """Return the parameter groups, embedding tables first, each with its `share` of the rate."""
    if layer_rate == 1:
        return [{"params": list(model.parameters()), "share": 1}]
    tables = [module.weight for module in model.modules() if isinstance(module, nn.Embedding)]
    table_ids = {id(table) for table in tables}
    layers = [weight for weight in model.parameters() if id(weight) not in table_ids]
    return [{"params": tables, "share": 1}, {"params": layers, "share": layer_rate}]


def _optimizer(model: NeuralModel, settings: Training) -> torch.optim.Optimizer:
    """Return the chosen optimiser, fused where the device allows and that is faster."""
    groups = _parameter_groups(model, settings.layer_rate)
    triples = model.graph.triples
    if settings.optimizer == "adam":
        return torch.optim.Adam(groups, settings.lr, fused=True)
    if settings.optimizer == "adagrad":
        return torch.optim.Adagrad(groups, settings.lr, fused=True if triples.is_cpu else None)
    return torch.optim.SGD(groups, settings.lr, fused=triples.is_cuda)


class Step:
    """Trains a model on one batch at each call.

    Nothing in it waits for the device, and its shapes follow from the batch's alone.
    """

    def __init__(self, model: NeuralModel, settings: Training) -> None:
        self.model = model
        self.settings = settings
        self.optimizer = _optimizer(model, settings)
        self.bounded_tables = model.in_unit_ball()
        self.bfloat16 = settings.bfloat16 and has_bfloat16(model.device)

    def __call__(self, batch: Tensor, rate: float) -> Tensor:
        """Learn from edges (B, 3), and return their loss."""
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["share"]
        return self.learn(batch)

    def learn(self, batch: Tensor) -> Tensor:
        """Take a step at the learning rate that the optimiser has now, and return the loss."""
        loss = self.backward(batch)
        self.update()
        return loss

    def backward(self, batch: Tensor) -> Tensor:
        """Set the gradients, and return the loss."""
        self.optimizer.zero_grad()
        with without_autocast():
            with self._precision():
                loss = batch_loss(self.model, batch, self.settings) + self.model.penalty(batch)
            loss.backward()
        return loss.detach()

    def _precision(self) -> AbstractContextManager[Any]:
        if not self.bfloat16:
            return nullcontext()
        return torch.autocast(self.model.device.type, torch.bfloat16, cache_enabled=False)

    def update(self) -> None:
        """Step the optimiser, then scale bounded tables' rows back into the unit ball."""
        self.optimizer.step()
        for table in self.bounded_tables:
            table.weight.data /= table.weight.data.norm(dim=1, keepdim=True).clamp(min=1)

    def apply_deferred_updates(self) -> None:
        """Apply any deferred updates, so that the weights can be read. This class defers none."""
