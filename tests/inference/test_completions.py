import json

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.data.browsing import example_fact
from kgc_core.inference.completions import Query, filtered_rank, plausible
from tests.helpers import MODELS, dataset_of, train_tiny


@pytest.mark.parametrize("model", MODELS)
def test_predictions_give_the_ranks_behind_the_metrics(model):
    run = kgc.load_run(f"world-{model}")
    for row in run.counts().sample(12, random_state=0).to_dict("records"):
        query = {part: row[part] for part in ("head", "relation", "tail") if part != row["side"]}
        answers = run.predict(**query, top=None).set_index("entity")
        answer = answers.loc[row[row["side"]]]
        negatives = answers[~answers["known"]]["score"]
        assert (answer["split"], len(negatives) + 1) == ("test", row["candidates"])
        rounding = 1e-4
        assert (negatives > answer["score"] + rounding).sum() <= row["better"]
        assert (negatives >= answer["score"] - rounding).sum() >= row["better"] + row["tied"]


def test_top_k_is_the_start_of_the_full_order_and_known_facts_can_be_hidden(world):
    run = kgc.load_run("world-complex")
    query = {"relation": "city_in_country", "tail": "Brazil"}
    everything = run.predict(**query, top=None)
    assert everything["score"].is_monotonic_decreasing
    assert run.predict(**query, top=15).equals(everything[:15])
    facts = world.facts.query("relation == 'city_in_country' and tail == 'Brazil'")
    known = everything[everything["known"]].set_index("entity")["split"]
    assert known.to_dict() == facts.set_index("head")["split"].to_dict()
    new = run.predict(**query, top=5, new_only=True)
    assert list(new["entity"]) == list(everything[~everything["known"]]["entity"][:5])


@pytest.mark.parametrize("inverses", [False, True])
def test_a_relation_query_combines_both_directions(inverses, world):
    run = train_tiny("convkb", inverse_relations=inverses, score_scale=2)

    def log_p(answer, **query):
        scores = run.predict(**query, top=None).set_index("entity")["score"]
        in_train = (world.train[list(query)] == list(query.values())).all(axis=1).sum()
        return log_softmax(2 * scores.to_numpy())[scores.index.get_loc(answer)] + np.log1p(in_train)

    for row in run.predict(head="Portugal", tail="Spain", top=None).itertuples():
        tail = log_p("Spain", head="Portugal", relation=row.relation)
        head = log_p("Portugal", tail="Spain", relation=row.relation)
        assert row.score == pytest.approx(np.mean([tail, head]), abs=1e-4)
        assert row.known == (row.relation == "borders")


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"head": "Lisbon"}, "exactly two"),
        ({"head": "Lisbon", "relation": "near", "tail": "Porto"}, "exactly two"),
        ({"head": "Lisbom", "relation": "near"}, "did you mean 'Lisbon'"),
        ({"head": "Lisbon", "relation": "pays in"}, "did you mean 'pays_in'"),
        ({"head": "Lisbon", "relation": "near", "top": -1}, "1 or more"),
    ],
)
def test_bad_queries(query, message):
    with pytest.raises(kgc.KgcError, match=message):
        kgc.load_run("world-transe").predict(**query)


def test_plausible_answers_have_a_type_in_the_relations_range(world):
    run = kgc.load_run("world-transe")
    answers = run.predict(head="Lisbon", relation="pays_in", top=None, plausible_only=True)
    currencies = {entity for entity, kind in world.entity_types.items() if kind == "currency"}
    assert set(answers["entity"]) == currencies
    relations = run.predict(head="Portugal", tail="Lisbon", top=None, plausible_only=True)
    assert list(relations["relation"]) == ["has_capital"]
    near = run.predict(head="Lisbon", relation="near", top=None, plausible_only=True)
    assert "Porto" in set(near["entity"])
    assert "Lisbon" not in set(near["entity"])


