import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import kgc_core as kgc
from kgc_core.inspection import convolutions
from kgc_core.models.neural import NeuralPredictor
from kgc_core.papers import filters
from kgc_core.runs.trained import Trained, load_trained
from tests.helpers import array, random_model, train_tiny

mixes = st.tuples(*[st.integers(0, 5)] * 3).filter(any)


def trained(model):
    return Trained(None, None, NeuralPredictor(model))


@given(mixes, st.integers(3, 9))
def test_shares_and_bias_add_up_to_the_score_that_is_ranked(mix, dim):
    model = random_model("mf-convkb", dim=dim, filters=mix, input_scale=3)
    inside = convolutions.forward_pass(trained(model), [1, 2, 5])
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
    shares = convolutions.forward_pass(load_trained(run.folder), triple).shares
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


def shipped_study(dataset="world"):
    return [kgc.Run(folder).result() for folder in filters.studies(dataset)[0]]


def test_a_gaps_verdict_is_the_one_that_compare_gives():
    study = filters.Study([r for r in shipped_study("wn18rr") if r.record.settings["seed"] < 2])
    mix = study.others[0]
    gaps = study.gaps(study.first, "mrr", "relation").query("filters == @mix")
    names = [result.name for result in [*study.runs[mix], *study.runs[study.first]]]
    paired = kgc.compare(names, "relation", paired=True)
    words = {paired["first"][0]: "better", paired["second"][0]: "worse"}
    assert list(gaps["verdict"]) == list(paired["better"].replace(words))
    assert {"better", "noise"} <= set(gaps["verdict"])
    assert list(gaps["difference_low"]) == pytest.approx(
        list(paired["difference_low"]), nan_ok=True
    )


def test_one_seed_gives_no_verdict_and_the_lowest_mean_rank_is_best():
    study = filters.Study([r for r in shipped_study() if r.record.settings["seed"] == 0])
    assert set(study.gaps(study.first, "mrr")["verdict"]) == {"too few seeds"}
    assert study.best("mr") == study.by_run.sort_values("mr")["filters"].iloc[0]
