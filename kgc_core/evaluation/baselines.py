"""What a model has to beat: guessing, and answering with whatever is commonest."""

from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.evaluation.intervals import interval
from kgc_core.evaluation.metrics import per_query
from kgc_core.evaluation.ranking import Scorer


def frequency_scorer(train: Graph) -> Scorer:
    """Scores a candidate by how often it answers the directed relation in training."""
    _, directed, answer = train.edges.T
    sizes = torch.bincount(directed, minlength=2 * train.num_relations)
    answers = answer[directed.argsort()].split(sizes.tolist())

    def score(entity: Tensor, relation: Tensor) -> Tensor:
        distinct, row = relation.unique(return_inverse=True)
        counts = [answers[r].bincount(minlength=train.num_entities) for r in distinct.tolist()]
        return torch.stack(counts).float()[row]

    return score


def baseline_counts(counts: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The counts that each baseline gets on the same queries."""
    return {
        "frequency": counts.assign(
            better=counts["frequency_better"], tied=counts["frequency_tied"]
        ),
        "chance": counts.assign(better=0, tied=counts["candidates"] - 1),
    }


class Verdict(NamedTuple):
    """`better`: the 95% interval of the gain in MRR over the frequency baseline is above zero."""

    better: bool
    text: str


def against_frequency(counts: pd.DataFrame) -> Verdict:
    own, baseline = (per_query(c)[["mrr"]] for c in (counts, baseline_counts(counts)["frequency"]))
    facts = counts.groupby(["head", "relation", "tail"]).ngroup().to_numpy()
    lowest_gain = interval((own - baseline).to_numpy(), facts)[0, 0]
    mrr, to_beat = own["mrr"].mean(), baseline["mrr"].mean()
    figures = f"test MRR {mrr:.3f} against {to_beat:.3f}"
    if lowest_gain > 0:
        return Verdict(True, f"This run beats the frequency baseline: {figures}.")
    how = "no better" if mrr <= to_beat else "not clearly better"
    return Verdict(
        False,
        f"This run is {how} than the frequency baseline, which always names a relation's "
        f"commonest answers: {figures}, on {len(counts):,} queries. Treat its answers as guesses.",
    )
