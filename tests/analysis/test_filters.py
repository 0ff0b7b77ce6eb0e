import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import kgc_core as kgc
from kgc_core.analysis import convolutions, filters
from kgc_core.runs.trained import Trained, load_trained
from tests.helpers import array, random_model, train_tiny

mixes = st.tuples(*[st.integers(0, 5)] * 3).filter(any)


def trained(model):
    return Trained(None, None, model)


@given(mixes, st.integers(3, 9))
def test_shares_and_bias_add_up_to_the_score_that_is_ranked(mix, dim):
    model = random_model("mf-convkb", dim=dim, filters=mix, input_scale=3)
    inside = convolutions.inside(trained(model), [1, 2, 5])
    ranked = model(torch.tensor([1]), torch.tensor([2]))[0, 5].item()
    assert [inside.shares.sum(), inside.score] == pytest.approx([ranked] * 2, abs=1e-4)
    assert len(inside.shares) == 1 + np.count_nonzero(mix)
    for bank in inside.banks:
        height = bank.filters.shape[1]
        for row, index in np.ndindex(bank.features.shape):
            total = (inside.matrix[row : row + height] * bank.filters[index]).sum()
            assert bank.features[row, index] == pytest.approx(
                max(0, total + bank.biases[index]), abs=1e-5
            )


def test_a_shipped_runs_shares_add_up_to_its_prediction(world):
    run = kgc.load_run("world-mf-convkb")
    best = run.predict(head="Lisbon", relation="near").iloc[0]
    triple = [
        world.entities.find("Lisbon"),
        world.relations.find("near"),
        world.entities.find(best["entity"]),
    ]
    shares = convolutions.inside(load_trained(run.folder), triple).shares
    assert shares.sum() == pytest.approx(best["score"], abs=1e-3)


def test_a_filter_that_cannot_fire_is_dead():
    model = random_model("mf-convkb", dim=5, filters=(2, 0, 2))
    model.banks[0].bias.data[:] = torch.tensor([100, 0])
    model.banks[1].bias.data[:] = torch.tensor([0, -100])
    table = convolutions.filter_activity(trained(model))
    assert table[table["dead"]][["shape", "filter"]].to_numpy().tolist() == [["3x3", 2]]
    assert table["active"][0] == 1


def test_the_pyramid_halves_to_the_row_that_is_scored():
    model = random_model("dp-convkb", dim=11, filters=3)
    levels, score = convolutions.pyramid(trained(model), [1, 2, 5])
    assert [level.shape for level in levels] == [(rows, 3) for rows in (11, 11, 6, 3, 2, 1)]
    f = levels[-1][0] @ array(model.output.weight)[0] + model.output.bias.item()
    assert score == pytest.approx(-f, abs=1e-4)


@given(mixes, st.integers(3, 9))
def test_the_network_size_is_the_models_own_count(mix, dim):
    model = random_model("mf-convkb", dim=dim, filters=mix)
    sizes = [
        p.numel() for name, p in model.named_parameters() if name.startswith(("banks", "output"))
    ]
    assert filters.network_size(mix, dim) == sum(sizes)


def test_the_five_rows():
    plain = [(100, 0, 0), (0, 40, 0), (0, 0, 20), (0, 40, 20), (100, 40, 20)]
    assert filters.table_4_mixes((100, 40, 20), 100, equal_size=False) == plain
    equal = filters.table_4_mixes((100, 40, 20), 100, equal_size=True)
    assert (np.sign(equal) == np.sign(plain)).all()
    sizes = [filters.network_size(mix, 100) for mix in equal]
    assert sizes == pytest.approx([sizes[-1]] * 5, rel=0.005)


def test_a_study_holds_runs_that_differ_in_filters_and_seed_alone():
    mine = [train_tiny("mf-convkb", filters="0,2"), train_tiny("mf-convkb", filters=2, seed=1)]
    other = train_tiny("mf-convkb", filters="0,2", lr=0.5)
    shipped, *groups = ([folder.name for folder in group] for group in filters.studies("world"))
    assert sorted(groups) == sorted(
        [[mine[1].name, mine[0].name], [other.name], ["world-convkb-ties"]]
    )
    settings = [kgc.load_run(name).settings for name in shipped]
    rows = filters.table_4_mixes((8, 4, 4), 50, equal_size=True)
    assert [(tuple(s["filters"]), s["seed"]) for s in settings] == [
        (r, s) for r in rows for s in range(3)
    ]


def test_differences_are_apart_only_if_the_seeds_do_not_overlap():
    seeds = {"base": [0.1, 0.3], "above": [0.4, 0.6], "among": [0.2, 0.6], "alone": [0.9]}
    rows = [{"filters": mix, "mrr": value} for mix, values in seeds.items() for value in values]
    table = filters.differences(pd.DataFrame(rows).assign(relation="r", queries=8), "mrr")
    assert list(table["difference"]) == pytest.approx([0.3, 0.2, 0.7])
    assert list(table["apart"]) == [True, False, False]
