"""The Reasoner as a run: its scores, its reasons, and other graphs."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.data.graph import Graph
from kgc_core.methods.recipe import Recipe
from kgc_core.models.method import FitContext
from kgc_core.training.devices import cpu_threads
from tests.helpers import dataset_of, own_dataset, random_graph

SMALL = {"folds": 2, "passes": 1, "width": 4}


@pytest.fixture(scope="module")
def run():
    return kgc.load_run("world-reasoner")


def family(name, prefix, people):
    """Each person lives in a town of one of three lands, and speaks that land's language."""
    facts = [f"{prefix}town{t} in {prefix}land{t % 3}" for t in range(12)]
    facts += [f"{prefix}land{n} uses {prefix}language{n}" for n in range(3)]
    facts += [f"{prefix}{p} lives {prefix}town{p % 12}" for p in range(people)]
    speaks = [f"{prefix}{p} speaks {prefix}language{p % 3}" for p in range(people)]
    return replace(dataset_of(facts + speaks[10:], speaks[:5], speaks[5:10]), name=name)


def test_it_learns_a_rule_and_carries_it_to_other_entities():
    run = kgc.train(family("here", "a", 60), progress=False, folds=5)
    assert run.model == "reasoner"
    rule = run.rules("speaks").query("rule == 'X speaks Y, if X lives A and A in B and B uses Y'")
    assert rule.query("side == 'tail'")[["true_in", "cases"]].to_numpy().tolist() == [[50, 50]]
    elsewhere = run.on(family("there", "b", 40))
    assert elsewhere.evaluate("side").set_index("side")["mrr"]["tail"] == 1
    why = elsewhere.explain("b7", "speaks", "blanguage1")
    assert why["contribution"].sum() == pytest.approx(
        elsewhere.predict("b7", "speaks")["score"][0], abs=1e-4
    )
    assert ("b7", "lives", "btown7") in why["facts"].sum()


def test_reasons_add_up_and_cite_training_facts(run, world):
    train = set(world.train.itertuples(index=False, name=None))
    facts = pd.concat([world.test[::150], world.train[::1500]]).to_numpy().tolist()
    facts.append(["Lisbon", "pays_in", "Porto"])  # outside the shortlist
    for head, relation, tail in facts:
        for side, answer, query in (("tail", tail, {"head": head}), ("head", head, {"tail": tail})):
            why = run.explain(head, relation, tail, side=side)
            scores = run.predict(relation=relation, top=None, **query).set_index("entity")["score"]
            assert np.isfinite(scores).all()
            assert why["contribution"].sum() == pytest.approx(scores[answer], abs=1e-3)
            cited = set(why["facts"].sum())
            assert cited <= train - {(head, relation, tail)}
            assert (why["true_in"] <= why["cases"]).dropna().all()


def test_a_rules_example_is_a_training_fact_and_its_counter_example_is_none(run, world):
    train = set(world.train.itertuples(index=False, name=None))
    rules = run.rules("borders", top=15)
    assert rules["confidence"].is_monotonic_decreasing
    assert rules["rule"][0] == "X borders Y, if Y borders X"
    assert set(rules["example"]) <= train
    assert set(rules["counter_example"].dropna()).isdisjoint(train)
    assert rules["counter_example"].isna().equals(rules["true_in"] == rules["cases"])


