"""What a model has to beat: guessing, and answering with whatever is commonest."""

import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.graph import Graph
from kgc_core.evaluation.ranking import Scorer


def frequency_scorer(train: Graph) -> Scorer:
    """Scores a candidate by how often it answers the directed relation in training."""

    def score(entity: Tensor, relation: Tensor) -> Tensor:
        distinct, row = relation.unique(return_inverse=True)
        answers = [train.edges[train.edges[:, 1] == r, 2] for r in distinct]
        counts = [torch.bincount(a, minlength=train.num_entities) for a in answers]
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
