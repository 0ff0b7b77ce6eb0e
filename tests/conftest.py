import os

# The tests run side by side and start processes; more threads would only fight for the cores.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

import kgc_core as kgc
from tests.helpers import SHARED_DATASETS, stop_jobs
from tests.server import serving_codex

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own runs, datasets and queue, and can download nothing from outside."""
    path = tmp_path / "home"
    monkeypatch.setenv("KGC_HOME", str(path))
    monkeypatch.setenv("KGC_DATA_MIRROR", str(tmp_path / "no mirror"))
    yield path
    stop_jobs(path)


@pytest.fixture(scope="session")
def world():
    return kgc.load_dataset("world")


@pytest.fixture
def benchmarks(monkeypatch):
    if not SHARED_DATASETS.is_dir():
        pytest.skip("needs the benchmark files; see KGC_TEST_DATASETS in docs/development.md")
    monkeypatch.setenv("KGC_DATA_MIRROR", str(SHARED_DATASETS))


@pytest.fixture
def server(monkeypatch):
    with serving_codex(monkeypatch) as running:
        yield running
