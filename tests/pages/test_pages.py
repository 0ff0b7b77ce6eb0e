"""What each page shows, and what its buttons do."""

import json
import re
import shutil
import statistics

import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core import files
from kgc_core.data.catalogue import SOURCES, Source
from kgc_core.jobs.queue import MAPS, TRAINING
from kgc_core.jobs.worker import work
from kgc_core.results.comparison import AIDS_CAVEAT
from kgc_core.ui.charts import attention as attention_charts
from kgc_core.ui.charts.style import MAIN_MODELS
from kgc_core.words import counted
from tests.helpers import MODELS, dataset_of, train_tiny
from tests.pages.driving import change, charts, checked, click, open_page, own_runs, said, widget


def test_dataset():
    app = open_page("Dataset")
    assert "**3,361 entities** and **11 relations**" in said(app.markdown)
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
        assert bool(app.info or app.error) == lacking
        assert bool(charts(app)) != lacking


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
    plain = open_page("Compare", run="world-transe")
    variant = open_page("Compare", run="world-transe", **{"remove-own": "true"})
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
        assert not [*app.error, *app.info]
        uses_the_split = (name, dataset) == ("Compare", "fb15k-237")
        assert [warning.value for warning in app.warning] == [AIDS_CAVEAT] * uses_the_split
        assert charts(app)
    assert not home.exists()


def test_xies_examples_offer_the_download_that_they_need():
    assert widget(open_page("Papers", view="examples"), "button", "Download from GitHub")


def test_xies_examples(benchmarks):
    app = open_page("Papers", view="examples")
    assert "Jack London" in said(app.markdown)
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
    applies = view not in ("order", "global")
    assert bool(charts(app)) == applies
    assert bool(app.info) != applies


def test_the_sweeps_page_chooses_nothing_among_the_papers_rows():
    app = open_page("Sweeps", sweep="papers")
    assert not charts(app)
    assert "dp-convkb-paper" in set(app.dataframe[0].value["model"])


def test_a_figure_that_was_not_reproduced_is_no_success():
    app = open_page("Papers", view="ties")
    assert not app.success
    assert "Not reproduced] Our runs fall short of the published MRR of DP-ConvKB" in said(
        app.markdown
    )
    assert "Not reproduced" not in said(open_page("Papers", view="own").markdown)


def test_the_neighbours_tab_leaves_out_what_is_hidden():
    query = {"head": "Tyre", "relation": "pays_in", "hide": list("012345")}
    first_answer = open_page("Attention", view="what-if", **query).dataframe[0].value["answer"][0]
    app = open_page("Attention", **query)
    assert first_answer == "Euro (EUR)"
    assert f"without 6 neighbours:** ` {first_answer} `" in said(app.markdown)
    assert all("hidden" in label for label in charts(app)[0][-1]["text"])
    assert set(app.dataframe[0].value["weight"]) == {0}


def test_an_effect_of_zero_has_a_mark_and_a_number():
    neighbours = {"name": "a", "relation_name": "r", "direction": "in", "weight": 0.5}
    figure = attention_charts.effects(pd.DataFrame(neighbours | {"effect": [0, -1e-9]}), [])
    _, bars, marks = figure.data
    assert (bars.text, marks.mode, len(marks.x)) == (("0.00", "0.00"), "markers", 2)


def test_runs_with_long_like_names_have_titles_of_their_own(home):
    names = [f"filter-shapes-2-mf-convkb-at-equal-size-filters{mix}" for mix in ("0.8.8", "0.16.0")]
    for name, mix in zip(names, ("0-8-8", "0-16-0"), strict=True):
        shutil.copytree(files.EXAMPLES / f"world-filters-{mix}-seed0", home / "runs" / name)
    for view, axis in (("overall", "yaxis"), ("relation", "xaxis")):
        (chart,) = open_page("Compare", run=names, view=view).get("plotly_chart")
        titles = json.loads(chart.proto.spec)["layout"][axis]["ticktext"]
        assert sum(title.endswith(("filters0.8.8", "filters0.16.0")) for title in titles) == 2


