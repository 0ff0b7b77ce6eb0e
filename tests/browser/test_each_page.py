"""A journey through each page but Train, which has its own in test_journey."""

import re
from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import kgc_core as kgc
from benchmarks.browser import (
    act,
    choose,
    drawn,
    flip,
    open_page,
    open_tab,
    prepare,
    type_into,
    visit,
)
from kgc_core.ui.shell import PAGES
from tests.browsing import (
    browser_page,
    chart,
    click_mark,
    click_row,
    download,
    main,
    params,
    rows,
    table,
)


def test_home(app, page):
    visit(page, app)
    type_into(page, "Head", "sao paulo")
    choose(page, "Relation", "pays_in")
    assert rows(page, "answers")[0][1] == "Brazilian Real (BRL)"
    expect(main(page)).to_contain_text("No job is running")
    act(page, page.get_by_role("link", name="Look into this answer").click)
    expect(page.get_by_label("Head", exact=True)).to_have_value("São Paulo")


def test_dataset(app, page, world):
    visit(page, f"{app}/dataset?view=splits")
    click_mark(page, chart(page, "near").locator(".bars .point").first)
    expect(main(page)).to_contain_text(f"{(world.facts['relation'] == 'near').sum():,} facts")
    type_into(page, "Head or tail", "LISBON")
    saved = pd.read_csv(
        BytesIO(download(page, table(page, "facts").get_by_role("button", name="CSV").last))
    )
    expected = world.facts.query("relation == 'near' and (head == 'Lisbon' or tail == 'Lisbon')")
    assert sorted(saved.to_numpy().tolist()) == sorted(expected.to_numpy().tolist())
    expect(page.get_by_role("button", name="Download as CSV")).to_have_count(0)  # the unescaped one
    click_row(page, "facts", 0)
    expect(chart(page, "Lisbon")).to_contain_text("city_in_country")


def test_compare_leads_from_a_relation_to_a_query_and_back(app, page):
    visit(page, f"{app}/compare?run=world-transe&run=world-complex&view=relation")
    heat = chart(page, "macro mean")
    click_mark(page, heat.locator(".scatterlayer .point").nth(3 * 3 + 1))
    assert (params(page)["relation"], params(page)["of"]) == (
        ["city_in_country"],
        ["world-complex"],
    )
    counts = kgc.load_run("world-complex").counts().query("relation == 'city_in_country'")
    worst = counts.loc[counts["better"].idxmax()]
    assert float(rows(page, "worst-queries")[0][0].replace(",", "")) == worst["better"] + 1
    heat.hover()
    assert download(page, heat.get_by_role("button", name="Download plot"))[:4] == b"\x89PNG"
    click_row(page, "worst-queries", 0)
    expect(main(page)).to_contain_text(f"{worst[worst['side']]} at {worst['better'] + 1:,}")
    assert params(page)["ask"] == [worst["side"]]
    page.go_back()
    expect(page.get_by_role("combobox", name="Relation", exact=True)).to_have_value(
        "city_in_country"
    )
    open_tab(page, "Two runs, paired")
    expect(chart(page, "n=1,680")).to_contain_text("world-complex is better")


def test_every_column_of_the_heat_map_has_its_name(app, page):
    visit(page, f"{app}/compare?view=relation")
    names = chart(page, "macro mean").locator(".xtick text")
    expect(names).to_have_count(10)
    for name in names.all():
        expect(name).to_be_visible()
        expect(name).to_be_in_viewport(ratio=0.99)


def test_a_click_on_a_chain_hides_its_fact(app, page):
    visit(page, f"{app}/reasons?head=Aberdeen&relation=pays_in")
    click_mark(page, chart(page, "pays_in?").locator(".annotation").nth(1))
    expect(main(page)).to_contain_text("With 1 fact hidden")
    assert "Aberdeen" in params(page)["hide"][0]


def test_sweeps(app, page):
    visit(page, f"{app}/sweeps?sweep=filter-shapes")
    expect(chart(page, "Validation MRR")).to_contain_text("mf-convkb filters=8,4,4")
    click_row(page, "sweep-table", 0)
    expect(page).to_have_url(re.compile("/compare"))
    assert params(page)["run"][:2] == ["world-convkb", "world-filters-16-0-0-seed1"]


def test_filter_shapes(app, page):
    visit(page, f"{app}/filter_shapes")
    expect(chart(page, "One seed").locator(".trace").last.locator(".point")).to_have_count(15)
    open_tab(page, "Inside one triple")
    choose(page, "Filter", "2x3 filter 1")
    page.get_by_text("▶ Play").click(force=True)
    expect(chart(page, "Sum of products")).to_contain_text("Rows 3 to 4")
    open_tab(page, "DP-ConvKB's pyramid")
    click_mark(page, chart(page, "Level, and its").locator(".bars .point").last)
    expect(main(page)).to_contain_text("1 by 16")


