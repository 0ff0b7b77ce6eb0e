"""The owner gets in once and stays in, while a visitor to the same server does not."""

import re
import sys
from io import BytesIO
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from benchmarks.browser import act, free_port, prepare, running_app, visit
from kgc_core import files
from tests.browsing import KGC_APP, STREAMLIT, download, main
from tests.helpers import ROOT, own_run, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="its browser is a shell script")


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Returns the argument that the server has given to the owner's browser, once it has."""
    record, program = tmp_path / "opened", tmp_path / "browser"
    program.write_text(f'#!/bin/sh\necho "$@" >> "{record}"\n')
    program.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(program))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return lambda: wait_until(lambda: record.exists() and record.read_text().strip())


def printed_link(log):
    return wait_until(lambda: re.search(r"(http\S+key=\w+)\n", log.read_text()))[1]


def another_browser(page):
    return prepare(page.context.browser.new_context().new_page())


def history(page):
    found = page.context.new_cdp_session(page).send("Page.getNavigationHistory")
    return " ".join(entry["url"] for entry in found["entries"])


def test_the_button_admits_the_owner_for_good_and_nobody_else(page, opened, tmp_path):
    run, port, log = own_run(), free_port(), tmp_path / "log"
    link = f"http://127.0.0.1:{port}/discover?dataset=own&run={run.name}&view=export"
    owner = another_browser(page)
    with log.open("w") as output, running_app(STREAMLIT, port, ROOT, output):
        visit(page, link, as_owner=False)
        expect(main(page)).to_contain_text("private, or gone")
        key = files.key_file().read_text().strip()
        assert printed_link(log) == f"http://127.0.0.1:{port}/?key={key}"
        main(page).get_by_role("button", name="Unlock").click()
        page.get_by_role("button", name="Open it in my browser").click()
        assert key not in opened() + page.content()

        owner.goto(opened(), wait_until="commit")
        expect(main(owner)).to_contain_text(f"kgc export {run.name}")
        assert owner.url == link
        assert key not in history(owner) + owner.content()
        packed = ZipFile(BytesIO(download(owner, owner.get_by_role("button", name="Embeddings"))))
        assert any(name.startswith("entities") for name in packed.namelist())

        visit(page, link, as_owner=False)
        expect(main(page)).to_contain_text("private, or gone")

    with running_app(STREAMLIT, port, ROOT):
        new_tab = prepare(owner.context.new_page())
        visit(new_tab, link, as_owner=False)
        expect(main(new_tab)).to_contain_text(f"kgc export {run.name}")


def test_kgc_app_opens_the_link_which_can_also_be_pasted(page, opened, tmp_path):
    port, log = free_port(), tmp_path / "log"
    app = f"http://127.0.0.1:{port}"
    with log.open("w") as output, running_app(KGC_APP, port, ROOT, output, headless=False):
        link = printed_link(log)  # before any page is opened
        assert opened().startswith("file://")

        visit(page, f"{app}/import_data?view=run&key=wrong", as_owner=False)
        expect(main(page)).to_contain_text("is not this app's")
        expect(page).to_have_url(f"{app}/import_data?view=run")
        act(page, page.get_by_role("link", name="Go on without it").click)
        main(page).get_by_role("button", name="Unlock").click()
        box = page.get_by_label("The link or the key", exact=True)
        box.fill("0" * 48)
        box.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("That is not this app's link")
        box.fill(link)
        box.press("Enter")
        expect(main(page)).to_contain_text("A run's zip")

        owner = another_browser(page)
        owner.goto(opened(), wait_until="commit")
        expect(main(owner)).to_contain_text("No job is running")
        assert owner.url == f"{app}/"
