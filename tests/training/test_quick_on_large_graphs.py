"""`quick` for the papers' models, from 50,000 facts."""

from dataclasses import replace

import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.methods.presets import resolve
from tests.helpers import LONG, random_graph

PAPERS_MODELS = ["convkb", "mf-convkb", "dp-convkb", "inceptione", "reinceptione"]


def large(entities):
    facts = pd.DataFrame(random_graph(entities, 20, 60_000).triples.numpy(), columns=COLUMNS)
    facts = facts.astype("str")
    return Dataset("any", facts[2000:], facts[:1000], facts[1000:2000])


@pytest.fixture(scope="module", params=[2000, 20_000], ids=["dense", "sparse"])
def data(request):
    return large(request.param)


@pytest.mark.parametrize("model", PAPERS_MODELS)
def test_it_goes_by_rule_and_uses_nothing_of_how_a_benchmark_was_split(data, model):
    recipe = resolve(data, model, "quick", {})
    for name in ("fb15k-237", "wn18rr"):
        assert resolve(replace(data, name=name), model, "quick", {}) == recipe
    assert (
        recipe.parsed.training.linked_negative
        == recipe.parents[0].parsed.training.linked_negative
        == 0
    )
    assert (recipe.parents[0].parsed.options.norm, recipe.parents[0].parsed.training.loss) == (
        2,
        "softmax",
    )


@pytest.mark.parametrize(
    "changes",
    [
        {"negatives": 16},
        {"softmax_sample": 0},
        {"channels": 1},
        {"layer_norm": True},
        {"layer_norm": False},
        {"channels": 1, "negatives": 16},
    ],
)
def test_a_value_of_the_preset_gives_way_to_a_change_that_rules_it_out(data, changes):
    assert resolve(data, "reinceptione", "quick", changes).settings.items() >= changes.items()


def test_only_that_value_gives_way_and_never_the_users_own(data):
    assert (
        resolve(data, "inceptione", "quick", {"negatives": 16}).parsed.options.filter_init
        != "normal"
    )
    assert resolve(data, "inceptione", "quick", {"channels": 1}).parsed.training.length_penalty > 0
    with pytest.raises(kgc.KgcError, match="length_penalty can be above 0 only"):
        resolve(data, "inceptione", "quick", {"negatives": 16, "length_penalty": 1})


def test_convkb_goes_by_the_degrees_of_most_facts_and_not_by_a_single_hub():
    def rate(data):
        return resolve(data, "convkb", "quick", {}).parsed.training.lr

    sparse, dense = large(20_000), large(2000)
    facts, hubs = sparse.train, [str(index % 200) for index in range(len(sparse.train))]
    one_hub = pd.concat([facts, facts.assign(tail="hub").drop_duplicates("head")])
    many_hubs = pd.concat([facts[:10_000].assign(head=hubs[::-1][:10_000]), facts[10_000:]])
    many_hubs = many_hubs.assign(tail=hubs).drop_duplicates()
    assert rate(replace(sparse, train=one_hub)) == rate(sparse) > rate(dense)
    assert rate(replace(sparse, train=many_hubs)) == rate(dense)


@pytest.mark.parametrize(
    ("dataset", "model", "least"),
    [
        pytest.param("fb15k-237", "mf-convkb", 0.31, marks=LONG),
        pytest.param("fb15k-237", "convkb", 0.31, marks=LONG),
        pytest.param("wn18rr", "mf-convkb", 0.37, marks=LONG),
        ("wn18rr", "convkb", 0.37),
    ],
)
def test_its_accuracy_on_the_benchmarks(benchmarks, dataset, model, least):
    result = kgc.train(dataset, model, progress=False).evaluate().iloc[0]
    assert result["queries"] == 2 * len(kgc.load_dataset(dataset).test)
    assert result["mrr"] >= least
