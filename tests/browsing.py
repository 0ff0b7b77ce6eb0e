"""Reading and clicking what the app draws."""

import os
import sys
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.browser import act, find_chromium, prepare

STREAMLIT = [sys.executable, "-m", "streamlit", "run", "app.py"]
KGC_APP = [sys.executable, "-m", "kgc_core", "app"]

expect.set_options(timeout=60_000)


@contextmanager
def browser_page(width=1366, height=768):
    """Any request that would leave the app's own server is stopped, and fails the test."""
    if not (program := find_chromium()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    outside = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = prepare(browser.new_page(viewport={"width": width, "height": height}))
        page.route(
            lambda url: (
                not url.startswith("http://127.0.0.1:") or "fetched-by-a-name" in urlsplit(url).path
            ),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        yield page
        expect(page.get_by_test_id("stException")).to_have_count(0)
        browser.close()
    assert outside == []


def main(page):
    return page.get_by_test_id("stMain")


def params(page):
    return parse_qs(urlsplit(page.url).query)


def chart(page, text):
    return page.locator(".js-plotly-plot", has_text=text).first


def table(page, name):
    return page.locator(f"[class*='st-key-table-{name}']").first


def rows(page, name):
    """A table is painted on a canvas, which holds its visible cells as text for screen readers."""
    table(page, name).scroll_into_view_if_needed()
    found = table(page, name).locator("canvas tbody tr")
    expect(found.first).to_be_attached()
    page.wait_for_timeout(1000)  # that text follows the paint with a delay
    return [row.locator("td").all_text_contents() for row in found.all()]


def click_row(page, name, row):
    grid = table(page, name).get_by_test_id("stDataFrame")
    grid.scroll_into_view_if_needed()
    box = grid.bounding_box()
    _rest_and_click(page, box["x"] + 90, box["y"] + 35 * (row + 1.5))


def click_mark(page, mark):
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    _rest_and_click(page, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def _rest_and_click(page, x, y):
    """Charts and tables find what is under the mouse only once it has rested there."""
    page.mouse.move(x - 1, y)
    page.mouse.move(x, y, steps=3)
    page.wait_for_timeout(300)
    act(page, lambda: page.mouse.click(x, y))


def download(page, button):
    with page.expect_download() as started:
        button.click()
    return started.value.path().read_bytes()
