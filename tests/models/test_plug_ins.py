"""Models from outside the package, and the checks that they share with ours."""

import json
import os
import subprocess
import sys

import pytest

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.methods import registry
from kgc_core.methods.conformance import predictor_checks, training_checks
from kgc_core.methods.presets import resolve
from tests.helpers import MODELS, ROOT, TINY, as_flags
from tests.models import own_models

TELLING = """
from pathlib import Path
from tests.models.own_models import HolE as Mine
Path(__file__).with_name("imported").touch()
"""


@pytest.fixture(autouse=True)
def no_model_is_trusted(monkeypatch):
    monkeypatch.setenv(registry.VARIABLE, "")
    monkeypatch.setattr(registry, "_CLASSES", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("telling", None)
    registry._installed.cache_clear()


@pytest.mark.parametrize("model", [*MODELS, own_models.HolE, own_models.Gauss])
def test_every_model_conforms(model):
    small = {"channels": 2} if model in ("conve", "inceptione", "reinceptione") else {}
    small |= {"filters": 3} if model in ("dp-convkb", "capse", "kbgat") else {}
    table = kgc.check_model(model, **small)
    assert table.loc[~table["passed"], "problem"].tolist() == []


@pytest.mark.parametrize(
    ("model", "check"),
    [
        (own_models.Infinite, predictor_checks.scores_every_entity),
        (own_models.Deaf, predictor_checks.tells_the_sides_apart),
        (own_models.TwoFormulas, predictor_checks.trains_on_what_it_ranks),
        (own_models.LooksAtItsBatch, predictor_checks.answers_each_query_alone),
        (own_models.Remembers, predictor_checks.ranking_changes_nothing),
        (own_models.KeepsASecret, predictor_checks.is_its_stored_weights),
        (own_models.Idle, training_checks.learns),
        (own_models.ReadsTheWholeTable, training_checks.reads_its_tables_by_rows),
        (own_models.AsksForAValue, training_checks.never_waits_for_the_device),
    ],
)
def test_every_check_catches_its_fault(model, check):
    assert not kgc.check_model(model).set_index("check").loc[check.__doc__, "passed"]


def test_a_class_has_its_own_settings_and_presets(world):
    run = kgc.train("world", own_models.HolE, progress=False, gain=2, epochs=2)
    assert (run.name, run.model) == ("world-hole", "tests.models.own_models:HolE")
    assert [run.settings[key] for key in ("gain", "dim", "negatives")] == [2, 32, "all"]
    assert run.verdict().better
    assert resolve(world, run.model, "best", {}).parsed.options.dim == 128


def test_a_run_never_imports_what_it_names_and_still_compares(tmp_path, monkeypatch, capsys):
    (tmp_path / "telling.py").write_text(TELLING)
    monkeypatch.chdir(tmp_path)
    assert main(["train", "world", "telling:Mine", "--name", "theirs", *as_flags(TINY)]) == 0
    (packed,) = kgc.load_run("theirs").export(tmp_path, "run")
    (tmp_path / "imported").unlink()
    del sys.modules["telling"]
    registry._CLASSES.clear()
    monkeypatch.setenv(registry.VARIABLE, "")

    run = kgc.open_run(packed, "received")
    with pytest.warns(UserWarning, match="share"):
        assert len(kgc.compare([run, "world-transe"])) == 4
    assert len(run.evaluate("relation")) > 1
    assert list(run.files()) == ["ranks", "tables", "run"]
    (tmp_path / "grid.toml").write_text('datasets = ["world"]\nmodels = ["telling:Mine"]')
    for command in ("predict received --head Spain --relation speaks", "sweep grid.toml"):
        assert main(command.split()) == 1
        assert "never imported unasked" in capsys.readouterr().err
    assert main(["runs"]) == main(["models"]) == 0
    assert not (tmp_path / "imported").exists()

    monkeypatch.setenv(registry.VARIABLE, "telling:Mine")
    assert len(run.predict("Spain", "speaks")) == 10
    assert (tmp_path / "imported").exists()


def test_an_entry_point_is_a_model_like_any_other(tmp_path, monkeypatch, capsys):
    (package := tmp_path / "hole-1.0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: hole\nVersion: 1.0\n")
    points = "HolE = tests.models.own_models:HolE\nbroken = no_such_module:Model"
    (package / "entry_points.txt").write_text(f"[kgc_explorer.models]\n{points}\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry._installed.cache_clear()
    assert main(["models", "--json"]) == 0
    about = {row["name"]: row["about"] for row in json.loads(capsys.readouterr().out)}
    assert about["hole"].startswith("Holographic")
    assert "cannot be imported" in about["broken"]
    assert kgc.train("world", "HOLE", progress=False, **TINY).model == "hole"


def test_a_sweeps_workers_may_import_what_the_user_typed(tmp_path):
    (tmp_path / "telling.py").write_text(TELLING)
    command = "-P -m kgc_core sweep --datasets world --models telling:Mine --workers 1 --json"
    done = subprocess.run(
        [sys.executable, *command.split(), *as_flags(TINY)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
    )
    assert [run["status"] for run in json.loads(done.stdout)["runs"]] == ["done"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nowhere:Model", "cannot be imported"),
        ("json:loads", "is no model"),
        ("my model.py:X", "module:Class"),
        ("tests.models.own_models:Idle", "1 of the 10 checks failed"),
    ],
)
def test_a_wrong_model_gets_a_sentence(name, words, capsys):
    assert main(["check-model", name]) == 1
    assert words in capsys.readouterr().err


def test_mistakes_in_a_class_are_named_with_their_place():
    for presets, words in [({"quik": {}}, "mean 'quick'"), ({"best": {"dimm": 1}}, "mean 'dim'")]:
        with pytest.raises(kgc.KgcError, match=words):
            kgc.check_model(type("Mine", (own_models.HolE,), {"presets": presets}))
    problems = kgc.check_model(own_models.AsksForAValue)["problem"]
    assert "RuntimeError in own_models.py, line" in problems.iloc[-1]
