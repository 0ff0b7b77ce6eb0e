"""Every model on a second device. test_pretend_device.py runs these in a process of their own."""

import pytest
import torch

from kgc_core.methods.presets import resolve
from kgc_core.models import embedding, translation
from kgc_core.training.devices import CPU, seeded
from kgc_core.training.steps import Step
from tests.devices.pretend_device import DEVICE, in_use, noting
from tests.helpers import MODELS, parsed, plainly, random_graph, rank_model

GRAPH = random_graph(40, 3, 80)


@pytest.fixture(autouse=True)
def _device():
    with in_use():
        yield


def built(recipe, device):
    with seeded(CPU, 0, 0):
        return recipe.build(GRAPH.to(device))


def small_quick(world, name):
    """torch has fused Adam for no such device, so the optimiser is plain SGD."""
    return resolve(world, name, "quick", {"dim": 16, "optimizer": "sgd", "batch_size": 32}).parsed


def two_steps(recipe, device):
    """Return how far the weights moved, and the notes on the second step."""
    model = built(recipe, device).train()
    before = torch.nn.utils.parameters_to_vector(model.parameters()).detach().cpu()
    step = Step(model, recipe.training)
    with seeded(CPU, 0, 1), plainly():
        batches = model.batches(model.graph.edges, 32)
        step(batches[0], 0.01)  # builds the graph's indexes, as the steps before a capture do
        with noting() as notes:
            step(batches[1], 0.01)
            waits = list(notes.waits)
    after = torch.nn.utils.parameters_to_vector(model.parameters()).detach().cpu()
    return after - before, waits, notes


@pytest.fixture
def same_dropout(monkeypatch):
    """Ours draws in another way on a CPU."""
    monkeypatch.delattr("kgc_core.models.layers.Dropout.forward")


@pytest.mark.parametrize("name", MODELS)
def test_a_step_is_the_cpus_and_never_waits(world, name, same_dropout):
    recipe = small_quick(world, name)
    expected, *_ = two_steps(recipe, CPU)
    moved, waits, notes = two_steps(recipe, DEVICE)
    assert notes.operations.total() > 20
    assert (waits, notes.float64, notes.channels_last) == ([], [], [])
    assert (moved - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("name", MODELS)
def test_ranks_are_the_cpus(world, name):
    models = [built(small_quick(world, name), device) for device in (CPU, DEVICE)]
    with noting() as notes:
        expected, counts = (rank_model(m, m.graph.edges, m.graph) for m in models)
    assert notes.operations.total() > 20
    assert notes.float64 == []
    assert expected["better"].nunique() > 10
    assert (counts != expected).any(axis=1).sum() <= 1  # two scores may be within rounding


def test_no_convolution_is_wider_than_the_device_allows(world, monkeypatch):
    recipe = small_quick(world, "dp-convkb")
    expected, _, notes = two_steps(recipe, DEVICE)
    assert notes.widest_convolution > 100
    monkeypatch.setitem(embedding.MOST_TRIPLES, DEVICE.type, 100)
    moved, _, notes = two_steps(recipe, DEVICE)
    model = built(recipe, DEVICE)
    rank_model(model, model.graph.edges[:8], model.graph)
    assert 50 < notes.widest_convolution <= 100
    assert (moved - expected).norm() < 1e-3 * expected.norm()


def test_manhattan_distances_to_all_entities_are_trained_in_chunks(monkeypatch):
    monkeypatch.setattr(translation, "CDIST_BACKWARD_FLOATS", 32 * 10 * 8)
    recipe = parsed("transe", {"dim": 8, "negatives": "all", "optimizer": "sgd"})
    expected, *_ = two_steps(recipe, CPU)
    moved, waits, notes = two_steps(recipe, DEVICE)
    assert (notes.operations["_cdist_backward"], waits) == (2 * 4, [])
    assert (moved - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.ones(3)[x.long()],
        lambda x: x.numpy(),
    ],
)
def test_the_device_refuses_what_cuda_does(mistake):
    with pytest.raises((RuntimeError, TypeError), match="device"):
        mistake(torch.ones(3, device=DEVICE))


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [
        (lambda x: x.sum().item(), "waits"),
        (lambda x: x[x > 0], "waits"),
        (lambda x: x[[0, 1]], "waits"),
        (lambda x: x.cpu(), "waits"),
        (lambda x: torch.tensor([1], device=DEVICE), "waits"),
        (lambda x: x.double(), "float64"),
        (lambda x: x.permute(0, 3, 1, 2).relu(), "channels_last"),
    ],
)
def test_the_device_notes_what_would_go_wrong(mistake, kind):
    values = torch.ones(2, 2, 2, 2, device=DEVICE)
    with noting() as notes:
        mistake(values)
    assert getattr(notes, kind)
