"""Every view opens from a link, and a link that has gone stale says why."""

import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

import kgc_core as kgc
from kgc_core import access, files
from kgc_core.ui.shell import PAGES
from tests.helpers import ROOT, own_run, train_tiny
from tests.pages.driving import change, charts, open_page, said, widget

VIEWS = {
    "Home": [None],
    "Import": [],
    "Dataset": ["categories", "splits", "degrees", "mirrors", "facts", "neighbourhood"],
    "Train": [None],
    "Compare": ["overall", "relation", "category", "degree", "paired"],
    "Sweeps": [None],
    "Filter shapes": ["study", "inside", "pyramid", "new"],
    "Query": [None],
    "Reasons": ["why"],
    "Discover": ["new", "check"],
    "Attention": ["neighbours", "what-if", "order", "global"],
    "Embeddings": [None],
    "Ties": ["rules", "plateau", "published"],
    "Papers": ["links", "ties", "filters", "attention", "own", "categories", "relations"],
}
EVERY_VIEW = [(name, {"view": view} if view else {}) for name in PAGES for view in VIEWS[name]]
LESSON_LINKS = re.findall(
    r"\((http://localhost:8501[^)]*)\)", (ROOT / "docs/teaching.md").read_text("utf-8")
)
PARAMETERS = (
    "run head relation tail entity ask of first second by category side degree answer_degree whose "
    "metric ties page hide filter row level study seeds 1x3 query axes map colour neighbours "
    "min_dist seed model preset epochs split new scope top conflicts sweep source add"
)


@pytest.mark.parametrize(("name", "view"), EVERY_VIEW)
def test_every_view_opens_on_an_example_and_writes_nothing(name, view, home, monkeypatch):
    monkeypatch.setenv(access.READ_ONLY, str(len(name) % 2))
    app = open_page(name, **view)
    assert not [*app.error, *app.warning, *app.info]
    assert charts(app) or len(app.dataframe[0].value) >= 5
    assert not home.exists()


@pytest.mark.parametrize(("name", "view"), EVERY_VIEW)
def test_nonsense_in_every_parameter_is_named_and_the_example_still_shows(name, view):
    app = open_page(name, **view, **dict.fromkeys(PARAMETERS.split(), "-9e99"))
    assert not app.error
    assert charts(app) or len(app.dataframe[0].value) >= 5
    if view.get("view") not in ("categories", "splits", "mirrors", "published"):  # which read none
        assert "out of date" in said(app.warning)


@pytest.mark.parametrize("link", sorted(set(LESSON_LINKS)))
def test_the_lessons_links_open(link):
    parts = urlsplit(link)
    name = next(
        n for n, (script, _) in PAGES.items() if Path(script).stem == (parts.path[1:] or "app")
    )
    app = open_page(name, **parse_qs(parts.query))
    assert "out of date" not in said(app.warning)
    assert not app.error
    assert charts(app) or app.dataframe


@pytest.mark.parametrize(
    "name", [name for name in list(PAGES)[2:] if name not in ("Sweeps", "Papers")]
)
def test_a_dataset_that_is_not_here_says_what_to_do(name):
    assert "umls" in said(open_page(name, dataset="umls").info)


def test_a_widget_writes_ids_to_the_url_and_another_dataset_clears_them():
    app = open_page("Query", head="lisbon")
    change(app, "selectbox", "Relation", "near")
    assert app.query_params == {"head": "Lisbon", "relation": "near"}
    change(app, "selectbox", "Dataset", "umls")
    assert app.query_params == {"dataset": "umls"}


@pytest.mark.parametrize("missing", ["head", "relation", "tail"])
def test_a_link_asks_for_the_part_that_it_leaves_out(missing):
    fact = {"head": "Lisbon", "relation": "city_in_country", "tail": "Portugal"}
    del fact[missing]
    app = open_page("Query", run="world-complex", **fact)
    expected = kgc.load_run("world-complex").predict(**fact, top=50)
    assert list(app.dataframe[0].value["answer"]) == list(expected["name"])


def test_a_default_that_depends_on_the_users_runs_is_written_out():
    run = train_tiny(test_sample=0)
    assert open_page("Compare").query_params["run"][0] == run.name


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        ("deleted", "no run called 'deleted'"),
        ("damaged", "is damaged: status.json"),
        ("world-filters-8-4-4-seed1", "no weights"),
        ("world-transe", "does not apply"),
    ],
)
def test_a_link_to_a_run_that_cannot_serve_says_why(home, run, reason):
    train_tiny(name="deleted").delete()
    damaged = shutil.copytree(files.EXAMPLES / "world-reinceptione", home / "runs" / "damaged")
    (damaged / "status.json").write_text("")
    app = open_page("Attention", run=run)
    assert reason in said(app.warning)
    assert charts(app)


@pytest.mark.parametrize("file", ["run.json", "counts.parquet", "weights.safetensors"])
def test_a_damaged_run_is_named_where_it_is_needed(home, file):
    broken = shutil.copytree(files.EXAMPLES / "world-convkb", home / "runs" / f"broken-{file}")
    (broken / file).write_text("{")
    for name in PAGES:
        app = open_page(name)
        assert app.dataframe or app.table or name == "Import"
    needing = ["Compare", "Ties"] if file == "counts.parquet" else ["Query", "Embeddings"]
    for name in needing:
        app = open_page(name, run=broken.name)
        assert f"is damaged: {file}" in said([*app.error, *app.warning])


def test_another_dataset_also_clears_the_run_that_the_page_wrote_out():
    own_run()
    app = open_page("Discover", view="export")
    change(app, "selectbox", "Dataset", "own")
    assert app.query_params["run"] == "own-complex"
    change(app, "selectbox", "Dataset", "world")
    assert (app.query_params, said(app.warning)) == ({"view": "export", "dataset": "world"}, "")


def test_an_address_that_is_behind_does_not_take_the_view_back():
    app = open_page("Train", model="transe")
    change(app, "selectbox", "Model", "distmult")
    change(app, "number_input", "epochs", 7)
    app.query_params = {"model": "transe"}
    assert app.run().query_params == {"model": "distmult", "epochs": "7"}


@pytest.mark.parametrize("dataset", ["fb15k-237", "wn18rr"])
def test_ties_opens_on_a_run_that_has_ties(dataset):
    chosen = widget(open_page("Ties", dataset=dataset), "selectbox", "Run").value
    assert (kgc.load_run(chosen).counts()["tied"] > 0).mean() > 0.01


def test_each_bar_of_ties_leads_to_a_query_of_its_own_band():
    view = {"dataset": "fb15k-237", "run": "papers-fb15k-237-convkb-paper"}
    (bars,) = charts(open_page("Ties", **view))[1]
    bands = [(0, 0), (1, 1), (2, 9), (10, 99), (100, 999), (1000, 14_541)]
    with_curve = []
    for (query,), (fewest, most) in zip(bars["customdata"], bands, strict=True):
        app = open_page("Ties", **view, view="plateau", query=query)
        tied = re.search(r"ties with \*\*([\d,]+)", said(app.markdown))[1]
        assert fewest <= int(tied.replace(",", "")) <= most
        assert not app.warning
        with_curve.append(bool(charts(app)))
    assert with_curve == [True, False, False, False, False, True]
