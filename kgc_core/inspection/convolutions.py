"""One triple's way through a ConvKB model, number by number."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import full_precision
from kgc_core.models.convkb import Convolutional, DPConvKB
from kgc_core.runs.trained import Trained

ACTIVITY_FACTS = 1000


@dataclass(frozen=True)
class Bank:
    """F filters of one height h, at their P positions on a matrix.

    `filters` is (F, h, 3) and `biases` (F,). `features` (P, F) are after the ReLU, and `worth`
    (P, F) is what one unit of each adds to the score.
    """

    shape: str
    filters: np.ndarray
    biases: np.ndarray
    features: np.ndarray
    worth: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        """(P, F): each feature's part of the score."""
        return self.features * self.worth


@dataclass(frozen=True)
class Inside:
    """The matrix (k, 3) as the filters get it. The banks' shares and `bias` add up to `score`."""

    matrix: np.ndarray
    banks: list[Bank]
    bias: float
    score: float

    @property
    def shares(self) -> pd.Series:
        parts = {f"{bank.shape} filters": bank.shares.sum() for bank in self.banks}
        return pd.Series(parts | {"bias": self.bias})


def _convkb(trained: Trained, pyramid: bool) -> Convolutional:
    model = trained.model
    if not isinstance(model, Convolutional) or isinstance(model, DPConvKB) != pyramid:
        wanted = "dp-convkb" if pyramid else "convkb or mf-convkb"
        raise KgcError(f"This is a {trained.recipe.model} run: choose a {wanted} one.")
    return model


def _vectors(model: Convolutional, triples: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    head, relation, tail = triples.T
    return model.entity(head), model.relation(relation), model.entity(tail)


def _numbers(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


def inside(trained: Trained, triple: list[int]) -> Inside:
    """ConvKB or MF-ConvKB on (head, relation, tail), as it scores that tail."""
    model = _convkb(trained, pyramid=False)
    with full_precision():
        vectors = _vectors(model, trained.tensor(triple)[None])
        image = model.image(*vectors)
        weights = model.output.weight[0].split(model.sizes)
        banks = [
            Bank(
                shape=f"{bank.get_parameter('weight').shape[2]}x3",
                filters=_numbers(bank.get_parameter("weight")[..., 0].mT),
                biases=_numbers(bank.get_parameter("bias")),
                features=_numbers(maps[0, ..., 0].T),
                worth=-_numbers(weight.view(maps.shape[2], -1)),
            )
            for bank, maps, weight in zip(model.banks, model.features(image), weights, strict=True)
        ]
        score = model.score(*vectors).item()
    return Inside(_numbers(image[0, ..., 0].T), banks, -model.output.bias.item(), score)


def filter_activity(trained: Trained) -> pd.DataFrame:
    """For each `shape` and `filter`, the share of places at which it is `active`, and whether it
    is `dead`: never active on a sample of training facts, nor on those with random tails.
    """
    model = _convkb(trained, pyramid=False)
    graph, generator = model.graph, torch.Generator().manual_seed(0)
    chosen = torch.randperm(len(graph.triples), generator=generator)[:ACTIVITY_FACTS]
    facts = graph.triples.cpu()[chosen]
    wrong = facts.clone()
    wrong[:, 2] = torch.randint(graph.num_entities, (len(facts),), generator=generator)
    triples = torch.cat([facts, wrong]).to(graph.triples.device)
    with full_precision():
        counts = [
            torch.cat([(maps[0] > 0).float().mean(1).sum(1) for maps in features])
            for chunk in triples.split(256)
            for features in [model.features(model.image(*_vectors(model, chunk)))]
        ]
    active = _numbers(torch.stack(counts).sum(0)) / len(triples)
    names = [(f"{h}x3", i + 1) for h, n in enumerate(model.options.filters, 1) for i in range(n)]
    return pd.DataFrame(names, columns=["shape", "filter"]).assign(active=active, dead=active == 0)


def pyramid(trained: Trained, triple: list[int]) -> tuple[list[np.ndarray], float]:
    """DP-ConvKB's levels (rows, filters), from the feature maps to one row, and the score."""
    model = _convkb(trained, pyramid=True)
    assert isinstance(model, DPConvKB)
    with full_precision():
        vectors = _vectors(model, trained.tensor(triple)[None])
        levels = [_numbers(x[0, ..., 0].T) for x in model.levels(model.image(*vectors))]
        return levels, model.score(*vectors).item()
