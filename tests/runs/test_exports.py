import json
import shutil
import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.importing.sources import Upload
from kgc_core.results.tables import to_zip
from kgc_core.runs import archive
from kgc_core.runs.trained import load_trained
from tests.helpers import own_run


def test_exported_vectors_give_the_model_s_scores_and_ranks_its_metrics(tmp_path):
    run = own_run("distmult")
    run.export(tmp_path)
    entities, relations = (
        pd.read_parquet(tmp_path / f"{x}.parquet") for x in ("entities", "relations")
    )
    table, vector = np.stack(entities["vector"]), entities.set_index("id")["vector"]
    relation = relations.query("id == 'r1' and not inverse")["vector"].item()
    scores = run.predict(head="e2", relation="r1", top=None).set_index("entity")["score"]
    assert table @ (vector["e2"] * relation) == pytest.approx(scores[entities["id"]], abs=1e-5)
    arrays = np.load(tmp_path / "embeddings.npz", allow_pickle=False)
    assert list(arrays["entity_ids"]) == list(entities["id"])
    assert (arrays["entity_vectors"] == table).all()
    assert (np.loadtxt(tmp_path / "vectors.tsv", np.float32) == table).all()
    mrr = run.evaluate()["mrr"][0]
    assert pd.read_csv(tmp_path / "ranks.csv")["reciprocal_rank"].mean() == pytest.approx(mrr)
    assert pd.read_csv(tmp_path / "results.csv")["mrr"][0] == pytest.approx(mrr)
    assert f"{mrr:.3f}" in (tmp_path / "results.tex").read_text()


def test_an_export_replaces_nothing_and_then_writes_nothing(tmp_path):
    (folder := tmp_path / "out").mkdir()
    (folder / "ranks.csv").write_text("mine")
    with pytest.raises(kgc.KgcError, match=r"ranks\.csv exists already"):
        kgc.load_run("world-transe").export(folder)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


@pytest.fixture
def sent(monkeypatch, tmp_path):
    """A run's zip and its answers; the test then goes on as another person."""
    run = own_run("transe")
    packed = archive.pack(run.folder), run.discover(top=5), run.evaluate()
    monkeypatch.setenv("KGC_HOME", str(tmp_path / "other"))
    return packed


def test_another_person_opens_a_run_beside_their_own_dataset_of_that_name(sent):
    content, found, metrics = sent
    theirs = kgc.import_dataset([("x", "r", "y")], "own")
    run = kgc.open_run(Upload("run.zip", content))
    assert (run.name, run.dataset) == ("own-transe", "own-2")
    assert run.discover(top=5).equals(found)
    assert run.evaluate().equals(metrics)
    assert kgc.load_dataset("own").fingerprint == theirs.fingerprint


def test_a_zip_is_added_once_unless_another_name_is_asked_for(sent, tmp_path, capsys):
    (path := tmp_path / "run.zip").write_bytes(sent[0])
    first = kgc.open_run(path)
    assert kgc.open_run(path).record == kgc.open_run(path, "OWN-transe").record == first.record
    assert main(["open", str(path)]) == 0
    assert "here already, as own-transe" in capsys.readouterr().out
    assert kgc.open_run(path, "second").name == "second"
    other = edited(sent[0], status={"seconds": 99})
    assert kgc.open_run(Upload("run.zip", other)).name == "own-transe-2"
    assert len(kgc.runs_table().query("not shipped")) == 3


def test_a_received_run_is_never_a_warm_start(monkeypatch, tmp_path):
    start = kgc.load_run(own_run("convkb", warm_epochs=2).folder.state().warm_start)
    content = archive.pack(start.folder)
    monkeypatch.setenv("KGC_HOME", str(tmp_path / "other"))
    received = kgc.open_run(Upload("run.zip", content))
    assert own_run("convkb", warm_epochs=2).folder.state().warm_start != received.name


def edited(content, **changes):
    packed = zipfile.ZipFile(BytesIO(content))
    members = {name: packed.read(name) for name in packed.namelist()}
    record = json.loads(members["run/run.json"])
    record["settings"] |= changes.pop("settings", {})
    members["run/run.json"] = json.dumps(record | changes.pop("record", {})).encode()
    status = json.loads(members["run/status.json"]) | changes.pop("status", {})
    members["run/status.json"] = json.dumps(status).encode()
    for name, edit in changes.pop("tables", {}).items():
        members[name] = edit(pd.read_parquet(BytesIO(members[name]))).to_parquet()
    members |= changes.pop("members", {})
    return to_zip({name: (lambda c=c: c) for name, c in members.items()})


