from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax

import kgc_core as kgc
from kgc_core.inference.completions import Query
from kgc_core.inspection.what_if import Neighbourhood
from kgc_core.runs.trained import load_trained


def neighbourhood(name, head="Portugal", relation="speaks", tail=None):
    trained = load_trained(kgc.load_run(name).folder)
    return Neighbourhood(trained, Query.parse(trained.data, head, relation, tail))


def neighbour_fact(row, query_entity):
    """Return the ids of the training fact behind a row of an attention table."""
    if row.direction == "in":
        return [row.entity, row.relation, query_entity]
    return [query_entity, row.relation, row.entity]


@pytest.mark.parametrize("side", ["head", "tail"])
def test_attention_is_over_exactly_the_training_facts(world, side):
    table = kgc.load_run("world-reinceptione").explain(relation="speaks", **{side: "Spain"})
    assert table.groupby("attention")["weight"].sum().tolist() == pytest.approx([1, 1, 1], abs=1e-4)
    seen = [
        neighbour_fact(row, "Spain")
        for row in table[table["attention"] == "neighbours"].itertuples()
    ]
    about = "head == 'Spain' or tail == 'Spain'"
    assert len(world.test.query(about)) > 0
    assert sorted(seen) == sorted(world.train.query(about).to_numpy().tolist())
    speaks = world.train.query("relation == 'speaks'")
    for end in ("head", "tail"):
        assert set(table[table["attention"] == f"{end}s"]["entity"]) == set(speaks[end])


def test_kbgat_explains_and_hides_its_neighbours(world):
    run = kgc.load_run("world-kbgat")
    near = neighbourhood("world-kbgat")
    table = run.explain(head="Portugal", relation="speaks")
    assert len(table) == len(world.train.query("head == 'Portugal' or tail == 'Portugal'"))
    assert table["weight"].sum() == pytest.approx(1, abs=1e-4)
    assert list(table["weight"]) == list(near.table["weight"])
    assert list(near.answers()["entity"][:10]) == list(run.predict("Portugal", "speaks")["entity"])
    assert not near.answers(list(near.table.index))["score"].equals(near.answers()["score"])


def test_only_attending_models_explain():
    with pytest.raises(kgc.KgcError, match="no attention"):
        kgc.load_run("world-inceptione").explain(head="Spain", relation="speaks")


@pytest.mark.parametrize("query", [{"head": "Portugal"}, {"head": None, "tail": "Portugal"}])
def test_with_nothing_hidden_it_is_predict_and_explain(query):
    run = kgc.load_run("world-reinceptione")
    near = neighbourhood("world-reinceptione", relation="borders", **query)
    weights = run.explain(relation="borders", **query).query("attention == 'neighbours'")
    np.testing.assert_allclose(near.table["weight"], weights["weight"], rtol=1e-5)
    np.testing.assert_allclose(near.by_relation([0])["borders"], weights["weight"], rtol=1e-5)
    assert list(near.answers()["entity"][:10]) == list(
        run.predict(relation="borders", **query)["entity"]
    )


def test_an_effect_is_what_a_graph_without_that_fact_gives(world):
    trained = load_trained(kgc.load_run("world-reinceptione").folder)
    near = neighbourhood("world-reinceptione")
    index = near.table.query("relation != 'speaks'").index[0]
    answer = near.answers().index[0]
    head, relation, tail = neighbour_fact(near.table.loc[index], "Portugal")
    fact = [world.entities.find(head), world.relations.find(relation), world.entities.find(tail)]
    triples = world.graphs["train"].triples
    kept = triples[(triples != torch.tensor(fact)).any(1)]
    assert len(kept) == len(triples) - 1
    model = trained.recipe.parsed.build(replace(world.graphs["train"], triples=kept)).eval()
    model.load_state_dict(trained.model.state_dict())
    portugal = torch.tensor([world.entities.find("Portugal")])
    speaks = torch.tensor([world.relations.find("speaks")])
    scores = model(portugal, speaks)[0].detach()
    without = softmax(trained.recipe.parsed.training.score_scale * scores.numpy())[answer]
    lost = near.answers()["probability"].iloc[0] - without
    assert abs(lost) > 1e-4
    assert near.effects(answer, [index])["effect"].item() == pytest.approx(lost, abs=1e-5)


def test_only_the_shipped_query_dependent_run_reorders_neighbours():
    for name, reorders in [("world-reinceptione", False), ("world-reinceptione-query", True)]:
        weights = neighbourhood(name).by_relation(range(11)).to_numpy()
        assert (np.diff(weights, axis=0) > 1e-6).any() == reorders


@pytest.mark.parametrize("name", ["world-reinceptione", "world-kbgat"])
def test_the_others_share_a_hidden_neighbours_weight(name):
    near = neighbourhood(name)
    np.testing.assert_allclose(near.table_without([])["weight"], near.table["weight"], rtol=1e-5)
    hidden = list(near.table.index[[0, 3]])
    table = near.table_without(hidden)
    rest = near.table["weight"].drop(hidden)
    assert list(table.index[table["hidden"]]) == hidden
    assert list(table["weight"][hidden]) == [0, 0]
    tolerance = 1e-4 if name == "world-reinceptione" else 0.2  # KBGAT's first layer changes too
    np.testing.assert_allclose(table["weight"][rest.index], rest / rest.sum(), rtol=tolerance)
    assert near.table_without(list(near.table.index))["weight"].sum() == 0
