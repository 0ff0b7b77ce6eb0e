"""The process that does one queued job: python -m kgc_core.jobs.worker KIND TICKET."""

import sys
from contextlib import suppress

from kgc_core.errors import KgcError, plain_errors
from kgc_core.inspection.projections import MapSettings, save_umap, saved_umap
from kgc_core.jobs.queue import TRAINING, Queue
from kgc_core.locks import BusyError
from kgc_core.runs import store
from kgc_core.runs.experiment import finish_run


def _run_job(queue: Queue, job: dict[str, str]) -> None:
    """Train the job's run, or compute its UMAP projection."""
    folder = store.find_folder(job["run"])
    if folder.record().id != job["id"]:  # deleted, and another run has its name
        return
    if queue == TRAINING:
        with suppress(BusyError):  # stopped or resumed by hand while it waited
            finish_run(folder, only_if_queued=True)
        return
    settings = MapSettings.model_validate_json(job["map"])
    if saved_umap(folder, settings) is None:
        save_umap(folder, settings)


def work(queue: Queue, ticket_name: str) -> None:
    """Do the ticket's job when its turn comes, and record a failure for the app to show."""
    ticket = queue.path / ticket_name
    with queue.claim(ticket) as job:
        try:
            with plain_errors():
                if job:
                    _run_job(queue, job)
        except KgcError as error:
            queue.record_failure(ticket, str(error))


if __name__ == "__main__":
    work(Queue(sys.argv[1]), sys.argv[2])
