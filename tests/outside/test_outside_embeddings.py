import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import save_file

import kgc_core as kgc
from tests.outside.toy import assert_refused, ranks

VECTORS = np.arange(1, 11, dtype=np.float32).reshape(5, 2)
TABLE = pd.DataFrame(VECTORS, list("abcde"))[::-1]


def vectors_of(run, kind="entity"):
    return np.stack(run.embeddings(kind)["vector"])


def test_our_own_exports_round_trip(tmp_path):
    ours = kgc.load_run("world-complex")
    ours.export(tmp_path, "embeddings")
    tables = {"entity": tmp_path / "entities.parquet", "relation": tmp_path / "relations.parquet"}
    for name, source in {"npz": tmp_path / "embeddings.npz", "tables": tables}.items():
        theirs = kgc.add_run("world", name, ranks=ours.ranks(), embeddings=source)
        for kind in tables:
            assert np.array_equal(vectors_of(theirs, kind), vectors_of(ours, kind))


def test_every_form_gives_the_same_vectors(toy, tmp_path):
    np.save(tmp_path / "plain.npy", VECTORS)
    save_file({"weight": VECTORS}, tmp_path / "one.safetensors")
    TABLE.to_csv(tmp_path / "index.csv")
    TABLE.to_csv(tmp_path / "bare.tsv", sep="\t", header=False)
    named = TABLE.rename(columns=str).reset_index(names="Entity").assign(name="x")
    named.to_csv(tmp_path / "named.csv")
    named.to_parquet(tmp_path / "named.parquet")
    named.to_excel(tmp_path / "named.xlsx", index=False)
    in_memory = [
        TABLE,
        VECTORS.tolist(),
        torch.tensor(VECTORS, requires_grad=True),
        torch.view_as_complex(torch.tensor(VECTORS))[:, None],
        {"entity_vectors": np.vstack([[0, 0], VECTORS]), "entity_ids": ["<pad>", *"abcde"]},
    ]
    for number, source in enumerate([*tmp_path.glob("*.*"), *in_memory]):
        run = kgc.add_run(toy, f"run{number}", ranks=ranks(), embeddings=source)
        assert np.array_equal(vectors_of(run), VECTORS), source
    assert run.abilities == {"embeddings"}
    with pytest.raises(kgc.KgcError, match="entities only"):
        run.embeddings("relation")


def test_an_entity_that_train_lacks_may_be_missing(toy):
    run = kgc.add_run(toy, "theirs", ranks=ranks(), embeddings=TABLE.drop("e"))
    assert vectors_of(run).tolist() == [*VECTORS[:4].tolist(), [0, 0]]


@pytest.mark.parametrize(
    ("embeddings", "message"),
    [
        (VECTORS[:4], "4 rows, not 5: one for each of data.entities.ids"),
        (VECTORS[:, 0], "a vector of numbers in each row"),
        (VECTORS.astype(str), "a vector of numbers in each row"),
        (np.where(VECTORS == 3, np.nan, VECTORS), "NaN or infinity in 1 of.*number 2"),
        (TABLE.drop("b"), "lacks 1 entity id of the training facts of toy, such as 'b'"),
        (TABLE.rename({"e": "a"}), "1 entity id more than once, such as 'a'"),
        (TABLE.assign(note="x"), "equally many numbers"),
        (TABLE[:0], "has no rows"),
        ({"entity": VECTORS, "relation": VECTORS}, "5 rows, not 2: one for each of data.relations"),
        ({"entity": VECTORS, "entity_ids": list("abcd")}, "another number of ids"),
        ({"relation": VECTORS[:2]}, "need an array called 'entity_vectors'"),
        ({"nodes": TABLE}, "under 'entity' and 'relation'"),
    ],
)
def test_refusals(toy, embeddings, message):
    assert_refused(toy, message, ranks=ranks(), embeddings=embeddings)
