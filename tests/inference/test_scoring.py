import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

import kgc_core as kgc
from kgc_core.data.dataset import COLUMNS
from kgc_core.importing.sources import Upload
from kgc_core.inference import calibration
from kgc_core.inference.negatives import corrupt
from kgc_core.inference.scoring import splits_holding
from kgc_core.results.tables import to_csv
from kgc_core.runs.trained import load_trained
from tests.helpers import own_dataset, own_run


def test_every_row_comes_back_in_order_with_a_score_or_a_reason():
    text = (
        "head,relation,tail,score\nLisbon,near,Porto,a\nLisbom,near,Porto,b\nLisbon,by,Porto,c\n"
        "Lisbon,near,,d\nlisbon,near,PORTO,e\nLisbon,near,Porto,f\nPortugal,borders,Spain,g\n"
    )
    table = kgc.load_run("world-complex").score(Upload("list", text.encode()))
    assert (list(table["line"]), "".join(table["your_score"])) == (list(range(2, 9)), "abcdefg")
    assert list(table["reason"][1:4]) == [
        "the head is not in the dataset",
        "the relation is not in the dataset",
        "no head, no relation or no tail",
    ]
    figures = table[["score", "rank", "head_rank", "probability"]]
    assert figures.notna().eq(table["reason"] == "", axis=0).all(axis=None)
    assert table["score"][0] == table["score"][4] == table["score"][5]
    assert table["split"][6] != ""


def test_ranks_are_those_of_the_metrics_and_of_predict():
    run = own_run()
    ranks = run.ranks()
    scored = run.score(own_dataset().test)
    for side, column in (("tail", "rank"), ("head", "head_rank")):
        both = ranks[ranks["side"] == side].merge(scored, on=COLUMNS, suffixes=("_stored", ""))
        assert list(both["rank_stored"]) == list(both[column])
    new = run.predict(head="e1", relation="r0", new_only=True)
    scored = run.score([("e1", "r0", tail) for tail in new["entity"]])
    assert list(scored["rank"]) == list(range(1, 11))


def test_names_untrained_entities_and_our_own_csv():
    train = pd.DataFrame([("=a", "r", "b"), ("b", "r", "c"), ("c", "r", "=a")], columns=COLUMNS)
    names = pd.DataFrame({"id": ["b", "c", "=a"], "name": ["Twin", "Twin", "Ay"]})
    test = pd.DataFrame([("b", "r", "new")], columns=COLUMNS)
    kgc.import_dataset({"train": train, "test": test}, "toy", names=names)
    run = kgc.train("toy", "distmult", dim=4, epochs=2, progress=False)
    assert list(run.score([("Ay", "r", "c"), ("Twin", "r", "c"), ("b", "r", "new")])["reason"]) == [
        "",
        "several bear the head's name, so give its id",
        "the tail is in no training fact",
    ]
    found = run.discover()
    again = run.score(Upload("found.csv", to_csv(found).encode()))
    assert list(again["score"]) == pytest.approx(list(found["score"]), abs=1e-5)
    assert run.score([("x", "y", "z")])["score"].isna().all()


def test_platt_scaling_agrees_with_scikit_learn():
    generator = np.random.default_rng(0)
    true, false = generator.normal(-2, 2, 6000), generator.normal(-6, 2, 3000)
    scores = np.concatenate([true, false])
    truth = np.repeat([1, 0], [6000, 3000])
    peer = LogisticRegression(C=1e9, class_weight="balanced").fit(scores[:, None], truth)
    assert calibration.platt(true, false) == pytest.approx(
        (peer.coef_[0, 0], peer.intercept_[0]), rel=0.02
    )


def test_reliability_by_hand_and_beside_scikit_learn():
    found = calibration.reliability(np.array([0.95, 0.95, 0.95, 0.25]), np.array([0.95, 0.25]))
    assert found.accuracy == pytest.approx((3 / 4 + 1 / 2) / 2)
    assert found.error == pytest.approx(5 / 8 * (0.95 - 3 / 5) + 3 / 8 * (1 / 3 - 0.25))
    true, false = expit(np.random.default_rng(0).normal([[1], [-1]], 2, (2, 500)))
    share, mean = calibration_curve(np.repeat([1, 0], 500), np.hstack([true, false]), n_bins=10)
    curve = calibration.reliability(true, false).curve
    assert curve[["share_true", "probability"]].T.to_numpy() == pytest.approx(
        np.stack([share, mean])
    )


def test_corruptions_are_unknown_facts_within_the_domain_and_range(world):
    trained = load_trained(kgc.load_run("world-complex").folder)
    true = calibration.held_out_facts(trained, "valid")
    false = corrupt(trained, true)
    assert set(splits_holding(world, true)) == {"valid"}
    assert set(splits_holding(world, false)) == {""}
    assert ((true != false).sum(1) == 1).all()
    assert (world.type_codes[true[:, ::2]] == world.type_codes[false[:, ::2]]).all()


def test_probabilities_hold_on_test_and_follow_the_negatives_given(world):
    run = kgc.load_run("world-complex")
    found = run.reliability()
    assert found.accuracy > 0.9
    assert found.error < 0.04
    absurd = [(city, "pays_in", city) for city in world.train["head"].unique()[:200]]
    fact = [("Lisbon", "near", "Madrid")]
    easy = run.score(fact, negatives=absurd)
    assert "like the 200 that you gave" in easy.attrs["notes"][1]
    assert easy["probability"][0] != pytest.approx(run.score(fact)["probability"][0], abs=0.01)
    with pytest.raises(kgc.KgcError, match="are in the dataset, first on line 1"):
        run.score(fact, negatives=world.test)
