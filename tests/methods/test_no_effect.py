"""A setting is said to have no effect exactly where changing it changes nothing."""

import warnings

import pytest
import torch

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.methods.presets import settings_by_group
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import fields_of
from kgc_core.models.method import FitContext
from tests.helpers import TINY, as_flags, plainly, random_graph
from tests.pages.driving import open_page

OTHER_VALUES = {
    "margin": 0.01,
    "temperature": 5,
    "smoothing": 0.3,
    "softmax_sample": 7,
    "by_degree": 0.5,
    "near_negatives": 2,
    "own_negative": 3,
    "score_scale": 2,
    "sides": "bernoulli",
}
SCHEMES = [
    *({"loss": loss, "negatives": 2} for loss in ("margin", "adversarial", "softplus", "softmax")),
    {"negatives": "all"},
    {"negatives": "all", "softmax_sample": 5},
    {"negatives": "all", "loss": "binary"},
]


def fitted(values):
    recipe = Recipe.from_values("distmult", {"dim": 4, "epochs": 1, "init_scale": 1} | values)
    with plainly():
        predictor = recipe.method.fit(recipe.parsed, random_graph(), FitContext())
    return predictor.embeddings().entity, recipe.method.without_effect(recipe.parsed)


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_the_settings_without_effect_are_those_that_leave_the_weights_alone(scheme):
    scheme = scheme | {"optimizer": "sgd"}
    weights, without_effect = fitted(scheme)
    for key, value in OTHER_VALUES.items():
        if (key, scheme.get("loss")) != ("softmax_sample", "binary"):  # which is refused
            unchanged = torch.equal(fitted(scheme | {key: value})[0], weights)
            assert unchanged == (key in without_effect), key


def test_the_user_is_told_in_python_in_the_command_and_on_the_page(capsys):
    note = "The setting temperature has no effect here: only loss=adversarial uses it."
    with warnings.catch_warnings(record=True, action="always") as caught:
        kgc.train("world", "transe", progress=False, temperature=2, **TINY)
    assert [str(w.message) for w in caught if "no effect" in str(w.message)] == [note]
    assert main(["train", "world", "transe", *as_flags(TINY | {"temperature": 2})]) == 0
    assert capsys.readouterr().err.count("no effect") == 1
    assert "temperature has no effect" in open_page("Train", temperature="2").warning[0].value


def test_every_setting_is_in_one_group():
    groups = settings_by_group("convkb")
    assert sorted(name for names in groups.values() for name in names) == sorted(
        fields_of("convkb")
    )
    assert groups["Run"] == ["seed", "minutes", "all_facts"]
    assert {"dim", "filters"} < set(groups["Model"])
    assert "near_negatives" in groups["Negatives"]
