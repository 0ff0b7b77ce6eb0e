"""Whatever goes wrong gets one sentence, and harms no other run."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import kgc_core as kgc
from kgc_core import files
from kgc_core.models.translation import TransE
from kgc_core.runs import store, trash
from tests.helpers import TINY, queued_run, train_tiny

QUERY = {"head": "Lisbon", "relation": "near"}


@pytest.fixture
def copy(home):
    return shutil.copytree(files.EXAMPLES / "world-transe", home / "runs" / "copy")


def listed(name):
    return kgc.runs_table().set_index("name").loc[name]


def test_divergence():
    with pytest.raises(kgc.KgcError, match=r"diverged in epoch \d: train again with lr below"):
        train_tiny("complex", "wild", optimizer="sgd", lr=1e20)
    assert listed("wild")["status"] == "failed"
    assert "diverged" in listed("wild")["error"]


@pytest.mark.parametrize("changes", [{"dim": 10**7}, {"negatives": 10**9}])
def test_settings_that_cannot_fit_in_memory_are_refused_beforehand(home, changes):
    with pytest.raises(kgc.KgcError, match="not enough memory"):
        train_tiny(**changes)
    assert not (home / "runs").exists()


def out_of_gpu_memory():
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB")


@pytest.mark.parametrize("allocate", [lambda: torch.empty(2**58), out_of_gpu_memory])
def test_running_out_of_memory(monkeypatch, allocate):
    monkeypatch.setattr("kgc_core.training.steps.batch_loss", lambda *_: allocate())
    with pytest.raises(kgc.KgcError, match="not enough memory"):
        train_tiny(name="greedy")
    assert listed("greedy")["status"] == "failed"


@pytest.mark.parametrize("writes", range(10))
def test_a_disk_that_fills_at_any_write_loses_nothing(home, monkeypatch, writes):
    good, left = train_tiny(name="good"), iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", fsync)
        with pytest.raises(kgc.KgcError, match="disk is full"):
            train_tiny(name="second")
    assert not [*home.rglob("*.tmp"), *home.rglob(".open-*")]
    created = (home / "runs" / "second").exists()
    second = kgc.resume("second", progress=False) if created else train_tiny(name="second")
    assert second.counts().equals(good.counts())


def flip_a_byte(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 0xFF]) + content[middle + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda c: c[:-40], lambda _: b"{}", flip_a_byte, None]
)
@pytest.mark.parametrize(
    "file", ["run.json", "status.json", "weights.safetensors", "counts.parquet"]
)
def test_a_damaged_folder(copy, file, damage):
    if damage:
        (copy / file).write_bytes(damage((copy / file).read_bytes()))
    else:
        (copy / file).unlink()
    with pytest.raises(kgc.KgcError, match=r"^The run 'copy' (is damaged|has no weights)"):
        (kgc.load_run("copy").evaluate(), kgc.load_run("copy").predict(**QUERY))
    assert listed("copy")["status"] == ("failed" if file.endswith("json") else "done")
    assert listed("world-transe")["status"] == "done"
    trash.discard(store.find_folder("copy"))
    assert not copy.exists()


def test_a_run_without_weights_still_evaluates(copy):
    (copy / "weights.safetensors").unlink()
    assert kgc.load_run("copy").evaluate().equals(kgc.load_run("world-transe").evaluate())


def test_a_newer_format_is_refused(copy):
    (copy / "run.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(kgc.KgcError, match="needs a newer version"):
        kgc.load_run("copy")


def test_old_weights_never_meet_a_changed_formula(copy, monkeypatch):
    monkeypatch.setattr(TransE, "query", lambda self, h, r, _: self.entity(h))
    with pytest.raises(kgc.KgcError, match="no longer gives the scores"):
        kgc.load_run("copy").predict(**QUERY)


@pytest.mark.parametrize("name", ["copy", "COPY", "world-transe"])
def test_no_run_is_overwritten(copy, name):
    with pytest.raises(kgc.KgcError, match="already a run called"):
        train_tiny(name=name)
    assert kgc.load_run(name).settings["dim"] != TINY["dim"]


@pytest.mark.parametrize(
    "name", ["../out", "a/b", "a\\b", "", ".hidden", "end.", "NUL", "examples", "x" * 81]
)
def test_names_that_are_no_safe_folder_name(home, name):
    with pytest.raises(kgc.KgcError, match="cannot name a run"):
        train_tiny(name=name)
    assert not home.exists()


def test_runs_made_at_the_same_moment_get_their_own_names(world):
    with ThreadPoolExecutor(4) as pool:
        folders = pool.map(lambda _: queued_run(world, "transe", "quick", TINY), range(4))
    assert sorted(folder.name for folder in folders) == [f"world-transe-{n}" for n in (2, 3, 4, 5)]


def test_retraining_under_a_deleted_runs_name():
    old = train_tiny(name="again")
    answers = old.predict(**QUERY)
    old.delete()
    new = train_tiny(name="again", seed=1)
    assert not new.predict(**QUERY).equals(answers)
    with pytest.raises(kgc.KgcError, match="has been deleted"):
        old.predict(**QUERY)


def test_shipped_running_and_finished_runs_are_protected(copy):
    with pytest.raises(kgc.KgcError, match="cannot be changed"):
        kgc.load_run("world-transe").delete()
    with pytest.raises(kgc.KgcError, match="already done"):
        kgc.resume("copy")
    run = kgc.load_run("copy")
    with run.folder.claim(), pytest.raises(kgc.KgcError, match="is running"):
        run.delete()
    assert run.status == "done"


def test_a_name_is_not_given_out_while_its_deleted_runs_worker_lives(copy):
    with kgc.load_run("copy").folder.claim():
        shutil.rmtree(copy)
        with pytest.raises(kgc.KgcError, match="is running"):
            train_tiny(name="copy")
    assert train_tiny(name="copy").status == "done"


def test_a_run_from_another_machines_gpu_resumes_here(world):
    folder = queued_run(world, "transe", "quick", TINY)
    folder.update(status="running", device="cuda:99")
    assert kgc.resume(folder.name, progress=False).status == "done"


def test_running_out_of_memory_while_loading_is_not_taken_for_damage(copy, monkeypatch):
    monkeypatch.setattr(TransE, "load_state_dict", lambda *_: out_of_gpu_memory())
    with pytest.raises(kgc.KgcError, match="not enough memory"):
        kgc.load_run("copy").predict(**QUERY)