def test_query_keeps_its_view_in_the_url(app, page):
    visit(page, f"{app}/query")
    type_into(page, "Head", "lodz")
    choose(page, "Relation", "pays_in")
    expect(main(page)).to_contain_text("Łódź — city_in_country → Poland")
    flip(page, "Hide known facts")
    choose(page, "Ask for the", "head")
    expect(page.get_by_label("Tail", exact=True)).to_have_value("Polish Zloty (PLN)")
    text, answers = main(page).inner_text(), rows(page, "answers")
    assert {row[2] for row in answers} == {""}
    page.reload()
    drawn(page)
    assert rows(page, "answers") == answers
    expect(main(page)).to_have_text(text, use_inner_text=True)
    type_into(page, "Tail", "euro (")
    act(page, page.go_back)
    expect(page.get_by_label("Tail", exact=True)).to_have_value("Polish Zloty (PLN)")


@pytest.mark.parametrize("pause", [720, 800])
def test_half_typed_names_leave_no_answer_behind(app, page, pause):
    visit(page, f"{app}/query")
    page.get_by_label("Head", exact=True).select_text()
    page.keyboard.type("Lisbon", delay=pause)
    expect(main(page)).to_contain_text("world-transe ranks Portugal at")
    assert params(page) == {"head": ["Lisbon"]}


def test_attention(app, page):
    visit(page, f"{app}/attention?head=Portugal&relation=speaks")
    weights = kgc.load_run("world-reinceptione").explain(head="Portugal", relation="speaks")
    heaviest = weights.iloc[0]
    graph = chart(page, f"{heaviest['weight']:.1%}")
    click_mark(page, graph.locator(".trace").last.locator(".point").first)
    expect(page.get_by_test_id("stMultiSelect")).to_contain_text(heaviest["name"])
    open_tab(page, "What if")
    assert any(row[2] != row[3] for row in rows(page, "answers-without"))
    open_tab(page, "Does the question matter?")
    expect(page.locator(".js-plotly-plot", has_text="Relation asked")).to_have_count(2)


def test_embeddings(app, page):
    visit(page, f"{app}/embeddings?entity=Lisbon")
    expect(main(page)).to_contain_text("UMAP with cosine distance")
    box = chart(page, "currency").bounding_box()
    corners = [(0.05, 0.2), (0.6, 0.2), (0.6, 0.95), (0.05, 0.95)]
    first, *others = [
        (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in corners
    ]
    page.mouse.move(*first)
    page.mouse.down()
    for corner in others:
        page.mouse.move(*corner, steps=3)
    act(page, page.mouse.up)
    expect(main(page)).to_contain_text("selected.")
    saved = pd.read_csv(
        BytesIO(download(page, table(page, "selection").get_by_role("button", name="CSV").last))
    )
    assert 10 < len(saved) < 3361
    assert saved["x"].max() < saved["x"].min() + 0.7 * page.evaluate(
        "(([a, b]) => b - a)(document.querySelector('.js-plotly-plot')._fullLayout.xaxis.range)"
    )
    choose(page, "Show", "relations")
    expect(chart(page, "near (inverse)")).to_be_visible()


def test_ties(app, page):
    visit(page, f"{app}/ties")
    run = kgc.load_run("world-convkb-ties")
    for rule in ("top", "random", "bottom"):
        expect(chart(page, "a fair draw")).to_contain_text(
            f"{run.evaluate(ties=rule)['mrr'][0]:.3f}"
        )
    open_tab(page, "One query")
    tied = run.counts()["tied"].nlargest(6)
    click_row(page, "tied-queries", 5)
    expect(page).to_have_url(re.compile(f"query={tied.index[5]}$"))
    expect(main(page)).to_contain_text(f"ties with {tied.iloc[5]:,} wrong ones")
    drawn(page)
    open_page(page, "Home")
    open_page(page, "Ties")
    expect(chart(page, "Level with the answer")).to_be_visible()


def test_the_first_tap_on_a_bar_of_ties_opens_its_query(app, page):
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    page = prepare(page.context.browser.new_context(**phone).new_page())
    visit(page, f"{app}/ties?dataset=fb15k-237")
    chart(page, "Wrong candidates").locator(".bars .point").nth(3).tap(force=True)
    expect(main(page)).to_contain_text(re.compile(r"ties with \d\d wrong ones"))


@pytest.mark.parametrize("name", PAGES)
def test_no_page_is_wider_than_a_phone(app, name):
    with browser_page(390, 800) as page:
        script, _ = PAGES[name]
        path = "" if name == "Home" else Path(script).stem
        visit(page, f"{app}/{path}")
        drawn = ".js-plotly-plot, [data-testid=stDataFrame], [data-testid=stFileUploader]"
        expect(page.locator(drawn).filter(visible=True).first).to_be_visible()
        assert main(page).evaluate("main => main.scrollWidth") <= 390


def test_papers_lead_from_a_finding_to_its_runs(app, page):
    visit(page, f"{app}/papers")
    expect(main(page).get_by_role("row", name="SACN")).to_contain_text("Published only")
    open_tab(page, "Ties")
    act(page, page.get_by_text("FB15k-237", exact=True).click)
    expect(main(page)).to_contain_text("0.734")
    act(page, page.get_by_role("link", name="Look at the ties themselves").click)
    assert params(page)["run"] == ["papers-fb15k-237-convkb-paper"]
    expect(chart(page, "answer first")).to_be_visible()
