"""From fact scores to probabilities: Platt scaling on valid (Tabacof and Costabello 2020)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
import torch
from torch import Tensor

from kgc_core.evaluation.ranking import sample_queries
from kgc_core.inference.negatives import corrupt
from kgc_core.inference.plausibility import fact_scores, query_budget
from kgc_core.inference.progress import OnProgress
from kgc_core.runs.trained import Trained

MIN_FACTS, MAX_FACTS = 20, 2000
BINS = 10
_CORRUPTION_IN_WORDS = (
    "a true one with its head or tail swapped for an entity that training has in that place "
    "of the relation"
)


@dataclass(frozen=True)
class Calibration:
    """The map p(true) = sigmoid(slope * score + intercept).

    `note` tells the user what it assumes. If none could be fitted, every probability is NaN, and
    `note` says why.
    """

    note: str
    slope: float = np.nan
    intercept: float = np.nan

    @property
    def exists(self) -> bool:
        """Whether a slope and an intercept were fitted."""
        return not np.isnan(self.slope)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return probabilities (N,) for fact scores (N,)."""
        return np.asarray(scipy.special.expit(self.slope * scores.astype(float) + self.intercept))


def held_out_facts(trained: Trained, split: str) -> Tensor:
    """Return a fixed sample (N, 3) of a split's facts that the run can score and has not seen."""
    # Each fact and its negative are asked from both sides, which makes four queries.
    sample_size = min(MAX_FACTS, max(query_budget(trained) // 4, 100))
    edges = sample_queries(trained.data.graphs[split], 2 * sample_size)
    triples = edges[: len(edges) // 2]  # the second half are the same facts as head queries
    train = trained.data.graphs["train"].triples
    relation_in_train = torch.isin(triples[:, 1], train[trained.knows_facts(train), 1])
    usable = relation_in_train & trained.knows_facts(triples) & ~trained.was_fitted_on(triples)
    return triples[usable]


def _balanced_weights(positives: int, negatives: int) -> np.ndarray:
    """Return a weight for each positive, then each negative, so that each class sums to 1/2."""
    return np.repeat([0.5 / positives, 0.5 / negatives], [positives, negatives])


def platt(positive: np.ndarray, negative: np.ndarray) -> tuple[float, float]:
    """Return the slope and intercept of Platt scaling, for the scores of true and false facts.

    The two classes have equal weight, and the targets are Platt's smoothed ones.
    """
    scores = np.concatenate([positive, negative]).astype(float)
    positive_target = (len(positive) + 1) / (len(positive) + 2)
    negative_target = 1 / (len(negative) + 2)
    target = np.repeat([positive_target, negative_target], [len(positive), len(negative)])
    weight = _balanced_weights(len(positive), len(negative))
    mean = scores.mean()
    std = scores.std() or 1
    inputs = np.stack([(scores - mean) / std, np.ones_like(scores)], 1)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logit = inputs @ parameters
        cross_entropy = weight @ (np.logaddexp(0, logit) - target * logit)
        gradient = inputs.T @ (weight * (scipy.special.expit(logit) - target))
        return cross_entropy, gradient

    bounds = [(0, None), (None, None)]  # a higher score never means a lower probability
    fitted = scipy.optimize.minimize(loss_and_gradient, np.zeros(2), jac=True, bounds=bounds)
    slope, intercept = fitted.x
    return float(slope / std), float(intercept - slope * mean / std)


def score_both_classes(
    trained: Trained, positives: Tensor, negatives: Tensor, on_progress: OnProgress
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fact scores (N,) of positives (N, 3), and those (M,) of negatives (M, 3)."""
    triples = torch.cat([positives, negatives]).to(trained.predictor.device)
    scores = fact_scores(trained, triples, on_progress).cpu().numpy()
    return scores[: len(positives)], scores[len(positives) :]


def calibrate(trained: Trained, negatives: Tensor | None, on_progress: OnProgress) -> Calibration:
    """Fit a calibration to valid facts and these negatives (M, 3), or else their corruptions."""
    # On another dataset, even such a run may have held-out facts.
    if trained.recipe.settings["all_facts"] and not trained.data.holds_out:
        return Calibration("No probabilities: the run trained on all facts, so none is held out.")
    positives = held_out_facts(trained, "valid")
    if negatives is None:
        negatives = corrupt(trained, positives)
        negatives_in_words = _CORRUPTION_IN_WORDS
    else:
        negatives_in_words = f"like the {len(negatives):,} that you gave"
    if min(len(positives), len(negatives)) < MIN_FACTS:
        needed = f"{MIN_FACTS} valid facts and as many false ones"
        return Calibration(f"No probabilities: calibrating them takes at least {needed}.")
    note = (
        f"Probabilities are calibrated on {len(positives):,} valid facts. They assume that half of "
        f"the facts asked about are true, and that a false one is {negatives_in_words}."
    )
    slope, intercept = platt(*score_both_classes(trained, positives, negatives, on_progress))
    return Calibration(note, slope, intercept)


@dataclass(frozen=True)
class Reliability:
    """How well probabilities hold on test facts and false ones, the two classes weighted equally.

    `curve` is the reliability diagram: for each bin of probability, its number of `facts`, their
    mean `probability`, and the `share_true`. `error` is the expected calibration error over it.
    """

    accuracy: float
    error: float
    brier: float
    true_facts: int
    false_facts: int
    curve: pd.DataFrame
    note: str


def reliability(positive: np.ndarray, negative: np.ndarray, note: str = "") -> Reliability:
    """Return the reliability of the probabilities that true facts and false ones were given."""
    probability = np.concatenate([positive, negative])
    label = np.repeat([1, 0], [len(positive), len(negative)])
    weight = _balanced_weights(len(positive), len(negative))
    bin_index = np.floor(np.minimum(probability * BINS, BINS - 1))
    terms = {
        "facts": 1,
        "weight": weight,
        "probability": weight * probability,
        "share_true": weight * label,
    }
    sums = pd.DataFrame(terms).groupby(bin_index).sum()
    means = sums[["probability", "share_true"]].div(sums["weight"], axis=0)
    return Reliability(
        accuracy=float(weight @ ((probability >= 0.5) == label)),
        error=float((sums["probability"] - sums["share_true"]).abs().sum()),
        brier=float(weight @ (probability - label) ** 2),
        true_facts=len(positive),
        false_facts=len(negative),
        curve=sums[["facts"]].join(means).reset_index(drop=True),
        note=note,
    )
