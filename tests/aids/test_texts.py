"""Names and descriptions reach a method, and a run is tied to those that it read."""

import pandas as pd
import pytest
import torch

import kgc_core as kgc
from kgc_core.data import catalogue, stored
from kgc_core.methods.presets import resolve
from kgc_core.runs.datasets import shared_dataset
from tests.aids.toy import MODEL, scores, toy, train

LENGTHS = {"a": len("Anna"), "b": len("b" + "a long story"), "c": 1, "d": 1}


def test_equal_texts_are_one_object_in_every_graph():
    data = toy()
    texts = data.graphs["train"].texts
    assert texts == (("Anna", "b", "c", "d"), ("", "a long story", "", ""))
    assert data.graphs["all"].to(torch.device("meta")).texts is texts
    assert data.merged.graphs["train"].texts is texts
    assert data.fingerprint == toy(entity_names={}, entity_descriptions={}).fingerprint


def test_a_run_answers_with_the_texts_of_the_graph_that_it_is_asked_about(tmp_path):
    run = train("mine", text=True)
    assert scores(run) == LENGTHS
    assert scores(run, without=[("a", "s", "c")]) == LENGTHS
    assert scores(run, adding=[("a", "s", "aa")]) == LENGTHS | {"aa": 2}
    retold = toy("retold", entity_descriptions={"d": "the longest story"})
    assert scores(run.on(retold)) == LENGTHS | {"b": 1, "d": 18}

    run.export(tmp_path, "run")
    run.delete()
    kgc.empty_trash()
    stored.remove(stored.imported_dir() / "toy")
    assert scores(kgc.open_run(tmp_path / "mine.zip")) == LENGTHS


def test_a_run_that_read_texts_is_neither_reused_for_others_nor_loaded_on_them():
    reading, blind = train("reading", text=True), train("blind")
    stored.remove(stored.imported_dir() / "toy")
    stored.add(toy(entity_names={"a": "Annabel"}), "")
    data = shared_dataset("toy")
    assert resolve(data, MODEL, "quick", {}).key(data.fingerprint) == blind.record.key
    assert resolve(data, MODEL, "quick", {"text": True}).key(data.fingerprint) != reading.record.key
    assert scores(blind) == dict.fromkeys("abcd", 3)
    with pytest.raises(kgc.KgcError, match="read other names or descriptions"):
        scores(reading)


def test_an_import_keeps_a_description_column(tmp_path):
    names = pd.DataFrame({"id": ["a", "b"], "name": ["Anna", "Bo"], "Description": ["", "a boy"]})
    names.to_csv(tmp_path / "names.csv", index=False)
    kgc.import_dataset(toy().train, "told", names=tmp_path / "names.csv")
    assert kgc.load_dataset("told").entity_descriptions == {"b": "a boy"}


def test_wordnets_glosses_are_descriptions(tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "read_split_archive", lambda _: [toy().train] * 3)
    path = tmp_path / "texts.txt"
    path.write_text("a\tstool, a seat, without arms\nb\tword\n")
    data = catalogue.SOURCES["wn18rr"].read(path, path, path)
    assert data.entity_names == {"a": "stool", "b": "word"}
    assert data.entity_descriptions == {"a": "a seat, without arms"}
