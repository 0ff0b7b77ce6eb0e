"""The app's process-wide settings are applied by a call, and never by an import."""

import gc
import subprocess
import sys

import pytest
from streamlit import net_util

from tests.helpers import ROOT
from tests.pages.driving import open_page

IMPORT_EVERY_MODULE = """
import gc, importlib, os, pkgutil, sys
import streamlit, torch
from streamlit import cli_util, net_util
from streamlit.web import bootstrap

def state():
    patchable = [dict(vars(module)) for module in (cli_util, net_util, bootstrap)]
    return gc.get_threshold(), dict(os.environ), list(sys.path), patchable

before = state()
import kgc_core.ui
for module in pkgutil.walk_packages(kgc_core.ui.__path__, "kgc_core.ui."):
    importlib.import_module(module.name)
assert "kgc_core.ui.views.monitor" in sys.modules
assert state() == before
"""


def test_importing_the_ui_changes_nothing_in_the_process():
    command = [sys.executable, "-c", IMPORT_EVERY_MODULE]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["Home", "Import"])
def test_whichever_page_opens_first_configures_the_process(name, monkeypatch):
    monkeypatch.setattr(net_util, "get_external_ip", lambda: "looked up")
    gc.set_threshold(700)
    open_page(name)
    assert gc.get_threshold()[0] > 700
    assert net_util.get_external_ip() is None
