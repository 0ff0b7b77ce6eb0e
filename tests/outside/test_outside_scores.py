import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import kgc_core as kgc
from tests.helpers import ROOT, dataset_of
from tests.outside.toy import (
    COUNTS,
    MRR,
    QUERY,
    assert_hand_counts,
    assert_refused,
    matrix,
    scorer,
)


def test_the_manuals_pykeen_example_gets_pykeens_own_mrr(tmp_path, monkeypatch):
    monkeypatch.setenv("PYSTOW_HOME", str(tmp_path))
    small = kgc.load_dataset("world")
    small = replace(small, name="small", train=small.train[:3000], test=small.test[:100])
    monkeypatch.setattr(kgc, "load_dataset", lambda name: small, raising=False)
    manual = (ROOT / "docs" / "outside-models.md").read_text("utf-8")
    snippet = re.search("```python\n(.*?)```", manual, re.DOTALL)[1]
    names = {}
    exec(snippet.replace("epochs=100", "epochs=2, random_seed=0"), names)
    run, theirs = names["run"], names["fit"].get_metric
    assert run.evaluate()["mrr"][0] == pytest.approx(theirs("both.realistic.mrr"), rel=1e-5)
    assert run.evaluate()["mr"][0] == pytest.approx(theirs("both.realistic.mr"), rel=1e-5)
    vectors = names["fit"].model.entity_representations[0]().detach()
    assert np.array_equal(np.stack(run.embeddings()["vector"]), vectors)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.array,
        lambda rows: torch.tensor(rows, dtype=torch.bfloat16),
        lambda rows: [torch.tensor(row, dtype=torch.float, requires_grad=True) for row in rows],
    ],
)
def test_a_scorer_gets_the_counts_worked_out_by_hand(toy, convert):
    run = kgc.add_run(toy, "theirs", scorer=lambda *query: convert(scorer(*query)), batch_size=3)
    assert_hand_counts(run)
    for rule, mrr in MRR.items():
        assert run.evaluate(ties=rule)["mrr"][0] == pytest.approx(mrr)
    without_own = (1 / 4 + 1 + 1 + 25 / 48 + 1 + 1) / 6
    assert run.evaluate(remove_own=True)["mrr"][0] == pytest.approx(without_own)


def test_given_scores_are_left_as_they_are(toy):
    table = torch.tensor([[1, -torch.inf, 3, 4, 5]] * 5, dtype=torch.float64)
    before = table.clone()
    kgc.add_run(toy, "function", scorer=lambda entities, *_: table[: len(entities)])
    scores = matrix().astype(float)
    kgc.add_run(toy, "matrix", scores=scores)
    assert torch.equal(table, before)
    assert np.array_equal(scores, matrix())


def test_float64_makes_no_ties(toy):
    assert_hand_counts(kgc.add_run(toy, "theirs", scores=1 + 1e-12 * matrix().astype(float)))


@pytest.mark.parametrize("lowest", [-np.inf, np.finfo(float).min])
def test_infinities_rank_beyond_all_else(toy, lowest):
    scores = matrix().astype(float)
    scores[scores == 0] = lowest
    scores[scores >= 8] = np.inf
    run = kgc.add_run(toy, "theirs", scores=scores)
    assert_hand_counts(run)
    assert run.profiles()["score"].max() == np.inf


def test_the_layouts_of_a_file(toy, tmp_path):
    scores = matrix()
    np.save(tmp_path / "plain.npy", np.asfortranarray(scores.astype(np.float16)))
    np.savez_compressed(tmp_path / "sides.npz", tail_scores=scores[:3], head_scores=scores[3:])
    save_file({"any": torch.tensor(scores).bfloat16()}, tmp_path / "one.safetensors")
    rows = {part: COUNTS[part].to_numpy(str)[::-1] for part in QUERY}
    ids = np.array(list("edcba"), "S")
    np.savez(tmp_path / "rows.npz", scores=scores[::-1, ::-1], entity_ids=ids, **rows)
    facts = {part: COUNTS[part].to_numpy(str)[[2, 0, 1]] for part in QUERY[:3]}
    np.savez(tmp_path / "facts.npz", scores=scores[[2, 0, 1, 5, 3, 4]], **facts)
    for file in ("plain.npy", "sides.npz", "one.safetensors", "rows.npz", "facts.npz"):
        assert_hand_counts(kgc.add_run(toy, file, scores=tmp_path / file))


def test_rows_follow_the_given_dataset_and_not_its_stored_copy(toy):
    kgc.add_run(toy, "first", scores=matrix())
    turned = replace(toy, test=toy.test[::-1])
    assert_hand_counts(kgc.add_run(turned, "second", scores=matrix()[[2, 1, 0, 5, 4, 3]]))


@pytest.mark.parametrize("mask", [-np.inf, np.nan, 0])
def test_rows_may_mask_the_other_answers(toy, mask):
    scores = matrix()
    scores[1, [1, 2]] = scores[2, [1, 3]] = scores[5, 1] = mask
    assert_hand_counts(kgc.add_run(toy, "theirs", scores=scores))


