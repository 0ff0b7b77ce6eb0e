"""Names that look like Markdown, HTML or formulas are shown and exported as text."""

import csv
import sys
from urllib.parse import urlencode

from playwright.sync_api import expect

import kgc_core as kgc
from benchmarks.browser import choose, free_port, open_tab, running_app, type_into, visit
from kgc_core.data.catalogue import SOURCES
from tests.browsing import chart, download, main, rows, table
from tests.helpers import ROOT, tiny_settings
from tests.markup_app import IMAGE, NAMES, RELATIONS, SOURCE


def seen(locator):
    """Return the text as a reader sees it, without word joiners."""
    return locator.text_content().replace("\u2060", "")


def test_names_show_as_typed_fetch_nothing_and_are_no_formulas(page, monkeypatch):
    monkeypatch.setitem(SOURCES, "markup", SOURCE)
    for model in ("reinceptione", "mf-convkb"):
        kgc.train("markup", model, progress=False, **tiny_settings(model))
    port = free_port()

    def go(path, **params):
        visit(page, f"http://127.0.0.1:{port}/{path}?{urlencode({'dataset': 'markup', **params})}")
        expect(main(page).locator("img, [data-testid=stException], .katex")).to_have_count(0)

    with running_app([sys.executable, "-m", "tests.markup_app"], port, ROOT):
        go("dataset", view="neighbourhood", entity="007")
        drawn = chart(page, "007").locator("text").all_text_contents()
        assert {*NAMES, *RELATIONS} <= set(drawn)
        open_tab(page, "Facts")
        assert {cell for row in rows(page, "facts") for cell in row[:3]} <= {*NAMES, *RELATIONS}
        saved = download(page, table(page, "facts").get_by_role("button", name="CSV").last)
        cells = {cell for row in csv.reader(saved.decode("utf-8-sig").splitlines()) for cell in row}
        assert {f"'{name}" if name[0] in "=@" else name for name in NAMES} <= cells
        assert not {"=1+1", "@SUM(A1)"} & cells

        go("query", relation=RELATIONS[2], head="007")
        for name in NAMES:
            type_into(page, "Answer", name + " ")
            assert f"ranks {name} " in seen(main(page))
        go("query", head=" ".join(NAMES))
        assert " ".join(NAMES) in seen(page.get_by_test_id("stAlert"))
        expect(page.get_by_test_id("stAlert").locator("a")).to_have_count(0)

        go("compare", view="relation")
        for name in set(SOURCE.read().test["relation"]):
            assert name in seen(chart(page, "micro"))
        go("attention", head=IMAGE, relation=RELATIONS[2])
        assert IMAGE in seen(chart(page, "%"))
        for view in ("What if", "Does the question matter?", "Global attention"):
            open_tab(page, view)
        go("filter_shapes", view="inside", head=IMAGE, relation=RELATIONS[1])
        assert f"{IMAGE} {RELATIONS[1]}" in seen(main(page))
        go("ties", view="plateau")
        go("embeddings", entity=IMAGE)
        assert {*NAMES, "<b>t</b>"} <= set(chart(page, "007").locator("text").all_text_contents())
        choose(page, "Show", "relations")
