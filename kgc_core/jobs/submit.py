"""What the app asks of the queue."""

import time
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

from kgc_core import access
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors
from kgc_core.inspection.projections import MapSettings
from kgc_core.jobs.queue import MAPS, TRAINING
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
    """What the queue of maps knows this job by."""
    return f"{folder.record().id}-{settings.name}"


@plain_errors()
def submit_map(folder: RunFolder, settings: MapSettings) -> None:
    key = map_key(folder, settings)
    if not MAPS.tickets(key):
        MAPS.put(key, run=folder.name, id=folder.record().id, map=settings.model_dump_json())


def under_way() -> dict[str, State]:
    """The running and queued runs by name, in the order of their turns."""
    turn = {ticket.name.split(".")[1]: place for place, ticket in enumerate(TRAINING.tickets())}
    active = [run for run in store.readable_runs() if run[2].status in ACTIVE]
    active.sort(key=lambda run: (run[2].status != "running", turn.get(run[1].id, len(turn))))
    return {folder.name: state for folder, _, state in active}


@plain_errors()
def tend_queues() -> set[str]:
    """Pick up jobs left by a reboot, and settle queued runs that no job will ever come for.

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
                _settle(folder, record.id)
    return active


def _settle(folder: RunFolder, run_id: str) -> None:
    if folder.stored_state().status != "queued" or TRAINING.tickets(run_id):
        return
    if reason := TRAINING.failure(run_id):
        folder.update(status="failed", error=reason)
    elif time.time() - (folder.path / STATUS).stat().st_mtime > HANDOVER_SECONDS:
        folder.update(status="interrupted")
