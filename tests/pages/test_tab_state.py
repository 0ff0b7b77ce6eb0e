"""Requests that come late, twice or together leave the view as the user made it."""

import pytest

from kgc_core.ui.tab_state import ALL_OTHERS, TabState


@pytest.fixture
def tab():
    state = TabState()
    state.arrive("Train", {"view": ["form"]})
    return state


def draw(tab, **values):
    """Draw a page whose first widget resets the others, and return its keys in order."""
    tab.drawn = []
    for name, value in values.items():
        resets = [] if tab.drawn else [ALL_OTHERS]
        tab.widget(name, value, None, lambda edited, name=name: {name: edited}, resets)
    tab.forget_undrawn()
    return tab.drawn_keys()


def test_a_replaced_widget_has_no_say(tab):
    model, epochs = draw(tab, model="transe", epochs="100")
    tab.apply_edits({model: "convkb", epochs: "100"})
    assert draw(tab, model="convkb", epochs="6")[0] == model
    tab.apply_edits({model: "convkb", epochs: "100"})
    tab.apply_edits({model: "convkb", epochs: "7"})
    assert tab.params == {"view": ["form"], "model": ["convkb"]}


def test_a_value_that_is_sent_again_does_not_undo_the_servers_change(tab):
    _, run = draw(tab, model="transe", run="first")
    tab.apply_edits({run: "second"})
    tab.change({"run": "just-started"})
    tab.apply_edits({run: "second"})
    assert tab.params["run"] == ["just-started"]


def test_an_edit_can_be_taken_back_before_the_page_is_drawn(tab):
    _, epochs = draw(tab, model="transe", epochs="100")
    tab.apply_edits({epochs: "7"})
    tab.apply_edits({epochs: "100"})
    assert tab.params["epochs"] == ["100"]


def test_of_edits_that_come_together_a_reset_wins(tab):
    _, run = draw(tab, dataset="world", run="world-transe")
    dataset, _ = draw(tab, dataset="umls", run="world-transe")
    tab.apply_edits({run: "world-complex", dataset: "kinship"})
    assert tab.params == {"view": ["form"], "dataset": ["kinship"]}


def test_a_widget_that_left_the_page_comes_back_new_with_its_last_value(tab):
    _, epochs = draw(tab, model="transe", epochs="100")
    tab.apply_edits({epochs: "7"})
    draw(tab, model="transe")
    assert draw(tab, model="transe", epochs="7")[1] != epochs
    assert tab.widgets["epochs"].initial == "7"
