"""From fact scores to probabilities: Platt scaling on valid (Tabacof and Costabello 2020)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
import torch
from torch import Tensor

from kgc_core.evaluation.ranking import sample_queries
from kgc_core.inference.plausibility import OnProgress, affordable_queries, fact_scores
from kgc_core.runs.trained import Trained

MOST_FACTS, FEWEST_FACTS = 2000, 20
BINS = 10
_DRAWS = 20
_SWAPPED = (
    "a true one with its head or tail swapped for an entity that training has in that place "
    "of the relation"
)


@dataclass(frozen=True)
class Calibration:
    """p(true) = sigmoid(slope * score + intercept). `note` says what it assumes, or why none."""

    note: str
    slope: float = np.nan
    intercept: float = np.nan

    @property
    def exists(self) -> bool:
        return not np.isnan(self.slope)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(scipy.special.expit(self.slope * scores.astype(float) + self.intercept))


def held_out_facts(trained: Trained, split: str) -> Tensor:
    """Return (N, 3): a fixed sample of a split's facts, of those that are fit to test the run."""
    most = min(MOST_FACTS, max(affordable_queries(trained) // 4, 100))
    edges = sample_queries(trained.data.graphs[split], 2 * most)
    triples = edges[: len(edges) // 2]
    train = trained.data.graphs["train"].triples
    in_train = torch.isin(triples[:, 1], train[trained.knows_facts(train), 1])
    return triples[in_train & trained.knows_facts(triples) & ~trained.was_fitted_on(triples)]


def swapped(trained: Trained, triples: Tensor) -> Tensor:
    """(M, 3), M <= N: for each triple a false one, with one end drawn from the entities that stand
    there in training. Where all those give known facts, from any entity that training has.
    """
    train, known = trained.data.graphs["train"], trained.data.graphs["all"]
    generator, count = np.random.default_rng(0), len(triples)
    ends = train.edges[trained.knows_facts(train.edges)][:, [1, 2]].unique(dim=0).numpy()
    entity, relation, _ = train.with_reverse_edges(triples).T.contiguous()
    first, last = (
        np.searchsorted(ends[:, 0], relation.numpy(), side) for side in ("left", "right")
    )
    fitting = generator.integers(first[:, None], last[:, None], (2 * count, _DRAWS))
    anywhere = generator.integers(len(ends), size=(2 * count, _DRAWS))
    draws = torch.from_numpy(ends[np.hstack([fitting, anywhere]), 1])
    new = ~known.answers.contains(known.query_key(entity, relation)[:, None], draws)
    new &= draws != entity[:, None]
    place = torch.where(new.any(1), new.int().argmax(1), 2 * _DRAWS)
    late = (place // _DRAWS).view(2, count) + torch.from_numpy(generator.random((2, count))) / 2
    swaps_head = late.argmin(0)
    rows = torch.arange(count) + count * swaps_head
    false = triples.clone()
    false[torch.arange(count), 2 - 2 * swaps_head] = draws[rows, place[rows] % (2 * _DRAWS)]
    return false[place[rows] < 2 * _DRAWS]


def platt(true: np.ndarray, false: np.ndarray) -> tuple[float, float]:
    """Slope and intercept, with both classes of equal weight and Platt's softened targets."""
    sizes = [len(true), len(false)]
    scores = np.concatenate([true, false]).astype(float)
    target = np.repeat([(sizes[0] + 1) / (sizes[0] + 2), 1 / (sizes[1] + 2)], sizes)
    weight = np.repeat(0.5 / np.array(sizes), sizes)
    centre, spread = scores.mean(), scores.std() or 1
    inputs = np.stack([(scores - centre) / spread, np.ones_like(scores)], 1)

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        logit = inputs @ line
        gradient = inputs.T @ (weight * (scipy.special.expit(logit) - target))
        return weight @ (np.logaddexp(0, logit) - target * logit), gradient

    bounds = [(0, None), (None, None)]  # a higher score never means a lower probability
    slope, intercept = scipy.optimize.minimize(loss, np.zeros(2), jac=True, bounds=bounds).x
    return float(slope / spread), float(intercept - slope * centre / spread)


def scores_of_both(
    trained: Trained, true: Tensor, false: Tensor, on_progress: OnProgress
) -> tuple[np.ndarray, np.ndarray]:
    triples = torch.cat([true, false]).to(trained.predictor.device)
    scores = fact_scores(trained, triples, on_progress).cpu().numpy()
    return scores[: len(true)], scores[len(true) :]


def calibrate(trained: Trained, negatives: Tensor | None, on_progress: OnProgress) -> Calibration:
    """Against the user's false facts (M, 3), or else against swapped ones."""
    if trained.recipe.settings["all_facts"] and not trained.data.holds_out:
        return Calibration("No probabilities: the run trained on all facts, so none is held out.")
    true = held_out_facts(trained, "valid")
    false = swapped(trained, true) if negatives is None and len(true) else negatives
    if false is None or min(len(true), len(false)) < FEWEST_FACTS:
        need = f"{FEWEST_FACTS} valid facts and as many false ones"
        return Calibration(f"No probabilities: calibrating them takes at least {need}.")
    kind = _SWAPPED if negatives is None else f"like the {len(false):,} that you gave"
    note = (
        f"Probabilities are calibrated on {len(true):,} valid facts. They assume that half of the "
        f"facts asked about are true, and that a false one is {kind}."
    )
    return Calibration(note, *platt(*scores_of_both(trained, true, false, on_progress)))


@dataclass(frozen=True)
class Reliability:
    """How probabilities fared on test facts and false ones, each half given equal weight.

    `error` is the expected calibration error over `curve`: for each tenth of probability, its
    `facts`, their mean `probability`, and the `share_true`.
    """

    accuracy: float
    error: float
    brier: float
    true_facts: int
    false_facts: int
    curve: pd.DataFrame
    note: str


def reliability(true: np.ndarray, false: np.ndarray, note: str = "") -> Reliability:
    """From the probabilities that true facts and false ones were given."""
    sizes = [len(true), len(false)]
    p, truth = np.concatenate([true, false]), np.repeat([1, 0], sizes)
    weight, tenth = np.repeat(0.5 / np.array(sizes), sizes), np.minimum(p * BINS, BINS - 1) // 1
    terms = {"facts": 1, "weight": weight, "probability": weight * p, "share_true": weight * truth}
    sums = pd.DataFrame(terms).groupby(tenth).sum()
    means = sums[["probability", "share_true"]].div(sums["weight"], axis=0)
    return Reliability(
        float(weight @ ((p >= 0.5) == truth)),
        float((sums["probability"] - sums["share_true"]).abs().sum()),
        float(weight @ (p - truth) ** 2),
        len(true),
        len(false),
        sums[["facts"]].join(means).reset_index(drop=True),
        note,
    )
