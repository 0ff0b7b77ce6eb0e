"""Submitting jobs to the queues, and recovering those that a crash left behind."""

import time
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

from kgc_core import access
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors
from kgc_core.inspection.projections import MapSettings
from kgc_core.jobs.queue import MAPS, TRAINING, key_of
from kgc_core.methods.presets import resolve
from kgc_core.runs import store
from kgc_core.runs.creation import create_run
from kgc_core.runs.folder import STATUS, RunFolder
from kgc_core.runs.records import ACTIVE, State

# A new run is queued for a moment before it gets its ticket, or is claimed by `kgc train`.
HANDOVER_SECONDS = 30


def _queue_training(folder: RunFolder) -> None:
    run_id = folder.record().id
    TRAINING.put(run_id, run=folder.name, id=run_id)


@plain_errors()
def submit_training(
    data: Dataset,
    model: str,
    preset: str,
    settings: Mapping[str, Any],
    name: str | None = None,
    unless: Container[str] = ACTIVE,
    stem: str | None = None,
) -> RunFolder:
    """Queue a run. If an equal one has a status in `unless`, as after a double click, return it."""
    recipe = resolve(data, model, preset, settings)
    folder = create_run(
        data, recipe, preset, name, stem=stem, reuse=lambda _, state: state.status in unless
    )
    if folder.state().status == "queued":
        _queue_training(folder)
    return folder


@plain_errors()
def submit_resume(folder: RunFolder) -> None:
    """Put a stopped, interrupted or failed run at the end of the queue."""
    if folder.state().status not in ACTIVE:
        with folder.claim():
            TRAINING.withdraw(folder.record().id)
            folder.reopen()
            _queue_training(folder)


def map_key(folder: RunFolder, settings: MapSettings) -> str:
    """Return the key of a projection's job in the queue of maps."""
    return f"{folder.record().id}-{settings.name}"


@plain_errors()
def submit_map(folder: RunFolder, settings: MapSettings) -> None:
    """Queue a UMAP projection of the run's embeddings, unless it is queued already."""
    key = map_key(folder, settings)
    if not MAPS.tickets(key):
        MAPS.put(key, run=folder.name, id=folder.record().id, map=settings.model_dump_json())


def active_runs() -> dict[str, State]:
    """Return the states of the running and queued runs by name, in the order of the queue."""
    positions = {key_of(ticket): index for index, ticket in enumerate(TRAINING.tickets())}
    states = {}
    order = {}
    for folder, record, state in store.readable_runs():
        if state.status in ACTIVE:
            states[folder.name] = state
            order[folder.name] = state.status != "running", positions.get(record.id, len(positions))
    return {name: states[name] for name in sorted(states, key=lambda name: order[name])}


@plain_errors()
def recover_queues() -> set[str]:
    """Pick up jobs left by a reboot, and end the wait of queued runs that have no job.

    Returns the names of the runs that were found queued or running.
    """
    if access.read_only():
        return set()
    for queue in (TRAINING, MAPS):
        queue.wake()
    active = set()
    for folder, record, state in store.readable_runs():
        if state.status in ACTIVE:
            active.add(folder.name)
        if state.status == "queued" and not TRAINING.tickets(record.id):
            with suppress(KgcError), folder.claim(wait=0):
                _mark_if_orphaned(folder, record.id)
    return active


def _mark_if_orphaned(folder: RunFolder, run_id: str) -> None:
    """Mark a queued run without a ticket as failed if its job did, or else as interrupted."""
    if folder.stored_state().status != "queued" or TRAINING.tickets(run_id):
        return
    if reason := TRAINING.failure(run_id):
        folder.update(status="failed", error=reason)
    elif time.time() - (folder.path / STATUS).stat().st_mtime > HANDOVER_SECONDS:
        folder.update(status="interrupted")
