"""The settings that a model declares to be without effect are exactly those that have none."""

from itertools import product

import pytest

import kgc_core as kgc
from kgc_core.models.reinception import ReInceptionOptions
from tests.helpers import own_dataset, tiny_settings

BEFORE = {
    "neighbours": 8,
    "entity_dropout": 0.0,
    "global_sample": 4,
    "query_attention": False,
    "attention_start": 1.0,
}
AFTER = {
    "neighbours": 2,
    "entity_dropout": 0.5,
    "global_sample": 2,
    "query_attention": True,
    "attention_start": 0.1,
}


def training_result(data, settings):
    settings = tiny_settings("reinceptione", warm_epochs=0, batch_size=128, **settings)
    run = kgc.train(data, "reinceptione", progress=False, **settings)
    scores = run.predict(head="e1", relation="r0")["score"]
    return run.history["loss"].tolist(), scores.tolist()


@pytest.mark.parametrize(("local", "global_"), list(product([True, False], repeat=2)))
def test_a_setting_leaves_training_unchanged_just_when_it_is_declared_to(
    monkeypatch, local, global_
):
    monkeypatch.setenv("KGC_DEVICE", "cpu")
    data = own_dataset()
    settings = BEFORE | {"local_attention": local, "global_attention": global_}
    expected = training_result(data, settings)
    unchanged = {
        name
        for name, value in AFTER.items()
        if training_result(data, settings | {name: value}) == expected
    }
    assert set(ReInceptionOptions(**settings).without_effect()) == unchanged


def test_the_reason_names_the_setting_to_turn_on():
    reasons = ReInceptionOptions(global_attention=False).without_effect()
    assert reasons == {"global_sample": "global_attention is off"}
