import sys

import psutil
from playwright.sync_api import expect

import kgc_core as kgc
from tests.app_server import browser_page, free_port, running_app
from tests.helpers import ROOT

STREAMLIT = [sys.executable, "-m", "streamlit", "run", "app.py"]


def type_into(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.keyboard.type(option)
    page.get_by_role("option", name=option, exact=True).click()


def go_to(page, name):
    page.get_by_test_id("stSidebar").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()


def test_train_restart_compare_query():
    port = free_port()
    with browser_page() as page:
        with running_app(STREAMLIT, port, ROOT) as server:
            sockets = psutil.Process(server.pid).net_connections()
            assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
            page.goto(f"http://127.0.0.1:{port}/train")  # a deep link, on a cold start
            type_into(page, "epochs", "40")
            type_into(page, "seed", "7")
            expect(
                page.get_by_text("kgc train world transe --set epochs=40 seed=7")
            ).to_be_visible()
            page.get_by_role("button", name="Start").dblclick()
            expect(page.get_by_test_id("stSidebar")).to_contain_text("world-transe-2")

        with running_app(STREAMLIT, port, ROOT):
            page.reload()
            expect(page.get_by_text("Done in")).to_be_visible()
            assert list(kgc.runs_table().query("not shipped")["name"]) == ["world-transe-2"]
            run = kgc.load_run("world-transe-2")
            expect(page.get_by_text("Done in")).to_contain_text(f"{run.evaluate()['mrr'][0]:.3f}")

            go_to(page, "Compare")
            page.get_by_role("tab", name="By relation").click()
            heat = page.locator(".js-plotly-plot", has_text="pays_in")
            expect(heat).to_contain_text(run.name)
            for value in run.evaluate(by="relation")["mrr"]:
                expect(heat).to_contain_text(f"{value:.2f}")

            go_to(page, "Query")
            type_into(page, "Head", "lisbon")
            expect(page.locator(".js-plotly-plot").first).to_contain_text("Lisbon")
            choose(page, "Relation", "near")
            choose(page, "Run", run.name)
            expect(page.get_by_text("This run has no attention")).to_be_visible()
            for name in run.predict(head="Lisbon", relation="near", top=3)["name"]:
                expect(page.get_by_role("gridcell", name=name, exact=True)).to_be_attached()
            expect(page.get_by_test_id("stException")).to_have_count(0)
