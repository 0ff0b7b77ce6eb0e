"""Journeys that change things, each with a server of its own."""

import psutil
from playwright.sync_api import expect

import kgc_core as kgc
from benchmarks.browser import (
    act,
    choose,
    free_port,
    open_page,
    open_tab,
    running_app,
    type_into,
    visit,
)
from tests.browsing import KGC_APP, STREAMLIT, chart, main, rows
from tests.helpers import ROOT, train_tiny


def test_train_restart_compare_query_delete_undo(page):
    port = free_port()
    with running_app(STREAMLIT, port, ROOT) as pid:
        sockets = psutil.Process(pid).net_connections()
        assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
        visit(page, f"http://127.0.0.1:{port}/train?epochs=40")  # a deep link, on a cold start
        expect(main(page)).to_contain_text("kgc train world transe --set epochs=40")
        page.get_by_label("seed", exact=True).fill("7")  # and straight on to Start, without Enter
        page.get_by_role("button", name="Start").dblclick()
        expect(page.get_by_test_id("stSidebar")).to_contain_text("world-transe-2")

    with running_app(STREAMLIT, port, ROOT):
        page.reload()
        expect(page.get_by_text("Done in")).to_be_visible()
        assert list(kgc.runs_table().query("not shipped")["name"]) == ["world-transe-2"]
        run = kgc.load_run("world-transe-2")
        assert (run.settings["epochs"], run.settings["seed"]) == (40, 7)
        expect(page.get_by_text("Done in")).to_contain_text(f"{run.evaluate()['mrr'][0]:.3f}")

        act(page, page.get_by_role("link", name="Compare it").click)
        open_tab(page, "By relation")
        for value in run.evaluate(by="relation")["mrr"]:
            expect(chart(page, run.name)).to_contain_text(f"{value:.2f}")

        open_page(page, "Query")
        type_into(page, "Head", "lisbon")
        choose(page, "Relation", "near")
        expect(chart(page, "Setúbal")).to_be_visible()
        choose(page, "Runs", run.name)
        listed = [row[1] for row in rows(page, f"answers-{run.name}")]
        assert listed[:3] == list(run.predict(head="Lisbon", relation="near", top=3)["name"])

        open_page(page, "Train")
        expect(page.get_by_role("combobox", name="Run to watch")).to_have_value(run.name)
        page.get_by_role("button", name="Delete").click()
        page.get_by_role("button", name="Yes, delete it").click()
        expect(main(page)).to_contain_text("is in the trash")
        assert not run.path.exists()
        page.get_by_role("button", name="Undo").first.click()
        expect(main(page)).not_to_contain_text("is in the trash")
        assert run.status == "done"


def test_a_read_only_app_shows_the_named_runs_and_changes_nothing(page, home):
    train_tiny(name="for-the-class", test_sample=0)
    train_tiny(name="private", seed=1)

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}

    before, port = everything(), free_port()
    with running_app([*KGC_APP, "--read-only", "FOR-the-class"], port, ROOT):
        visit(page, f"http://127.0.0.1:{port}/train?run=for-the-class")
        expect(page.get_by_role("button", name="Start")).to_be_disabled()
        expect(page.get_by_role("button", name="Delete")).to_have_count(0)
        listed = [row[0] for row in rows(page, "runs")]
        assert ("for-the-class" in listed, "private" in listed) == (True, False)
        visit(page, f"http://127.0.0.1:{port}/embeddings?run=private")
        expect(main(page)).to_contain_text("There is no run called 'private'")
        choose(page, "Run", "for-the-class")
        expect(main(page)).to_contain_text("here is PCA")
        expect(page.get_by_role("button", name="Make the UMAP map")).to_have_count(0)
    assert everything() == before
