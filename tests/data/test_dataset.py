import numpy as np
import pandas as pd
import pytest
import torch

from kgc_core import KgcError
from kgc_core.data.dataset import SHARED, UNKNOWN
from kgc_core.data.readers import read_split_files
from tests.helpers import dataset_of

FACTS = ["b r a", "c s a", "a r c"]


def test_order_changes_neither_fingerprint_nor_indices():
    one, other = dataset_of(FACTS, ["b s c"]), dataset_of(FACTS[::-1], ["b s c"])
    assert one.fingerprint == other.fingerprint
    assert list(one.entities.ids) == ["a", "b", "c"]
    assert torch.equal(one.graphs["train"].triples, other.graphs["train"].triples)


def test_any_change_of_fact_label_or_split_changes_the_fingerprint():
    variants = [
        dataset_of(FACTS, ["b s c"]),
        dataset_of(FACTS, [], ["b s c"]),
        dataset_of([*FACTS, "b s c"]),
        dataset_of(FACTS, ["c s b"]),
        dataset_of([fact.replace("c", "d") for fact in FACTS], ["b s d"]),
    ]
    assert len({data.fingerprint for data in variants}) == len(variants)


def test_ids_stay_text_whatever_the_line_ends(tmp_path):
    for split in ("train", "valid", "test"):
        (tmp_path / f"{split}.txt").write_bytes(b'007\tNA\t7\r\n"Weird\tnull\t1.10\r\n')
    assert read_split_files(tmp_path)[0].to_numpy().tolist() == [
        ["007", "NA", "7"],
        ['"Weird', "null", "1.10"],
    ]


def test_finding_by_id_name_and_label():
    names = {"1": "run", "2": "run", "3": "Walk", "4": "1"}
    entities = dataset_of(["1 r 2", "3 r 4"], entity_names=names).entities
    assert [entities.find(text) for text in ("1", "walk", "run (2)")] == [0, 2, 1]
    with pytest.raises(KgcError, match="shared; give one of the ids 1, 2"):
        entities.find("run")
    with pytest.raises(KgcError, match="did you mean 'Walk'"):
        entities.find("wallk")
    with pytest.raises(KgcError, match="as text"):
        entities.find(1)


def test_search_forgives_case_and_accents_and_puts_the_exact_match_first():
    entities = dataset_of(["São r Saone", "Bissao r Saotome", "(x r y"]).entities
    weight = np.array([0, 9, 1, 5, 0, 0])
    found = entities.search("SAO", weight, 10)
    assert list(entities.ids[found]) == ["São", "Saotome", "Saone", "Bissao"]
    assert list(entities.ids[entities.search("(", weight, 10)]) == ["(x"]


def test_one_text_and_a_list_of_texts_find_the_same_entities():
    names = {"Q146": "cat", "Q1": "Twin", "Q2": "twin", "Q3": "Málaga"}
    data = dataset_of(["CAT r Q146", "Q1 r Q2", "Q3 r Dog", "DOG r Q1"], entity_names=names)
    entities = data.entities
    expected = {"cat": "Q146", "CAT": "CAT", "Cat": "CAT", "twin": "Q2", "q146": "Q146"}
    assert {text: entities.ids[entities.find(text)] for text in expected} == expected
    assert list(entities.ids[entities.find_all(pd.Series(list(expected)))]) == [*expected.values()]
    assert entities.ids[entities.find(" Ma\u0301laga ")] == "Q3"
    assert list(entities.find_all(pd.Series(["TWIN", "dog", "cow"]))) == [SHARED, SHARED, UNKNOWN]
    for text, ids in (("TWIN", "Q1, Q2"), ("dog", "DOG, Dog")):
        with pytest.raises(KgcError, match=f"shared; give one of the ids {ids}"):
            entities.find(text)
    with pytest.raises(KgcError, match="no entity called"):
        entities.find("bad \udcff byte")
