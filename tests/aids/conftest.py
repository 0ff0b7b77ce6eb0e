import pytest

from kgc_core import files
from kgc_core.methods import registry
from tests.aids.toy import MODEL


@pytest.fixture(autouse=True)
def only_own_runs(monkeypatch, tmp_path):
    """The plug-in is trusted, and no time goes on reading the shipped runs."""
    monkeypatch.setenv(registry.VARIABLE, MODEL)
    monkeypatch.setattr(files, "EXAMPLES", tmp_path / "no examples")
