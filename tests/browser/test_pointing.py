"""Charts under a finger and under a mouse."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.browser import act, visit
from tests.browsing import browser_page, click_row, main, params

DOTS, BARS = ".scatterlayer .trace:last-child .point", ".barlayer .point"
TWO_RUNS = "compare?run=world-transe&run=world-complex"

# A page, one of its charts, a mark in it, and what a tap on that mark puts into the address.
CLICKS = [
    ("dataset", "heads-and-tails", DOTS, 0, "relation=borders"),
    ("dataset?view=splits", "train-and-test-shares", BARS, 1, "relation=time_zone_of"),
    ("dataset?view=degrees", "degrees", DOTS, 0, "degree=9"),
    ("dataset?view=mirrors", "symmetry-and-leaks-narrow", BARS, 0, "relation=borders"),
    ("dataset?view=neighbourhood", "neighbourhood-graph-narrow", DOTS, 0, "entity=Vietnam"),
    (TWO_RUNS, "overall", BARS, 1, "of=world-transe"),
    (f"{TWO_RUNS}&view=relation", "by-relation", DOTS, 9, "relation=city_in_country"),
    (f"{TWO_RUNS}&view=category", "by-category", BARS, 1, "category=1-M"),
    (f"{TWO_RUNS}&view=degree", "by-degree", DOTS, 1, "answer_degree=3-5"),
    (f"{TWO_RUNS}&view=paired", "paired", DOTS, 0, "relation=borders"),
    ("filter_shapes", "filters-by-relation", DOTS, 4, "relation=city_in_country"),
    ("filter_shapes?view=inside", "filter-activity", BARS, 2, "filter=1x3-3"),
    ("filter_shapes?view=pyramid", "pyramid", BARS, 3, "level=3"),
    ("ties", "ties-per-query", BARS, 1, "view=plateau"),
]


@pytest.fixture(scope="class")
def phone(app):
    """A narrow page with a touch screen, and the browser's channel for touches."""
    with browser_page(390, 800) as page:
        screen = page.context.new_cdp_session(page)
        screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
        yield page, screen


def chart_named(page, name):
    return page.locator(f".st-key-chart-{name} .js-plotly-plot")


def middle(mark):
    mark.evaluate("mark => mark.scrollIntoView({block: 'center', inline: 'center'})")
    box = mark.bounding_box()
    return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}


def touch(screen, *points):
    """Put a finger down on the first point, move it through the others, and lift it."""
    screen.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [points[0]]})
    for point in points[1:]:
        screen.send("Input.dispatchTouchEvent", {"type": "touchMove", "touchPoints": [point]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def act_and_await_new_chart(chart, action):
    """Act, and wait for the new chart that follows a click."""
    old = chart.element_handle()
    act(chart.page, action)
    chart.page.wait_for_function("old => !old.isConnected", arg=old)
    expect(chart.locator(".nsewdrag").first).to_be_attached()


def boxes(labels):
    return labels.evaluate_all("labels => labels.map(label => label.getBoundingClientRect())")


class TestOnAPhone:
    @pytest.mark.parametrize(
        ("view", "name", "marks", "index", "wanted"), CLICKS, ids=[click[1] for click in CLICKS]
    )
    def test_the_first_tap_chooses_the_mark_under_it(
        self, app, phone, view, name, marks, index, wanted
    ):
        page, screen = phone
        visit(page, f"{app}/{view}")
        touch(screen, middle(chart_named(page, name).locator(marks).nth(index)))
        expect(page).to_have_url(re.compile(rf"[?&]{wanted}(&|$)"))

    def test_each_tap_hides_its_own_neighbour(self, app, phone):
        page, screen = phone
        visit(page, f"{app}/attention")
        graph = chart_named(page, "attention-graph-narrow")
        neighbours = graph.evaluate("chart => chart.data.at(-1).customdata.flat()")
        for row in (2, 5):
            point = middle(graph.locator(".textpoint").nth(row))
            act_and_await_new_chart(graph, lambda point=point: touch(screen, point))
        assert set(params(page)["hide"]) == {neighbours[2], neighbours[5]}
        labels = boxes(graph.locator(".textpoint"))
        assert all(label["left"] >= 0 and label["right"] <= 390 for label in labels)
        assert all(labels[row]["bottom"] <= labels[row + 1]["top"] for row in range(9))

    def test_effects_fit_a_phone_take_a_tap_at_zero_and_let_a_swipe_scroll(self, app, phone):
        page, screen = phone
        visit(page, f"{app}/attention?view=what-if")
        effects = chart_named(page, "weight-and-effect")
        zero = middle(effects.get_by_text("0.00", exact=True).first)
        assert all(label["right"] <= 390 for label in boxes(effects.locator("text")))
        neighbour = effects.evaluate("({data}) => data[1].customdata[data[1].text.indexOf('0.00')]")
        act_and_await_new_chart(effects, lambda: touch(screen, zero))
        assert params(page)["hide"] == neighbour

        start = middle(effects)
        before = main(page).evaluate("main => main.scrollTop")
        touch(screen, *(start | {"y": start["y"] + 20 * step} for step in range(8)))
        page.wait_for_function(
            "before => document.querySelector('.stMain').scrollTop < before", arg=before
        )
        assert params(page)["hide"] == neighbour


def test_a_mouse_takes_a_whole_cell_and_need_not_move_between_clicks(app, page):
    visit(page, f"{app}/{TWO_RUNS}&view=relation")
    numbers = chart_named(page, "by-relation").locator(DOTS)
    cell, beside = middle(numbers.nth(9)), middle(numbers.nth(10))
    page.mouse.click(cell["x"] + 0.55 * (beside["x"] - cell["x"]), beside["y"] + 10)
    expect(page).to_have_url(re.compile("of=world-complex&relation=city_in_country"))

    visit(page, f"{app}/attention")
    graph = chart_named(page, "attention-graph")
    page.mouse.move(**middle(graph.locator(DOTS).first))
    for hidden in (1, 0):
        act_and_await_new_chart(graph, lambda: (page.mouse.down(), page.mouse.up()))
        assert len(params(page).get("hide", [])) == hidden


def test_a_click_in_the_lassos_table_keeps_the_lasso(app, page):
    visit(page, f"{app}/embeddings")
    box = page.locator(".js-plotly-plot").bounding_box()
    first, *others = [
        (box["x"] + x * box["width"], box["y"] + y * box["height"])
        for x, y in [(0.05, 0.2), (0.3, 0.2), (0.3, 0.95), (0.05, 0.95)]
    ]
    page.mouse.move(*first)
    page.mouse.down()
    for corner in others:
        page.mouse.move(*corner, steps=3)
    act(page, page.mouse.up)
    count = main(page).get_by_text(re.compile(r"\d selected"))
    selected = count.inner_text()
    click_row(page, "selection", 1)
    expect(page).to_have_url(re.compile("entity="))
    expect(page.locator(".annotation-text")).to_have_text(params(page)["entity"][0])
    expect(count).to_have_text(selected)
    outline = page.locator(".selectionlayer path")
    expect(outline.first).to_be_attached()
    page.get_by_role("button", name="Clear the lasso").click()
    expect(count).to_have_count(0)
    expect(outline).to_have_count(0)
