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
PAGES = [
    "Dataset",
    "Train",
    "Compare",
    "Filter shapes",
    "Query",
    "Attention",
    "Embeddings",
    "Ties",
    "Home",
]
STARTS, TABS = 5, 10
#: An interaction, which takes the page and the round's number and returns its seconds.
Step = Callable[[Page, int], float]


@contextmanager
def serving(command: list[str] = COMMANDS["kgc app"]) -> Iterator[tuple[str, int]]:
    """Start the app, and yield its address and process id."""
    port = ui.free_port()
    with ui.running_app(command, port, ROOT) as pid:
        yield f"http://127.0.0.1:{port}", pid


def new_page(browser: Browser) -> Page:
    return ui.prepare(browser.new_page(viewport={"width": 1366, "height": 768}))


def ensure_runs(dataset: str) -> None:
    """Train each missing model for one epoch: the app's speed does not depend on its quality."""
    existing = set(kgc.runs_table()["name"])
    for model in MODELS:
        if f"{dataset}-{model}" not in existing:
            short = {"epochs": 1, "valid_sample": 20}
            if model not in ("transe", "complex"):
                short["warm_epochs"] = 0
            if "convkb" in model:
                short["test_sample"] = 100
            kgc.train(dataset, model, progress=False, **short)  # type: ignore[arg-type]


def steps(dataset: str) -> Iterator[tuple[str, Step]]:
    """Yield each interaction with its title. A step gets 0 on the first round, and then 1."""
    data = kgc.load_dataset(dataset)
    by_degree = data.graphs["train"].degree.argsort(descending=True).tolist()
    usual = [data.entities.ids[index] for index in by_degree[500:504]]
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
    """Print the time from each command until the home page is drawn, with an empty cache."""
    for name, command in COMMANDS.items():
        seconds = []
        for _ in range(STARTS):
            page = new_page(browser)
            start = time.perf_counter()
            with serving(command) as (address, _pid):
                ui.visit(page, address)
                seconds.append(time.perf_counter() - start)
            page.close()
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"`{name}`: first page after {statistics.median(seconds):.1f} s ({spread}).")


def time_dataset(browser: Browser, dataset: str) -> None:
    """Print the time of each interaction on a dataset, for the first time and warm."""
    if dataset != "world":
        ensure_runs(dataset)
    plan = list(steps(dataset))
    page = new_page(browser)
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
    """Print the time of `predict` for each model."""
    print("\n| `run.predict`, 20 test queries | Median | Slowest |\n|---|---|---|")
    data = kgc.load_dataset(dataset)
    answerable = data.test[data.test["head"].isin(data.train["head"])]
    facts = answerable.sample(21, random_state=0).to_numpy()
    for model in MODELS:
        run = kgc.load_run(f"{dataset}-{model}")
        seconds = []
        for head, relation, _ in facts:
            start = time.perf_counter()
            run.predict(head, relation)
            seconds.append(time.perf_counter() - start)
        warm = seconds[1:]  # the first query loads the model
        print(f"| {model} | {statistics.median(warm):.3f} | {max(warm):.3f} |")


def browse_in_all_tabs(browser: Browser, address: str, server_pid: int) -> tuple[int, int]:
    """Send all tabs through all pages at once. Return the errors shown, and the peak bytes."""
    tabs = [new_page(browser) for _ in range(TABS)]
    for tab in tabs:
        ui.visit(tab, address)
    errors = peak_bytes = 0
    for turn in range(len(PAGES)):
        reruns_before = [tab.evaluate("window.reruns") for tab in tabs]
        for index, tab in enumerate(tabs):
            name = PAGES[(turn + index) % len(PAGES)]
            link = tab.get_by_test_id("stSidebar").get_by_role("link", name=name)
            link.dispatch_event("click")
        for tab, reruns in zip(tabs, reruns_before, strict=True):
            ui.drawn(tab, reruns)
            errors += tab.locator(".stException, [data-testid=stAlertContentError]").count()
            processes = [psutil.Process(server_pid), *job_processes()]
            peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
    return errors, peak_bytes


def stress_with_tabs(browser: Browser) -> None:
    """Print the errors and the memory of many tabs that browse while a job trains."""
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, KGC_HOME=home):
        endless = {"epochs": 10_000, "patience": 0}
        job = submit_training(kgc.load_dataset("world"), "reinceptione", "quick", endless)
        try:
            with serving() as (address, pid):
                errors, peak = browse_in_all_tabs(browser, address, pid)
                state = job.state()
        finally:
            job.stop()
            psutil.wait_procs(job_processes(), timeout=60)
    print(f"\n{TABS} tabs: {errors} errors; server and job together {peak / 1e9:.1f} GB at most.")
    print(f"The job was {state.status}, at epoch {len(state.history)}.")


def job_processes() -> list[psutil.Process]:
    """Return the queue's processes that this one has started."""
    return [
        child
        for child in psutil.Process().children(recursive=True)
        if child.status() != psutil.STATUS_ZOMBIE and "kgc_core.jobs" in " ".join(child.cmdline())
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
                stress_with_tabs(browser)
            else:
                time_dataset(browser, what)
            browser.close()


if __name__ == "__main__":
    main()
