"""The process that does one queued job: python -m kgc_core.jobs.worker KIND TICKET."""

import sys
from contextlib import suppress

from kgc_core import api
from kgc_core.errors import KgcError, plain_errors
from kgc_core.inspection.projections import MapSettings, save_umap, saved_umap
from kgc_core.jobs.queue import MAPS, TRAINING, Queue
from kgc_core.locks import BusyError
from kgc_core.runs.experiment import execute


def _train(run: api.Run, job: dict[str, str]) -> None:
    """Do nothing if the run was stopped, or resumed by hand, while it waited."""
    with suppress(BusyError), run.folder.claim():
        if run.folder.stored_state().status != "queued":
            return
        try:
            data = api.load_dataset(run.dataset)
        except KgcError as error:
            run.folder.update(status="failed", error=str(error))
            raise
        execute(run.folder, data)


def _map(run: api.Run, job: dict[str, str]) -> None:
    settings = MapSettings.model_validate_json(job["map"])
    if saved_umap(run.folder, settings) is None:
        save_umap(run.folder, settings)


def work(queue: Queue, ticket_name: str) -> None:
    ticket = queue.path / ticket_name
    with queue.turn(ticket) as job:
        try:
            with plain_errors():
                if job and (run := api.load_run(job["run"])).record.id == job["id"]:
                    {TRAINING: _train, MAPS: _map}[queue](run, job)
        except KgcError as error:
            queue.fail(ticket, str(error))


if __name__ == "__main__":
    work(Queue(sys.argv[1]), sys.argv[2])
