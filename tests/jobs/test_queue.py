import json
import os
import subprocess
import sys

import kgc_core as kgc
from kgc_core.jobs import queue
from kgc_core.jobs.queue import TRAINING, Queue
from kgc_core.jobs.submit import recover_queues, submit_resume, submit_training
from kgc_core.jobs.worker import work
from tests.helpers import ENDLESS, TINY, job_processes, queued_run, stop_jobs, wait_until


def wait_for_status(folder, status):
    wait_until(lambda: folder.state().status == status)


def submit(world, name, settings=TINY, **changes):
    return submit_training(world, "transe", "quick", settings | changes, name)


def test_jobs_outlive_their_starter_run_in_turn_stop_and_resume():
    script = f"""
import os, kgc_core
from kgc_core.jobs.submit import submit_training
world = kgc_core.load_dataset("world")
submit_training(world, "transe", "quick", {ENDLESS}, "first")
submit_training(world, "transe", "quick", {TINY}, "second")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", script], check=True)
    first, second = kgc.load_run("first"), kgc.load_run("second")
    wait_until(lambda: len(first.history) > 0)
    assert (first.status, second.status) == ("running", "queued")
    first.stop()
    wait_for_status(second.folder, "done")
    assert first.status == "stopped"
    submit_resume(first.folder)
    wait_for_status(first.folder, "running")


def test_a_killed_worker_holds_nobody_up(world, home):
    first, second = submit(world, "first", ENDLESS), submit(world, "second")
    wait_for_status(first, "running")
    (worker,) = job_processes(home, "kgc_core.jobs.worker")
    worker.kill()
    wait_for_status(second, "done")
    assert first.state().status == "interrupted"


def test_a_restart_of_the_machine_with_jobs_queued(world, home):
    first, second = submit(world, "first", ENDLESS), submit(world, "second")
    wait_for_status(first, "running")
    stop_jobs(home)
    assert (first.state().status, second.state().status) == ("interrupted", "queued")
    recover_queues()
    wait_for_status(second, "done")
    assert first.state().status == "interrupted"
    wait_until(lambda: not job_processes(home))


def test_stopped_and_deleted_runs_leave_the_queue_and_a_namesake_is_not_mistaken(
    world, monkeypatch
):
    monkeypatch.setattr(Queue, "wake", lambda self: None)
    stopped = submit(world, "stopped")
    stopped.stop()
    kgc.Run(submit(world, "again", seed=1)).delete()
    again = submit(world, "again", seed=2)
    *stale, current = TRAINING.tickets()
    for ticket in stale:
        work(TRAINING, ticket.name)
    assert (stopped.state().status, again.state().status) == ("stopped", "queued")
    work(TRAINING, current.name)
    assert (again.state().status, TRAINING.tickets()) == ("done", [])


def test_no_worker_starts_for_a_stopped_or_deleted_run_and_a_resumed_one_goes_last(
    world, monkeypatch
):
    monkeypatch.setattr(Queue, "wake", lambda self: None)
    resumed, stopped, deleted, _ = (
        submit(world, name, seed=seed)
        for seed, name in enumerate(["resumed", "stopped", "deleted", "waiting"])
    )
    resumed.stop()
    stopped.stop()
    kgc.Run(deleted).delete()
    submit_resume(resumed)
    started = []

    def start_worker(self, ticket):
        started.append(json.loads(ticket.read_bytes())["run"])
        ticket.unlink()

    monkeypatch.setattr(Queue, "_run_in_worker", start_worker)
    TRAINING.serve()
    assert (started, TRAINING.tickets()) == (["waiting", "resumed"], [])


def test_the_dispatcher_needs_no_torch():
    script = "import sys, kgc_core.jobs.queue; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_worker_that_dies_on_starting_fails_its_run(world, monkeypatch):
    monkeypatch.setattr(Queue, "wake", lambda self: None)
    monkeypatch.setattr(
        queue, "_module_command", lambda *_: {"args": [sys.executable, "-c", "exit(3)"]}
    )
    folder = submit(world, "doomed")
    TRAINING.serve()
    recover_queues()
    assert folder.state().status == "failed"
    assert "exit code 3" in folder.state().error


def test_a_queued_run_that_never_got_its_job_becomes_resumable(world):
    folder = queued_run(world, "transe", "quick", TINY)
    recover_queues()
    assert folder.state().status == "queued"
    os.utime(folder.path / "status.json", (0, 0))
    recover_queues()
    assert folder.state().status == "interrupted"
