import tracemalloc
from itertools import permutations

import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.data import browsing, statistics
from kgc_core.data.browsing import giveaways_with_sources
from tests.helpers import dataset_of, random_graph


def test_hand_counted_relations():
    data = dataset_of(
        ["a parent x", "a parent y", "x child a", "a wed b", "b wed a", "c wed d"],
        valid=["b parent z"],
        test=["y child a"],
    )
    table = statistics.relation_table(data).set_index("relation")
    assert table["category"].to_dict() == {"child": "M-1", "parent": "1-M", "wed": "1-1"}
    assert table["tails_per_head"].tolist() == [1, 1.5, 1]  # exactly 1.5 is many
    assert table["heads_per_tail"].tolist() == [2, 1, 1]
    assert table["symmetry"].tolist() == pytest.approx([0, 0, 2 / 3])
    assert table["inverse"].tolist()[:2] == ["parent", "child"]
    assert table["inverse_share"].tolist()[:2] == pytest.approx([1, 2 / 3])
    assert pd.isna(table.loc["wed", "inverse"])
    assert statistics.category_table(table)["test"].tolist() == [0, 0, 1, 0]
    summary = statistics.summary(data)
    assert (summary["max_degree"], summary["entities_not_in_train"]) == (5, 1)
    assert len(browsing.facts_about(data, data.entities.find("a"))) == 6


@pytest.mark.parametrize(
    ("name", "counts", "max_degree", "by_category"),
    [
        ("FB15k-237", [14541, 237, 272115, 17535, 20466], 7614, [192, 1293, 4185, 14796]),
        ("WN18RR", [40943, 11, 86835, 3034, 3134], 482, [42, 475, 1487, 1130]),
        ("umls", [135, 46, 5216, 652, 661], 306, [0, 8, 5, 648]),
        ("codex-s", [2034, 42, 32888, 1827, 1828], 1008, [8, 1, 403, 1416]),
    ],
)
def test_benchmarks_have_their_known_figures(benchmarks, name, counts, max_degree, by_category):
    data = kgc.load_dataset(name)
    summary = statistics.summary(data)
    assert [summary[key] for key in ("entities", "relations", "train", "valid", "test")] == counts
    assert summary["max_degree"] == max_degree
    assert (
        statistics.category_table(statistics.relation_table(data))["test"].tolist() == by_category
    )


@pytest.mark.parametrize(
    ("name", "kind", "key", "readable"),
    [
        ("wn18rr", "entities", "00001740", "take a breath"),
        ("wn18rr", "entities", "10345015", "nan"),
        ("wn18rr", "relations", "_has_part", "has part"),
        ("fb15k-237", "entities", "/m/0bt23", "Jack London"),
        ("codex-s", "relations", "P27", "country of citizenship"),
    ],
)
def test_benchmarks_have_readable_names(benchmarks, name, kind, key, readable):
    vocabulary = getattr(kgc.load_dataset(name), kind)
    assert vocabulary.names[vocabulary.find(key)] == readable
    assert vocabulary.labels.is_unique


def test_giveaways_follow_rules_that_train_shows():
    train = ["a twin b", "b twin a", "c twin d", "a over b", "b under a", "e over f", "g likes h"]
    train += ["i likes j", "k likes l", "m likes n", "n fears m"]
    test = ["d twin c", "f under e", "h fears g", "a twin f"]
    data = dataset_of(train, test=test)
    found = giveaways_with_sources(data, statistics.giveaways(data))
    assert sorted(map(" ".join, found.to_numpy())) == ["d twin c c twin d", "f under e e over f"]


def test_a_third_of_wn18rr_is_given_away_and_none_of_the_others(benchmarks, world):
    data = kgc.load_dataset("wn18rr")
    turned = data.test.merge(data.train.rename(columns={"head": "tail", "tail": "head"}))
    assert len(statistics.giveaways(data)) == len(turned) > len(data.test) / 3
    assert statistics.giveaways(world).empty
    assert statistics.giveaways(kgc.load_dataset("fb15k-237")).empty


@pytest.mark.parametrize("seed", range(3))
def test_mirrors_and_giveaways_agree_with_counting_fact_by_fact(seed, monkeypatch):
    monkeypatch.setattr(statistics, "BLOCK_CELLS", 25)
    facts = [tuple(fact) for fact in random_graph(5, 7, 90, seed).triples.tolist()]
    train, test = {fact for i, fact in enumerate(facts) if i % 4}, facts[::4]
    data = dataset_of(*([f"{h} {r} {t}" for h, r, t in part] for part in (train, [], test)))

    for r, row in enumerate(statistics.relation_table(data).itertuples()):
        own = [(h, t) for h, relation, t in facts if relation == r]
        shares = [sum((t, s, h) in facts for h, t in own) / len(own) for s in range(7)]
        assert row.symmetry == shares[r]
        shares[r] = 0
        if max(shares) >= 0.5:
            assert (int(row.inverse), row.inverse_share) == (shares.index(max(shares)), max(shares))
        else:
            assert pd.isna(row.inverse)

    edges, expected = train | {(t, r + 7, h) for h, r, t in train}, set()
    for head, r, tail in test:
        shares = [0] * 14
        for via in (s for h, s, t in edges if (h, t) == (head, tail)):
            pairs = [(h, t) for h, s, t in edges if s == via]
            shares[via] = sum((h, r, t) in train for h, t in pairs) / len(pairs)
        if max(shares) >= 0.5:
            expected.add((head, r, tail, shares.index(max(shares))))
    assert set(map(tuple, statistics.giveaways(data).to_numpy())) == expected != set()


def test_many_relations_between_the_same_entities_take_little_memory():
    train = [f"{a} product{n} {b}" for n in range(1500) for a, b in permutations("ABC", 2)]
    test = train[::6][:1000]
    data = dataset_of(set(train) - set(test), test=test)
    tracemalloc.start()
    try:
        table, given_away = statistics.relation_table(data), statistics.giveaways(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 200 * 10**6
    assert (table[["symmetry", "inverse_share"]] == 1).all(axis=None)
    assert len(given_away) == 1000
