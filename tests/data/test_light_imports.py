"""Datasets are read, stored and compared without torch or any library that a file does not need."""

import subprocess
import sys

import numpy as np

from tests.helpers import ROOT

HEAVY = {"torch", "numba", "scipy", "openpyxl", "rdflib", "networkx", "pooch", "requests"}


def python(script):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_a_csv_is_previewed_stored_and_loaded_without_heavy_libraries(tmp_path):
    path = tmp_path / "tiny.csv"
    path.write_text("head,relation,tail\nAda,knows,Bob\nBob,knows,Zoë\n", encoding="utf-8")
    loaded = python(f"""
import sys
from kgc_core.data import catalogue, statistics, stored, validation
from kgc_core.importing.reading import ImportOptions
from kgc_core.importing.sources import read_facts

data = read_facts({str(path)!r}, "tiny", ImportOptions()).data
validation.check_splits(validation.as_text(data))
with stored.naming_lock():
    stored.add(data, "")
assert catalogue.load_dataset("tiny").fingerprint == data.fingerprint
assert statistics.summary(data)["max_degree"] == 2
assert catalogue.load_dataset("world").fingerprint != data.fingerprint
print(*sys.modules)""")
    assert not HEAVY & set(loaded.split())


def test_no_module_of_the_importer_loads_torch_or_changes_the_process():
    python("""
import csv, logging, os, pkgutil, sys
from importlib import import_module
import pooch, pandas
import kgc_core.importing

def state():
    levels = pooch.get_logger().level, logging.getLogger("rdflib").level
    return dict(os.environ), csv.field_size_limit(), levels

before = state()
import kgc_core.data.catalogue
for module in pkgutil.iter_modules(kgc_core.importing.__path__):
    import_module(f"kgc_core.importing.{module.name}")
assert state() == before
assert "torch" not in sys.modules""")


def test_the_graphs_hold_the_sorted_triples(world):
    assert list(world.triples) == ["train", "valid", "test", "all"]
    for name, triples in world.triples.items():
        assert triples.tolist() == sorted(triples.tolist())
        assert np.array_equal(world.graphs[name].triples.numpy(), triples)
