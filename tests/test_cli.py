import io
import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.jobs.submit import submit_training
from tests.helpers import (
    ENDLESS,
    MODELS,
    TINY,
    as_flags,
    own_dataset,
    queued_run,
    random_graph,
    train_tiny,
    wait_until,
)


@pytest.fixture
def text(capsys):
    def run(line, *more):
        assert main([*line.split(), *more]) == 0
        return capsys.readouterr().out

    return run


@pytest.fixture
def parsed(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return lambda line, *more: json.loads(text(line, *more, "--json"), parse_constant=refuse)


def test_listings(parsed):
    names = [row["name"] for row in parsed("datasets")]
    assert names == ["world", "wn18rr", "fb15k-237", "umls", "codex-s"]
    assert [row["name"] for row in parsed("models")] == [*MODELS, "reasoner", "frequency"]
    runs = {row["name"]: row for row in parsed("runs")}
    expected = {"dataset": "world", "model": "convkb", "preset": "quick", "status": "done"}
    assert runs["world-convkb"].items() >= expected.items()
    assert runs["world-convkb"]["mrr"] == pytest.approx(parsed("evaluate world-convkb")["mrr"])


def test_stats_and_settings(parsed, text):
    stats = parsed("stats WORLD")
    counts = [stats[key] for key in ("entities", "relations", "train", "valid", "test")]
    assert counts == [3361, 11, 14250, 1781, 1781]
    assert "GeoNames" in text("stats world")
    settings = {row["name"]: row for row in parsed("settings world mf-convkb --preset paper")}
    assert settings["filters"]["value"] == "100,40,20"
    assert "Miao" in settings["filters"]["source"]


def test_train_evaluate_predict(parsed, text, capsys):
    assert (
        main(["train", "world", "TransE", "--name", "mine", *as_flags(TINY), "--set", "seed=5"])
        == 0
    )
    out, err = capsys.readouterr()
    assert "Saved as mine" in out
    assert "100%" in err
    assert "sample of 100" in err
    run = kgc.load_run("mine")
    assert (run.settings["seed"], run.settings["dim"]) == (5, 4)
    result = parsed("evaluate mine --ties bottom")
    assert result.items() >= run.evaluate(ties="bottom").iloc[0].to_dict().items()
    assert parsed("evaluate mine --by category side") == parsed(
        "evaluate mine --by category --by side"
    )
    assert "city_in_country" in text("evaluate mine --by relation")
    answers = parsed("predict world-complex --relation pays_in --head Lisbon --top 3")
    assert (len(answers), answers[0]["entity"], answers[0]["known"]) == (3, "Euro (EUR)", True)
    assert "Euro (EUR)" not in text(
        "predict world-complex --relation pays_in --head Lisbon --new-only"
    )


def test_compare_gives_one_table_in_four_layouts(parsed, text):
    line = "compare world-convkb world-filters-16-0-0-seed1 world-transe --by relation"
    table = pd.DataFrame(parsed(line))
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(text(line, "--csv"))), table)
    row = table.query("seeds == 2 and relation == 'pays_in'").iloc[0]
    cells = [
        f"{row['mrr']:.3f}",
        f"{row['mrr_low']:.3f} to {row['mrr_high']:.3f}",
        f"{row['mrr_sd']:.3f}",
    ]
    assert re.search(" +".join(cells), text(line))
    latex = text(line, "--latex")
    assert re.search(r"pays\\_in .*" + " +& +".join(cells), latex)
    assert latex.startswith("\\begin{tabular}")
    assert not re.search(r"(?<!\\)[_%]", latex)


def test_compare_flags_a_sample_outside_the_table(capsys):
    sample = train_tiny()
    assert main(["compare", sample.name, "world-transe", "--paired", "--csv"]) == 0
    out, err = capsys.readouterr()
    assert pd.read_csv(io.StringIO(out))["better"].tolist() == ["world-transe"]
    assert "100 queries that they share" in err


