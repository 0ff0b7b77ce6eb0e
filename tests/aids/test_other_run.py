"""A run that uses another's scores."""

import shutil
from dataclasses import replace

import pytest
import torch

import kgc_core as kgc
from kgc_core.jobs.submit import submit_training
from kgc_core.methods.presets import resolve
from kgc_core.runs.creation import create_run, new_record
from kgc_core.runs.other_run import usable_runs
from tests.aids.toy import MODEL, scores, toy, train
from tests.helpers import plainly

SMALL = {"dim": 4, "epochs": 4, "validate_every": 1, "schedule": "constant", "optimizer": "sgd"}


def test_it_needs_the_other_run_no_more_once_it_is_queued(tmp_path):
    other = train("other", "frequency")
    expected = {entity: score + 3 for entity, score in scores(other).items()}  # each degree is 3
    data = kgc.load_dataset("toy")
    recipe = resolve(data, MODEL, "quick", {"with_run": "other"})
    create_run(data, recipe, "quick", "both")
    other.delete()
    train("other", text=True)
    run = kgc.resume("both", progress=False)
    assert scores(run) == expected
    assert scores(run.on(toy("copy"))) == expected
    assert new_record(data, recipe, "quick").key != run.record.key

    run.export(tmp_path, "run")
    received = kgc.open_run(tmp_path / "both.zip", "received")
    assert scores(received) == expected
    shutil.copy(kgc.load_run("other").path / "weights.safetensors", run.path / "other.safetensors")
    with pytest.raises(kgc.KgcError, match="is of another run"):
        run.export(tmp_path / "again", "run")


def test_a_twin_is_the_run_that_the_smaller_graph_would_give(home):
    settings = SMALL | {"filters": 2, "warm_epochs": 1}
    with plainly():
        other = train("other", "convkb", **settings)
        other.folder.update(best_epoch=2)
        run = train("both", with_run="other")
        assert "new entities" not in run.abilities
        less = toy("less", train=toy().train[:-1], valid=toy().valid[:0], test=toy().test[:0])
        alike = other.settings | {"epochs": 2}
        expected = train("alike", "convkb", less, **alike).trained().predictor.state()

        graph = run.trained().predictor.graph
        graph = replace(graph, triples=less.graphs["train"].triples)
        files, shares = set(home.rglob("*")), []
        twin = run.trained().other.twin(graph, shares.append)
    torch.testing.assert_close(twin.state(), expected)
    assert set(home.rglob("*")) == files
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        run.trained().other.twin(graph, lambda share: share > 0 and 1 / 0)


def test_a_run_that_will_not_do_is_refused_before_anything_is_queued():
    train("good", "frequency")
    data = kgc.load_dataset("toy")
    train("elsewhere", data=toy("copy"))
    train("everything", all_facts=True)
    train("chained", with_run="good")
    (train("bare").path / "weights.safetensors").unlink()
    create_run(data, resolve(data, MODEL, "quick", {}), "quick", "waiting")
    kgc.add_run("toy", "theirs", scorer=lambda entities, *_: [[0, 1, 2, 3]] * len(entities))
    reasons = {
        "nothing": "no run called",
        "elsewhere": "is on copy",
        "everything": "with all_facts",
        "chained": "uses another run itself",
        "bare": "has no weights",
        "waiting": "is not done",
        "theirs": "results only",
    }
    for name, reason in reasons.items():
        with pytest.raises(kgc.KgcError, match=reason):
            submit_training(data, MODEL, "quick", {"with_run": name}, "new")
    assert "new" not in set(kgc.runs_table()["name"])
    assert usable_runs(data, all_facts=False) == ["good"]
    assert usable_runs(data, all_facts=True) == ["everything"]
