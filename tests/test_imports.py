"""What importing and the light commands may do to a process. Each needs a new one."""

import subprocess
import sys

import pytest

LIGHT_COMMANDS = """
import sys
from kgc_core.cli import main

for line in ("runs", "models", "evaluate world-transe --by relation", "sweeps", "datasets",
             "compare world-transe world-convkb --paired", "import facts.csv --preview"):
    assert main(line.split()) == 0, line
    assert "torch" not in sys.modules, line
"""

# Libraries may do as they like, so they are loaded before the process is looked at.
EVERY_MODULE = """
import ctypes, gc, importlib, logging, os, pkgutil, signal, sys, warnings
import numba, optuna, pandas, plotly.graph_objects, pooch, streamlit, torch, loky, networkx
import streamlit.net_util, streamlit.web.cli, openpyxl, rdflib, scipy.sparse, scipy.special
import tqdm.auto

def snapshot():
    loggers = ("", "optuna", "rdflib")
    return {
        "environment": dict(os.environ),
        "path": list(sys.path),
        "gc": gc.get_threshold(),
        "threads": torch.get_num_threads(),
        "levels": [logging.getLogger(name).level for name in loggers] + [pooch.get_logger().level],
        "interrupt": signal.getsignal(signal.SIGINT),
        "net_util": dict(vars(streamlit.net_util)),
    }

def forbid(name, original):
    def guarded(*args, **kwargs):
        caller = sys._getframe(1).f_globals["__name__"]
        assert not caller.startswith("kgc_core"), f"{caller} calls {name}"
        return original(*args, **kwargs)
    return guarded

os.register_at_fork = forbid("register_at_fork", os.register_at_fork)
ctypes.CDLL.__init__ = forbid("CDLL", ctypes.CDLL.__init__)
before = snapshot()
import kgc_core
names = [module.name for module in pkgutil.walk_packages(kgc_core.__path__, "kgc_core.")]
assert len(names) > 150
for name in names:
    if name not in ("kgc_core.__main__", "kgc_core.kernels.gpu"):
        importlib.import_module(name)
        changed = [key for key, value in snapshot().items() if value != before[key]]
        assert not changed, (name, changed)
"""


@pytest.mark.parametrize("script", [LIGHT_COMMANDS, EVERY_MODULE], ids=["light", "every module"])
def test_light_commands_load_no_torch_and_no_import_changes_the_process(script, tmp_path):
    (tmp_path / "facts.csv").write_text("head,relation,tail\na,knows,b\nb,knows,c\n")
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-2000:]
