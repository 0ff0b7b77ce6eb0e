import pytest

from kgc_core.jobs.queue import Queue


@pytest.fixture(autouse=True)
def idle_queue(monkeypatch):
    """Jobs stay queued until a test does them."""
    monkeypatch.setattr(Queue, "wake", lambda self: None)
