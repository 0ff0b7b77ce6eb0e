"""The fast training steps, against torch's own optimisers on whole tables."""

import subprocess
import sys

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from kgc_core.methods.conformance.subject import Subject
from kgc_core.methods.conformance.training_checks import never_waits_for_the_device
from kgc_core.methods.recipe import Recipe
from kgc_core.methods.registry import chosen_by_user
from kgc_core.models.base import Model
from kgc_core.training import loop, rowwise
from kgc_core.training.devices import has_bfloat16, seeded
from kgc_core.training.loop import Trainer
from kgc_core.training.replay import ReplayedStep
from kgc_core.training.rowwise import RowwiseStep
from kgc_core.training.steps import Step
from tests.helpers import DEVICES, MODELS, ROOT, parsed, plainly, random_graph
from tests.models.own_models import AsksForAValue, ReadsTheWholeTable

CPU = torch.device("cpu")
SMALL = {"dim": 8, "negatives": 2, "batch_size": 8, "epochs": 2, "schedule": "cosine"}


def trainer_for(model, device=CPU, **settings):
    """Return a trainer on a graph where most entities go unread for dozens of steps."""
    recipe = parsed(model, SMALL | settings)
    with seeded(device, 0, 0):
        return Trainer(recipe.build(random_graph(900, 2, 300).to(device)), recipe.training)


def moved(trainer):
    """Train, and return how far that moved the entities."""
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


@pytest.mark.parametrize(
    ("optimizer", "names"),
    [("adam", {"step", "exp_avg", "exp_avg_sq"}), ("adagrad", {"step", "sum"}), ("sgd", set())],
)
def test_torch_keeps_the_optimizer_state_that_row_updates_write(optimizer, names):
    """torch does not promise this layout. If it changes, `RowUpdates` has to follow."""
    with plainly():
        trainer = trainer_for("distmult", optimizer=optimizer)
    trainer.step(trainer.model.graph.edges[:8], 0.1)
    assert set(trainer.optimizer.state[trainer.model.entity.weight]) == names
    torch.testing.assert_close(*rowwise.trial(), rtol=1e-4, atol=1e-4)


def rename_first_moment(state):
    state["momentum"] = state.pop("exp_avg")


def rescale_first_moment(state):
    state["exp_avg"] /= 2


@pytest.fixture
def unchecked(monkeypatch):
    """Make the self-check of row updates run anew, and forget its verdict afterwards."""
    monkeypatch.setattr(loop._row_updates_work, "verdicts", {})
    monkeypatch.setattr("kgc_core.kernels.checks.FAILURES", [])


def test_rows_are_left_to_torch_if_a_table_ignores_its_instances_forward(monkeypatch, unchecked):
    monkeypatch.setattr(torch.nn.Embedding, "__call__", torch.nn.Embedding.forward)
    assert type(trainer_for("distmult").step) is Step


@pytest.mark.parametrize("change", [rename_first_moment, rescale_first_moment])
def test_rows_are_left_to_torch_if_its_adam_keeps_another_state(monkeypatch, unchecked, change):
    usual_step = torch.optim.Adam.step

    def changed_step(optimizer):
        usual_step(optimizer)
        for state in optimizer.state.values():
            change(state)

    monkeypatch.setattr(torch.optim.Adam, "step", changed_step)
    assert type(trainer_for("distmult").step) is Step


def test_a_table_is_an_ordinary_one_between_steps_and_keeps_its_own_hooks():
    trainer = trainer_for("distmult")
    table = trainer.model.entity
    lengths = []
    table.register_forward_hook(lambda module, inputs, output: lengths.append(len(output)))
    trainer.step(trainer.model.graph.edges[:8], 0.1)
    assert set(lengths) == {8}
    assert table.weight.grad is None
    table(torch.tensor([0])).sum().backward()
    assert table.weight.grad is not None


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


class ProductTypes(TorchDispatchMode):
    """Notes the type of every matrix product and convolution."""

    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if operation.overloadpacket.__name__ in ("mm", "addmm", "bmm", "convolution"):
            self.seen.add(result.dtype)
        return result


