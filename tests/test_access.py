"""Read-only mode and the lock hold where things are done, whatever a page offers."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import streamlit as st
from streamlit import cli_util
from streamlit.web import bootstrap

import kgc_core as kgc
from kgc_core import access
from kgc_core.cli import main
from kgc_core.inspection.projections import MapSettings
from kgc_core.jobs import submit
from kgc_core.jobs.queue import Queue
from kgc_core.ui import admission, internals
from kgc_core.ui import server as app_server
from tests.helpers import TINY, train_tiny


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in (access.READ_ONLY, access.SHARED_RUNS):
        monkeypatch.setenv(name, "")
    monkeypatch.setattr(access, "_is_owner", None)


@pytest.fixture(params=["read-only", "locked"])
def shut_out(request, monkeypatch):
    """A function that takes the caller's rights away, and returns the word for it."""

    def shut():
        if request.param == "locked":
            access.admit_only(lambda: False)
        else:
            monkeypatch.setenv(access.READ_ONLY, "1")
        return request.param

    return shut


def test_nothing_can_be_changed_or_started(world, home, monkeypatch, server, shut_out):
    done = train_tiny(name="done")
    train_tiny(name="deleted", seed=1).delete()
    with monkeypatch.context() as idle:
        idle.setattr(Queue, "wake", lambda self: None)
        queued, stopped = (
            submit.submit_training(world, "transe", "quick", TINY | {"seed": s}, f"s{s}")
            for s in (2, 3)
        )
        stopped.stop()
    why = shut_out()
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
        lambda: kgc.import_dataset([("a", "r", "b")], "new"),
        kgc.empty_trash,
        queued.stop,
        done.delete,
    ]:
        with pytest.raises(kgc.KgcError, match=why):
            action()
    submit.recover_queues()
    assert len(done.predict(head="Lisbon", relation="near")) == 10
    assert (everything(), server.asked) == (before, [])


def test_a_run_that_is_not_named_is_not_even_suggested(shut_out):
    train_tiny(name="private")
    shut_out()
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
    given, printed = [], []
    monkeypatch.setattr(admission, "print_link_once", lambda: printed.append("link"))
    for module, name in [(cli_util, "open_browser"), (bootstrap, "_print_url")]:
        monkeypatch.setattr(module, name, getattr(module, name))  # to be put back afterwards
    monkeypatch.setattr(internals, "run_command", given.extend)
    assert main(["app", "--address", address, "--host-name", "kgc.example", *flags]) == 0
    assert "--server.allowedHosts=kgc.example" in given
    monkeypatch.setattr(internals, "is_serving", lambda: True)
    monkeypatch.setattr(st, "get_option", lambda key: given[given.index(f"--{key}") + 1])
    app_server.settle_access()
    assert (access.read_only_mode(), bool(printed)) == (read_only, not read_only)
    assert access.read_only()  # in any case for this thread, which serves no admitted browser
    assert os.environ[access.SHARED_RUNS] == ""


def test_another_thread_has_the_owners_rights_only_for_work_that_the_owner_hands_it():
    owner = threading.current_thread()
    access.admit_only(lambda: threading.current_thread() is owner)
    with ThreadPoolExecutor(1) as other:
        owners = access.with_callers_rights(access.read_only)
        visitors = other.submit(access.with_callers_rights, access.read_only).result()
        outcomes = [other.submit(work).result() for work in (owners, visitors, access.read_only)]
    assert outcomes == [False, True, True]


def test_read_only_mode_binds_the_owner_too(monkeypatch):
    access.admit_only(lambda: True)
    handed_over = access.with_callers_rights(access.read_only)
    monkeypatch.setenv(access.READ_ONLY, "1")
    assert (access.read_only(), handed_over(), access.locked()) == (True, True, False)
