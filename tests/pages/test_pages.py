import shutil
import statistics

import pytest

import kgc_core as kgc
from kgc_core import files
from kgc_core.jobs.queue import MAPS, TRAINING
from kgc_core.jobs.worker import work
from kgc_core.models import MODELS
from kgc_core.ui.charts.style import MAIN_MODELS
from tests.helpers import train_tiny
from tests.pages.driving import change, charts, checked, click, open_page, own_runs, said, widget


def test_dataset():
    app = open_page("Dataset")
    assert "**3,361** entities and **11** relations" in said(app.markdown)
    assert app.dataframe[0].value.set_index("name").loc["pays_in", "category"] == "M-1"
    app = open_page("Dataset", view="neighbourhood")
    change(app, "text_input", "Entity", "SAO PAUL")
    facts = app.dataframe[0].value.iloc[:, :3].to_numpy().tolist()
    assert ["São Paulo", "city_in_country", "Brazil"] in facts
    change(app, "text_input", "Entity", "nowhere at all")
    assert "no entity called 'nowhere at all'" in said(app.warning)


def test_a_download_waits_for_a_click_and_can_be_retried(server):
    app = open_page("Dataset", dataset="codex-s")
    assert server.asked == []
    server.faults["train.txt"] = "cut"
    click(app, "Download from GitHub")
    assert "Could not download" in said(app.error)
    server.faults.clear()
    click(app, "Download from GitHub")
    assert app.dataframe[0].value["name"].tolist() == ["knows"]


@pytest.mark.parametrize("model", MODELS)
def test_the_form_follows_the_model(model):
    app = open_page("Train", model=model)
    labels = {
        w.label.replace("\\", "")
        for kind in ("number_input", "text_input")
        for w in getattr(app, kind)
    }
    assert ("filters" in labels) == ("convkb" in model or model in ("capse", "kbgat"))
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
    click(app, "Undo")
    assert run.status == "done"


def test_copied_settings_make_the_same_run():
    app = open_page("Train", run="world-convkb-ties")
    click(app, "Copy settings")
    click(app, "Start")
    (copy,) = own_runs()["name"]
    assert kgc.load_run(copy).record.key == kgc.load_run("world-convkb-ties").record.key


def test_bad_input_in_the_form_is_named_and_starts_nothing():
    app = open_page("Train")
    change(app, "text_input", "Name", "world-convkb")
    click(app, "Start")
    assert "already a run called 'world-convkb'" in said(app.error)
    change(app, "text_input", "lr", "fast")
    assert "lr=fast is not valid" in said(app.error)
    assert own_runs().empty


def test_compare_shows_the_tables_of_the_api():
    table = open_page("Compare").dataframe[0].value.set_index("run")
    expected = kgc.compare([f"world-{model}" for model in MAIN_MODELS]).set_index("run")
    assert table["mrr"].to_dict() == expected["mrr"].to_dict()
    assert table.loc["world-convkb", "interval"].startswith(
        f"{expected.loc['world-convkb', 'mrr_low']:.3f} to"
    )
    assert list(table.index[-2:]) == ["frequency baseline", "chance baseline"]
    assert "at least one" in said(open_page("Compare", run="").info)


def test_compare_flags_a_sample_and_copes_with_empty_groups():
    runs = [train_tiny(test_sample=2).name, "world-complex"]
    for view in ("overall", "relation", "degree", "paired", "category"):
        app = open_page("Compare", run=runs, view=view)
        assert "2 queries that they share" in said(app.warning)
    assert sum("n=0" in label for label in charts(app)[0][0]["x"]) == 3
    change(app, "selectbox", "Category", "1-1")
    assert "No test query" in said(app.info)
    assert set(open_page("Compare").dataframe[0].value["queries"]) == {3562}


def test_a_study_queues_only_what_is_missing_and_joins_the_shipped_one():
    app = open_page("Filter shapes", view="new", seeds="3")
    assert widget(app, "button", "Queue 0 runs").disabled
    change(app, "number_input", "Seeds", 4)
    click(app, "Queue 5 runs")
    change(app, "radio", "Train", "own")
    change(app, "number_input", "1x3 filters", 1)
    click(app, "Queue 4 runs")
    settings = [kgc.load_run(name).settings for name in own_runs()["name"]]
    assert len({(*s["filters"], s["seed"]) for s in settings}) == len(settings) == 9
    shipped = kgc.load_run("world-convkb").settings
    assert all(s | {"filters": 0, "seed": 0} == shipped | {"filters": 0} for s in settings)
    assert list(kgc.sweeps_table()["runs"])[:2] == [4, 20]
    click(app, "Stop them all")
    assert own_runs()["status"].value_counts().to_dict() == {"queued": 5, "stopped": 4}


def test_query():
    names = ["world-complex", "world-transe"]
    app = open_page("Query", run=names, head="Lisbon", relation="near")
    for name, table in zip(names, app.dataframe, strict=True):
        expected = kgc.load_run(name).predict(head="Lisbon", relation="near", top=50)
        assert list(table.value["answer"]) == list(expected["name"])
        assert list(table.value["known"].str[2:]) == list(expected["split"])
    assert "not the model's reasoning" in said(app.caption)
    change(app, "toggle", "Hide known facts", True)
    assert set(app.dataframe[0].value["known"]) == {""}
    change(app, "selectbox", "Ask for the", "relation")
    assert "borders" in set(app.dataframe[0].value["answer"])


