"""The CUDA graph's self-check and its ways back to plain steps, on an imitation of graphs."""

import itertools
import subprocess
import sys
from unittest.mock import Mock

import psutil
import pytest
import torch

import kgc_core as kgc
from kgc_core.methods.registry import chosen_by_user
from kgc_core.runs.folder import LOG
from kgc_core.runs.new_process import finish_in_new_process
from kgc_core.runs.progress import StopRequested
from kgc_core.training import loop, replay
from kgc_core.training.devices import CPU, seeded
from tests.devices import pretend_graphs
from tests.helpers import ENDLESS, MODELS, parsed, queued_run, random_graph, train_tiny, wait_until
from tests.models.own_models import AsksForAValue, HolE

SMALL = {"dim": 8, "negatives": 2, "batch_size": 16, "epochs": 2, "lr": 0.01, "schedule": "cosine"}
AGREED = "Training replays its steps as a CUDA graph, which agreed with plain steps."


@pytest.fixture(autouse=True)
def _graphs(monkeypatch):
    pretend_graphs.install(monkeypatch)
    monkeypatch.setenv("KGC_MODELS", "")
    monkeypatch.setattr(replay, "BROKEN_DEVICES", set())
    monkeypatch.setattr(replay.gc, "collect", Mock())
    rate = loop.Trainer._learning_rate  # a graph reads it as float32, so plain steps get that too
    monkeypatch.setattr(loop.Trainer, "_learning_rate", lambda *a: torch.tensor(rate(*a)).item())


def log_of_replayed_training(model):
    """Train with and without replays, see that the results are the same, and return the log."""
    recipe = parsed(chosen_by_user(model), SMALL)
    log = []
    trainers = []
    for replayed in (True, False):
        with seeded(CPU, 0, 0):
            trainer = loop.Trainer(recipe.build(random_graph(30, 2, 45)), recipe.training)
        if replayed:
            trainer.step = replay.ReplayedStep(trainer.model, recipe.training, log.append)
            trainer.optimizer = trainer.step.optimizer
        list(trainer.epochs(tuple, lambda done: None))
        trainers.append(trainer)
    torch.testing.assert_close(*(trainer.state() for trainer in trainers), rtol=0, atol=0)
    return log, trainers[0].step


@pytest.mark.parametrize("name", MODELS)
def test_every_models_step_is_replayed(name):
    """KBGAT's batches are shorter than `batch_size` here, and every epoch ends on a short one."""
    log, step = log_of_replayed_training(name)
    assert log == [AGREED]
    assert step.captured.graph.replays > replay.CHECKED_STEPS


class DecidesInPython(HolE):
    """A replay repeats the decision that was taken during the capture."""

    def query(self, entity, relation, context):
        gain = 1 + hash(entity.numpy().tobytes()) % 1000
        return gain * super().query(entity, relation, context)


def test_a_step_that_a_replay_gets_wrong_goes_on_plainly():
    (line,), step = log_of_replayed_training(DecidesInPython)
    assert line.endswith("a replayed step gave other results than a plain one.")
    assert step.captured is None


def spoil_weights(graph):
    fused_adam = next(args for operation, args, *_ in graph.operations if "adam" in str(operation))
    fused_adam[0][0].fill_(torch.nan)


def fail(graph):
    spoil_weights(graph)
    raise RuntimeError("launch failed")


@pytest.mark.parametrize(("fault", "said"), [(spoil_weights, "other results"), (fail, "launch")])
def test_a_faulty_replay_leaves_no_trace(monkeypatch, fault, said):
    """The loss is right, and only the update is not."""
    sound = pretend_graphs.Graph.replay
    monkeypatch.setattr(pretend_graphs.Graph, "replay", lambda graph: (sound(graph), fault(graph)))
    (line,), _ = log_of_replayed_training("distmult")
    assert said in line


def test_a_failed_capture_names_its_first_cause_and_goes_on_plainly():
    (line,), step = log_of_replayed_training(AsksForAValue)
    assert line.endswith("the capture failed (called a synchronizing CUDA operation).")
    assert not any(group["capturable"] for group in step.optimizer.param_groups)


def test_running_out_of_memory_in_a_capture_does_not_fail_the_run(monkeypatch):
    full = Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory."))
    monkeypatch.setattr(pretend_graphs.Graph, "__torch_dispatch__", lambda *_: full())
    (line,), _ = log_of_replayed_training("distmult")
    assert "CUDA out of memory" in line


def test_room_for_a_graph_is_judged_once_and_by_the_steps_own_peak(monkeypatch):
    peak = Mock(return_value=10**15)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", peak)
    (line,), _ = log_of_replayed_training("distmult")
    assert "too much of the GPU's memory" in line
    assert (peak.call_count, torch.cuda.reset_peak_memory_stats.call_count) == (1, 1)


def test_a_runs_log_tells_of_the_graph_and_its_estimate_captures_none(monkeypatch):
    graphs = Mock(side_effect=pretend_graphs.Graph)
    monkeypatch.setattr(torch.cuda, "CUDAGraph", graphs)
    monkeypatch.setattr(loop, "fastest_step", replay.ReplayedStep)
    assert AGREED in (train_tiny(epochs=4).path / LOG).read_text()
    assert graphs.call_count == 1


def test_a_capture_that_breaks_the_gpu_hands_the_run_to_a_new_process(monkeypatch):
    settings = {"epochs": 4, "validate_every": 1, "schedule": "constant", "lr": 2**-7}
    expected = train_tiny(**settings)
    monkeypatch.setattr(loop, "fastest_step", replay.ReplayedStep)
    monkeypatch.setattr(torch.cuda, "graph", Mock(side_effect=RuntimeError("capture invalidated")))
    torch.cuda.empty_cache.side_effect = itertools.chain([None], itertools.repeat(RuntimeError()))
    run = train_tiny(**settings)
    assert run.counts().equals(expected.counts())
    assert run.history.equals(expected.history)
    log = (run.path / LOG).read_text()
    assert "capture invalidated" in log
    assert "a new process goes on" in log


def test_the_new_process_is_stopped_by_the_listener(world):
    def listener(state):
        if state.phase == "training":
            raise StopRequested

    folder = queued_run(world, "transe", "quick", ENDLESS)
    others = set(psutil.Process().children())
    with folder.claim(), pytest.raises(StopRequested):
        finish_in_new_process(folder, listener)
    assert set(psutil.Process().children()) <= others


def test_the_new_process_does_not_outlive_its_parent(world):
    folder = queued_run(world, "transe", "quick", ENDLESS)
    command = [sys.executable, "-m", "kgc_core.runs.new_process", folder.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
        try:
            wait_until(lambda: folder.stored_state().phase == "training")
            child.stdin.close()  # as the parent's death does
            assert child.wait(60) == 1
        finally:
            child.kill()
    assert kgc.load_run(folder.name).status == "interrupted"
