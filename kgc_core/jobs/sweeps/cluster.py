"""A sweep's workers on a Dask cluster. Dask is optional, so it is imported on first use."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

from kgc_core.errors import KgcError
from kgc_core.jobs.sweeps.task import (
    Outcome,
    PlannedRun,
    Results,
    SweepContext,
    outcome_of,
    run_task,
)

CONNECT_SECONDS = 10
RESTART_SECONDS = 120

# In a worker process: the tokens of the sweeps that are about to restart it.
_SPOILT: set[str] = set()


def _work(task: PlannedRun, lead: SweepContext, device: str | None) -> Outcome:
    """Carry out the task, or hand it back if this process waits to be restarted."""
    dask = import_module("distributed")
    if lead.token in _SPOILT and lead.is_alive():
        time.sleep(0.5)
        raise dask.Reschedule
    outcome, worker = run_task(task, lead, device), dask.get_worker()
    if outcome.spoils_process and worker.nanny:  # only a nanny can start a worker again
        _SPOILT.add(lead.token)
        return replace(outcome, worker_to_restart=worker.address)
    return outcome


class Cluster:
    """Dask hands a dead worker's task to another, which goes on from the run's last checkpoint."""

    def __init__(self, address: str, device: str | None) -> None:
        if not find_spec("distributed"):
            raise KgcError('A scheduler needs Dask: pip install "kgc-explorer[dask]".')
        self.dask, self.device = import_module("distributed"), device
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # errors are said here
        try:
            self.client = self.dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise KgcError(
                f"No Dask scheduler answers at {address!r}: give the address that "
                "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from None
        self.size = len(self.client.nthreads())
        self.about = f"on the cluster at {address}, which has {self.size} workers now"

    def run(self, tasks: Sequence[PlannedRun], lead: SweepContext) -> Results:
        futures = {
            self.client.submit(_work, task, lead, self.device, pure=False, priority=-turn): task
            for turn, task in enumerate(tasks)
        }
        for future in self.dask.as_completed(futures, loop=self.client.loop):
            if future.cancelled():
                raise KgcError("The scheduler has gone. Start the sweep again to go on.")
            task, outcome = futures.pop(future), outcome_of(future.result, self.dask.KilledWorker)
            future.release()  # or Dask would compute it again when its worker goes
            if outcome.worker_to_restart:
                self.client.restart_workers(
                    [outcome.worker_to_restart], RESTART_SECONDS, raise_for_error=False
                )
            yield task, outcome

    def close(self) -> None:
        self.client.close()
