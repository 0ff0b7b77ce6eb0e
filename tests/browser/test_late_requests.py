"""The form, the address and the queue agree while a job runs, however late the server's answers.

The browser is made to hold those answers back, so every round has the worst order of events.
"""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import kgc_core as kgc
from benchmarks.browser import act, drawn, free_port, open_page, running_app, visit
from kgc_core.jobs.submit import submit_training
from kgc_core.methods.presets import resolve
from kgc_core.runs import store
from tests.browsing import STREAMLIT, chart, main, params, table
from tests.helpers import ENDLESS, ROOT, stop_jobs, wait_until

# `script_finished` ends in the bytes 48 and 0 after a page, and in 48 and 3 after a fragment.
HOLD_ANSWERS = """
window.held = null;
window.WebSocket = class extends WebSocket {
  constructor(...parts) {
    super(...parts);
    window.socket = this;
    this.addEventListener('message', event => {
      if (!window.held) return;
      window.held.push(event.data);
      event.stopImmediatePropagation();
    }, {capture: true});
  }
};
window.heldEnds = status =>
  window.held.filter(data => new Uint8Array(data).slice(-2).join() === `48,${status}`).length;
window.release = () => {
  const answers = window.held;
  window.held = null;
  for (const data of answers) window.socket.dispatchEvent(new MessageEvent('message', {data}));
};
"""
PAGE_ENDS, FRAGMENT_ENDS = 0, 3


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """One home for the module, in which a job trains all the while."""
    path = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KGC_HOME", str(path))
        patch.setenv("KGC_DATA_MIRROR", str(path / "no mirror"))
        submit_training(kgc.load_dataset("world"), "transe", "quick", ENDLESS, "endless")
        yield path
        stop_jobs(path)


@pytest.fixture(scope="module")
def app(home):
    port = free_port()
    with running_app(STREAMLIT, port, ROOT):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def page(page):
    page.add_init_script(HOLD_ANSWERS)
    return page


def until_answered(page, status, action=lambda: None):
    before = page.evaluate("heldEnds", status)
    action()
    page.wait_for_function(f"heldEnds({status}) > {before}", polling=20)


@contextmanager
def answers_held(page, then_a_timer=True):
    """The block acts on the page as it was, and then a job's timer sends that page's values."""
    page.evaluate("window.held = []")
    yield
    if then_a_timer:
        until_answered(page, FRAGMENT_ENDS)
    act(page, lambda: page.evaluate("release()"))


def pick(page, label, option):
    box = page.get_by_role("combobox", name=label, exact=True)
    box.click()
    box.fill(option)
    until_answered(page, PAGE_ENDS, page.get_by_role("option", name=option, exact=True).click)


def view(page):
    return {name: values for name, values in params(page).items() if name != "run"}


def own_runs():
    return {folder for folder in store.all_folders() if not folder.shipped}


def start(page):
    """Press Start, and return the record of the run that it queues."""
    before = own_runs()
    page.get_by_role("button", name="Start").click()
    (folder,) = wait_until(lambda: own_runs() - before)
    expect(page.get_by_role("combobox", name="Run to watch")).to_have_value(folder.name)
    drawn(page)
    return folder.record()


def test_start_queues_the_form_of_each_model_in_turn(app, page, world):
    visit(page, f"{app}/train?model=transe")
    for model in ("mf-convkb", "complex", "convkb", "rotate", "transe"):
        with answers_held(page):
            pick(page, "Model", model)
        settings = resolve(world, model, "quick", {}).settings
        expect(page.get_by_label("epochs", exact=True)).to_have_value(str(settings["epochs"]))
        record = start(page)
        assert (record.model, record.settings) == (model, settings)
        assert view(page) == {"model": [model]}


def test_start_counts_a_typed_value_but_not_a_form_that_was_never_seen(app, page):
    visit(page, f"{app}/train?model=transe")
    before = own_runs()
    with answers_held(page):
        pick(page, "Model", "distmult")
        until_answered(page, PAGE_ENDS, page.get_by_role("button", name="Start").click)
    expect(main(page)).to_contain_text("The form changed as you pressed Start")
    assert own_runs() == before
    page.get_by_label("seed", exact=True).fill("7")  # and straight on to Start, without Enter
    record = start(page)
    assert (record.model, record.settings["seed"]) == ("distmult", 7)


def test_tabs_write_their_own_name_only_and_history_retraces_them(app, page):
    visit(page, f"{app}/compare?view=paired")
    tabs = {"By relation": "relation", "By degree": "degree", "Two runs, paired": "paired"}

    def shows(label):
        expect(page.get_by_role("tab", selected=True)).to_have_text(label)
        assert view(page) == {"view": [tabs[label]]}

    def click(label):
        until_answered(page, PAGE_ENDS, page.get_by_role("tab", name=label).click)

    for label in tabs:
        with answers_held(page):
            click(label)
        shows(label)
    for step, label in [(page.go_back, "By degree"), (page.go_forward, "Two runs, paired")]:
        step()
        shows(label)
    with answers_held(page):  # there and back, before the browser has heard of either
        click("By degree")
        click("Two runs, paired")
    shows("Two runs, paired")
    open_page(page, "Ties")
    expect(main(page)).to_contain_text("Three rules")
    page.go_back()
    shows("Two runs, paired")
    drawn(page)
    with answers_held(page, then_a_timer=False):  # away, before the browser has the tab's address
        click("By degree")
        ties = page.get_by_test_id("stSidebar").get_by_role("link", name="Ties")
        until_answered(page, PAGE_ENDS, ties.click)
    expect(page).to_have_url(f"{app}/ties")


def test_a_click_on_a_chart_counts_once(app, page):
    visit(page, f"{app}/attention?head=Portugal&relation=speaks")
    neighbour = chart(page, "%").locator(".trace").last.locator(".point").first
    with answers_held(page):
        until_answered(page, PAGE_ENDS, lambda: neighbour.click(force=True))
    assert len(params(page).get("hide", [])) == 1


def test_the_queue_follows_a_run_from_queued_to_running(app, page, world):
    waiting = submit_training(world, "transe", "quick", ENDLESS | {"seed": 1}, "waiting")
    for folder in own_runs() - {waiting, store.find_folder("endless")}:
        folder.stop()
    visit(page, f"{app}/train")
    table(page, "runs").scroll_into_view_if_needed()
    row = table(page, "runs").locator("canvas tbody tr", has_text="waiting")
    expect(row).to_contain_text("queued")
    store.find_folder("endless").stop()
    expect(row).to_contain_text("running")
    seconds = row.locator("td").nth(6)
    expect(seconds).not_to_have_text(seconds.text_content())


def test_a_study_that_is_stopped_shows_so_and_resumes_every_run(app, page):
    """The endless job ends here, so that one of the study's runs is running when it is stopped."""
    for folder in own_runs():
        folder.stop()
    visit(page, f"{app}/filter_shapes?view=new&rows=own&seeds=2&epochs=99999&patience=0")
    before = own_runs()
    page.get_by_role("button", name="Queue 2 runs").click()
    wait_until(lambda: any(f.state().phase == "training" for f in own_runs() - before))
    page.get_by_role("button", name="Stop them all").click()
    expect(page.get_by_role("button", name="Queue 2 runs")).to_be_enabled()
    stopped = own_runs()
    page.get_by_role("button", name="Queue 2 runs").click()
    expect(page.get_by_role("button", name="Queue 0 runs")).to_be_visible()
    assert own_runs() == stopped
