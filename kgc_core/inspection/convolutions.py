"""The intermediate values of a ConvKB model's forward pass on one triple."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import full_precision
from kgc_core.models.convkb import Convolutional, DPConvKB
from kgc_core.runs.trained import Trained

ACTIVITY_FACTS = 1000


@dataclass(frozen=True)
class FilterBank:
    """F filters of one height h, applied at P positions of a triple's matrix.

    `filters` is (F, h, 3) and `biases` (F,). `features` (P, F) are after the ReLU, and
    `score_weights` (P, F) is what one unit of each adds to the score.
    """

    shape: str
    filters: np.ndarray
    biases: np.ndarray
    features: np.ndarray
    score_weights: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        """Each feature's contribution (P, F) to the score."""
        return self.features * self.score_weights


@dataclass(frozen=True)
class ForwardPass:
    """One triple's input matrix (k, 3), the filter banks' outputs on it, and its score.

    The banks' `shares` and `bias` add up to `score`.
    """

    matrix: np.ndarray
    banks: list[FilterBank]
    bias: float
    score: float

    @property
    def shares(self) -> pd.Series:
        """The contribution of each bank, and of the bias, to the score."""
        parts = {f"{bank.shape} filters": bank.shares.sum() for bank in self.banks}
        return pd.Series(parts | {"bias": self.bias})


def _require_convkb(trained: Trained, pyramid: bool) -> Convolutional:
    """Return the run's model, which must be DP-ConvKB if `pyramid`, else ConvKB or MF-ConvKB."""
    model = trained.model
    if not isinstance(model, Convolutional) or isinstance(model, DPConvKB) != pyramid:
        wanted = "dp-convkb" if pyramid else "convkb or mf-convkb"
        raise KgcError(f"This is a {trained.recipe.model} run: choose a {wanted} one.")
    return model


def _embed(model: Convolutional, triples: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the head, relation and tail embeddings, each (B, k), of triples (B, 3)."""
    head, relation, tail = triples.T
    return model.entity(head), model.relation(relation), model.entity(tail)


def _to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


def _filter_bank(convolution: nn.Module, maps: Tensor, output_weights: Tensor) -> FilterBank:
    """Return a convolution's values, given its maps (1, F, P, 1) and output weights (P * F,)."""
    kernels = convolution.get_parameter("weight")  # (F, 3, h, 1)
    return FilterBank(
        shape=f"{kernels.shape[2]}x3",
        filters=_to_numpy(kernels[..., 0].mT),
        biases=_to_numpy(convolution.get_parameter("bias")),
        features=_to_numpy(maps[0, ..., 0].T),
        # The output layer gives the paper's score, which is lower for true facts.
        score_weights=-_to_numpy(output_weights.view(maps.shape[2], -1)),
    )


def forward_pass(trained: Trained, triple: list[int]) -> ForwardPass:
    """Return the forward pass of ConvKB or MF-ConvKB on (head, relation, tail), as a tail query."""
    model = _require_convkb(trained, pyramid=False)
    with full_precision():
        vectors = _embed(model, trained.tensor(triple)[None])
        image = model.image(*vectors)
        output_weights = model.output.weight[0].split(model.sizes)
        by_bank = zip(model.banks, model.features(image), output_weights, strict=True)
        banks = [_filter_bank(bank, maps, weights) for bank, maps, weights in by_bank]
        score = model.score(*vectors).item()
    return ForwardPass(_to_numpy(image[0, ..., 0].T), banks, -model.output.bias.item(), score)


def _activity_sample(graph: Graph) -> Tensor:
    """Return triples (2N, 3): a fixed sample of facts, and then the same with random tails."""
    generator = torch.Generator().manual_seed(0)
    rows = torch.randperm(len(graph.triples), generator=generator)[:ACTIVITY_FACTS]
    facts = graph.triples.cpu()[rows]
    corrupted = facts.clone()
    corrupted[:, 2] = torch.randint(graph.num_entities, (len(facts),), generator=generator)
    return torch.cat([facts, corrupted]).to(graph.triples.device)


def filter_activity(trained: Trained) -> pd.DataFrame:
    """Return for each `shape` and `filter` the fraction of positions at which it is `active`.

    It is `dead` if it is never active on a sample of training facts, nor on their corruptions.
    """
    model = _require_convkb(trained, pyramid=False)
    triples = _activity_sample(model.graph)
    batch_totals = []
    with full_precision():
        for batch in triples.split(256):
            features = model.features(model.image(*_embed(model, batch)))
            # A bank's maps are (1, F, P, B): average over positions, and sum over triples.
            by_bank = [(maps[0] > 0).float().mean(1).sum(1) for maps in features]
            batch_totals.append(torch.cat(by_bank))
    active = _to_numpy(torch.stack(batch_totals).sum(0)) / len(triples)
    names = [
        (f"{height}x3", number)
        for height, count in enumerate(model.options.filters, 1)
        for number in range(1, count + 1)
    ]
    return pd.DataFrame(names, columns=["shape", "filter"]).assign(active=active, dead=active == 0)


def pyramid(trained: Trained, triple: list[int]) -> tuple[list[np.ndarray], float]:
    """Return DP-ConvKB's levels (rows, filters), from feature maps to one row, and its score."""
    model = _require_convkb(trained, pyramid=True)
    assert isinstance(model, DPConvKB)
    with full_precision():
        vectors = _embed(model, trained.tensor(triple)[None])
        levels = [_to_numpy(level[0, ..., 0].T) for level in model.levels(model.image(*vectors))]
        return levels, model.score(*vectors).item()
