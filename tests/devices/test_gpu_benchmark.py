"""`python -m benchmarks.gpu`, tried on the CPU."""

import os
import subprocess
import sys
import time
from functools import partial

import pytest

from benchmarks.gpu import checks, speed, tasks
from kgc_core import load_dataset
from tests.helpers import ROOT


def test_it_writes_its_report_without_the_apps_libraries(tmp_path):
    for library in ("streamlit", "plotly", "umap"):
        (tmp_path / f"{library}.py").write_text("raise ImportError")
    report = tmp_path / "report.md"
    options = "--device cpu --sections models speed --models distmult --datasets world --minutes 20"
    command = [sys.executable, "-m", "benchmarks.gpu", *options.split(), "-o", report]
    path = os.pathsep.join([str(tmp_path), str(ROOT)])
    subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONPATH": path}, check=True)
    lines = [" ".join(line.split()) for line in report.read_text().splitlines()]
    assert "4 of 4 tasks passed." in lines
    assert "- Will use: cpu, as KGC_DEVICE is cpu." in lines
    assert any(line.startswith("| distmult | passed | 0.") for line in lines)
    assert any(line.startswith("| world | distmult ranking | 0.") for line in lines)


def test_it_goes_on_in_a_new_process_after_an_error_a_crash_and_a_hang():
    faulty = {"error": partial(int, "x"), "crash": partial(os._exit, 1)}
    plan = {"before": os.getpid, "again": os.getpid, **faulty, "after": os.getpid}
    results = tasks.do_all(plan, 1, time.monotonic() + 600, 600)
    assert "ValueError" in results["error"].fault
    assert "died" in results["crash"].fault
    assert results["before"].value == results["again"].value != results["after"].value

    plan = {"hang": partial(time.sleep, 600), "late": os.getpid}
    results = tasks.do_all(plan, 1, time.monotonic() + 1, 600)
    assert "too long" in results["hang"].fault
    assert results["late"].fault == tasks.NO_TIME


@pytest.mark.parametrize(
    "change",
    [{"mrr": 0.4}, {"changed_on_device": 9}, {"changed_on_cpu": 9}, {"fallbacks": ["No graph."]}],
)
def test_a_model_that_disagrees_with_the_cpu_fails(change):
    sound = checks.Comparison(0.59, 0.6, 3, 400, 1, 0, True, [])
    assert not checks.judged(tasks.Result(sound)).fault
    assert checks.judged(tasks.Result(sound._replace(**change))).fault


def test_tests_that_were_all_skipped_do_not_pass():
    with pytest.raises(AssertionError, match="skipped"):
        checks.run_tests("training/test_loop.py", "cuda" if sys.platform == "darwin" else "mps")


def test_a_benchmark_that_is_not_here_has_a_stand_in_of_its_size():
    data = load_dataset(speed.dataset_to_time("wn18rr"))
    assert (data.name, len(data.train), len(data.test)) == ("random-like-wn18rr", 86_835, 3_134)
    assert len(data.entities) == pytest.approx(40_943, rel=0.02)
