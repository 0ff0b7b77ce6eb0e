"""A candidate's score, split among its kinds of evidence."""

import math
from itertools import combinations

import numpy as np
import torch

from kgc_core.reasoner.network import Inputs, Weighing
from kgc_core.reasoner.search import Search

CANDIDATE = "candidate"


def parts_of_score(network: Weighing, search: Search, inputs: Inputs) -> dict[str, float]:
    """Return the parts that add up to the score of one candidate.

    CANDIDATE is the score without any evidence. Each kind that the candidate has gets its Shapley
    value: what it adds to the score, on average over all orders in which the kinds could be added.
    """
    figures = inputs.figures[0, 0].numpy()
    kinds = search.kinds_in(figures)
    absences = [frozenset(x) for size in range(len(kinds) + 1) for x in combinations(kinds, size)]
    variants = inputs._replace(
        figures=torch.from_numpy(np.stack([search.without(figures, x) for x in absences]))[None],
        context=inputs.context.expand(-1, len(absences), -1),
    )
    score_without = dict(zip(absences, network(variants)[0].tolist(), strict=True))

    parts = dict.fromkeys(kinds, 0.0)
    for absent, score in score_without.items():
        for kind in absent:
            share_of_orders = 1 / (len(kinds) * math.comb(len(kinds) - 1, len(absent) - 1))
            parts[kind] += share_of_orders * (score_without[absent - {kind}] - score)
    return parts | {CANDIDATE: score_without[frozenset(kinds)]}
