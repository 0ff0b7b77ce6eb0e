"""What the app asks of the queue."""

import time
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

from kgc_core import api
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors
from kgc_core.jobs.queue import MAPS, TRAINING, Queue
from kgc_core.runs import store
from kgc_core.runs.folder import STATUS, RunFolder
from kgc_core.runs.records import ACTIVE

# A new run is queued for a moment before it gets its ticket, or is claimed by `kgc train`.
HANDOVER_SECONDS = 30


def _put(queue: Queue, folder: RunFolder) -> None:
    run_id = folder.record().id
    queue.put(run_id, run=folder.name, id=run_id)


@plain_errors()
def submit_training(
    data: Dataset,
    model: str,
    preset: str,
    settings: Mapping[str, Any],
    name: str | None = None,
    unless: Container[str] = ACTIVE,
) -> RunFolder:
    """Queue a run. If an equal one has a status in `unless`, as after a double click, return it."""
    folder = api.create_run(
        data, model, preset, settings, name, reuse=lambda _, state: state.status in unless
    )
    if folder.state().status == "queued":
        _put(TRAINING, folder)
    return folder


@plain_errors()
def submit_resume(folder: RunFolder) -> None:
    if folder.state().status not in ACTIVE:
        with folder.claim():
            folder.reopen()
            _put(TRAINING, folder)


@plain_errors()
def submit_map(folder: RunFolder) -> None:
    if not map_pending(folder):
        _put(MAPS, folder)


def map_pending(folder: RunFolder) -> bool:
    return bool(MAPS.tickets(folder.record().id))


@plain_errors()
def tend_queues() -> None:
    """Pick up jobs left by a reboot, and settle queued runs that no job will ever come for."""
    for queue in (TRAINING, MAPS):
        queue.wake()
    for folder, record, state in store.readable_runs():
        if state.status == "queued" and not TRAINING.tickets(record.id):
            with suppress(KgcError), folder.claim(wait=0):
                _settle(folder, record.id)


def _settle(folder: RunFolder, run_id: str) -> None:
    if folder.stored_state().status != "queued" or TRAINING.tickets(run_id):
        return
    if reason := TRAINING.failure(run_id):
        folder.update(status="failed", error=reason)
    elif time.time() - (folder.path / STATUS).stat().st_mtime > HANDOVER_SECONDS:
        folder.update(status="interrupted")
