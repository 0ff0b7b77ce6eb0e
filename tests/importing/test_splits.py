import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kgc_core as kgc
from kgc_core.data.dataset import COLUMNS, SPLITS
from kgc_core.data.splitting import split_facts
from kgc_core.results.tables import to_zip
from tests.helpers import random_graph
from tests.importing.reading import facts_of, folder_of, read


@given(st.integers(2, 300), st.integers(1, 30), st.integers(1, 400), st.integers(0, 9))
def test_train_has_everything_and_a_pair_is_never_parted(entities, relations, facts, seed):
    triples = random_graph(entities, relations, facts, seed).triples.numpy()
    triples = np.unique(np.vstack([triples, triples[::2, ::-1]]), axis=0)
    splits = split_facts(triples, seed)
    train = triples[splits == 0]
    assert set(train[:, ::2].flat) == set(triples[:, ::2].flat)
    assert set(train[:, 1]) == set(triples[:, 1])
    placed = {(frozenset(ends), s) for ends, s in zip(triples[:, ::2], splits, strict=True)}
    assert len(placed) == len({pair for pair, _ in placed})


def test_the_split_follows_the_seed_and_not_the_order_of_rows(world):
    facts = world.facts[COLUMNS]
    data = kgc.preview_import(facts).data
    assert len(data.test) == pytest.approx(len(facts) / 10, abs=3)
    assert len(data.valid) == pytest.approx(len(facts) / 10, abs=3)
    assert kgc.preview_import(facts.sample(frac=1)).data.fingerprint == data.fingerprint
    assert kgc.preview_import(facts, seed=1).data.fingerprint != data.fingerprint


def test_a_sparse_graph_holds_out_what_it_can_and_says_so():
    draw = random.Random(0)
    facts = [(f"e{n}", "r", f"e{n % 25 + 180}") for n in range(180)]
    facts += [(f"e{draw.randrange(180, 205)}", "r", f"e{n + 180}") for n in range(20)]
    found = kgc.preview_import(pd.DataFrame(facts, columns=COLUMNS))
    assert 5 <= len(found.data.test) < 20
    assert "No more can be held out" in found.report.split


GIVEN = {
    "train": "a\tr\tb\nb\tr\tc\n",
    "valid": "a\tr\tc\na\tr\tb\n",
    "test": "b\tr\tc\na\tr\tc\nc\tr\tz\nc\tr\tz\n",
}


@pytest.mark.parametrize("form", ["folder", "zip", "files", "column", "frames", "paths"])
def test_a_given_split_is_kept_but_for_its_leaks(form, tmp_path):
    files = {f"my_{split}.txt": text for split, text in GIVEN.items()}
    column = "".join(text.replace("\n", f"\t{split}\n") for split, text in GIVEN.items())
    frames = {s: pd.DataFrame(map(str.split, text.splitlines())) for s, text in GIVEN.items()}
    found = {
        "folder": lambda: kgc.preview_import(
            folder_of(tmp_path / "in", files | {"test_negatives.txt": "c\tr\ta\n"})
        ),
        "zip": lambda: read(to_zip({f"in/{name}": text.encode for name, text in files.items()})),
        "files": lambda: read(
            {f"{s.title()}Data.csv": text for s, text in GIVEN.items()}
            | {"valid_negatives.txt": "c\tr\ta\n"}
        ),
        "paths": lambda: kgc.preview_import(
            {s: folder_of(tmp_path, {s[:2]: text}) / s[:2] for s, text in GIVEN.items()}
        ),
        "column": lambda: read("head\trelation\ttail\tportion\n" + column),
        "frames": lambda: kgc.preview_import(frames),
    }[form]()
    assert [facts_of(found, split) for split in SPLITS] == [
        *([("a", "r", "b"), ("b", "r", "c")], [("a", "r", "c")], [("c", "r", "z")])
    ]
    expected = {"kept": 4, "duplicate": 1, "also in train": 2, "also in valid": 1}
    assert found.report.counts.items() >= expected.items()
    assert "1 held-out fact has an entity or relation that train lacks" in found.report.split


def test_a_test_file_of_training_rows_leaves_no_test_facts():
    found = read({"train.tsv": GIVEN["train"], "test.tsv": GIVEN["train"]})
    assert found.data.test.empty
    assert "no metrics" in found.report.split


def test_a_split_s_file_that_cannot_be_read_stops_the_import(tmp_path):
    files = {"train.txt": GIVEN["train"], "test.txt": b"\x1f\x8b\x08 cut"}
    with pytest.raises(kgc.KgcError, match=r"test\.txt is damaged"):
        kgc.preview_import(folder_of(tmp_path / "in", files))


def test_a_split_s_word_in_a_name_makes_no_split():
    with pytest.raises(kgc.KgcError, match="unclear whether"):
        read({"train_stations.csv": GIVEN["train"], "lab_test_results.csv": GIVEN["test"]})
