import subprocess
import sys
from collections import Counter

from kgc_core.data.catalogue import WORLD
from kgc_core.data.statistics import relation_table
from tests.helpers import ROOT


def pairs(facts):
    return {frozenset(pair) for pair in zip(facts["head"], facts["tail"], strict=True)}


def test_relations_and_their_categories(world):
    table = relation_table(world)
    assert table.groupby("category")["relation"].agg(list).to_dict() == {
        "1-1": ["has_capital", "has_time_zone"],
        "1-M": ["includes_country", "time_zone_of"],
        "M-1": ["city_in_country", "pays_in", "uses_currency", "written_in"],
        "M-M": ["borders", "near", "speaks"],
    }
    assert (len(world.entities), len(world.facts)) == (3361, 17812)
    assert set(world.entity_types) == set(world.entities.ids)
    assert ["Lisbon", "pays_in", "Euro (EUR)"] in world.facts.iloc[:, :3].to_numpy().tolist()


def test_no_pair_of_entities_is_in_two_splits(world):
    train, valid, test = pairs(world.train), pairs(world.valid), pairs(world.test)
    assert len(train | valid | test) == len(train) + len(valid) + len(test)
    left = Counter(entity for pair in train for entity in pair)
    assert min(left[entity] for pair in valid | test for entity in pair) >= 2


def test_the_script_builds_the_shipped_files(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "build_world.py", tmp_path], check=True)
    for name in ("train.txt", "valid.txt", "test.txt", "types.txt"):
        assert (tmp_path / name).read_bytes() == (WORLD / name).read_bytes()
