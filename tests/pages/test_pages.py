"""Each page through AppTest. A page that draws nothing raises nothing, so look at what is drawn."""

import json
import shutil

import pytest
from streamlit.testing.v1 import AppTest

import kgc_core as kgc
from kgc_core import files
from kgc_core.jobs.queue import MAPS, TRAINING, Queue
from kgc_core.jobs.worker import work
from kgc_core.models import MODELS
from kgc_core.ui import caches
from kgc_core.ui.shell import PAGES
from tests.helpers import ROOT, train_tiny


@pytest.fixture(autouse=True)
def idle_queue(monkeypatch):
    """Jobs stay queued until a test does them."""
    monkeypatch.setattr(Queue, "wake", lambda self: None)


def checked(app):
    assert not app.exception, app.exception[0].message
    return app


def open_page(name, **state):
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=120)
    for key, value in state.items():
        app.session_state[key] = value
    return checked(app.switch_page(PAGES[name][0]).run())


def widget(app, kind, label):
    return next(found for found in getattr(app, kind) if found.label.replace("\\", "") == label)


def change(app, kind, label, value):
    checked(widget(app, kind, label).set_value(value).run())


def click(app, label):
    checked(widget(app, "button", label).click().run())


def charts(app):
    return [json.loads(chart.proto.spec)["data"] for chart in app.get("plotly_chart")]


def said(elements):
    return " ".join(element.value for element in elements).replace("\\", "")


def own_runs():
    return kgc.runs_table().query("not shipped")


@pytest.mark.parametrize("name", PAGES)
def test_no_page_is_empty_on_first_use(name, home):
    app = open_page(name)
    assert not app.error
    assert len(app.dataframe[0].value) >= 5
    assert name == "Home" or charts(app)
    assert not home.exists()


@pytest.mark.parametrize("name", list(PAGES)[1:])
def test_a_dataset_that_is_not_here_says_what_to_do(name):
    assert "umls" in said(open_page(name, dataset="umls").info)


def test_dataset():
    app = open_page("Dataset")
    assert [metric.value for metric in app.metric] == ["3,361", "11", "14,250", "1,781", "1,781"]
    assert app.dataframe[0].value.set_index("name").loc["pays_in", "category"] == "M-1"
    change(app, "text_input", "Entity", "SAO PAUL")
    assert ["São Paulo", "city_in_country", "Brazil"] in app.dataframe[1].value.iloc[
        :, :3
    ].to_numpy().tolist()
    change(app, "text_input", "Entity", "![x](http://127.0.0.1:1/x)")
    assert app.warning[0].value.endswith("` ![x](http://127.0.0.1:1/x) `.")


def test_a_download_waits_for_a_click_and_can_be_retried(server):
    app = open_page("Dataset", dataset="codex-s")
    assert server.asked == []
    server.faults["train.txt"] = "cut"
    click(app, "Download from GitHub")
    assert "Could not download" in said(app.error)
    server.faults.clear()
    click(app, "Download from GitHub")
    assert app.dataframe[0].value["name"].tolist() == ["knows"]
    caches.dataset.clear()


@pytest.mark.parametrize("model", MODELS)
def test_the_form_follows_the_model(model):
    app = open_page("Train", model=model)
    labels = {
        w.label.replace("\\", "")
        for kind in ("number_input", "text_input")
        for w in getattr(app, kind)
    }
    assert ("filters" in labels) == ("convkb" in model)
    assert ("for the TransE start" in said(app.markdown)) == MODELS[model].starts_warm
    assert app.code[0].value == f"kgc train world {model}"


def test_a_double_click_on_start_makes_one_run_which_stops_resumes_and_is_deleted():
    app = open_page("Train")
    change(app, "number_input", "epochs", 2)
    assert app.code[0].value == "kgc train world transe --set epochs=2"
    click(app, "Start")
    click(app, "Start")
    assert own_runs()[["name", "status"]].to_numpy().tolist() == [["world-transe-2", "queued"]]
    click(app, "Stop")
    assert "Stopped" in said(app.info)
    click(app, "Resume")
    for ticket in TRAINING.tickets():
        work(TRAINING, ticket.name)
    run = kgc.load_run("world-transe-2")
    assert len(run.history) == 2
    assert f"{run.evaluate()['mrr'][0]:.3f}" in said(checked(app.run()).success)
    click(app, "Yes, delete it")
    assert own_runs().empty


