"""Real processes: this computer's, and a Dask cluster's on the loopback interface."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from distributed import LocalCluster

import kgc_core as kgc
from benchmarks.browser import free_port
from kgc_core.jobs.sweeps import cluster
from kgc_core.runs import store
from kgc_core.runs.folder import LOG, RESUME
from tests.helpers import ENDLESS, LONG, ROOT, TINY, as_flags, wait_until

# Long enough to save a checkpoint and still be at work afterwards.
SETTINGS = TINY | {"epochs": 130, "validate_every": 10, "patience": 0, "negatives": 1, "filters": 2}
GRID = {
    "datasets": "world",
    "models": "convkb",
    "settings": SETTINGS | {"warm_epochs": 3},
    "grid": {"lr": [0.01, 0.003]},
    "seeds": 2,
    "progress": False,
}
SEARCH = {"trials": 8, "seeds": 2, "progress": False}
SEARCH["settings"] = TINY | {"epochs": 6, "validate_every": 1}


def own_runs():
    return [run for run in store.readable_runs() if not run[0].shipped]


def checkpointed():
    """Return a ConvKB run that is being trained, and has something to resume from."""
    for folder, record, state in own_runs():
        saved = (folder.path / RESUME).exists()
        if (
            record.model == "convkb"
            and state.status == "running"
            and state.progress < 0.8
            and saved
        ):
            return folder
    return None


def lock_holder(folder):
    """Return the process below this one that has the run's lock open."""
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if any(f.path.endswith(f"{folder.name.casefold()}.lock") for f in process.open_files()):
                return process
    return None


def results(sweep):
    runs = map(kgc.load_run, sweep.runs()["run"])
    return [(run.history.to_json(double_precision=15), run.counts().to_json()) for run in runs]


@LONG
def test_a_cluster_that_loses_a_worker_finishes_each_run_once_as_this_computer_does(
    monkeypatch, tmp_path
):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as dask, ThreadPoolExecutor() as threads:
        on_cluster = {"scheduler": dask.scheduler_address}
        running = threads.submit(kgc.sweep, **GRID, **on_cluster)
        victim = wait_until(checkpointed)
        lock_holder(victim).kill()
        remote = results(running.result(300))
        logs = {folder.name: (folder.path / LOG).read_text() for folder, _, _ in own_runs()}
        assert [log.count("Test MRR") for log in logs.values()] == [1] * 6  # with 2 warm starts
        assert [name for name, log in logs.items() if "Going on after" in log] == [victim.name]
        searched = kgc.tune("world", "transe", **SEARCH, **on_cluster).record.points

        monkeypatch.setenv("KGC_HOME", str(tmp_path / "local"))
        with pytest.raises(kgc.KgcError, match="start the workers with the same KGC_HOME"):
            kgc.sweep(**GRID, **on_cluster)
    assert results(kgc.sweep(**GRID, workers=2)) == remote
    assert kgc.tune("world", "transe", **SEARCH, workers=1).record.points == searched


def test_a_process_that_dies_here_costs_one_run_until_the_next_start():
    grid = GRID | {"seeds": 1, "workers": 1}
    with ThreadPoolExecutor() as threads:
        running = threads.submit(kgc.sweep, **grid)
        lock_holder(wait_until(checkpointed)).kill()
        assert list(running.result(300).runs()["status"]) == ["interrupted", "done"]
    assert list(kgc.sweep(**grid).runs()["status"]) == ["done", "done"]
    assert len(own_runs()) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_the_runs_and_leaves_no_process():
    flags = ["--datasets", "world", "--models", "transe", "--seeds", "3", "--workers", "1"]
    command = [sys.executable, "-m", "kgc_core", "sweep", *flags, *as_flags(ENDLESS)]
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    coordinator = psutil.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, before)
    wait_until(lambda: any(state.history for _, _, state in own_runs()))
    family = [coordinator, *coordinator.children(recursive=True)]
    for process in family:
        process.send_signal(signal.SIGINT)
    errors = coordinator.communicate(timeout=60)[1]
    assert (coordinator.returncode, "Traceback" in errors) == (130, False)
    assert [state.status for _, _, state in own_runs()] == ["stopped"]
    wait_until(lambda: all(map(has_ended, family)), 20)


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == "zombie"
    return True


def test_the_runs_and_processes_of_a_killed_sweep_end_with_it():
    flags = ["--datasets", "world", "--models", "distmult", "--seeds", "3", "--workers", "1"]
    command = [sys.executable, "-m", "kgc_core", "sweep", *flags, *as_flags(ENDLESS)]
    coordinator = psutil.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: any(state.history for _, _, state in own_runs()))
    finally:
        family = coordinator.children(recursive=True)
        coordinator.kill()
        coordinator.wait()
    try:
        wait_until(lambda: all(map(has_ended, family)))
    finally:
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert [state.status for _, _, state in own_runs()] == ["stopped"]


@pytest.fixture
def faulty_grid(monkeypatch):
    """A grid whose first run leaves its process unusable."""
    model = "tests.sweeps.faulty_models:StickyFault"
    monkeypatch.setenv("KGC_MODELS", model)
    settings = {key: value for key, value in TINY.items() if key != "dim"}
    grid = {"datasets": "world", "models": model, "settings": settings, "grid": {"dim": [3, 4]}}
    return grid | {"device": "cpu", "progress": False}


def test_a_fault_costs_one_run_and_a_cpu_worker_sees_no_gpu(faulty_grid, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    runs = kgc.sweep(**faulty_grid, workers=1).runs()
    assert list(runs["status"]) == ["failed", "done"]
    assert "visible GPUs: []" in runs["error"][0]


def test_a_fault_on_a_cluster_costs_one_run(faulty_grid):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as dask:
        runs = kgc.sweep(**faulty_grid, scheduler=dask.scheduler_address).runs()
    assert list(runs["status"]) == ["failed", "done"]


def test_a_scheduler_that_is_not_there_is_a_plain_error(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with pytest.raises(kgc.KgcError, match="No Dask scheduler answers"):
        kgc.sweep(**GRID, scheduler=f"tcp://127.0.0.1:{free_port()}")
    monkeypatch.setattr(cluster, "find_spec", lambda name: None)
    with pytest.raises(kgc.KgcError, match=r"kgc-explorer\[dask\]"):
        kgc.sweep(**GRID, scheduler="tcp://127.0.0.1:1")
