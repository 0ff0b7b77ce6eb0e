"""A fast path that is broken is noticed at its first use, and the run goes on without it."""

import os
import subprocess
import sys
from importlib import import_module
from unittest.mock import Mock

import pytest
import torch

from kgc_core.kernels import checks, features, product
from kgc_core.runs.folder import LOG
from kgc_core.training import loop
from tests.helpers import ROOT, own_run, plainly

CHECKS = [
    checks.counting_works,
    checks.distances_work,
    checks.bank_sum_works,
    features.triton_works,
    features._cpu_loop_works,
    product.onednn_works,
    loop._row_updates_work,
]
SETTINGS = {"optimizer": "sgd", "negatives": 2, "loss": "softplus", "lr": 0.1}


@pytest.fixture(autouse=True)
def _untried():
    def forget():
        checks.FAILURES.clear()
        for check in CHECKS:
            check.verdicts.clear()

    forget()
    yield
    forget()


def run_of(model):
    return own_run(model, **SETTINGS, **{"warm_epochs": 0} if model == "convkb" else {})


def off_by_one(function):
    """Spoil the result, which a kernel leaves in its last tensor or else its first."""

    def wrong(*arguments):
        result = function(*arguments)
        if result is not None:
            return result + 1
        written = arguments[-1] if torch.is_tensor(arguments[-1]) else arguments[0]
        written.data += 1
        return None

    return wrong


def missing(function):
    return Mock(side_effect=AttributeError("no such operation"))


@pytest.mark.parametrize(("fault", "said"), [(off_by_one, "wrong numbers"), (missing, "no such")])
@pytest.mark.parametrize(
    ("module", "function", "model"),
    [
        ("counting", "better_and_tied", "transe"),
        ("candidates", "distances", "transe"),
        ("rows", "update", "transe"),
        ("candidates", "filter_sums", "convkb"),
        ("filter_bank", "bank_sum", "convkb"),
        pytest.param(
            "product",
            "_onednn_product",
            "complex",
            marks=pytest.mark.skipif(not product._has_onednn(), reason="no oneDNN"),
        ),
    ],
)
def test_the_run_gets_the_plain_result_and_its_log_says_why(
    monkeypatch, module, function, model, fault, said
):
    monkeypatch.setenv("KGC_DEVICE", "cpu")
    with plainly():
        expected = run_of(model)
    kernels = import_module(f"kgc_core.kernels.{module}")
    monkeypatch.setattr(kernels, function, fault(getattr(kernels, function)))
    run = run_of(model)
    assert list(run.history["loss"]) == pytest.approx(list(expected.history["loss"]), rel=1e-4)
    assert run.counts().equals(expected.counts())
    (line,) = [line for line in (run.path / LOG).read_text().splitlines() if "trial" in line]
    assert said in line


def test_every_fast_path_passes_its_trial_here_and_draws_no_random_number():
    before = torch.get_rng_state()
    with torch.autocast("cpu", torch.bfloat16):
        assert checks.bank_sum_works()
    with torch.no_grad():
        assert checks.counting_works()
        assert checks.distances_work(1)
        assert checks.distances_work(2)
        assert features.sums_work(torch.device("cpu"))
        assert product.onednn_works() or not product._has_onednn()
    assert loop._row_updates_work()
    assert torch.equal(torch.get_rng_state(), before)


def test_triton_giving_wrong_numbers_is_not_silent(monkeypatch, caplog):
    monkeypatch.setattr(features, "_with_triton", off_by_one(features._on_cpu))
    assert not features.triton_works(torch.device("cpu"))
    assert "Triton kernel that ranks with ConvKB gave wrong numbers" in caplog.text
    assert caplog.messages == checks.FAILURES


def python(script, **environment):
    command = [sys.executable, "-c", script]
    subprocess.run(command, cwd=ROOT, env=os.environ | environment, check=True)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_a_forked_pool_scores_after_its_parent_has():
    script = """
import multiprocessing
import kgc_core as kgc

def scores(name):
    return kgc.load_run(name).score([("Lisbon", "near", "Porto")])["score"].tolist()

expected = scores("world-convkb")
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(scores, ["world-convkb"]).get(240) == expected"""
    python(script, OMP_NUM_THREADS="2", KGC_DEVICE="cpu")


@pytest.mark.parametrize("numba_first", [False, True])
@pytest.mark.parametrize(("chosen", "layer"), [({}, "workqueue"), ({"LAYER": "tbb"}, "tbb")])
def test_numba_starts_no_second_openmp_on_macos_unless_told_to(
    monkeypatch, chosen, layer, numba_first
):
    monkeypatch.delenv("NUMBA_THREADING_LAYER", raising=False)
    script = f"""
import os, sys
if {numba_first}:
    import numba
before = dict(os.environ)
real, sys.platform = sys.platform, "darwin"
import kgc_core.kernels
assert os.environ == before
kgc_core.kernels.choose_numba_threading()
sys.platform = real
import numba
assert numba.config.THREADING_LAYER == {layer!r}"""
    python(script, **{f"NUMBA_THREADING_{key}": value for key, value in chosen.items()})


def test_on_macos_the_first_threaded_kernel_starts_numbas_own_pool(monkeypatch):
    monkeypatch.delenv("NUMBA_THREADING_LAYER", raising=False)
    script = """
from types import SimpleNamespace
import sys, numba
from kgc_core import kernels
from kgc_core.kernels import checks
kernels.sys = SimpleNamespace(platform="darwin", modules=sys.modules)
assert checks.counting_works()
assert numba.threading_layer() == "workqueue"
"""
    python(script)