def test_bad_input_in_the_form_is_named_and_starts_nothing():
    app = open_page("Train")
    change(app, "text_input", "Name", "world-convkb")
    click(app, "Start")
    assert "already a run called 'world-convkb'" in said(app.error)
    change(app, "text_input", "lr", "fast")
    assert "lr=fast is not valid" in said(app.error)
    assert own_runs().empty


def test_compare_shows_the_runs_own_figures():
    app = open_page("Compare")
    table = app.dataframe[0].value.set_index("run")
    assert len(table) == len(MODELS) + 2
    assert table.loc["world-convkb", "mrr"] == kgc.load_run("world-convkb").evaluate()["mrr"][0]
    assert list(table.index[-2:]) == ["frequency baseline", "chance baseline"]
    change(app, "multiselect", "Runs", ["world-transe", "world-complex"])
    (heat,), bars = charts(app)
    assert heat["x"] == ["world-transe", "world-complex"]
    assert [bar["name"] for bar in bars] == 2 * heat["x"]
    change(app, "multiselect", "Runs", [])
    assert "at least one" in said(app.info)


def test_compare_flags_a_sample_and_copes_with_empty_categories():
    train_tiny(test_sample=2)
    app = open_page("Compare")
    change(app, "multiselect", "Runs", ["world-transe-2", "world-complex"])
    assert "2 queries that they share" in said(app.warning)
    assert sum(label.endswith("n=0") for label in charts(app)[1][0]["x"]) == 3


def test_a_sampled_run_does_not_shrink_the_default_comparison():
    train_tiny(test_sample=2)
    assert set(open_page("Compare").dataframe[0].value["queries"]) == {3562}


@pytest.mark.parametrize("file", ["run.json", "counts.parquet", "weights.safetensors"])
def test_a_damaged_run_leaves_every_page_working(home, file):
    broken = shutil.copytree(files.EXAMPLES / "world-convkb", home / "runs" / "broken")
    (broken / file).write_text("{")
    for name in PAGES:
        assert open_page(name).dataframe
    if file == "run.json":
        assert "is damaged" in said(open_page("Train", watch="broken").error)


def test_filter_shapes_shows_the_study_and_queues_only_what_is_missing():
    app = open_page("Filter shapes")
    assert charts(app)[0][0]["y"][::4] == ["16 of 1x3", "8 of 1x3 + 4 of 2x3 + 4 of 3x3"]
    click(app, "Train the paper's five")
    assert own_runs().empty
    change(app, "number_input", "Seed", 1)
    click(app, "Train the paper's five")
    click(app, "Train this mix")
    settings = [kgc.load_run(name).settings for name in own_runs()["name"]]
    assert len({tuple(s["filters"]) for s in settings}) == len(settings) == 6
    assert {s["seed"] for s in settings} == {1}


def test_query_with_attention():
    app, run = open_page("Query"), kgc.load_run("world-reinceptione")
    change(app, "text_input", "Head", "lisbon")
    change(app, "selectbox", "Relation", "near")
    expected = run.predict(head="Lisbon", relation="near")
    assert list(app.dataframe[0].value["answer"]) == list(expected["name"])
    assert "Portugal" in charts(app)[0][0]["hovertext"]
    change(app, "toggle", "Hide facts that are in the data", True)
    assert set(app.dataframe[0].value["in_the_data"]) == {""}
    change(app, "radio", "Ask for the", "head")
    assert len(charts(app)) == 3
    change(app, "radio", "Ask for the", "relation")
    assert "borders" in set(app.dataframe[0].value["answer"])
    change(app, "selectbox", "Run", "world-transe")
    assert "no attention" in said(app.info)


def test_embeddings_show_a_shipped_map_and_offer_one_for_a_new_run():
    run = train_tiny()
    app = open_page("Embeddings")
    assert "UMAP with cosine" in said(app.caption)
    assert sum(len(layer["text"]) for layer in charts(app)[0]) == 3361
    change(app, "selectbox", "Colour by", "degree")
    change(app, "selectbox", "Run", run.name)
    assert "PCA" in said(app.caption)
    click(app, "Make the UMAP map")
    assert (len(MAPS.tickets()), "Making the UMAP map" in said(app.info)) == (1, True)