def counts_with(**columns):
    return {"tables": {"run/counts.parquet": lambda counts: counts.assign(**columns)}}


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"record": {"dataset": "../../up"}}, "cannot name a dataset"),
        ({"record": {"format": 3}}, "newer version"),
        ({"record": {"fingerprint": "0"}}, "other facts"),
        ({"settings": {"dim": 2**24}}, "do not fit its settings"),
        ({"members": {"run/weights.safetensors": b"\x80\x04" + bytes(9000)}}, "damaged"),
        ({"members": {"dataset/train.parquet": b"cut"}}, "damaged"),
        ({"tables": {"dataset/test.parquet": lambda t: pd.concat([t, t])}}, "twice in test"),
        ({"record": {"parameters": 10**30}}, "run.json cannot be read"),
        ({"record": {"parameters": 5}}, "number of parameters"),
        ({"settings": {"dim": "4"}}, "run.json cannot be read"),
        ({"settings": {"minutes": "0"}}, "run.json cannot be read"),
        ({"record": {"model": "their:Model"}, "settings": {"seed": []}}, "run.json cannot be"),
        ({"status": {"best_epoch": 10**30}}, "status.json cannot be read"),
        ({"status": {"seconds": float("nan")}}, "status.json cannot be read"),
        ({"status": {"hardware": "\x1b[2J"}}, "status.json cannot be read"),
        ({"status": {"mrr": 0.99}}, "holds other results"),
        ({"status": {"mrr": None}}, "lacks the results"),
        (counts_with(better="many"), "counts.parquet cannot be read"),
        (counts_with(degree="high"), "counts.parquet cannot be read"),
        (counts_with(tied=10**15), "counts.parquet cannot be read"),
        (counts_with(frequency_better=-1), "counts.parquet cannot be read"),
        (counts_with(side="left"), "counts.parquet cannot be read"),
        (counts_with(head="nobody"), "not of this dataset's test queries"),
        (counts_with(candidates=1000), "not of this dataset's test queries"),
        ({"tables": {"run/profiles.parquet": lambda t: t.assign(score="x")}}, "profiles.parquet"),
        ({"tables": {"run/profiles.parquet": lambda t: t.assign(query=999)}}, "profiles.parquet"),
    ],
)
def test_a_bad_zip_is_refused_and_leaves_nothing(sent, changes, says, tmp_path):
    with pytest.raises(kgc.KgcError, match=says):
        kgc.open_run(Upload("run.zip", edited(sent[0], **changes)))
    assert [path for path in (tmp_path / "other").rglob("*") if path.is_file()] == []


@pytest.mark.parametrize(
    ("swapped", "says"),
    [
        (["counts.parquet"], "holds other results"),
        (["counts.parquet", "status.json"], "of different runs"),
    ],
)
def test_another_run_s_results_are_neither_opened_nor_packed(swapped, says):
    run, other = own_run(seed=1), own_run(seed=2)
    members = {f"run/{file}": (other.path / file).read_bytes() for file in swapped}
    with pytest.raises(kgc.KgcError, match=says):
        kgc.open_run(Upload("run.zip", edited(archive.pack(run.folder), members=members)))
    for file in swapped:
        shutil.copy(other.path / file, run.path)
    with pytest.raises(kgc.KgcError, match=says):
        archive.pack(run.folder)


@pytest.mark.parametrize("file", ["weights.safetensors", "counts.parquet", "profiles.parquet"])
@pytest.mark.parametrize("shipped", ["world-transe", "papers-fb15k-237-reinceptione"])
def test_a_damaged_run_is_not_exported_even_without_its_dataset(shipped, file, home, tmp_path):
    source = kgc.load_run(shipped)
    copy = shutil.copytree(source.path, home / "runs" / "copy")
    (copy / file).write_bytes((source.path / file).read_bytes()[:-40])
    with pytest.raises(kgc.KgcError, match=f"{file} cannot be read"):
        kgc.load_run("copy").export(tmp_path / "out", "run")
    assert list(tmp_path.glob("out/*")) == []


def test_a_plug_in_s_run_opens_without_its_code(sent):
    content = edited(sent[0], record={"model": "their:Model"}, settings={"depth": [1, 2]})
    assert kgc.open_run(Upload("run.zip", content)).evaluate().equals(sent[2])


def test_only_known_files_leave_the_zip(sent, tmp_path):
    extra = {"../escaped": b"x", "run/../../escaped": b"x", "run/model.pkl": b"x"}
    run = kgc.open_run(Upload("run.zip", edited(sent[0], members=extra)))
    assert load_trained(run.folder).data.name == "own"
    assert [*tmp_path.rglob("escaped"), *tmp_path.rglob("*.pkl")] == []
    with pytest.raises(kgc.KgcError, match="no zip"):
        kgc.open_run(Upload("run.zip", b"facts"))


def test_a_run_and_a_dataset_stored_in_format_1_open():
    run = kgc.open_run(Path(__file__).with_name("format-1.zip"))
    data = kgc.load_dataset(run.dataset)
    assert (data.entity_names, data.entity_types) == ({"007": "Bond"}, {"007": "agent"})
    ranks = run.ranks().query("side == 'tail'")
    assert list(run.score(ranks[["head", "relation", "tail"]])["rank"]) == list(ranks["rank"])