def test_a_chosen_answer_has_the_rank_that_the_metrics_count():
    row = kgc.load_run("world-complex").counts().query("side == 'head' and better > 20").iloc[0]
    app = open_page("Query", run="world-complex", ask="head", **row[["head", "relation", "tail"]])
    assert f"` {row['head']} ` at **{row['better'] + 1:,}**" in said(app.markdown)


@pytest.mark.parametrize("switch", ["local_attention", "global_attention"])
def test_attention_says_when_a_run_lacks_one_kind(switch):
    run = train_tiny("reinceptione", **{switch: False})
    for view in ("neighbours", "what-if", "order", "global"):
        app = open_page("Attention", run=run.name, view=view)
        lacking = (view == "global") == (switch == "global_attention")
        assert bool(app.info or app.error) == lacking != bool(charts(app))


def test_embeddings_show_a_shipped_map_and_offer_one_for_a_new_run():
    run = train_tiny()
    app = open_page("Embeddings", axes="3", answers="true", colour="error")
    assert "UMAP with cosine" in said(app.caption)
    *layers, ringed = charts(app)[0]
    assert (sum(len(layer["text"]) for layer in layers), ringed["type"]) == (3361, "scatter3d")
    assert ringed["text"] == list(app.dataframe[0].value["name"])
    change(app, "selectbox", "Run", run.name)
    assert "PCA" in said(app.caption)
    click(app, "Make the UMAP map")
    assert (len(MAPS.tickets()), "Making the UMAP map" in said(app.info)) == (1, True)


def test_ties_work_without_weights(home):
    copy = shutil.copytree(files.EXAMPLES / "world-convkb-ties", home / "runs" / "bare")
    (copy / "weights.safetensors").unlink()
    app = open_page("Ties", run="bare", view="plateau")
    assert "stored curves" in said(app.caption)
    assert [trace["name"] for trace in charts(app)[0]] == [
        "All candidates",
        "Level with the answer",
    ]


def test_sweeps():
    app = open_page("Sweeps", metric="hits@1")
    runs = [
        kgc.load_run(n) for n in ("world-convkb", *(f"world-filters-16-0-0-seed{s}" for s in "12"))
    ]
    hits = [run.evaluate()["hits@1"][0] for run in runs]
    first = app.dataframe[0].value.iloc[0]
    assert first["test hits@1"] == f"{statistics.mean(hits):.3f} ± {statistics.stdev(hits):.3f}"
    assert "15 runs: 15 done" in said(app.markdown)


def test_the_own_entity_variant_is_never_the_default_and_says_what_it_is():
    plain, variant = (
        open_page("Compare", run="world-transe", **more) for more in ({}, {"remove-own": "true"})
    )
    assert not plain.warning
    assert "own entity out of the candidates" in said(variant.warning)
    expected = kgc.load_run("world-transe").evaluate(remove_own=True)
    assert expected["protocol"][0] == "own entity removed"
    gain = variant.dataframe[0].value["mrr"].iloc[0] - plain.dataframe[0].value["mrr"].iloc[0]
    assert variant.dataframe[0].value["mrr"].iloc[0] == pytest.approx(expected["mrr"][0])
    assert gain > 0.05


@pytest.mark.parametrize("dataset", ["wn18rr", "fb15k-237"])
def test_the_benchmarks_show_by_relation_without_their_facts(dataset, home):
    for name, view in (("Compare", "relation"), ("Filter shapes", "study"), ("Ties", "plateau")):
        app = open_page(name, dataset=dataset, view=view)
        assert not [*app.error, *app.warning, *app.info]
        assert charts(app)
    assert not home.exists()


def test_xies_examples_offer_the_download_that_they_need():
    assert widget(open_page("Papers", view="examples"), "button", "Download from GitHub")


def test_xies_examples(benchmarks):
    app = open_page("Papers", view="examples")
    assert "Jack London" in said(app.success)
    assert len(app.table[0].value) == 5


@pytest.mark.parametrize("model", [model for model in MODELS if model not in MAIN_MODELS])
def test_every_model_works_on_the_pages_that_take_any(model):
    for name in ("Query", "Embeddings"):
        app = open_page(name, run=f"world-{model}")
        assert not [*app.error, *app.warning]
        assert charts(app) or app.dataframe


@pytest.mark.parametrize("view", ["neighbours", "what-if", "order", "global"])
def test_kbgat_in_attention(view):
    app = open_page("Attention", run="world-kbgat", view=view)
    assert not [*app.error, *app.warning]
    assert bool(charts(app)) != bool(app.info) == (view in ("order", "global"))


def test_the_sweeps_page_chooses_nothing_among_the_papers_rows():
    app = open_page("Sweeps", sweep="papers")
    assert not charts(app)
    assert "dp-convkb-paper" in set(app.dataframe[0].value["model"])
