"""Checks of a neural model in the training loop. Each docstring is what the user is shown."""

from contextlib import suppress
from dataclasses import replace

import torch

from kgc_core.methods.conformance.subject import Check, Subject, random_graph, require
from kgc_core.models.embedding import Model
from kgc_core.training.devices import CPU, seeded
from kgc_core.training.losses import batch_loss
from kgc_core.training.steps import Step


def learns(subject: Subject) -> None:
    """Every weight gets a gradient, a batch may hold one query, and the loss falls."""
    model, training = subject.noisy_model().train(), subject.settings.training
    step, edges = Step(model, training), model.graph.edges

    def loss() -> float:
        with seeded(CPU, 0, 1):
            return sum(batch_loss(model, batch, training).item() for batch in edges.split(40))

    before = loss()
    with seeded(CPU, 0, 2):
        step(edges[:1], 0)
        for batch in [batch for _ in range(12) for batch in model.batches(edges, 40)]:
            step(batch, 0.01)
    unused = [name for name, weight in model.named_parameters() if weight.grad is None]
    problem = f"no gradient reaches {', '.join(unused)}"
    if isinstance(model, Model) and "entity.weight" in unused:
        problem += "; a model without an entity table derives from NeuralModel"
    require(not unused, problem)
    after = loss()
    require(after < before, f"the loss went from {before:.3f} to {after:.3f}")


def hides_its_batch(subject: Subject) -> None:
    """The edges that a training batch is given hold none of its facts, in either direction."""
    model = subject.noisy_model().train()
    graph, batch = model.graph, model.graph.edges[:20]
    entity, relation, answer = model.encode_batch(batch).T
    hidden = replace(graph, triples=graph.triples[:20])
    leaked = hidden.answers.contains(graph.query_key(entity, relation), answer)
    require(not leaked.any(), "keep only graph.edges[graph.edges_outside(batch)]")


def _context_is_edges(subject: Subject) -> bool:
    """Return whether `encode_batch` gives edges (M, 3), the one context that can be inspected."""
    with suppress(Exception):  # the other checks say what is wrong
        model = subject.noisy_model().train()
        context = model.encode_batch(model.graph.edges[:20])
        return (
            torch.is_tensor(context) and context.dtype == torch.long and context.shape[1:] == (3,)
        )
    return False


def reads_its_tables_by_rows(subject: Subject) -> None:
    """With sampled negatives, entities are looked up, so a step can update those rows alone."""
    from kgc_core.training.rowwise import RowwiseStep  # noqa: PLC0415  (it loads numba)

    model = subject.noisy_model().train()
    step = RowwiseStep(model, subject.settings.training)
    with seeded(CPU, 0, 1):
        step(model.graph.edges[:30], 0.1)
    by_rows = all(table.weight.grad is None for table in model.entity_tables())
    require(by_rows, "call the tables of `entity_tables`, and never read their `weight`")


def never_waits_for_the_device(subject: Subject) -> None:
    """A training step asks for no tensor's value, so a GPU can replay it as a CUDA graph."""
    real, meta = random_graph(), torch.device("meta")
    graph = replace(real, triples=real.triples.to(meta))
    for index in ("degree", "answers", "heads", "incoming"):  # a meta tensor has no values to index
        vars(graph)[index] = getattr(real, index).to(meta)
    model = subject.settings.build(real).to(meta)
    model.graph = graph
    training = subject.settings.training.model_copy(update={"optimizer": "sgd"})
    Step(model, training)(graph.edges[:8], 0.1)


def checks_for(subject: Subject) -> list[Check]:
    """Return the check of learning, and those of the faster steps that the model opts into."""
    model_class = subject.settings.model_class
    checks: list[Check] = [learns]
    if _context_is_edges(subject):
        checks.append(hides_its_batch)
    if issubclass(model_class, Model):
        checks.append(reads_its_tables_by_rows)
    if model_class.static_shapes:
        checks.append(never_waits_for_the_device)
    return checks
