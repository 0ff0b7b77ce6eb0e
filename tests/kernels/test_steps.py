"""The fast training steps, against torch's own optimisers on whole tables."""

import subprocess
import sys

import pytest
import torch

from kgc_core.models import MODELS
from kgc_core.training import rowwise
from kgc_core.training.conformance import never_waits_for_the_device
from kgc_core.training.devices import has_bfloat16, seeded
from kgc_core.training.loop import Trainer
from kgc_core.training.settings import Recipe
from kgc_core.training.steps import ReplayedStep, RowwiseStep, Step
from tests.helpers import ROOT, plainly, random_graph

CPU = torch.device("cpu")
SMALL = {"dim": 8, "negatives": 2, "batch_size": 8, "epochs": 2, "schedule": "cosine"}


def trainer_for(model, device=CPU, **settings):
    """Most entities go unread for dozens of steps."""
    recipe = Recipe.parse(model, SMALL | settings)
    with seeded(device, 0, 0):
        return Trainer(recipe.build(random_graph(900, 2, 300).to(device)), recipe.training)


def moved(trainer):
    """How far training takes the entities."""
    before = trainer.model.entity.weight.detach().clone()
    list(trainer.epochs(tuple, lambda done: None))
    return trainer.model.entity.weight.detach() - before


def assert_same_path(model, kind=RowwiseStep, device=CPU, within=2e-3, **settings):
    fast = trainer_for(model, device, **settings)
    with plainly():
        plain = trainer_for(model, device, **settings)
        expected = moved(plain)
    assert (type(fast.step), type(plain.step)) == (kind, Step)
    assert (moved(fast) - expected).norm() < within * expected.norm()
    return fast, plain


@pytest.mark.parametrize("optimizer", ["adam", "adagrad", "sgd"])
@pytest.mark.parametrize("sampling", [{}, {"negatives": "all", "softmax_sample": 5}])
def test_updating_rows_gives_what_updating_the_table_does(optimizer, sampling):
    settings = {"optimizer": optimizer, "lr": 0.02, "init_scale": 0.5, "n3": 0.01}
    fast, plain = assert_same_path("complex", **settings, **sampling)
    assert fast.state().keys() == plain.state().keys()  # so either can resume the other
    for name, tensor in plain.state().items():
        assert (fast.state()[name] - tensor).norm() <= 2e-3 * tensor.norm()


def test_layers_learn_at_their_share_of_the_rate():
    moves = []
    for share in (1, 0.25):
        trainer = trainer_for("inceptione", channels=2, optimizer="sgd", layer_rate=share)
        weights = trainer.model.entity.weight, trainer.model.inception.dense.weight
        before = [weight.detach().clone() for weight in weights]
        with seeded(CPU, 0, 1):
            trainer.step(trainer.model.graph.edges[:8], 1)
        moves.append([(a - b).norm().item() for a, b in zip(weights, before, strict=True)])
    assert moves[1] == pytest.approx([moves[0][0], moves[0][1] / 4], rel=1e-3)


@pytest.mark.skipif(not has_bfloat16(CPU), reason="no bfloat16")
@pytest.mark.parametrize("name", MODELS)
def test_short_products_change_the_loss_by_rounding_only(name):
    losses = []
    for short in (False, True):
        trainer = trainer_for(name, bfloat16=short)
        with seeded(CPU, 0, 1):
            losses.append(trainer.step(trainer.model.graph.edges[:64], 0.01).item())
    assert losses[1] == pytest.approx(losses[0], rel=0.03)


def test_rows_that_lag_too_long_are_brought_up_to_date(monkeypatch):
    monkeypatch.setattr(rowwise, "_LONGEST_LAG", 7)
    assert_same_path("distmult", lr=0.02, init_scale=0.5)


@pytest.mark.parametrize(("optimizer", "lr", "within"), [("sgd", 9, 2e-3), ("adam", 0.01, 0.05)])
def test_transe_stays_in_the_ball_and_on_its_path(optimizer, lr, within):
    settings = {"optimizer": optimizer, "lr": lr, "norm": 2, "loss": "softplus"}
    lengths = assert_same_path("transe", within=within, **settings)[0].model.entity.weight.norm(
        dim=1
    )
    assert lengths.max().item() == pytest.approx(1, abs=1e-6)


def test_both_tables_of_inceptione_are_updated_by_rows():
    settings = {
        "channels": 2,
        "separate_answers": True,
        "optimizer": "sgd",
        "lr": 0.05,
        "epochs": 1,
    }
    fast, _ = assert_same_path("reinceptione", **settings)
    assert fast.model.entity.weight.grad is fast.model.answer.weight.grad is None


def test_results_of_the_kernels_do_not_depend_on_the_number_of_threads():
    script = """
import torch
from kgc_core.kernels.filter_bank import bank_sum
torch.manual_seed(0)
inputs = [torch.randn(*s, requires_grad=True) for s in ((9000, 30), (7, 3, 2), (7,), (9, 7))]
results = []
for threads in (1, 2):
    torch.set_num_threads(threads)
    sums = bank_sum(*inputs)
    results.append([sums, *torch.autograd.grad(sums, inputs, torch.ones(9000))])
    assert torch.get_num_threads() == threads
assert all(map(torch.equal, *results))"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"negatives": "all"},
        {"negatives": "all", "loss": "binary"},
        {"negatives": "all", "softmax_sample": 4, "by_degree": 0.5, "near_negatives": 2},
        {"negatives": "all", "softmax_sample": 4, "linked_negative": 9, "length_penalty": 0.1},
        {"loss": "adversarial", "near_negatives": 3},
    ],
)
@pytest.mark.parametrize("name", [name for name in MODELS if MODELS[name].trains_against_all])
def test_no_loss_waits_for_the_device(name, settings):
    """A tensor on the meta device has no values, so a step that asks for one fails there."""
    recipe = Recipe.parse(name, SMALL | {"own_negative": 1} | settings)
    never_waits_for_the_device(recipe)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda")
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("name", MODELS)
def test_a_replayed_step_gives_what_an_ordinary_one_does(name, optimizer):
    settings = {"optimizer": optimizer, "lr": 0.01, "batch_size": 32, "loss": "softplus"}
    fast, _ = assert_same_path(name, ReplayedStep, torch.device("cuda"), 0.05, **settings)
    assert fast.step.recorded