def test_query_names_a_run_that_it_leaves_out_and_calls_each_csv_after_its_run():
    names = [f"world-{model}" for model in ("transe", "complex", "distmult", "rotate")]
    app = open_page("Query", run=names)
    assert "world-rotate" in said(app.warning)
    buttons = [button.proto.id for button in app.get("download_button")]
    assert all(f"answers-{name}" in id_ for name, id_ in zip(names[:3], buttons, strict=True))


def test_a_filter_or_search_that_leaves_nothing_says_so():
    fact = {"head": "Lisbon", "tail": "Portugal", "run": "world-transe"}
    app = open_page("Query", **fact, new="true", plausible="true")
    assert ("Every plausible candidate" in said(app.info), len(app.dataframe)) == (True, 0)
    assert "No fact matches" in said(open_page("Dataset", view="facts", search="zzz").info)
    for view in ("relation", "paired"):
        runs = ["papers-fb15k-237-dp-convkb", "papers-fb15k-237-transe"]
        app = open_page("Compare", dataset="fb15k-237", run=runs, view=view, find="zzz")
        assert "No tested relation has ` zzz `" in said(app.info)


def test_dataset_names_an_inverse_and_has_each_bar_in_its_relations_row(monkeypatch):
    facts = ["a P1 b", "b P2 a", "c P1 d", "d P2 c", "a P3 c", "c P3 a"]
    data = dataset_of(facts, relation_names={"P1": "parent of", "P2": "child of"})
    monkeypatch.setitem(SOURCES, "toy", Source("", "", lambda: data))
    table = open_page("Dataset", dataset="toy").dataframe[0].value.set_index("name")
    assert table["inverse"]["parent of"] == "child of"
    (bars,) = charts(open_page("Dataset", dataset="toy", view="mirrors"))[:1]
    assert len({trace.get("xaxis") for trace in bars}) == 3  # bars in one panel would share a row
    assert "1 fact.**" in said(
        open_page("Dataset", dataset="toy", view="facts", search="b", relation="P1").markdown
    )


def test_a_count_of_one_takes_the_singular():
    runs = [f"world-filters-{mix}-seed{seed}" for mix in ("0-8-8", "0-16-0") for seed in range(2)]
    text = said(open_page("Compare", run=runs, view="paired", by="side").markdown)
    assert re.search(r"The first wins \d of 2 groups, the second \d\.", text)
    assert [counted(n, "group") for n in (0, 1, 1200)] == ["0 groups", "1 group", "1,200 groups"]


def test_no_page_answers_from_an_untrained_vector_or_hides_a_poor_runs_caveat():
    data = dataset_of(["a near b", "b near c", "c near a"], test=["a near new"])
    settings = {"dim": 4, "channels": 2, "epochs": 1, "warm_epochs": 0}
    run = kgc.train(data, "reinceptione", progress=False, **settings)
    link = {"dataset": "toy", "run": run.name, "head": "a", "relation": "near"}

    app = open_page("Query", **link)
    assert set(app.dataframe[0].value["answer"]) == {"a", "b", "c"}
    assert "ranks ` b `" in said(app.markdown)
    assert "frequency baseline" in said(app.caption)
    assert "cannot rank ` new `" in said(open_page("Query", **link, tail="new").markdown)
    app = open_page("Attention", **link)
    (predictions,) = [text.value for text in app.markdown if "Top predictions" in text.value]
    assert ("` b `" in predictions, "` new `" in predictions) == (True, False)


def test_train_says_what_a_runs_warm_start_reached_and_query_opens_on_the_run():
    run = train_tiny("convkb", name="mine")
    start = kgc.load_run("world-transe-start")
    reached = f"whose own test MRR is {start.folder.state().mrr:.3f}"
    assert reached in said(open_page("Train", run="mine").caption)
    assert widget(open_page("Query"), "multiselect", "Runs").options[:2] == [run.name, start.name]
    start.delete()
    train_tiny(name="world-transe-start", seed=5)
    assert "own test MRR" not in said(open_page("Train", run="mine").caption)
