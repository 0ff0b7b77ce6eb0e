import gzip
import json
from dataclasses import replace

import pandas as pd
import pytest
import torch

import kgc_core as kgc
from kgc_core import access, files
from kgc_core.data import catalogue, stored
from kgc_core.data.rdf_types import RDF_TYPE
from kgc_core.evaluation.report import rank_test_split
from kgc_core.importing import formats, frames, parts
from kgc_core.importing.sources import Upload
from kgc_core.results.tables import to_zip
from kgc_core.runs import weights
from kgc_core.runs.datasets import shared_dataset
from tests.helpers import own_run
from tests.importing.reading import FACTS, SAMPLES, facts_of, read

CPU = torch.device("cpu")
OTHER = [("x", "r", "y")]


def train(name="own", **more):
    return kgc.train(name, "distmult", dim=4, epochs=2, progress=False, **more)


def test_ids_stay_text_through_training_reloading_and_export(tmp_path):
    ids = ["007", "1.1", "1.10", "1028", "10280", "7", "N/A", "NA", "None", "nan", "null"]
    kgc.import_dataset(SAMPLES / "ids-that-look-like-values.tsv", "own")
    run = kgc.load_run(train().name)
    assert sorted(run.predict("nan", "borders", top=None)["entity"]) == ids
    run.export(tmp_path)
    assert list(pd.read_parquet(tmp_path / "entities.parquet")["id"]) == ids
    lines = (tmp_path / "metadata.tsv").read_text().splitlines()
    assert [line.split("\t")[1] for line in lines[1:]] == ids


def test_importing_again_changes_nothing():
    first = kgc.import_dataset(FACTS, "own")
    card = stored.read_card(stored.imported_dir() / "own")
    assert kgc.import_dataset(FACTS[::-1], "OWN").name == "own"
    with pytest.raises(kgc.KgcError, match="already a dataset called 'own'"):
        kgc.import_dataset(OTHER, "Own")
    assert stored.read_card(stored.imported_dir() / "own") == card
    assert kgc.load_dataset("own").fingerprint == first.fingerprint


def test_a_dataset_goes_only_when_no_run_needs_it():
    kgc.import_dataset(FACTS, "own")
    assert facts_of(shared_dataset("own")) == FACTS
    train(name="own").delete()
    with pytest.raises(kgc.KgcError, match="in the trash"):
        kgc.delete_dataset("own")
    kgc.empty_trash()
    kgc.delete_dataset("own")
    kgc.import_dataset(OTHER, "own")
    assert facts_of(shared_dataset("own")) == OTHER
    with pytest.raises(kgc.KgcError, match="built in"):
        kgc.delete_dataset("world")


def test_a_failure_while_writing_leaves_nothing(monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(files, "write_json", full)
    with pytest.raises(kgc.KgcError, match="disk is full"):
        kgc.import_dataset(FACTS, "own")
    assert {path.name for path in stored.imported_dir().iterdir()} <= {".lock"}


@pytest.mark.parametrize(
    "name", ["../up", "a/b", "a\\b", "/abs", "..", "", "con", "World", "x" * 51]
)
def test_names_that_cannot_be_used(name, home):
    with pytest.raises(kgc.KgcError, match=r"cannot name a dataset|built-in"):
        kgc.import_dataset(FACTS, name)
    assert not home.exists()


def test_damage_and_newer_formats_are_named():
    kgc.import_dataset(FACTS, "own")
    folder = stored.imported_dir() / "own"
    (folder / "train.parquet").write_bytes(b"cut")
    with pytest.raises(kgc.KgcError, match=r"damaged: train\.parquet"):
        kgc.load_dataset("own")
    card = json.loads((folder / stored.CARD).read_bytes())
    (folder / stored.CARD).write_text(json.dumps(card | {"format": 2}))
    assert "newer" in catalogue.sources()["own"].about


def test_read_only_shows_only_the_datasets_of_shared_runs(monkeypatch):
    for name in ("own", "secret"):
        kgc.import_dataset(FACTS, name)
        train(name)
    monkeypatch.setenv(access.READ_ONLY, "1")
    monkeypatch.setenv(access.SHARED_RUNS, "own-distmult")
    assert set(catalogue.sources()) - set(catalogue.SOURCES) == {"own"}
    for change in (lambda: kgc.import_dataset(FACTS, "new"), lambda: kgc.delete_dataset("own")):
        with pytest.raises(kgc.KgcError, match="read-only"):
            change()


def test_limits_hold_for_the_unpacked_size(monkeypatch):
    text = b"a,r,b\n" * 400_000
    table = pd.DataFrame({"head": ["a" * 1000] * 3000, "relation": "r", "tail": "b"})
    for module in (parts, frames):
        monkeypatch.setattr(module, "MAX_BYTES", 2 * 10**6)
    halves = {name: (lambda: gzip.compress(text[:1_200_000])) for name in ("train.gz", "test.gz")}
    packed = gzip.compress(text), to_zip({"a": lambda: text}), to_zip(halves), table.to_parquet()
    for content in (text, *packed):
        with pytest.raises(kgc.KgcError, match="the limit is 2 MB"):
            read(content)
    monkeypatch.setattr(formats, "MAX_ROWS", 10)
    with pytest.raises(kgc.KgcError, match="the limit is 10 rows"):
        read(text[:100])


def test_an_address_is_not_fetched():
    with pytest.raises(kgc.KgcError, match="download it first"):
        kgc.preview_import("http://127.0.0.1:9/facts.csv")


def test_reloading_changes_no_metric():
    run = own_run()
    data = kgc.load_dataset("own")
    counts = rank_test_split(weights.load_predictor(run.folder, data, CPU), data, 0, lambda _: None)
    assert counts.equals(run.counts())
    assert own_run().evaluate().equals(run.evaluate())


def test_no_type_comes_from_a_held_out_fact():
    lines = [f"<e{n}> a <Class{n % 3}> ; <next> <e{(n + 1) % 90}> ." for n in range(90)]
    lines += [f"<e{n}> a <Thing> ." for n in range(45)]
    data = kgc.import_dataset(Upload("graph.ttl", "\n".join(lines).encode()), "own")
    stated = data.facts[data.facts["relation"] == RDF_TYPE]
    in_train = stated[stated["split"] == "train"].groupby("head")["tail"].min().to_dict()
    everywhere = stated.groupby("head")["tail"].min().to_dict()
    assert data.entity_types == in_train != everywhere
    stored.add(replace(data, name="older", entity_types=everywhere), "")
    assert kgc.load_dataset("older").entity_types == in_train
