"""All that the release stored opens with the answers that the release gave."""

import json
import runpy
import sys

import pytest

import kgc_core as kgc
from tests.released import answers
from tests.released.release import EXPECTED, HERE, assert_same, file_contents

RUNS = EXPECTED["runs"]
EXPORTED = ["convkb", "inception-changed", "plug-in-warm", "received"]


@pytest.fixture
def read_only(old_home):
    """Fail a test that changes, adds or removes a file."""
    before = file_contents(old_home)
    yield
    after = file_contents(old_home)
    assert [name for name in before | after if before.get(name) != after.get(name)] == []


@pytest.fixture
def command(monkeypatch, capsys):
    def json_output(*arguments):
        monkeypatch.setattr(sys, "argv", ["kgc", *arguments, "--json"])
        with pytest.raises(SystemExit) as ended:
            runpy.run_module("kgc_core", run_name="__main__")
        assert not ended.value.code
        return json.loads(capsys.readouterr().out)

    return json_output


def test_the_stored_home_is_small_and_has_every_status():
    assert (HERE / "home.zip").stat().st_size < 400_000
    assert {run["status"] for run in RUNS.values()} == {"done", "stopped", "interrupted", "queued"}


def test_datasets_and_listings(read_only):
    for name, splits in EXPECTED["datasets"].items():
        assert answers.of_dataset(name) == splits
    assert_same(answers.runs_listing(), EXPECTED["listings"]["runs"])
    assert_same(answers.sweeps_listing(), EXPECTED["listings"]["sweeps"])


def test_runs(read_only):
    assert_same({name: answers.of_run(kgc.load_run(name)) for name in RUNS}, RUNS)


def test_sweeps(read_only):
    found = {name: answers.of_sweep(kgc.load_sweep(name)) for name in EXPECTED["sweeps"]}
    assert_same(found, EXPECTED["sweeps"])


def test_results_need_no_plug_in(read_only, monkeypatch):
    monkeypatch.delenv("KGC_MODELS")
    for name in ("plug-in", "plug-in-warm"):
        run = kgc.load_run(name)
        expected = {key: value for key, value in RUNS[name].items() if key != "predictions"}
        assert_same(answers.results(run), expected)
        with pytest.raises(kgc.KgcError, match="KGC_MODELS"):
            answers.predictions(run)
    sweep = "tiny-distmult-sweep"
    assert_same(answers.of_sweep(kgc.load_sweep(sweep)), EXPECTED["sweeps"][sweep])


def test_the_commands(read_only, command):
    statuses = {row["name"]: row["status"] for row in command("runs")}
    assert_same(statuses, {name: run["status"] for name, run in RUNS.items()})
    convkb = RUNS["convkb"]
    assert_same(command("evaluate", "convkb")["mrr"], convkb["metrics"]["mrr"][0])
    top = command("predict", "convkb", "--head", "e0", "--relation", "next", "--top", "3")
    best_scores = sorted(convkb["predictions"][0].values(), reverse=True)[:3]
    assert_same([row["score"] for row in top], best_scores)
    assert max(row["seeds"] for row in command("compare", "transe", "transe-seed1")) == 2
    assert command("sweeps", "tiny-transe-tune")["kind"] == "search"


def test_old_zips_open_in_an_empty_home_once_only(old_home, tmp_path, monkeypatch):
    monkeypatch.setenv("KGC_HOME", str(tmp_path / "empty"))
    for name in EXPORTED * 2:
        run = kgc.open_run(old_home / "exports" / f"{name}.zip")
        assert run.name == name
        assert_same(answers.of_run(run), RUNS[name])
    assert answers.run_names() == EXPORTED


def test_a_zip_that_the_release_opened_is_not_added_again(old_home, read_only):
    assert kgc.open_run(old_home / "exports" / "received.zip").name == "received"


def test_old_runs_export_and_open_elsewhere(read_only, tmp_path, monkeypatch):
    names = ["kbgat", "reinception-changed", "all-facts", "by-hits", "plug-in-warm", "received"]
    zips = {name: kgc.load_run(name).export(tmp_path / "zips", "run")[0] for name in names}
    monkeypatch.setenv("KGC_HOME", str(tmp_path / "empty"))
    for name, path in zips.items():
        assert_same(answers.of_run(kgc.open_run(path)), RUNS[name])


def test_runs_come_back_from_the_trash(old_home):
    for name, expected in EXPECTED["trash"].items():
        run = kgc.restore(name)
        assert run.name == name
        assert_same(answers.of_run(run), expected)
    in_grid = kgc.load_sweep("tiny-convkb-sweep").runs().set_index("run")["status"]
    assert in_grid["tiny-convkb-sweep-layer_rate1-seed1"] == "done"
