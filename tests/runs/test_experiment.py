import itertools
import json
import random
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

import kgc_core as kgc
from kgc_core.data import catalogue
from kgc_core.methods.estimate import estimate
from kgc_core.methods.presets import resolve
from kgc_core.models.convkb import ConvKB
from kgc_core.runs import progress
from kgc_core.runs.creation import parents_done
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.experiment import execute
from kgc_core.runs.folder import RESUME, WEIGHTS
from kgc_core.runs.trained import load_trained
from kgc_core.training.loop import Trainer
from tests.helpers import MODELS, TINY, as_flags, queued_run, tiny_settings, train_tiny, wait_until

CPU = torch.device("cpu")


def tensors(run):
    return load_trained(run.folder).model.state_dict()


def assert_same_result(one, other):
    torch.testing.assert_close(tensors(one), tensors(other), rtol=0, atol=0)
    assert one.counts().equals(other.counts())
    assert one.history.equals(other.history)


def own_runs():
    table = kgc.runs_table()
    return table[~table["shipped"]].set_index("name")


@pytest.mark.parametrize("model", MODELS)
def test_every_model_trains_and_reloads_from_plain_files(model):
    run = kgc.load_run(train_tiny(model).name)
    assert (run.status, run.evaluate()["queries"][0]) == ("done", 100)
    assert len(run.predict(head="Lisbon", relation="near", top=None)) == 3361
    assert {path.suffix for path in run.path.iterdir()} == {
        ".json",
        ".safetensors",
        ".parquet",
        ".txt",
    }


def test_only_a_whole_test_set_is_listed_as_the_mrr():
    whole = train_tiny(name="whole", test_sample=0)
    train_tiny(name="sample")
    listed = own_runs()["mrr"]
    assert listed["whole"] == whole.evaluate()["mrr"][0]
    assert listed.isna()["sample"]


def test_the_best_epoch_is_kept_and_not_the_last(monkeypatch):
    epochs = Trainer.epochs

    def with_early_peak(self, _, on_progress):
        return epochs(self, lambda: [[0.1, 0.9, 0.2][len(self.history)]], on_progress)

    monkeypatch.setattr(Trainer, "epochs", with_early_peak)
    short, long = (train_tiny(epochs=n, schedule="constant", validate_every=1) for n in (2, 3))
    torch.testing.assert_close(tensors(long), tensors(short), rtol=0, atol=0)
    assert long.counts().equals(short.counts())


def test_shuffled_data_files_give_the_same_run_and_changed_ones_are_refused(tmp_path, monkeypatch):
    before = train_tiny(name="before")
    copy = shutil.copytree(catalogue.WORLD, tmp_path / "world")
    for path in copy.glob("*.txt"):
        lines = path.read_bytes().splitlines()
        random.Random(0).shuffle(lines)
        path.write_bytes(b"\r\n".join(lines))
    monkeypatch.setattr(catalogue, "WORLD", copy)
    assert_same_result(train_tiny(name="after"), before)

    (copy / "test.txt").write_text("Lisbon\tnear\tTokyo\n")
    load_trained.cache_clear()
    shared_dataset.cache_clear()
    with pytest.raises(kgc.KgcError, match="trained on other facts"):
        before.predict(head="Lisbon", relation="near")
    assert before.evaluate()["queries"][0] == 100
    shared_dataset.cache_clear()


def test_the_warm_start_is_a_run_that_is_reused_by_settings_and_seed(monkeypatch):
    given = []
    start_from = ConvKB.start_from
    monkeypatch.setattr(
        ConvKB, "start_from", lambda *args: (given.append(args[1]), start_from(*args))
    )
    first = train_tiny("convkb")
    start = kgc.load_run(first.folder.state().warm_start)
    assert (start.model, start.status, len(start.history)) == ("transe", "done", 2)
    assert torch.equal(given[0], tensors(start)["entity.weight"])

    start.path.rename(start.path.with_name("renamed"))
    assert train_tiny("mf-convkb").folder.state().warm_start == "renamed"
    assert train_tiny("convkb", seed=1).folder.state().warm_start != "renamed"
    assert (own_runs()["model"] == "transe").sum() == 2

    (start.path.with_name("renamed") / WEIGHTS).write_bytes(b"damaged")
    assert_same_result(train_tiny("convkb"), first)


