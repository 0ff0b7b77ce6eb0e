import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.evaluation.metrics import summarise
from kgc_core.evaluation.report import rank_test_split, score_profiles
from kgc_core.models.neural import NeuralPredictor
from tests.helpers import dataset_of, random_model


def test_counts_of_a_graph_small_enough_to_rank_by_hand():
    data = dataset_of(["a r b", "c r b"], valid=["a r c"], test=["a r d", "e r b"])
    model = random_model("distmult", data.graphs["train"], dim=1)
    model.relation.weight.data.fill_(1)
    model.entity.weight.data[:, 0] = model.entity.weight.new_tensor([1, 9, 8, 2, 2])
    counts = rank_test_split(NeuralPredictor(model), data, 0, lambda share: None)
    profiles = score_profiles(NeuralPredictor(model), data, 0, counts)
    columns = ["head", "tail", "side", "degree", "candidates", "better", "tied", "frequency_better"]
    assert counts[columns].to_numpy().tolist() == [
        ["a", "d", "tail", 1, 3, 0, 1, 0],  # b and c are filtered, e ties
        ["e", "b", "tail", 0, 5, 0, 0, 0],  # e is not in train, and is kept
        ["a", "d", "head", 0, 5, 4, 0, 0],
        ["e", "b", "head", 2, 3, 1, 1, 0],  # a and c are filtered
    ]
    by_side = summarise(counts, "side").set_index("side")["mrr"].to_dict()
    assert by_side == pytest.approx({"tail": (0.75 + 1) / 2, "head": (1 / 5 + 5 / 12) / 2})
    assert profiles[profiles["query"] == 0]["score"].tolist() == [9, 8, 2, 2, 1]


@pytest.mark.parametrize("by", ["relation", "category", "side", ["category", "side"]])
def test_groups_add_up_to_the_whole(by):
    run = kgc.load_run("world-transe")
    groups = run.evaluate(by)
    whole = run.evaluate().iloc[0]
    assert groups["queries"].sum() == whole["queries"]
    weighted_mrr = (groups["mrr"] * groups["queries"]).sum() / whole["queries"]
    assert weighted_mrr == pytest.approx(whole["mrr"])
    assert not pd.isna(groups).any(axis=None)
