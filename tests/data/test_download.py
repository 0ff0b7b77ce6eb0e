import os

import pooch
import pytest

import kgc_core as kgc
from kgc_core.data.catalogue import SOURCES, load_dataset
from tests.server import FILES


def test_files_are_fetched_once_with_progress_and_names(server):
    seen = []
    data = load_dataset("codex-s", lambda *step: seen.append(step))
    assert (len(data.train), data.entities.names[0], data.relations.names[0]) == (
        8998,
        "Ada",
        "knows",
    )
    size = len(FILES["train.txt"])
    assert seen[0] == ("codex-s/train.txt", 2**16, size)
    assert ("codex-s/train.txt", size, size) in seen
    assert load_dataset("codex-s").entities.names[0] == "Ada"
    assert len(server.asked) == 5


def test_a_terminal_gets_a_progress_bar(server, capsys):
    kgc.load_dataset("codex-s")
    assert "100%" in capsys.readouterr().err


def test_pooch_is_quiet_only_while_it_downloads_for_us(server, caplog):
    logger = pooch.get_logger()
    logger.addHandler(caplog.handler)
    try:
        kgc.load_dataset("codex-s")
        logger.info("someone else's download")
    finally:
        logger.removeHandler(caplog.handler)
    assert caplog.messages == ["someone else's download"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [("cut", "Could not download"), ("missing", "Could not download"), ("corrupt", "checksum")],
)
def test_a_bad_download_leaves_nothing_and_can_be_retried(server, home, fault, message):
    server.faults["train.txt"] = fault
    with pytest.raises(kgc.KgcError, match=message):
        kgc.load_dataset("codex-s")
    assert [path for path in home.rglob("*") if path.is_file()] == []
    server.faults.clear()
    assert len(kgc.load_dataset("codex-s").test) == 1


def test_offline_the_message_says_which_file_goes_where_and_that_works(server, home):
    server.shutdown()
    server.server_close()
    with pytest.raises(kgc.KgcError) as caught:
        kgc.load_dataset("codex-s")
    for file in SOURCES["codex-s"].files:
        assert file.url in str(caught.value)
        file.path.write_bytes(FILES[file.path.name])
    assert str(home / "datasets" / "codex-s") in str(caught.value)
    assert len(kgc.load_dataset("codex-s").test) == 1


def test_a_file_damaged_on_disk_is_fetched_again(server, home):
    kgc.load_dataset("codex-s")
    (home / "datasets/codex-s/test.txt").write_text("Q1\tP1\tQ1\n")
    server.faults["test.txt"] = "missing"
    with pytest.raises(kgc.KgcError, match="the copy here fails its checksum"):
        kgc.load_dataset("codex-s")
    assert (home / "datasets/codex-s/test.txt").read_text() == "Q1\tP1\tQ1\n"
    server.faults.clear()
    assert kgc.load_dataset("codex-s").test["head"].tolist() == ["Q3"]


def test_without_its_optional_names_a_dataset_opens_with_ids(server, caplog):
    server.faults["entities.json"] = "corrupt"
    assert kgc.load_dataset("codex-s").entities.names[0] == "Q1"
    assert "ids stand for names" in caplog.text
    server.faults.clear()
    assert kgc.load_dataset("codex-s").entities.names[0] == "Ada"
    assert server.asked.count("entities.json") == 2


@pytest.mark.parametrize("fault", ["cut", "missing", "corrupt"])
def test_a_download_that_fails_once_is_tried_again(server, fault):
    server.faults_once["train.txt"] = fault
    assert len(kgc.load_dataset("codex-s").train) == 8998
    assert server.asked.count("train.txt") == 2


def test_a_stale_draft_is_never_trusted(server, home):
    (home / "datasets/codex-s").mkdir(parents=True)
    (home / "datasets/codex-s/test.txt.new").write_text("Q1\tP1\tQ1\n")
    assert kgc.load_dataset("codex-s").test["head"].tolist() == ["Q3"]


def test_two_first_downloads_at_once_both_succeed(server, home, monkeypatch):
    replace, others = os.replace, []

    def overtaken(source, target):
        monkeypatch.setattr(os, "replace", replace)
        others.append(kgc.load_dataset("codex-s"))
        replace(source, target)

    monkeypatch.setattr(os, "replace", overtaken)
    assert kgc.load_dataset("codex-s").fingerprint == others[0].fingerprint
    left = {path.name for path in (home / "datasets/codex-s").iterdir()}
    assert left == {*FILES, "entities.json"}


def test_a_mirror_is_checked_and_never_written_to(server, tmp_path, monkeypatch):
    monkeypatch.setenv("KGC_DATA_MIRROR", str(tmp_path))
    (tmp_path / "codex-s").mkdir()
    for name, content in FILES.items():
        (tmp_path / "codex-s" / name).write_bytes(content)
    assert len(kgc.load_dataset("codex-s").valid) == 1
    (tmp_path / "codex-s/valid.txt").write_text("other")
    with pytest.raises(kgc.KgcError, match="KGC_DATA_MIRROR"):
        kgc.load_dataset("codex-s")
    assert (tmp_path / "codex-s/valid.txt").read_text() == "other"
    assert server.asked == []