def test_without_types_the_domain_and_range_are_the_entities_seen_in_training():
    data = dataset_of(["a r b", "c r d", "b s a"], test=["a r e"])
    assert list(data.entities.ids[plausible(data, Query(0, 0, None))]) == ["b", "d"]
    assert list(data.entities.ids[plausible(data, Query(None, 0, 1))]) == ["a", "c"]


def test_a_chosen_answers_rank_leaves_out_other_true_ones_and_halves_ties():
    data = dataset_of(["a r b"], ["a r c"], ["a r d", "e r f"])
    scores = torch.tensor([5.0, 9, 9, 1, 1, 0])
    ranks = [filtered_rank(data, Query(0, 0, None), scores, answer) for answer in (1, 3, 5)]
    assert ranks == [1, 2.5, 3]


@pytest.mark.parametrize("model", ["transe", "reinceptione"])
def test_a_city_is_no_new_neighbour_of_its_own(model):
    run = kgc.load_run(f"world-{model}")
    for side in ("head", "tail"):
        query = {side: "Lisbon", "relation": "near", "top": None}
        unknown = run.predict(**query).query("not known")["entity"]
        assert "Lisbon" in set(unknown)
        new = run.predict(**query, new_only=True)["entity"]
        assert list(new) == list(unknown[unknown != "Lisbon"])


def toy_run(model="distmult", **settings):
    """Return a run in which only `likes` has self-loops, and only test has `new` and `hates`."""
    train = ["a likes a", "a likes b", "b likes c", "a near b", "b near c", "c near a"]
    data = dataset_of(train, test=["a near new", "b hates c"])
    return kgc.train(data, model, dim=4, epochs=1, progress=False, **settings)


def test_a_loop_is_offered_as_new_only_where_training_has_loops():
    run = toy_run()
    assert set(run.predict(head="b", relation="likes", new_only=True)["entity"]) == {"a", "b"}
    assert set(run.predict(head="b", relation="near", new_only=True)["entity"]) == {"a"}
    for only in ("new_only", "plausible_only"):
        assert list(run.predict(head="b", tail="b", **{only: True})["relation"]) == ["likes"]


def test_no_answer_comes_from_an_untrained_vector():
    run = toy_run("kbgat", warm_epochs=0, filters=2)
    for ask in (run.predict, run.explain):
        for query in ({"head": "new", "relation": "near"}, {"relation": "near", "tail": "new"}):
            with pytest.raises(kgc.KgcError, match="entity 'new' is in no training fact"):
                ask(**query)
        with pytest.raises(kgc.KgcError, match="relation 'hates' is in no training fact"):
            ask(head="a", relation="hates")
    with pytest.raises(kgc.KgcError, match="entity 'new' is in no training fact"):
        run.predict(head="a", tail="new")
    for scope in ({"entity": "new"}, {"relation": "hates"}):
        with pytest.raises(kgc.KgcError, match="is in no training fact"):
            run.discover(**scope)
    answers = run.predict(head="a", relation="near")
    assert set(answers["entity"]) == {"a", "b", "c"}
    assert answers.attrs["notes"][0] == "Left out 1 candidate that is in no training fact."
    assert set(run.predict(head="b", tail="c")["relation"]) == {"likes", "near"}


def test_a_page_opens_on_a_fact_that_a_model_can_be_asked_about():
    data = dataset_of(["a r b", "c r b", "c r d"], test=["a s b", "c s b", "a r d"])
    assert example_fact(data) == (0, 0, 3)


def test_answers_of_a_run_below_the_baseline_come_with_its_caveat(capsys):
    run = toy_run("kbgat", warm_epochs=0, filters=2)
    assert "frequency baseline" in run.caveat()
    for command in ("predict", "explain"):
        assert run.caveat() in getattr(run, command)(head="a", relation="near").attrs["notes"]
        assert main([command, run.name, "--head", "a", "--relation", "near", "--json"]) == 0
        out, err = capsys.readouterr()
        assert len(json.loads(out)) > 0
        assert run.caveat() in err
    good = kgc.load_run("world-complex").predict(head="Lisbon", relation="near")
    assert good.attrs["notes"] == []
