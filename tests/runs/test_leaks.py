"""No model learns from held-out facts. Validation picks an epoch, and test picks nothing."""

import pandas as pd
import pytest
import torch

from kgc_core.api.training import finish
from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.methods.registry import fields_of
from kgc_core.runs import weights
from kgc_core.training import losses
from kgc_core.training.loop import Trainer
from tests.helpers import MODELS, queued_run, random_graph

SMALL = {"dim": 4, "filters": 2, "channels": 2, "warm_epochs": 2, "batch_size": 64}
SMALL |= {"epochs": 3, "validate_every": 1, "patience": 0}


def datasets():
    """Three with the same training facts: one, one with other test facts, one with other valid.

    The graph is so dense that a negative is often a held-out fact. Held-out facts of one query
    have one relation, which keeps those of the test split from filtering those of valid.
    """
    triples = random_graph(14, 4, 700).triples
    shuffled = triples[torch.randperm(len(triples), generator=torch.Generator().manual_seed(0))]
    facts = pd.DataFrame(shuffled.numpy(), columns=COLUMNS).astype("str")
    train, rest = facts[:150], facts[150:]
    for_valid = rest["relation"].isin(["0", "1"])
    valid, test = rest[for_valid], rest[~for_valid]
    return [
        Dataset("usual", train, valid[:60], test[:60]),
        Dataset("other-test", train, valid[:60], test[60:120]),
        Dataset("other-valid", train, valid[60:120], test[60:120]),
    ]


def train(data, model, monkeypatch, **changes):
    """Return the weights after each epoch, the warm start's too, and those that the run kept."""
    each_epoch, epochs = [], Trainer.epochs

    def watched(trainer, *arguments):
        for epoch in epochs(trainer, *arguments):
            each_epoch.append({k: v.clone() for k, v in trainer.model.state_dict().items()})
            yield epoch

    settings = {key: value for key, value in SMALL.items() if key in fields_of(model)}
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "epochs", watched)
        folder = queued_run(data, model, "quick", settings | changes)
        finish(folder, data, "cpu", progress=False)
    return each_epoch, weights.load_predictor(folder, data, torch.device("cpu")).state()


def assert_no_leak(model, monkeypatch, **changes):
    usual, other_test, other_valid = (train(d, model, monkeypatch, **changes) for d in datasets())
    assert len(usual[0]) >= 3
    torch.testing.assert_close(other_test, usual, rtol=0, atol=0)
    torch.testing.assert_close(other_valid[0], usual[0], rtol=0, atol=0)


@pytest.mark.parametrize("model", MODELS)
def test_held_out_facts_have_no_effect_on_the_weights(model, monkeypatch):
    assert_no_leak(model, monkeypatch)


@pytest.mark.parametrize(
    "settings",
    [
        {"softmax_sample": 8, "by_degree": 0.5, "near_negatives": 2, "linked_negative": 5},
        {"loss": "binary"},
        {"loss": "adversarial", "negatives": 4, "near_negatives": 2, "sides": "bernoulli"},
    ],
)
def test_held_out_facts_have_no_effect_on_any_kind_of_negative(settings, monkeypatch):
    assert_no_leak("complex", monkeypatch, **settings)


def test_the_leak_of_kbgats_own_code_would_be_noticed(monkeypatch):
    """There, no fact of any split is drawn as a negative."""
    draw = losses.sample_negatives

    def leaking(data):
        monkeypatch.setattr(losses, "sample_negatives", lambda _, *a: draw(data.graphs["all"], *a))
        return train(data, "kbgat", monkeypatch, warm_epochs=0)

    usual, other_test, _ = datasets()
    with pytest.raises(AssertionError, match="not equal"):
        torch.testing.assert_close(leaking(other_test), leaking(usual), rtol=0, atol=0)
