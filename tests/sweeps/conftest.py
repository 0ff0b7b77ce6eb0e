import pytest

from kgc_core.jobs.sweeps import workers
from kgc_core.jobs.sweeps.task import run_task


class InThisProcess:
    """Replaces the worker processes, which take seconds to start. It goes last to first."""

    size = 1
    description = "here"

    def __init__(self, devices):
        pass

    def run(self, tasks, context):
        for task in reversed(tasks):
            yield task, run_task(task, context, "cpu")

    def close(self):
        pass


@pytest.fixture
def here(monkeypatch):
    monkeypatch.setattr(workers, "LocalPool", InThisProcess)
