"""The Reasons page, and the reasons on other pages. No test needs the shipped run's figures."""

import json

import pytest

import kgc_core as kgc
from kgc_core.methods.registry import BUILT_IN
from kgc_core.ui.charts.style import model_colour
from tests.helpers import dataset_of, own_dataset
from tests.pages.driving import change, charts, click, open_page, said, widget

RUN = "world-reasoner"
FACT = {"head": "Aberdeen", "relation": "pays_in", "tail": "British Pound (GBP)"}


def expected_scores(**changes):
    return list(kgc.load_run(RUN).predict("Aberdeen", "pays_in", top=50, **changes)["score"])


def test_it_opens_on_a_right_answer_whose_parts_add_up():
    app = open_page("Reasons")
    assert "first**. Its strongest reason" in said(app.markdown)
    assert "The fact is true, and was hidden from it" in said(app.markdown)
    (waterfall,) = charts(app)[-1]
    assert sum(waterfall["x"][:-1]) == pytest.approx(app.dataframe[0].value["score"][0], abs=1e-3)


def test_why_not_compares_the_scores_of_two_heads():
    app = open_page("Reasons", **FACT, ask="head", view="why-not", rival="Lisbon")
    run = kgc.load_run(RUN)
    scores = run.predict(None, "pays_in", FACT["tail"], top=None).set_index("entity")["score"]
    drawn = {bars["name"]: bars["x"][-1] for bars in charts(app)[0]}
    assert drawn == pytest.approx(scores[["Aberdeen", "Lisbon"]].to_dict(), abs=1e-3)


def test_hidden_and_added_facts_change_the_answers_until_the_graph_is_restored():
    hidden = ("Aberdeen", "city_in_country", "United Kingdom")
    added = ("Aberdeen", "city_in_country", "France")
    form = {"new-head": added[0], "new-relation": added[1], "new-tail": added[2]}
    app = open_page("Reasons", **FACT, **form, view="what-if", hide=json.dumps(hidden))
    click(app, "Add this fact")
    table = app.dataframe[0].value
    assert list(table["score"]) == expected_scores(without=[hidden], adding=[added])
    assert list(table["score"]) != expected_scores()
    click(app, "Restore the graph")
    assert list(app.dataframe[0].value["score"]) == expected_scores()


def test_rules_are_searched_by_every_word():
    app = open_page("Reasons", **FACT, view="rules", find="CITY_in uses_currency")
    conditions = app.dataframe[0].value["condition"]
    assert len(conditions) > 0
    assert all("city_in_country" in text and "uses_currency" in text for text in conditions)


def test_a_small_graph_with_an_untrained_answer_and_with_every_fact_hidden():
    data = dataset_of(["a near b", "b near c", "c near a"], test=["a near new"])
    kgc.train(data, "reasoner", progress=False, passes=1, folds=1)
    link = {"dataset": "toy", "head": "a", "relation": "near"}
    assert "learnt nothing" in said(open_page("Reasons", **link, tail="new").error)
    hide = ['["a","near","b"]', '["c","near","a"]', '["a","near","c"]']
    app = open_page("Reasons", **link, hide=hide, view="what-if")
    assert "nothing is left to go by" in said(app.info)
    assert 'no fact ` ["a","near","c"] ` to hide' in said(app.warning)
    change(app, "multiselect", "Hidden facts", hide[:1])
    assert "goes from" in said(app.markdown)


def test_an_imported_dataset_is_led_to_the_reasoner():
    own_dataset()
    assert "No reasoner has been trained" in said(open_page("Reasons", dataset="own").info)
    assert widget(open_page("Train", dataset="own"), "selectbox", "Model").value == "reasoner"


def test_query_and_discover_give_the_runs_own_reasons():
    run = kgc.load_run(RUN)
    app = open_page("Query", run=RUN, **FACT)
    assert run.explain(**FACT)["rule"][0] in said(app.markdown)
    assert "not the model's reasoning" not in said(app.caption)
    app = open_page("Discover", run=RUN, scope="entity", entity="Albania", top="1")
    first = app.dataframe[0].value.iloc[0]
    rules = run.explain(*first[["head", "relation", "tail"]])["rule"]
    assert first["reason"].startswith(tuple(rules))


def test_the_reasoner_has_a_colour_of_its_own():
    assert [model_colour(model) for model in BUILT_IN].count(model_colour("reasoner")) == 1
