"""Time the app in Chromium, and print Markdown tables.

An interaction is timed from the click until the script has run and the charts are drawn. *First*
is its first time in a new server, which may load a dataset or a model; *warm* is the same kind of
interaction again, with other values where it takes any. Browser and server share this machine.

Usage: python -m benchmarks.app_speed start world tabs
       python -m benchmarks.app_speed fb15k-237 wn18rr   (first trains short runs into KGC_HOME)
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

import kgc_core as kgc
from benchmarks import browser as ui
from kgc_core.jobs.submit import submit_training

ROOT = Path(__file__).parents[1]
COMMANDS = {
    "kgc app": [sys.executable, "-m", "kgc_core", "app"],
    "streamlit run app.py": [sys.executable, "-m", "streamlit", "run", "app.py"],
}
MODELS = ("transe", "complex", "mf-convkb", "dp-convkb", "reinceptione")
STARTS, TABS = 5, 10
Step = Callable[[Page, int], float]


@contextmanager
def serving(command: list[str] = COMMANDS["kgc app"]) -> Iterator[tuple[str, int]]:
    port = ui.free_port()
    with ui.running_app(command, port, ROOT) as pid:
        yield f"http://127.0.0.1:{port}", pid


def new_page(browser: Browser) -> Page:
    return ui.prepare(browser.new_page(viewport={"width": 1366, "height": 768}))


def ensure_runs(dataset: str) -> None:
    """One epoch at `quick`'s sizes: the app's speed does not depend on how good a run is."""
    have = set(kgc.runs_table()["name"])
    for model in MODELS:
        if f"{dataset}-{model}" not in have:
            short = {"epochs": 1, "valid_sample": 20}
            short |= {"warm_epochs": 0} if model not in MODELS[:2] else {}
            short |= {"test_sample": 100} if "convkb" in model else {}
            kgc.train(dataset, model, progress=False, **short)  # type: ignore[arg-type]


def steps(dataset: str) -> Iterator[tuple[str, Step]]:
    """Each is called with 0 on the first round through the app, and with 1 on the second."""
    data = kgc.load_dataset(dataset)
    by_degree = data.graphs["train"].degree.argsort(descending=True).tolist()
    usual = [data.entities.ids[by_degree[place]] for place in (500, 501, 502, 503)]
    hubs = [data.entities.ids[index] for index in by_degree[:2]]

    def page(name: str) -> tuple[str, Step]:
        return f"Open {name}", lambda p, _: ui.open_page(p, name)

    def tab(name: str) -> tuple[str, Step]:
        return f"… {name}", lambda p, _: ui.open_tab(p, name)

    def typing(title: str, label: str, texts: list[str]) -> tuple[str, Step]:
        return f"… {title}", lambda p, turn: ui.type_into(p, label, texts[turn])

    def choosing(title: str, label: str, options: list[str]) -> tuple[str, Step]:
        return f"… {title}", lambda p, turn: ui.choose(p, label, options[turn])

    yield page("Dataset")
    yield from map(tab, ["Train and test", "Degrees", "Symmetry and leaks", "Facts"])
    yield typing("search the facts", "Head or tail", ["an", "or"])
    yield from map(tab, ["Neighbourhood", "Categories"])
    yield page("Train")
    yield typing("change a setting", "epochs", ["7", "8"])
    yield page("Compare")
    yield from map(tab, ["By relation", "By category and side", "By degree", "Two runs, paired"])
    yield tab("Overall")
    yield choosing("another tie rule", "Ties", ["top", "bottom"])
    yield page("Filter shapes")
    yield from map(tab, ["Inside one triple", "DP-ConvKB's pyramid", "Do taller filters help?"])
    yield page("Query")
    yield typing("a new query", "Head", usual[:2])
    yield page("Attention")
    yield typing("the largest hubs", "Head", hubs)
    yield from map(tab, ["What if", "Does the question matter?", "Global attention", "Neighbours"])
    yield page("Embeddings")
    yield typing("point out an entity", "Point out", usual[2:])
    yield choosing("another colouring", "Colour by", ["error", "degree"])
    yield page("Ties")
    yield from map(tab, ["One query", "Published figures", "Three rules"])


def time_start(browser: Browser) -> None:
    """From the command until the home page is drawn, each time with an empty browser cache."""
    for name, command in COMMANDS.items():
        seconds = []
        for _ in range(STARTS):
            page, start = new_page(browser), time.perf_counter()
            with serving(command) as (address, _pid):
                ui.visit(page, address)
                seconds.append(time.perf_counter() - start)
            page.close()
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"`{name}`: first page after {statistics.median(seconds):.1f} s ({spread}).")


def time_dataset(browser: Browser, dataset: str) -> None:
    if dataset != "world":
        ensure_runs(dataset)
    plan, page = list(steps(dataset)), new_page(browser)
    with serving() as (address, _):
        ui.visit(page, f"{address}/ties?view=rules&dataset={dataset}")
        rounds = [[step(page, turn) for _, step in plan] for turn in (0, 1)]
        if page.get_by_test_id("stException").count():
            raise RuntimeError("A page failed.")
    print(f"\n| {dataset} | First | Warm |\n|---|---|---|")
    for (name, _), first, warm in zip(plan, *rounds, strict=True):
        print(f"| {name} | {first:.2f} | {warm:.2f} |")
    print(f"\nWarm: median {statistics.median(rounds[1]):.2f} s, slowest {max(rounds[1]):.2f} s.")
    time_queries(dataset)


def time_queries(dataset: str) -> None:
    print("\n| `run.predict`, 20 test queries | Median | Slowest |\n|---|---|---|")
    data = kgc.load_dataset(dataset)
    answerable = data.test[data.test["head"].isin(data.train["head"])]
    facts = answerable.sample(21, random_state=0).to_numpy()
    for model in MODELS:
        run, seconds = kgc.load_run(f"{dataset}-{model}"), []
        for head, relation, _ in facts:
            start = time.perf_counter()
            run.predict(head, relation)
            seconds.append(time.perf_counter() - start)
        print(f"| {model} | {statistics.median(seconds[1:]):.3f} | {max(seconds[1:]):.3f} |")


def many_tabs(browser: Browser) -> None:
    """All tabs go through all pages at the same moment, while a job trains."""
    names = ["Dataset", "Train", "Compare", "Filter shapes", "Query", "Attention", "Embeddings"]
    names += ["Ties", "Home"]
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, KGC_HOME=home):
        endless = {"epochs": 10_000, "patience": 0}
        job = submit_training(kgc.load_dataset("world"), "reinceptione", "quick", endless)
        try:
            with serving() as (address, pid):
                pages, errors, peak = [new_page(browser) for _ in range(TABS)], 0, 0
                for page in pages:
                    ui.visit(page, address)
                for turn in range(len(names)):
                    before = [page.evaluate("window.reruns") for page in pages]
                    for place, page in enumerate(pages):
                        name = names[(turn + place) % len(names)]
                        page.get_by_test_id("stSidebar").get_by_role(
                            "link", name=name
                        ).dispatch_event("click")
                    for page, reruns in zip(pages, before, strict=True):
                        ui.drawn(page, reruns)
                        errors += page.locator(
                            ".stException, [data-testid=stAlertContentError]"
                        ).count()
                        ours = [psutil.Process(pid), *job_processes()]
                        peak = max(peak, sum(process.memory_info().rss for process in ours))
                state = job.state()
        finally:
            job.stop()
            psutil.wait_procs(job_processes(), timeout=60)
    print(f"\n{TABS} tabs: {errors} errors; server and job together {peak / 1e9:.1f} GB at most.")
    print(f"The job was {state.status}, at epoch {len(state.history)}.")


def job_processes() -> list[psutil.Process]:
    children = psutil.Process().children(recursive=True)
    return [
        p
        for p in children
        if p.status() != psutil.STATUS_ZOMBIE and "kgc_core.jobs" in " ".join(p.cmdline())
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", help="datasets, 'start' or 'tabs'")
    wanted = parser.parse_args().what
    with sync_playwright() as playwright:
        for what in wanted:
            browser = playwright.chromium.launch(executable_path=ui.find_chromium())
            if what == "start":
                time_start(browser)
            elif what == "tabs":
                many_tabs(browser)
            else:
                time_dataset(browser, what)
            browser.close()


if __name__ == "__main__":
    main()