def test_explain(parsed, text):
    line = "explain world-reinceptione --head Portugal --relation speaks --top 2"
    assert [row["attention"] for row in parsed(line)] == [
        *["neighbours"] * 2,
        *["heads"] * 2,
        *["tails"] * 2,
    ]
    assert "weight" in text(line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian world transe", "did you mean 'train'"),
        ("stats wrold", "did you mean 'world'"),
        ("stats umls", "umls.tar.gz"),
        ("train world transe --preset fast", "choose from quick, paper"),
        ("train world transe --set epochs", "KEY=VALUE"),
        ("train world transe --set name=x", "no transe setting called 'name'"),
        ("train world transe --device tpu", "no device called 'tpu'"),
        ("evaluate world-transee", "did you mean 'world-transe'"),
        ("evaluate world-transe --by relations", "did you mean 'relation'"),
        ("evaluate world-transe --ties best", "random, top, bottom"),
        ("explain world-reinceptione --head Spain --tail France", "Give the relation"),
        ("compare world-transe world-compex", "did you mean 'world-complex'"),
        ("compare world-transe --paired", "need two runs"),
        ("compare world-transe world-complex --metric auc", "no metric called 'auc'"),
        ("app --read-only world-transee", "did you mean 'world-transe'"),
        ("resume world-transe", "already done"),
    ],
)
def test_mistakes_get_one_line_and_leave_nothing(capsys, home, line, message):
    assert main(line.split()) == 1
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n"), home.exists()) == ("", 1, False)


def test_training_imports_nothing_that_draws():
    script = f"""
import sys
from kgc_core.cli import main
assert main({["train", "world", "transe", *as_flags(TINY)]}) == 0
assert not {{"streamlit", "plotly", "umap", "sklearn"}} & set(sys.modules)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_damaged_run_can_be_deleted_and_restored_and_a_stray_file_blocks_nothing(capsys):
    run = train_tiny()
    (run.path / "run.json").write_text("{")
    assert main(["delete", run.name]) == 0
    assert not run.path.exists()
    assert main(["restore", run.name]) == 0
    assert (run.path / "run.json").read_text() == "{"
    assert main(["delete", run.name]) == 0
    (run.path.parent / ".trash" / ".DS_Store").touch()
    kgc.empty_trash()
    assert main(["restore", run.name]) == 1
    assert "no deleted run" in capsys.readouterr().err


def test_a_running_run_is_stopped_deleted_and_removed_as_the_messages_say(text, capsys, home):
    folder = submit_training(own_dataset(), "transe", "quick", ENDLESS, "long")
    wait_until(lambda: folder.state().history)
    assert main(["delete", "long"]) == 1
    assert "kgc stop long" in capsys.readouterr().err
    assert "kgc resume long" in text("stop long")
    assert kgc.load_run("long").status == "stopped"
    assert "not running (stopped)" in text("stop long")
    assert "kgc empty-trash" in text("delete long")
    assert main(["delete-dataset", "own"]) == 1
    assert "kgc empty-trash" in capsys.readouterr().err
    assert "Removed 1 run for good" in text("empty-trash")
    assert "The trash is empty" in text("empty-trash")
    assert list(home.rglob("run.json")) == []


def test_a_queued_run_is_stopped(text, world):
    folder = queued_run(world, "transe", "quick", TINY)
    text("stop", folder.name)
    assert folder.state().status == "stopped"


def test_a_table_under_another_tie_rule_says_so(capsys):
    main(["compare", "world-convkb-ties", "--ties", "top", "--latex"])
    assert capsys.readouterr().out.startswith("% These figures put the answer at the top")


def test_from_a_file_to_new_facts_and_a_shared_run(text, parsed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    triples = random_graph(30, 3, 300).triples.tolist()
    rows = [f"00{h};{t};r{r}" for h, r, t in triples] + ["001;;r1"]
    (tmp_path / "mine.dat").write_text("\n".join(["from;to;type", *rows]))
    assert "Nothing was stored" in text("import mine.dat --preview")
    report = parsed("import mine.dat --name mine --left-out left.csv")
    assert (report["counts"]["kept"], report["lines"]["incomplete"]) == (
        len(triples),
        f"line {len(rows) + 1}",
    )
    assert list(pd.read_csv("left.csv")["reason"]) == ["header", "incomplete"]
    assert parsed("stats mine")["test"] == report["test"] > 0

    assert main(["train", "mine", "complex", "--name", "run", "--set", "epochs=2"]) == 0
    remarks = capsys.readouterr().err
    assert ("quick chose dim=" in remarks, "frequency baseline" in remarks) == (True, True)
    found = parsed("discover run --top 3")
    text("discover run --top 3 -o new.xlsx")
    assert [row["score"] for row in parsed("score run new.xlsx")] == pytest.approx(
        [row["score"] for row in found], abs=1e-5
    )
    assert len(parsed("score run mine.dat")) == len(rows)
    assert 0 <= parsed("calibration run")["error"] <= 1
    assert parsed("discover run --all-facts --top 1")[0]["probability"] is None
    assert main(["discover", "run", "-o", "mine.csv", "--top", "0"]) == 1
    assert main(["discover", "run", "-o", "left.csv"]) == 1
    assert "run.zip" in text("export run --what run")
    assert "Opened as run-2, on mine" in text("open run-export/run.zip")
    assert main(["delete-dataset", "mine"]) == 1