def test_hiding_and_adding_facts_changes_the_answers_without_training(run):
    usual = run.predict("Porto", "city_in_country", top=None)
    moved = run.predict("Atlantis", "city_in_country", adding=[("Atlantis", "near", "Porto")])
    assert moved["entity"][0] == usual["entity"][0] == "Portugal"
    fact, hidden = ("Porto", "pays_in", "Euro (EUR)"), [("Porto", "city_in_country", "Portugal")]
    why, without = run.explain(*fact), run.explain(*fact, without=hidden)
    assert without["contribution"].sum() < why["contribution"].sum()
    assert hidden[0] in why["facts"].sum()
    assert hidden[0] not in without["facts"].sum()
    assert run.predict("Porto", "city_in_country", top=None).equals(usual)
    with pytest.raises(kgc.KgcError, match="no training fact"):
        run.predict("Porto", "near", without=[("Porto", "near", "Japan")])
    by_other_spelling = run.explain(*fact, without=[("porto", "city_in_country", "PORTUGAL")])
    assert by_other_spelling.equals(without)
    with pytest.raises(kgc.KgcError, match="did you mean 'near'"):
        run.predict("Porto", "near", adding=[("Porto", "naer", "Japan")])
    with pytest.raises(kgc.KgcError, match="cannot be hidden or added"):
        kgc.load_run("world-transe").predict("Porto", "near", without=hidden)


def test_scores_do_not_depend_on_valid_or_test_facts():
    data = own_dataset()
    heads = pd.Series(data.entities.ids)
    loops = pd.DataFrame({"head": heads, "relation": "r0", "tail": heads})
    held_out = {"valid": loops[:12], "test": loops[12:]}
    runs = (
        kgc.train(d, progress=False, **SMALL) for d in (data, replace(data, name="b", **held_out))
    )
    one, other = (run.predict("e1", "r0", top=None)[["entity", "score"]] for run in runs)
    assert one.equals(other)


def test_a_seed_gives_one_result_with_any_number_of_threads():
    graph = random_graph(600, 3, 2500)

    def scores(threads, seed):
        recipe = Recipe.from_values("reasoner", SMALL | {"seed": seed, "shortlist": 64})
        with cpu_threads(threads):
            predictor = recipe.method.fit(recipe.parsed, graph, FitContext())
            return predictor.scores(*graph.edges[::9, :2].T)

    alone = scores(1, 0)
    assert torch.equal(alone, scores(3, 0))
    assert not torch.equal(alone, scores(1, 1))


@pytest.mark.parametrize(
    "triples",
    [
        [[0, 0, 1]],
        [[n, 0, (n + 1) % 10] for n in range(10)],
        [[0, 0, n] for n in range(1, 5000)],
        [[n % 50, n, 50 + n % 7] for n in range(300)],
    ],
    ids=["one fact", "one relation", "a hub", "a relation for each fact"],
)
def test_odd_graphs_give_finite_scores(triples):
    triples = torch.tensor(triples)
    graph = Graph(triples, int(triples[:, ::2].max()) + 2, int(triples[:, 1].max()) + 1)
    recipe = Recipe.from_values(
        "reasoner", SMALL | {"folds": 1, "fold_share": 0.02, "max_length": 8}
    )
    predictor = recipe.method.fit(recipe.parsed, graph, FitContext())
    assert predictor.scores(*graph.edges[[0, -1], :2].T).isfinite().all()


def test_a_graph_without_any_rule_is_stored_and_answers():
    run = kgc.train(dataset_of([f"{n} next {n + 1}" for n in range(10)]), progress=False, **SMALL)
    assert run.rules().empty
    near = run.explain("1", "next", "5").set_index("part").loc["chains"]
    assert near["rule"] == "no rule, but a distance of 4 facts"
    assert near["facts"] == [(str(n), "next", str(n + 1)) for n in range(1, 5)]


def test_it_passes_the_checks():
    table = kgc.check_model("reasoner", **SMALL)
    assert table["passed"].all(), table["problem"].tolist()


def test_the_commands(capsys):
    fact = ["--head", "Porto", "--relation", "city_in_country", "--tail", "Portugal"]
    assert main(["explain", "world-reasoner", *fact]) == 0
    assert "true in" in capsys.readouterr().out
    assert main(["explain", "world-reasoner", *fact, "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)[0]["facts"][0]) == 3
    assert main(["rules", "world-reasoner", "--top", "3", "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)) == 3
    assert main(["explain", "world-reasoner", *fact[:4]]) == main(["rules", "world-transe"]) == 1
    errors = capsys.readouterr().err
    assert "Give the whole fact" in errors
    assert "has no rules" in errors
