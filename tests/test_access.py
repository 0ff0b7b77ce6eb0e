"""Read-only mode holds where things are done, whatever a page offers."""

import os
import subprocess

import pytest
import streamlit as st

import kgc_core as kgc
from kgc_core import access
from kgc_core.analysis.projections import MapSettings
from kgc_core.cli import main
from kgc_core.jobs import submit
from kgc_core.jobs.queue import Queue
from kgc_core.ui import internals
from kgc_core.ui import server as app_server
from tests.helpers import TINY, train_tiny


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in (access.READ_ONLY, access.SHARED_RUNS):
        monkeypatch.setenv(name, "")


def test_nothing_can_be_changed_or_started(world, home, monkeypatch, server):
    done = train_tiny(name="done")
    train_tiny(name="deleted", seed=1).delete()
    with monkeypatch.context() as idle:
        idle.setattr(Queue, "wake", lambda self: None)
        queued, stopped = (
            submit.submit_training(world, "transe", "quick", TINY | {"seed": s}, f"s{s}")
            for s in (2, 3)
        )
        stopped.stop()
    monkeypatch.setenv(access.READ_ONLY, "1")
    monkeypatch.setenv(access.SHARED_RUNS, "done, s2,S3")
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("a process was started"))

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in home.rglob("*")}

    before = everything()
    for action in [
        lambda: submit.submit_training(world, "transe", "quick", TINY),
        lambda: submit.submit_resume(stopped),
        lambda: submit.submit_map(done.folder, MapSettings()),
        lambda: kgc.resume("s3"),
        lambda: kgc.restore("deleted"),
        lambda: kgc.load_dataset("codex-s"),
        kgc.empty_trash,
        queued.stop,
        done.delete,
    ]:
        with pytest.raises(kgc.KgcError, match="read-only"):
            action()
    submit.tend_queues()
    assert len(done.predict(head="Lisbon", relation="near")) == 10
    assert (everything(), server.asked) == (before, [])


def test_a_run_that_is_not_named_is_not_even_suggested(monkeypatch):
    train_tiny(name="private")
    monkeypatch.setenv(access.READ_ONLY, "1")
    assert kgc.runs_table()["shipped"].all()
    with pytest.raises(kgc.KgcError) as error:
        kgc.load_run("privat")
    assert "private" not in str(error.value)


@pytest.mark.parametrize(
    ("address", "flags", "read_only"),
    [
        *((address, [], False) for address in ("127.0.0.1", "localhost", "::1")),
        *((address, [], True) for address in ("0.0.0.0", "::", "", "192.0.2.7", "lecture.example")),
        ("0.0.0.0", ["--writable"], False),
        ("127.0.0.1", ["--read-only"], True),
    ],
)
def test_any_address_but_loopback_is_read_only_by_default(monkeypatch, address, flags, read_only):
    """No server is started: Streamlit's entry point only records what it was given."""
    given = []
    monkeypatch.setattr(internals, "run_command", given.extend)
    assert main(["app", "--address", address, "--host-name", "kgc.example", *flags]) == 0
    assert "--server.allowedHosts=kgc.example" in given
    monkeypatch.setattr(internals, "is_serving", lambda: True)
    monkeypatch.setattr(st, "get_option", lambda key: given[given.index(f"--{key}") + 1])
    app_server.settle_access()
    assert access.read_only() == read_only
    assert os.environ[access.SHARED_RUNS] == ""