def test_estimates_include_a_warm_start_until_it_exists(world):
    recipe = resolve(world, "convkb", "quick", tiny_settings("convkb"))
    before = estimate(world, recipe, CPU, parents_done(world, recipe))
    assert before.total > before.training + before.ranking > 0
    train_tiny("convkb")
    assert estimate(world, recipe, CPU, parents_done(world, recipe)).warm_start == 0


@pytest.mark.parametrize("phase", ["warm start", "training", "ranking"])
def test_a_run_stopped_in_any_phase_resumes_to_the_same_result(world, monkeypatch, phase):
    monkeypatch.setattr(progress, "BEAT_SECONDS", 0)
    folder = queued_run(world, "convkb", "quick", tiny_settings("convkb"))
    beats = []

    def stop_at_fourth_beat(state):
        beats.append(state.phase)
        if beats.count(phase) == (1 if phase == "ranking" else 4):
            (folder.path / "stop").touch()

    with folder.claim():
        execute(folder, world, stop_at_fourth_beat)
    assert folder.state().status == "stopped"
    assert set(own_runs()["status"]) <= {"stopped", "done"}
    monkeypatch.setattr(progress, "BEAT_SECONDS", 0.5)
    assert_same_result(kgc.resume(folder.name, progress=False), train_tiny("convkb"))


def test_a_stop_is_heard_however_often_the_status_is_written(world, monkeypatch):
    """As with quick validations, each of which writes it."""
    clock = itertools.count(1, progress.BEAT_SECONDS / 10)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    folder = queued_run(world, "transe", "quick", TINY)
    heartbeat = progress.Progress(folder, None)
    advance = heartbeat.phase("training")
    (folder.path / "stop").touch()

    def train():
        for epoch in range(10):
            heartbeat.write()
            advance(epoch / 10)

    with pytest.raises(progress.StopRequested):
        train()


def test_after_kill_9_a_run_is_interrupted_and_resumes_to_the_same_result(home):
    settings = TINY | {"epochs": 400, "validate_every": 20, "patience": 0}
    command = [sys.executable, "-m", "kgc_core"]
    path = home / "runs" / "killed"
    train = ["train", "world", "transe", "--name", "killed", "--device", "cpu", *as_flags(settings)]
    # Saving after every epoch, so that the kill comes early on a machine of any speed.
    script = "import kgc_core.cli as c, kgc_core.runs.experiment as e; e.SAVE_SECONDS = 0; c.main()"
    with subprocess.Popen([sys.executable, "-c", script, *train]) as process:
        wait_until((path / RESUME).exists)
        run = kgc.load_run("killed")
        assert run.status == "running"
        process.kill()
    assert run.status == own_runs()["status"]["killed"] == "interrupted"
    with pytest.raises(kgc.KgcError, match="Resume it"):
        run.evaluate()

    resume = [*command, "resume", "killed", "--device", "cpu", "--json"]
    assert json.loads(subprocess.check_output(resume))["queries"] == 100
    assert "Going on after epoch" in (path / "log.txt").read_text()
    assert_same_result(run, kgc.train("world", "transe", device="cpu", progress=False, **settings))


def test_a_long_ranking_is_announced_before_training(monkeypatch, capsys):
    monkeypatch.setattr("kgc_core.runs.experiment.LONG_RANKING_SECONDS", 0)
    run = kgc.train("world", "transe", **TINY)
    assert capsys.readouterr().err.count("test_sample=500") == 1
    log = (run.path / "log.txt").read_text()
    assert log.index("Ranking the test split will take about") < log.index("Epoch")
