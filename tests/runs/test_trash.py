import pytest

import kgc_core as kgc
from tests.helpers import train_tiny


def contents(run):
    return {path.name: path.read_bytes() for path in run.path.iterdir()}


def test_a_deleted_run_comes_back_whole():
    run = train_tiny(name="Mine")
    before = contents(run)
    run.delete()
    assert "Mine" not in set(kgc.runs_table()["name"])
    assert contents(kgc.restore("mine")) == before
    with pytest.raises(kgc.KgcError, match="no deleted run called 'mine'"):
        kgc.restore("mine")


def test_restoring_replaces_nothing_and_the_last_deleted_comes_first():
    for seed in (1, 2):
        train_tiny(name="mine", seed=seed).delete()
    train_tiny(name="mine", seed=3)
    kgc.restore("mine"), kgc.restore("mine")
    assert [kgc.load_run(name).settings["seed"] for name in ("mine", "mine-2", "mine-3")] == [
        3,
        2,
        1,
    ]


def test_emptying_the_trash_frees_the_space_and_spares_the_rest(home):
    kept = train_tiny(name="kept")
    train_tiny(name="gone", seed=1).delete()
    kgc.empty_trash()
    assert list(home.rglob("weights.*")) == [kept.path / "weights.safetensors"]
