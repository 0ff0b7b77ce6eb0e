import tomllib
from dataclasses import replace

import pandas as pd
import pytest
import torch

import kgc_core as kgc
from kgc_core import KgcError
from kgc_core.methods.estimate import check_memory
from kgc_core.methods.presets import preset_values, resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import fields_of
from kgc_core.settings import PRESETS, as_text
from tests.helpers import MODELS, ROOT


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("model", MODELS)
def test_presets_are_valid_sourced_and_survive_text_and_json(world, model, preset):
    large = replace(world, name="wn18rr", train=pd.concat([world.train] * 20))
    for data in (world, large):
        recipe, values = resolve(data, model, preset, {}), preset_values(preset, model, data)
        for key in ("dim", "epochs", "lr", "batch_size", "loss", "negatives"):
            assert values[key].source != "default"
        typed = {key: as_text(value) for key, value in recipe.settings.items()}
        assert (
            resolve(data, model, preset, typed)
            == recipe
            == Recipe.model_validate_json(recipe.model_dump_json())
        )
        cold = preset == "paper" and model in ("transh", "transd", "conve")
        assert bool(recipe.parents) == (MODELS[model].starts_warm and not cold)


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_name_only_real_models(preset):
    groups = tomllib.loads((ROOT / f"kgc_core/training/presets/{preset}.toml").read_text())["group"]
    named = {model for group in groups for model in group.get("models", [])}
    assert named - {"plug-in", "transe-start"} <= set(MODELS)
    assert named >= set(MODELS) or preset == "best"


def test_best_is_quick_on_a_small_graph(world):
    assert all(resolve(world, m, "best", {}) == resolve(world, m, "quick", {}) for m in MODELS)


def test_best_follows_the_density_of_a_large_graph(benchmarks):
    sparse, dense = (kgc.load_dataset(name) for name in ("wn18rr", "fb15k-237"))
    for model in MODELS:
        assert all(resolve(data, model, "best", {}).model == model for data in (sparse, dense))
    assert resolve(sparse, "inceptione", "best", {}).parsed.options.filter_init == "gate"
    assert resolve(dense, "inceptione", "best", {}).parsed.options.filter_init == "translation"


def test_what_suits_fb15k_237s_split_is_not_used_on_other_graphs(benchmarks):
    data = kgc.load_dataset("fb15k-237")
    assert resolve(data, "conve", "best", {}).parsed.training.linked_negative
    assert not resolve(
        replace(data, name="mine"), "conve", "best", {}
    ).parsed.training.linked_negative


def test_the_paper_preset_follows_the_dataset(world):
    on_wordnet = resolve(replace(world, name="wn18rr"), "MF-ConvKB", "paper", {})
    own, start = on_wordnet.settings, on_wordnet.parents[0].settings
    assert (own["filters"], own["lr"]) == ([500, 500, 500], 1e-4)
    assert (start["dim"], start["margin"]) == (50, 5)
    assert resolve(world, "mf-convkb", "paper", {}).parsed.options.filters == (100, 40, 20)


def test_the_warm_start_follows_dim_seed_and_length(world):
    start = (
        resolve(world, "convkb", "quick", {"dim": "7", "seed": 3, "warm_epochs": 9})
        .parents[0]
        .parsed
    )
    assert (start.model_class.__name__.lower(), start.options.dim, start.training.seed) == (
        "transe",
        7,
        3,
    )
    assert (start.training.epochs, start.training.patience) == (9, 0)
    assert resolve(world, "convkb", "quick", {"warm_epochs": 0}).parents == []


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        ("trasne", {}, "did you mean 'transe'"),
        ("transe", {"epoch": 3}, "did you mean 'epochs'"),
        ("transe", {"filters": 3}, "no transe setting called 'filters'"),
        ("transe", {"epochs": "many"}, "epochs=many is not valid"),
        ("transe", {"epochs": 0}, "greater than or equal to 1"),
        ("transe", {"dim": 2.5}, "dim=2.5 is not valid"),
        ("transe", {"lr": "nan"}, "finite"),
        ("transe", {"loss": "hinge"}, "'margin', 'softplus', "),
        ("transe", {"own_negative": -1}, "only with a softmax_sample"),
        ("transe", {"length_penalty": 1}, "only with a softmax_sample"),
        ("inceptione", {"filter_init": "gate"}, "layer_norm=false"),
        ("conve", {"loss": "binary", "negatives": 3}, "needs negatives=all"),
        ("kbgat", {"dim": 7}, "multiple of heads=2"),
        ("inceptione", {"filter_init": "translation", "channels": 1}, "2 channels or more"),
        ("transe", {"negatives": "-1"}, "count of 1 or more"),
        ("complex", {"loss": "margin"}, "needs sampled negatives"),
        ("convkb", {"negatives": "all", "loss": "softmax"}, "as a count"),
        ("mf-convkb", {"filters": "0,0,0"}, "not all zero"),
        ("mf-convkb", {"filters": "1,2,3,4"}, "one to three counts"),
        ("mf-convkb", {"filters": "4,-1"}, "one to three counts"),
        ("mf-convkb", {"filters": "0,0,1", "dim": 2}, "taller than dim=2"),
        ("dp-convkb", {"filters": "4,4"}, "only 1x3"),
    ],
)
def test_a_bad_setting_gets_one_sentence(world, model, changes, message):
    with pytest.raises(KgcError, match=message) as caught:
        resolve(world, model, "quick", changes)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("model", MODELS)
def test_every_setting_is_documented(model):
    manual = (ROOT / "docs" / "settings.md").read_text("utf-8")
    for name, field in fields_of(model).items():
        assert field.description
        assert f"`{name}`" in manual


@pytest.mark.parametrize("value", [10**20, 10**400], ids=["1e20", "1e400"])
@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("mf-convkb", "filters"),
        ("capse", "capsule"),
        ("conve", "channels"),
        ("reinceptione", "channels"),
        ("reinceptione", "neighbours"),
        ("reinceptione", "global_sample"),
    ],
)
def test_a_size_past_any_memory_is_an_invalid_setting(world, model, key, value):
    with pytest.raises(KgcError, match=f"The setting {key}=.* is not valid: it should be less"):
        resolve(world, model, "quick", {key: str(value)})


@pytest.mark.parametrize(
    ("model", "changes"),
    [
        ("convkb", {"filters": 2**24, "filter_init": "distance"}),
        ("conve", {"channels": 2**24}),
        ("reinceptione", {"global_sample": 2**24}),
    ],
)
def test_the_largest_valid_sizes_are_refused_for_their_memory(world, model, changes):
    with pytest.raises(KgcError, match="not enough memory"):
        check_memory(world, resolve(world, model, "quick", changes), torch.device("cpu"))
