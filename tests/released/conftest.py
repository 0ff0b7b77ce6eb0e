import os

import pytest

from tests.released import answers
from tests.released.release import HERE, unpack_home


@pytest.fixture(autouse=True)
def plug_ins(monkeypatch):
    """Trust the plug-ins, and let this process and its workers import them."""
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=os.pathsep)
    monkeypatch.setenv("KGC_MODELS", answers.PLUG_INS)


@pytest.fixture
def old_home(home):
    unpack_home(home)
    return home
