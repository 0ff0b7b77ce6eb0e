"""Every page, on datasets unlike the built-in ones."""

import pytest

import kgc_core as kgc
from kgc_core import access
from kgc_core.ui.shell import PAGES
from tests.helpers import own_run
from tests.pages.driving import change, click, open_page, own_runs, said

VIEWS = {
    "Dataset": ["categories", "splits", "degrees", "mirrors", "facts", "neighbourhood"],
    "Discover": ["new", "score", "check", "export"],
    "Filter shapes": ["study", "inside", "new"],
    "Attention": ["neighbours", "what-if", "global", "order"],
    "Import": ["own"],
}


@pytest.mark.parametrize("facts", [[("a", "r", "b")], [(f"p{n}", "r", f"s{n}") for n in range(12)]])
def test_every_view_opens_on_a_graph_with_nothing_held_out(facts):
    kgc.import_dataset(facts, "sparse")
    for model in ("convkb", "reinceptione"):
        kgc.train("sparse", model, dim=4, epochs=1, warm_epochs=0, progress=False)
    for page in list(PAGES)[1:]:
        for view in VIEWS.get(page, [None]):
            app = open_page(page, dataset="sparse", **{"view": view} if view else {})
            assert said(app.error) == "", (page, view)
    assert "no metrics" in said(open_page("Compare", dataset="sparse").info)
    assert "no metrics" in said(open_page("Train", dataset="sparse").success)


def test_nothing_is_marked_as_hidden_from_a_run_on_all_facts():
    run = own_run()
    everything = kgc.train_on_all_facts(run, progress=False)
    app = open_page("Query", dataset="own", run=[run.name, everything.name])
    marks = [set(table.value["known"]) for table in app.dataframe]
    assert ("★ test" in marks[0], marks[1]) == (True, {"", "● train"})


def test_discover_shows_what_the_api_finds_and_queues_training_on_all_facts():
    run = own_run(lr=1e-9)
    app = open_page("Discover", dataset="own", scope="relation", relation="r1", top="5")
    assert list(app.dataframe[0].value["tail"]) == list(run.discover("r1", top=5)["tail"])
    assert "frequency baseline" in said(app.warning)
    click(app, "Train on all facts")
    assert f"{run.name}-all-facts" in list(own_runs()["name"])


def test_typed_facts_are_scored():
    app = open_page("Discover", view="score")
    change(app, "text_area", "Or type some", "Lisbon, near, Porto\nLisbon, near, Atlantis")
    assert list(app.dataframe[0].value["reason"]) == ["", "the tail is not in the dataset"]


def test_read_only_takes_no_files(monkeypatch):
    monkeypatch.setenv(access.READ_ONLY, "1")
    for page, view in (("Import", "facts"), ("Discover", "score"), ("Discover", "check")):
        assert len(open_page(page, view=view).get("file_uploader")) == 0
