"""A user's journey with data of their own."""

from io import BytesIO

import pandas as pd
from playwright.sync_api import expect

import kgc_core as kgc
from benchmarks.browser import act, choose, free_port, running_app, visit
from kgc_core.data.dataset import COLUMNS
from tests.browsing import STREAMLIT, download, main
from tests.helpers import ROOT


def test_from_a_spreadsheet_to_downloaded_new_facts(page, tmp_path):
    teams = [[f"{10 * team + member:03}" for member in range(6)] for team in range(8)]
    teams[0][1:3] = "=1+1", "NA"
    facts = [(a, "works with", b) for team in teams for a in team for b in team if a != b]
    lacking = {fact for team in teams for fact in facts if {fact[0], fact[2]} == set(team[:2])}
    rows = [("HR", h, t, r) for h, r, t in facts if (h, r, t) not in lacking]
    rows.append(("HR", "x", "", ""))
    file = tmp_path / "Our Staff.xlsx"
    with pd.ExcelWriter(file) as book:
        pd.DataFrame(rows, columns=["From list", "Name", "Colleague", "How"]).to_excel(
            book, index=False
        )
        for cell in (cell for row in book.sheets["Sheet1"].iter_rows() for cell in row):
            cell.data_type = "s"

    port = free_port()
    with running_app(STREAMLIT, port, ROOT):
        visit(page, f"http://127.0.0.1:{port}/import_data")
        page.locator("input[type=file]").set_input_files(file)
        expect(main(page)).to_contain_text("their names do not say which hold the facts")
        for part, column in zip(COLUMNS, ("2: Name", "4: How", "3: Colleague"), strict=True):
            choose(page, part.capitalize(), column)
        expect(main(page)).to_contain_text("224 facts about 48 entities")
        expect(main(page)).to_contain_text("1 row gives no fact")
        act(page, main(page).get_by_role("button", name="Import").click)
        act(page, page.get_by_role("link", name="Train a model on it").click)
        expect(main(page)).to_contain_text("quick chose")
        page.get_by_role("button", name="Start").click()
        act(page, lambda: page.get_by_role("link", name="Find new facts").click(timeout=120_000))
        expect(main(page)).to_contain_text("This run beats the frequency baseline")
        content = download(page, page.get_by_role("button", name="Download for Excel"))

    found = pd.read_excel(BytesIO(content), dtype=str, keep_default_na=False)
    assert found.merge(kgc.load_dataset("our-staff").facts, on=COLUMNS).empty
    assert set(found[COLUMNS][:16].itertuples(index=False, name=None)) == lacking
    assert found["evidence"][:16].str.contains("works with").all()
