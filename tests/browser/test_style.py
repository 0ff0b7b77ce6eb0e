"""Every selector of style.css matches something that Streamlit draws."""

import re

from benchmarks.browser import visit
from tests.helpers import ROOT

PAGES = [
    "",
    "compare?view=relation",
    "dataset?view=neighbourhood",
    "dataset?dataset=umls",  # an alert with a name in it
    "papers",
]
# The first shows only to Streamlit's developers, and the second only while a page is being left.
RARELY_DRAWN = {'[data-testid="stSkillsNudgeAnchor"]', ".st-key-leaving"}

SELECTORS = """css => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  const selectors = rule => rule.selectorText ?? [...rule.cssRules].flatMap(selectors);
  return [...sheet.cssRules].flatMap(selectors);
}"""
MATCHED = "selectors => selectors.filter(selector => document.querySelector(selector))"
COMMA_OUTSIDE_BRACKETS = re.compile(r", (?![^(]*\))")


def test_every_selector_matches_on_some_page(app, page):
    rules = page.evaluate(SELECTORS, (ROOT / "kgc_core/ui/style.css").read_text("utf-8"))
    unmatched = {selector for rule in rules for selector in COMMA_OUTSIDE_BRACKETS.split(rule)}
    assert {".stAppToolbar", *RARELY_DRAWN} <= unmatched
    for path in PAGES:
        visit(page, f"{app}/{path}")
        unmatched -= set(page.evaluate(MATCHED, list(unmatched)))
    page.get_by_test_id("stSidebar").hover()
    page.get_by_test_id("stSidebarCollapseButton").click()  # which puts a button in the header
    page.get_by_test_id("stExpandSidebarButton").wait_for()
    unmatched -= set(page.evaluate(MATCHED, list(unmatched)))
    assert unmatched - RARELY_DRAWN == set()
