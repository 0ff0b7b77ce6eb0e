"""How a run from outside behaves once it is stored: in commands, in zips and on pages."""

import json
import zipfile

import numpy as np
import pytest
import torch

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.methods.registry import find_method, model_names
from kgc_core.runs import sweeps, weights
from kgc_core.runs.folder import PROFILES, WEIGHTS
from tests.cli.test_help import modules_after
from tests.outside.toy import COUNTS, MRR, assert_hand_counts, matrix, ranks
from tests.pages.driving import charts, open_page, said, widget

VECTORS = {"entity_vectors": np.eye(4), "entity_ids": list("abcd")}


@pytest.fixture
def run(toy):
    scores = matrix()
    scores[scores == 0] = -np.inf
    return kgc.add_run(toy, "theirs", scores=scores, embeddings=VECTORS)


def test_the_command(run, tmp_path, capsys):
    np.save(tmp_path / "scores.npy", matrix())
    np.savez(tmp_path / "vectors.npz", **VECTORS)
    ranks().to_csv(tmp_path / "ranks.csv")
    scores = ["--scores", str(tmp_path / "scores.npy")]
    vectors = ["--embeddings", str(tmp_path / "vectors.npz")]
    assert main(["add-run", "toy", "--name", "one", *scores, *vectors, "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["mrr"] == pytest.approx(MRR["random"])
    assert json.loads(printed.out)["outside"] is True
    assert "brought from outside as scores" in printed.err
    assert kgc.load_run("one").abilities == {"embeddings"}
    assert main(["add-run", "toy", "--name", "two", "--ranks", str(tmp_path / "ranks.csv")]) == 0
    assert capsys.readouterr().out.startswith("Saved as two.")
    for words, problem in [
        (["--name", "x"], "--ranks or --scores is required"),
        (["--name", "x", *scores, "--ranks", "y"], "is not allowed with"),
        (scores, "--name"),
    ]:
        assert main(["add-run", "toy", *words]) == 2
        assert problem in capsys.readouterr().err


def test_it_is_marked_and_has_no_invented_figures(run, capsys):
    assert main(["runs", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert [row["name"] for row in rows if row["outside"]] == ["theirs"]
    assert (rows[0]["model"], rows[0]["preset"], rows[0]["seconds"]) == ("outside", None, None)
    assert main(["compare", "theirs", "--json"]) == 0
    row = json.loads(capsys.readouterr().out)[0]
    assert (row["outside"], row["seconds"], row["parameters"]) == (True, None, None)
    tables = run.files()["tables"]
    assert b"% The run 'theirs' was brought from outside" in tables["results.tex"]()
    assert tables["results-by-relation.csv"]().splitlines()[0].endswith(b",outside")
    assert run.history.empty


def test_listing_and_comparing_load_no_torch(run):
    modules = modules_after("""
from kgc_core.cli import main
for words in (["runs"], ["evaluate", "theirs"], ["compare", "theirs"]):
    assert main(words) == 0""")
    assert "torch" not in modules


def test_equal_runs_are_not_seeds_of_one_recipe(toy):
    one, other = (kgc.add_run(toy, name, scores=matrix()) for name in ("one", "other"))
    assert one.record.key != other.record.key
    assert one.record.key not in sweeps.runs_by_key()
    with pytest.warns(UserWarning, match="brought from outside"):
        table, paired = (kgc.compare([one, other], paired=flag) for flag in (False, True))
    assert table["run"].tolist() == ["one", "other", "frequency baseline", "chance baseline"]
    assert paired["from_outside"][0] == "one and other"


@pytest.mark.parametrize(
    "line",
    [
        "predict theirs --head a --relation r",
        "explain theirs --head a --relation r",
        "discover theirs",
        "discover theirs --all-facts",
        "score theirs facts.csv",
        "calibration theirs",
        "evaluate theirs --on world",
        "resume theirs",
    ],
)
def test_it_holds_results_only(run, capsys, line):
    assert main(line.split()) == 1
    assert "brought from outside and holds results only" in capsys.readouterr().err


def test_its_method_is_found_and_not_offered(run):
    assert not find_method("outside").answers_queries
    assert "outside" not in model_names()
    for attempt in (
        lambda: kgc.train("toy", "outside"),
        lambda: kgc.sweep(datasets="toy", models="outside"),
        lambda: kgc.tune("toy", "outside"),
        lambda: kgc.train_on_all_facts(run),
    ):
        with pytest.raises(kgc.KgcError, match="from outside cannot be trained"):
            attempt()


def test_without_embeddings(toy, tmp_path):
    run = kgc.add_run(toy, "theirs", ranks=ranks())
    assert list(run.files()) == ["ranks", "tables", "run"]
    with pytest.raises(kgc.KgcError, match="without embeddings"):
        run.embeddings()
    with pytest.raises(kgc.KgcError, match="has no embeddings"):
        run.export(tmp_path, "projector")


def test_its_zip_opens_elsewhere(toy, run, tmp_path, monkeypatch):
    run.export(tmp_path / "out")
    kgc.add_run(toy, "ranked", ranks=ranks()).export(tmp_path / "out", "run")
    monkeypatch.setenv("KGC_HOME", str(tmp_path / "elsewhere"))
    opened = kgc.open_run(tmp_path / "out" / "theirs.zip")
    assert opened.outside
    assert_hand_counts(opened)
    assert np.array_equal(np.stack(opened.embeddings()["vector"]), np.eye(5, 4))
    assert kgc.open_run(tmp_path / "out" / "theirs.zip").name == "theirs"
    assert np.isnan(kgc.open_run(tmp_path / "out" / "ranked.zip").evaluate()["tie_rate"][0])


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        (WEIGHTS, None, "embeddings do not fit its record"),
        (PROFILES, None, "does not fit its record"),
        (WEIGHTS, lambda content: content[:-1] + b"x", "cannot be read"),
        ("run.json", lambda content: content.replace(b'"scores"', b'"magic"'), "cannot be read"),
    ],
)
def test_a_damaged_zip_is_refused(run, tmp_path, member, change, message):
    [path] = run.export(tmp_path, "run")
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "bad.zip", "w") as damaged:
        for name in whole.namelist():
            if name != f"run/{member}":
                damaged.writestr(name, whole.read(name))
            elif change:
                damaged.writestr(name, change(whole.read(name)))
    with pytest.raises(kgc.KgcError, match=message):
        kgc.open_run(tmp_path / "bad.zip")


def test_vectors_of_another_shape_are_damage(run, tmp_path):
    checksum = weights.write_tensors(run.path / WEIGHTS, {"entity": torch.ones(3, 2)})
    run.folder.update(weights_checksum=checksum)
    with pytest.raises(kgc.KgcError, match="is damaged"):
        run.export(tmp_path, "run")


def test_the_pages(toy, run):
    kgc.add_run(toy, "counted", ranks=COUNTS)
    kgc.add_run(toy, "ranked", ranks=ranks())

    def page(name, **params):
        return open_page(name, dataset="toy", **params)

    app = page("Compare", run=["theirs", "ranked"], ties="top")
    assert "'theirs' was brought from outside" in said(app.warning)
    assert "no figures under the rule 'top'" in said(app.error)
    assert charts(app)

    app = page("Ties", run="ranked")
    assert "do not tell" in said(app.info)
    assert not charts(app)
    assert len(charts(page("Ties", run="counted"))) == 2
    assert "no scores to draw" in said(page("Ties", run="counted", view="plateau").info)
    app = page("Ties", run="theirs", view="plateau")
    assert "brought from outside" in said(app.caption)
    assert "Infinite scores" in said(app.caption)

    app = page("Embeddings", run="theirs", map="pca", entity="a")
    assert widget(app, "selectbox", "Show").options == ["entities"]
    assert not any("answers" in toggle.label for toggle in app.toggle)
    assert "for want of a vector: 1 of the entities" in said(app.caption)

    app = page("Train", run="theirs", model="frequency")
    assert "brought from outside" in said(app.info)
    assert said(app.success).startswith("Test MRR")
    assert "brought from outside" in said(page("Query", run="theirs").warning)
