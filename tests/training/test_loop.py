import pytest
import torch

from kgc_core.evaluation.metrics import summarise
from kgc_core.training.devices import seeded
from kgc_core.training.loop import Trainer
from tests.helpers import DEVICES, MODELS, parsed, random_graph, rank_model

CPU = torch.device("cpu")


def trainer_for(model="distmult", device=CPU, **settings):
    recipe = parsed(model, {"dim": 16, "lr": 0.02, "negatives": 8, "batch_size": 32} | settings)
    with seeded(device, recipe.training.seed, 0):
        return Trainer(recipe.build(random_graph(30, 2, 40).to(device)), recipe.training)


def run(trainer, validate=lambda: 0.0):
    return trainer.epochs(lambda: [validate()], lambda done: None)


def same(one, other):
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)


def training_mrr(model):
    return summarise(rank_model(model, model.graph.edges, model.graph))["mrr"][0]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", MODELS)
def test_every_model_learns_and_its_weights_rank_alike_on_a_cpu(model, device):
    small = {"channels": 4, "layer_norm": True} if "inception" in model else {}
    small |= {"filters": 8, "inverse_relations": True} if "convkb" in model else {}
    trainer = trainer_for(model, torch.device(device), epochs=60, **small)
    before = training_mrr(trainer.model)
    list(run(trainer))
    on_cpu = trainer_for(model, **small).model
    on_cpu.load_state_dict(trainer.model.state_dict())
    assert before < 0.3 < 0.5 < training_mrr(trainer.model)
    assert training_mrr(on_cpu) == pytest.approx(training_mrr(trainer.model), abs=0.02)


@pytest.mark.parametrize("loss", ["margin", "softplus", "softmax"])
@pytest.mark.parametrize(("optimizer", "lr"), [("adam", 0.05), ("adagrad", 0.3), ("sgd", 2)])
def test_every_loss_learns_with_every_optimizer(loss, optimizer, lr):
    trainer = trainer_for(loss=loss, optimizer=optimizer, lr=lr, epochs=60, init_scale=0.3)
    list(run(trainer))
    assert training_mrr(trainer.model) > 0.6


def test_early_stopping_keeps_the_best_weights():
    trainer = trainer_for(epochs=50, patience=2, validate_every=2)
    scores, weights = iter([0.1, 0.3, 0.3, 0.2, 0.9]), {}
    for epoch in run(trainer, lambda: next(scores)):
        weights[epoch.epoch] = {k: v.clone() for k, v in trainer.model.state_dict().items()}
    assert [e.valid_mrr for e in trainer.history] == [None, 0.1, None, 0.3, None, 0.3, None, 0.2]
    assert same(trainer.best_weights, weights[4])
    assert not same(trainer.best_weights, weights[8])


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("transe", {"sides": "bernoulli", "schedule": "cosine"}),
        ("complex", {"optimizer": "adagrad", "negatives": "all"}),
        ("dp-convkb", {"optimizer": "sgd", "filters": 3}),
        ("reinceptione", {"dropout": 0.3, "channels": 2}),
    ],
)
def test_a_restored_trainer_goes_on_as_if_undisturbed(model, settings):
    whole, first, second = (trainer_for(model, epochs=4, **settings) for _ in range(3))
    list(run(whole))
    next(epoch for epoch in run(first) if epoch.epoch == 2)
    second.restore(first.state(), first.history)
    list(run(second))
    assert second.history == whole.history
    assert same(second.state(), whole.state())


def test_the_seed_matters_and_the_callers_generator_is_left_alone():
    before = torch.get_rng_state()
    losses = [next(run(trainer_for(seed=seed, init_scale=1))).loss for seed in (0, 0, 1)]
    assert losses[0] == losses[1] != losses[2]
    assert torch.equal(torch.get_rng_state(), before)
