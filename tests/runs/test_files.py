"""Files that are busy, homes that cannot be written to, and processes that are killed."""

import errno
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from filelock import FileLock

import kgc_core as kgc
from kgc_core import files
from kgc_core.cli import main
from kgc_core.runs import store, sweeps
from tests.helpers import ROOT, own_run


@pytest.fixture
def copy(home):
    shutil.copytree(files.EXAMPLES / "world-transe", home / "runs" / "copy")
    return kgc.load_run("copy")


def statuses():
    return kgc.runs_table().set_index("name")["status"]


def test_reads_replaces_and_renames_wait_for_a_busy_file_as_on_windows(home, monkeypatch):
    calls = Counter()

    def refusing_every_other_time(action):
        def reluctant(path, *more):
            if Path(path).is_relative_to(home):
                calls[action] += 1
                if calls[action] % 2:
                    raise PermissionError(errno.EACCES, "in use by another process")
            return action(path, *more)

        return reluctant

    for owner, name in ((os, "replace"), (os, "rename"), (Path, "read_bytes")):
        monkeypatch.setattr(owner, name, refusing_every_other_time(getattr(owner, name)))
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    run = own_run()
    run.delete()
    assert kgc.restore(run.name).evaluate()["queries"][0] > 0
    assert statuses()[run.name] == "done"
    run.delete()
    kgc.empty_trash()
    kgc.delete_dataset("own")
    assert (len(calls), list(home.rglob("*.parquet"))) == (3, [])


def test_a_run_or_sweep_that_may_not_be_read_says_so_and_hides_no_other(copy, home, monkeypatch):
    sweeps.save(sweeps.load("filter-shapes").model_copy(update={"name": "private"}))
    read_bytes = Path.read_bytes

    def denied(path):
        if path.is_relative_to(home):
            raise PermissionError(errno.EACCES, "Permission denied")
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", denied)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    assert "permission denied" in kgc.runs_table().set_index("name")["error"]["copy"]
    kinds = kgc.sweeps_table().set_index("name")["kind"]
    assert (kinds["private"], kinds["filter-shapes"]) == ("unreadable", "grid")


@pytest.mark.skipif(sys.platform == "win32", reason="a reader cannot test a lock there")
@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_a_read_only_home_tells_an_interrupted_run_from_a_running_one(copy, monkeypatch, code):
    def status_without_writing():
        def refuse(*_, **__):
            raise OSError(code, os.strerror(code))

        with monkeypatch.context() as read_only:
            read_only.setattr(FileLock, "acquire", refuse)
            assert main(["sweeps"]) == 0
            return statuses()["copy"]

    copy.folder.update(status="running")
    assert status_without_writing() == "interrupted"  # with no lock file
    with copy.folder.claim():
        assert status_without_writing() == "running"
    assert status_without_writing() == "interrupted"


def run_until_killed(script):
    """The script calls `die`, which ends its process with no clean-up, as kill -9 does."""
    start = "import os\nfrom pathlib import Path\ndef die(*_): os._exit(9)\n"
    assert subprocess.run([sys.executable, "-c", start + script], cwd=ROOT).returncode == 9


@pytest.mark.parametrize("clean_up", [own_run, kgc.empty_trash])
def test_a_killed_process_s_temporary_folder_goes_and_a_living_one_s_stays(home, clean_up):
    with store.scratch() as in_use:
        run_until_killed("from kgc_core.runs import store\nwith store.scratch(): die()")
        assert len(list(home.glob("runs/.open-*/"))) == 2
        clean_up()
        assert list(home.glob("runs/.open-*/")) == [in_use]
    assert list(home.glob("runs/.open-*")) == []


def test_an_export_that_is_killed_shows_no_file_and_can_be_repeated(copy, tmp_path):
    out = tmp_path / "out"
    contents = "{'ranks.csv': lambda: b'half', 'ranks.parquet': die}"
    run_until_killed(f"from kgc_core import files\nfiles.write_new(Path({str(out)!r}), {contents})")
    assert list(out.glob("[!.]*")) == []
    assert sorted(copy.export(out, "ranks")) == sorted(out.iterdir())


def test_an_export_of_which_some_files_arrived_is_completed(tmp_path):
    run = own_run()
    whole = {path: path.read_bytes() for path in run.export(tmp_path / "out")}
    (tmp_path / "out" / "ranks.csv").unlink()
    assert {path: path.read_bytes() for path in run.export(tmp_path / "out")} == whole
    with pytest.raises(kgc.KgcError, match="exists already"):
        run.export(tmp_path / "out")


def test_a_run_that_is_half_removed_from_the_trash_never_comes_back(copy, home, monkeypatch):
    def cut_short(path):
        (path / "counts.parquet").unlink()
        raise KeyboardInterrupt

    copy.delete()
    with monkeypatch.context() as killed:
        killed.setattr(shutil, "rmtree", cut_short)
        with pytest.raises(KeyboardInterrupt):
            kgc.empty_trash()
    with pytest.raises(kgc.KgcError, match="no deleted run"):
        kgc.restore("copy")
    kgc.empty_trash()
    assert list((home / "runs" / ".trash").iterdir()) == []
