"""What training a neural model takes in weights, memory and time."""

import time
from collections.abc import Callable

from kgc_core.models.embedding import QueryModel
from kgc_core.models.neural import NeuralModel
from kgc_core.training.devices import seeded
from kgc_core.training.loop import uncaptured_step
from kgc_core.training.sampling import LINKED_SAMPLES, epoch_edges
from kgc_core.training.settings import Training

TRIAL_SECONDS = 0.1
# Weights, gradients, two moments, the best weights, and the same again while they are saved.
COPIES_OF_WEIGHTS = 10


def count_parameters(model: NeuralModel) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def _floats_per_query(model: NeuralModel, settings: Training) -> int:
    """Return about how many floats one query's activations take in a step."""
    if settings.negatives != "all":
        return model.training_floats(1 + settings.negatives + settings.near_negatives)
    if not (settings.sampled_softmax and isinstance(model, QueryModel)):
        return model.training_floats(None)
    linked = LINKED_SAMPLES if settings.linked_negative else 0
    own_candidates = model.training_floats(1 + settings.near_negatives + linked)
    return own_candidates + settings.softmax_sample * model.floats_per_pair()


def training_bytes(model: NeuralModel, settings: Training) -> int:
    """Return about how much memory training takes. The model needs only its shapes."""
    queries = min(settings.batch_size, 2 * len(model.graph.triples))
    activations = queries * _floats_per_query(model, settings) + model.graph_training_floats()
    return 4 * (activations + COPIES_OF_WEIGHTS * count_parameters(model))


def least_seconds(work: Callable[[], object]) -> float:
    """Return the time of the quickest of a few calls, since the first one pays for set-up."""
    times: list[float] = []
    while len(times) < 2 or (sum(times) < TRIAL_SECONDS and len(times) < 10):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def epoch_seconds(model: NeuralModel, settings: Training) -> float:
    """Return how long an epoch will take, from a few steps that leave the weights as they are."""
    with seeded(model.device, settings.seed, 0):
        batches = model.batches(epoch_edges(model.graph, settings.sides), settings.batch_size)
    step = uncaptured_step(model.train(), settings)
    # A GPU works on one step while the next is queued.
    repeats = 8 if model.device.type == "cuda" else 1

    def steps() -> None:
        with seeded(model.device, settings.seed, 0):  # briefly, as other threads wait for it
            for _ in range(repeats):
                loss = step(batches[0], 0)
            loss.item()

    seconds = len(batches) * least_seconds(steps) / repeats
    step.apply_deferred_updates()
    return seconds