def test_an_entity_that_train_lacks_may_have_no_column(toy):
    run = kgc.add_run(toy, "theirs", scores={"scores": matrix()[:, :4], "entity_ids": list("abcd")})
    counts = run.counts().set_index(QUERY)[["better", "tied"]]
    assert counts.loc["d", "s", "e", "tail"].tolist() == [4, 0]
    assert counts.loc["d", "s", "e", "head"].tolist() == [0, 3]


def failing(entities, relations, side):
    return {}[side]


def with_nan(row, column):
    scores = matrix()
    scores[row, column] = np.nan
    return scores


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "exactly one of"),
        ({"scorer": scorer, "scores": matrix()}, "exactly one of"),
        ({"scorer": scorer, "batch_size": 0}, "batch size"),
        ({"scorer": "f"}, "must be a function"),
        ({"scorer": failing}, r"KeyError in test_outside_scores.py, line \d+: 'tail'\.$"),
        ({"scorer": lambda *_: None}, r"returned a NoneType, not the shape \(2, 5\)"),
        ({"scorer": lambda *_: [[1, 2]]}, r"the shape \(1, 2\), not"),
        ({"scorer": lambda *_: [[1, 2], [1]]}, "no array"),
        ({"scorer": lambda e, *_: np.ones((len(e), 5), complex)}, "real numbers"),
        ({"scores": with_nan(0, 1)}, r"\(d, s, \?\) are NaN for 1 candidate"),
        ({"scores": with_nan(1, 3)}, r"\(a, r, \?\) are NaN"),
        ({"scores": with_nan(2, 2)}, r"\(a, r, \?\) are NaN"),
        ({"scores": matrix()[:3]}, "3 rows, not 6"),
        ({"scores": matrix()[:, :4]}, "4 columns, not 5"),
        ({"scores": matrix()[0]}, "must be a matrix"),
        ({"scores": 3}, "single value"),
        ({"scores": matrix()[[0, 3, 1, 4, 2, 5]]}, r"\(a, r, \?\), so they seem to be in another"),
        ({"scores": {"x": matrix(), "y": matrix()}}, "are called 'x', 'y'"),
        ({"scores": {"tail_scores": matrix()[:3]}}, "3 rows, not 6"),
        ({"scores": {"tail_scores": matrix(), "head_scores": matrix()[:3]}}, "each needs a row"),
        ({"scores": {"scores": matrix(), "head": list("daa")}}, "three arrays"),
        ({"scores": {"scores": matrix(), **COUNTS[QUERY[:3]]}}, "name 12 queries"),
        ({"scores": {"scores": matrix(), "entity_ids": list("abcce")}}, "more than once"),
        ({"scores": {"scores": matrix(), "entity_ids": list("abcxe")}}, "lacks 1 entity id.*'d'"),
    ],
)
def test_refusals(toy, given, message):
    assert_refused(toy, message, **given)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


def test_files_that_are_refused(toy, tmp_path):
    objects = np.array([[Trap()] * 5] * 6)
    np.save(tmp_path / "objects.npy", objects)
    np.savez(tmp_path / "objects.npz", scores=matrix(), entity_ids=objects[0])
    torch.save(Trap(), tmp_path / "torch.bin")
    (tmp_path / "pickle.dat").write_bytes(pickle.dumps(Trap()))
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(Trap(), protocol=0))
    np.save(tmp_path / "whole.npy", matrix())
    (tmp_path / "cut.npy").write_bytes((tmp_path / "whole.npy").read_bytes()[:-9])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "objects.npz").read_bytes()[:-90])
    save_file({"scores": torch.tensor(matrix())}, tmp_path / "whole.st")
    (tmp_path / "cut.st").write_bytes((tmp_path / "whole.st").read_bytes()[:-9])
    (tmp_path / "text.csv").write_text("1,2,3\n")
    messages = {
        **dict.fromkeys(["objects.npy", "objects.npz"], "never unpickled: save ids as"),
        **dict.fromkeys(["torch.bin", "pickle.dat", "old.pkl"], "is a pickle.*np.save"),
        **dict.fromkeys(["cut.npy", "cut.npz", "cut.st"], "damaged or cut short"),
        "text.csv": "is not .npy, .npz or safetensors",
        "absent.npy": "no file at",
    }
    for file, message in messages.items():
        assert_refused(toy, message, scores=tmp_path / file)
    assert_refused(toy, "is a pickle", ranks=tmp_path / "pickle.dat")
    assert_refused(toy, "is a pickle", scorer=scorer, embeddings=tmp_path / "torch.bin")


def test_a_dataset_without_test_facts_is_refused():
    assert_refused(dataset_of(["a r b", "b r c"]), "no test facts", scorer=scorer)


def test_a_name_is_checked_before_any_scoring(toy):
    kgc.add_run(toy, "theirs", scorer=scorer)
    for name, message in {"Theirs": "already a run", "a/b": "cannot name"}.items():
        with pytest.raises(kgc.KgcError, match=message):
            kgc.add_run(toy, name, scorer=failing)


def test_a_poor_run_comes_with_advice(toy):
    with pytest.warns(UserWarning, match="higher scores are better") as caught:
        kgc.add_run(toy, "theirs", scores=-matrix())
    assert caught[0].filename == __file__
