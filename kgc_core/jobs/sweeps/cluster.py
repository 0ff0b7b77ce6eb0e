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
_AWAITING_RESTART: set[str] = set()


def _run_on_worker(task: PlannedRun, context: SweepContext, device: str | None) -> Outcome:
    """Run the task, or hand it back if this process waits to be restarted."""
    dask = import_module("distributed")
    if context.token in _AWAITING_RESTART and context.is_alive():
        time.sleep(0.5)
        raise dask.Reschedule
    outcome = run_task(task, context, device)
    worker = dask.get_worker()
    if outcome.needs_new_process and worker.nanny:  # only a nanny can start a worker again
        _AWAITING_RESTART.add(context.token)
        return replace(outcome, worker_to_restart=worker.address)
    return outcome


class Cluster:
    """A `Pool` on a Dask cluster.

    Dask hands a dead worker's task to another, which resumes from the run's last checkpoint.
    """

    def __init__(self, address: str, device: str | None) -> None:
        if not find_spec("distributed"):
            raise KgcError('A scheduler needs Dask: pip install "kgc-explorer[dask]".')
        self.dask = import_module("distributed")
        self.device = device
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # we report errors
        try:
            self.client = self.dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise KgcError(
                f"No Dask scheduler answers at {address!r}: give the address that "
                "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
            ) from None
        self.size = len(self.client.nthreads())
        self.description = f"on the cluster at {address}, which has {self.size} workers now"

    def run(self, tasks: Sequence[PlannedRun], context: SweepContext) -> Results:
        futures = {}
        for index, task in enumerate(tasks):
            future = self.client.submit(
                _run_on_worker, task, context, self.device, pure=False, priority=-index
            )
            futures[future] = task
        for future in self.dask.as_completed(futures, loop=self.client.loop):
            if future.cancelled():
                raise KgcError("The scheduler has gone. Start the sweep again to go on.")
            task = futures.pop(future)
            outcome = outcome_of(future.result, self.dask.KilledWorker)
            future.release()  # or Dask would compute it again when its worker goes
            if outcome.worker_to_restart:
                self.client.restart_workers(
                    [outcome.worker_to_restart], RESTART_SECONDS, raise_for_error=False
                )
            yield task, outcome

    def close(self) -> None:
        self.client.close()
