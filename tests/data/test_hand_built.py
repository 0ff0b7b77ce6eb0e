"""A `Dataset` that the caller builds is checked and stored, wherever one is accepted."""

from dataclasses import replace

import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.api.datasets import stored_dataset
from kgc_core.data import stored
from kgc_core.data.dataset import COLUMNS
from kgc_core.jobs.sweeps import workers
from tests.helpers import random_graph
from tests.sweeps.conftest import InThisProcess

SETTINGS = {"dim": 4, "epochs": 2}
FACTS = pd.DataFrame(
    [(f"e{h}", f"r{r}", f"e{t}") for h, r, t in random_graph(20, 2, 150).triples.tolist()],
    columns=COLUMNS,
).sample(frac=1, random_state=0)
MINE = kgc.Dataset("mine", FACTS[20:], FACTS[:10], FACTS[10:20])


def train(data):
    return kgc.train(data, "distmult", progress=False, **SETTINGS)


def sweep(data):
    result = kgc.sweep(datasets=[data], models="distmult", settings=SETTINGS, progress=False)
    return kgc.load_run(result.runs()["run"][0])


def tune(data):
    result = kgc.tune(data, "distmult", trials=1, seeds=1, settings=SETTINGS, progress=False)
    return kgc.load_run(result.runs()["run"][0])


@pytest.mark.parametrize("start", [train, sweep, tune])
def test_its_runs_predict_and_one_that_leaks_is_refused(start, monkeypatch):
    monkeypatch.setattr(workers, "LocalPool", InThisProcess)
    with pytest.raises(kgc.KgcError, match=r"repeats 30 facts: .* in both train and test"):
        start(replace(MINE, test=MINE.train[:30]))
    assert stored.folders() == []
    run = start(replace(MINE, train=MINE.train.astype("category").assign(weight=1)))
    assert len(run.predict(head="e1", relation="r0")) == 10
    assert kgc.load_dataset("mine").fingerprint == MINE.fingerprint


def with_head(value):
    train = MINE.train.astype(object)
    train.iloc[3, 0] = value
    return {"train": train}


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"valid": MINE.train[:1]}, "in both train and valid"),
        ({"test": MINE.valid}, "in both valid and test"),
        ({"test": pd.concat([MINE.test, MINE.test[:1]])}, "repeats 1 fact: .* twice in test"),
        ({"train": pd.DataFrame()}, "no training facts"),
        ({"test": None}, "test split as a DataFrame"),
        ({"train": MINE.train.drop(columns="tail")}, "columns head, relation and tail"),
        (with_head(None), r"head column of mine's train split, row 3 \(from 0\) is missing"),
        (with_head(7), "is not text: 7"),
        (with_head(""), "is empty"),
        (with_head("a\tb"), "unseen characters"),
        (with_head("e1 "), "spaces at an end"),
        ({"entity_names": {"e1": 5}}, "entity_names as texts"),
        ({"entity_types": {"e1": "a\nb"}}, "control character"),
        ({"name": "../up"}, "cannot name a dataset"),
        ({"name": "World"}, "already a dataset called 'World'"),
        ({"name": "umls"}, "already a dataset called 'umls'"),
    ],
)
def test_what_is_wrong_is_named_and_nothing_is_stored(changes, says, home):
    with pytest.raises(kgc.KgcError, match=says):
        train(replace(MINE, **changes))
    assert not home.exists()


def test_a_taken_name_serves_for_the_same_facts_only(world):
    assert stored_dataset(replace(world, entity_types={})).entity_types == world.entity_types
    assert stored.folders() == []
    first = stored_dataset(MINE)
    assert stored_dataset(replace(MINE, name="MINE", train=MINE.train[::-1])).name == "mine"
    for changes in ({"train": MINE.train[1:]}, {"entity_names": {"e1": "One"}}):
        with pytest.raises(kgc.KgcError, match="already a dataset called 'mine'"):
            stored_dataset(replace(MINE, **changes))
    assert kgc.load_dataset("mine").fingerprint == first.fingerprint