def losses_and_product_types(name, device, **settings):
    """Of a few steps, with settings under which the model's scores come from products."""
    if MODELS[name].trains_against_all:
        settings |= {"negatives": "all", "softmax_sample": 16}
    if name in ("transe", "rotate"):
        settings |= {"norm": 2}
    with plainly(), seeded(device, 0, 1):  # ConvKB's compiled loop has only float32
        trainer = trainer_for(name, device, **settings)
        with ProductTypes() as products:
            losses = [trainer.step(trainer.model.graph.edges[:64], 0.003).item() for _ in range(5)]
    return losses, products.seen


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("transh", "transd")])
def test_bfloat16_shortens_products_and_changes_losses_by_rounding_only(name, device, monkeypatch):
    """TransH and TransD have no product. A CPU without bfloat16 imitates it here."""
    device = torch.device(device)
    if device.type != "cpu" and not has_bfloat16(device):
        pytest.skip("no bfloat16")
    monkeypatch.setattr("kgc_core.training.steps.has_bfloat16", lambda device: True)
    expected, long_types = losses_and_product_types(name, device)
    losses, short_types = losses_and_product_types(name, device, bfloat16=True)
    assert long_types == {torch.float32}
    assert torch.bfloat16 in short_types
    assert losses == pytest.approx(expected, rel=0.03)


def test_a_callers_autocast_does_not_reach_training():
    with torch.autocast("cpu", torch.bfloat16):
        assert losses_and_product_types("complex", CPU)[1] == {torch.float32}


class ScoresAllItself(Model):
    """No `QueryModel`, so a softmax over all entities is never sampled, and reads them all."""

    def forward(self, entity, relation, candidates=None, context=None):
        return (self.entity(entity) * self.relation(relation)) @ self.entity.weight.T

    def in_unit_ball(self):
        return [self.entity]


@pytest.mark.parametrize("optimizer", ["adam", "adagrad", "sgd"])
@pytest.mark.parametrize(
    ("model", "sampling"),
    [(ScoresAllItself, {"negatives": "all", "softmax_sample": 5}), (ReadsTheWholeTable, {})],
)
def test_a_table_that_is_read_whole_takes_one_step_a_batch(monkeypatch, model, sampling, optimizer):
    monkeypatch.setenv("KGC_MODELS", "")
    fast, plain = assert_same_path(chosen_by_user(model), optimizer=optimizer, lr=0.02, **sampling)
    counts = [name for name in plain.state() if name.endswith("/step")]
    assert [fast.state()[name] for name in counts] == [plain.state()[name] for name in counts]


def test_rows_that_lag_too_long_are_brought_up_to_date(monkeypatch):
    monkeypatch.setattr(rowwise, "_LONGEST_LAG", 7)
    assert_same_path("distmult", lr=0.02, init_scale=0.5)


@pytest.mark.parametrize(("optimizer", "lr", "within"), [("sgd", 9, 2e-3), ("adam", 0.01, 0.05)])
def test_transe_stays_in_the_ball_and_on_its_path(optimizer, lr, within):
    settings = {"optimizer": optimizer, "lr": lr, "norm": 2, "loss": "softplus"}
    fast, _ = assert_same_path("transe", within=within, **settings)
    lengths = fast.model.entity.weight.norm(dim=1)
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
    recipe = Recipe.from_values(name, SMALL | {"own_negative": 1} | settings)
    never_waits_for_the_device(Subject(recipe))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda")
@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("name", MODELS)
def test_a_step_replayed_on_cuda_gives_what_an_ordinary_one_does(name, optimizer):
    settings = {"optimizer": optimizer, "lr": 0.01, "batch_size": 32, "loss": "softplus"}
    fast, _ = assert_same_path(name, ReplayedStep, torch.device("cuda"), 0.05, **settings)
    assert fast.step.captured


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda")
def test_a_step_that_waits_for_cuda_is_not_replayed_and_leaves_the_gpu_usable(monkeypatch):
    monkeypatch.setenv("KGC_MODELS", "")
    name, settings = chosen_by_user(AsksForAValue), {"lr": 0.01, "batch_size": 32}
    fast, _ = assert_same_path(name, ReplayedStep, torch.device("cuda"), 0.05, **settings)
    assert not fast.step.captured


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda")
def test_transe_against_all_entities_takes_little_memory_on_cuda():
    """In one piece, the backward pass of cdist would take 12 GB here."""
    recipe = parsed("transe", {"dim": 100, "negatives": "all"})
    model = recipe.build(random_graph(15_000, 2, 1000).to(torch.device("cuda")))
    torch.cuda.reset_peak_memory_stats()
    Step(model, recipe.training)(model.graph.edges, 0.01)
    assert torch.cuda.max_memory_allocated() < 2e9
