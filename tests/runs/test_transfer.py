"""Asking a run about another dataset than its own."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kgc_core as kgc
from kgc_core.cli import main
from kgc_core.data.dataset import COLUMNS
from kgc_core.methods import registry
from kgc_core.runs import evaluations
from tests.helpers import dataset_of, own_run
from tests.methods.own_methods import Mirror


def plus(table, *facts):
    return pd.concat([table, pd.DataFrame(facts, columns=COLUMNS)], ignore_index=True)


@pytest.fixture
def later(world):
    """The world with an entity and a relation that sort first, and so shift every index."""
    train = plus(world.train, ("Aaatlantis", "near", "Lisbon"), ("Lisbon", "aaa", "Porto"))
    test = plus(world.test, ("Aaatlantis", "near", "Porto"))
    return replace(world, name="later", train=train, test=test)


@pytest.mark.parametrize("name", ["transe", "complex", "transd", "convkb", "reinceptione", "kbgat"])
def test_ids_are_matched_as_text(later, name):
    run = kgc.load_run(f"world-{name}")
    for query in ({"head": "Portugal"}, {"tail": "Portugal"}):
        own, other = (
            r.predict(relation="borders", top=None, **query) for r in (run, run.on(later))
        )
        scores = other.set_index("entity")["score"].sort_index()
        pd.testing.assert_series_equal(
            scores, own.set_index("entity")["score"].sort_index(), atol=1e-4
        )
        assert "Left out 1 candidate" in other.attrs["notes"][0]


def test_an_untrained_vector_is_never_used(later):
    run = kgc.load_run("world-complex").on(later)
    with pytest.raises(kgc.KgcError, match=r"'Aaatlantis' .* cannot answer"):
        run.predict("Aaatlantis", "near")
    with pytest.raises(kgc.KgcError, match=r"'aaa' .* cannot answer"):
        run.predict("Lisbon", "aaa")
    assert "aaa" not in run.predict(head="Lisbon", tail="Porto", top=None)["relation"].tolist()
    listed = [("Aaatlantis", "near", "Porto"), ("Lisbon", "near", "Porto")]
    scored = run.score(listed)
    assert scored["score"].isna().tolist() == [True, False]
    own_score = kgc.load_run("world-complex").score(listed[1:])["score"][0]
    assert scored["score"][1] == pytest.approx(own_score, abs=0.15)  # one more known neighbour
    found = run.discover(relation="near", top=200)
    assert len(found) == 200
    assert np.isfinite(found[["score", "probability"]]).all(axis=None)
    assert "Aaatlantis" not in {*found["head"], *found["tail"]}


def test_what_a_run_cannot_answer_counts_as_ranked_last(later, capsys):
    run = kgc.load_run("world-complex")
    counts = run.on(later).counts()
    new = counts["head"] == "Aaatlantis"
    assert (counts["better"] == counts["candidates"] - 1)[new].tolist() == [True, True]
    assert not counts["tied"][new].any()
    shifts = counts["better"][~new].to_numpy() - run.counts()["better"].to_numpy()
    assert np.abs(shifts).sum() <= 3  # by rounding, on another processor
    assert main(["evaluate", "world-complex", "--on", "later", "--json"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["mrr"] == pytest.approx(run.evaluate()["mrr"][0], abs=0.002)
    assert "cannot answer 2 of the" in err


@pytest.mark.parametrize("split", ["train", "valid"])
def test_test_facts_that_shaped_the_run_are_refused(world, split):
    facts = getattr(world, split)
    leaky = replace(world, name="leaky", test=pd.concat([world.test, facts[:3]]))
    leaky = replace(leaky, **{split: facts[3:]})
    run = kgc.load_run("world-transe").on(leaky)
    with pytest.raises(kgc.KgcError, match="trained or validated on 3 of the"):
        run.evaluate()
    assert len(run.predict("Lisbon", "near")) == 10


def test_probabilities_are_not_calibrated_on_facts_that_the_run_has_learnt(world):
    swapped = replace(
        world,
        name="swapped",
        train=pd.concat([world.train[500:], world.valid]),
        valid=world.train[:500],
    )
    scored = kgc.load_run("world-complex").on(swapped).score([("Lisbon", "near", "Porto")])
    assert scored["probability"].isna().all()
    assert "No probabilities" in scored.attrs["notes"][1]


def test_a_model_that_reads_the_graph_sees_the_other_train_split_and_no_more(world):
    grown = replace(
        world,
        name="grown",
        train=plus(world.train, ("Portugal", "borders", "Japan"), ("Aaa", "borders", "Portugal")),
        test=plus(world.test, ("Portugal", "borders", "Chile")),
    )
    run = kgc.load_run("world-reinceptione")
    before, after = (
        r.explain("Portugal", "speaks").query("attention == 'neighbours'")
        for r in (run, run.on(grown))
    )
    parts = ["entity", "relation", "direction"]
    added = set(map(tuple, after[parts].to_numpy())) ^ set(map(tuple, before[parts].to_numpy()))
    assert added == {("Japan", "borders", "out")}


def test_a_method_that_carries_over_answers_for_other_entities(monkeypatch):
    monkeypatch.setenv(registry.VARIABLE, "")
    old = dataset_of(["a r b", "b r a", "c r d", "a s c"], test=["d r c"])
    new = replace(dataset_of(["x r y", "x q z", "z s y"], test=["y r x"]), name="new")
    run = kgc.train(old, Mirror, progress=False).on(new)
    assert run.predict("y", "r", top=1)[["entity", "score"]].iloc[0].tolist() == [
        "x",
        pytest.approx(2.01 / 4),
    ]
    assert run.evaluate()["mrr"][0] == 1
    with pytest.raises(kgc.KgcError, match="relation 'q'"):
        run.predict("x", "q")

    counting = kgc.train(old, "frequency", progress=False).on(new)
    assert counting.predict("y", "q", top=1)["entity"][0] == "z"
    with pytest.raises(kgc.KgcError, match="carry over to new relations"):
        kgc.load_run("world-transe").on(new).predict("x", "r")


def test_counts_are_kept_for_each_dataset(monkeypatch):
    run = own_run()
    own = kgc.load_dataset("own")
    fewer = replace(own, name="fewer", test=own.test[:5])
    counts = run.on(fewer).counts()
    assert len(counts) == 10
    (stored,) = (run.path / "evaluations").iterdir()
    with monkeypatch.context() as patch:
        patch.setattr(evaluations, "rank_test_split", None)
        assert run.on("fewer").counts().equals(counts)
    stored.write_bytes(stored.read_bytes()[:-9])
    assert run.on("fewer").counts().equals(counts)
    assert run.on("own") is run


def test_the_commands_take_on(later, tmp_path, capsys):
    kgc.load_run("world-transe").on(later)
    (tmp_path / "list.csv").write_text("head,relation,tail\nAaatlantis,near,Porto\n")
    on = ["--on", "later", "--json"]
    assert main(["score", "world-transe", str(tmp_path / "list.csv"), *on]) == 0
    assert "no fact that the run can use" in json.loads(capsys.readouterr().out)[0]["reason"]
    assert main(["discover", "world-transe", "--entity", "Aaatlantis", *on]) == 1
    for command, run in (("predict", "world-transe"), ("explain", "world-kbgat")):
        assert main([command, run, "--head", "Aaatlantis", "--relation", "near", *on]) == 1
    assert capsys.readouterr().err.count("cannot answer") == 3
    assert main(["evaluate", "world-transe", "--on", "latr"]) == 1
    assert "did you mean 'later'" in capsys.readouterr().err


def test_runs_compare_on_another_dataset(later, capsys):
    runs = [kgc.load_run(name).on(later) for name in ("world-transe", "world-complex")]
    assert main(["compare", "world-transe", "world-complex", "--on", "later", "--json"]) == 0
    out, err = capsys.readouterr()
    rows = {row["run"]: row["mrr"] for row in json.loads(out)}
    for run in runs:
        assert rows[run.name] == pytest.approx(run.evaluate()["mrr"][0])
    assert "world-transe: The run cannot answer 2" in err
    with pytest.raises(kgc.KgcError, match="later and world"):
        kgc.compare([runs[0], "world-complex"])
