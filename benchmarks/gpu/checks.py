"""Whether a device gives the CPU's results: its tests, and every model on the world graph."""

import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

import kgc_core as kgc
from benchmarks.gpu.tasks import Result, Task
from kgc_core.evaluation.ranking import rank_predictor
from kgc_core.runs.folder import LOG
from kgc_core.runs.weights import load_predictor
from kgc_core.training.devices import CPU
from kgc_core.training.doctor import diagnosis

ROOT = Path(__file__).parents[2]
TEST_FILES = ["training/test_loop.py", "kernels/test_steps.py", "kernels/test_scores.py"]
CUDA_TEST_FILES = ["kernels/test_triton.py", "devices/test_choice.py"]
#: Devices draw other random numbers, so their runs differ as seeds do: ConvKB's by up to this.
MRR_TOLERANCE = 0.07
#: Moved weights rank every so many test queries. Rounding may change a share of those ranks.
QUERY_STRIDE, CHANGED_SHARE = 9, 0.01


class Comparison(NamedTuple):
    """A model trained on the device, beside its shipped run, which a CPU trained."""

    mrr: float
    cpu_mrr: float
    seconds: float
    queries: int
    changed_on_device: int
    changed_on_cpu: int
    replayed: bool
    fallbacks: list[str]

    def faults(self) -> list[str]:
        """Return a sentence for each way in which the device disagrees with the CPU."""
        faults = list(self.fallbacks)
        if abs(self.mrr - self.cpu_mrr) > MRR_TOLERANCE:
            faults.append(f"Its MRR is {self.mrr:.3f}, where the CPU's is {self.cpu_mrr:.3f}.")
        if self.changed_on_device > CHANGED_SHARE * self.queries:
            faults.append("The CPU's weights give other ranks on the device.")
        if self.changed_on_cpu > CHANGED_SHARE * self.queries:
            faults.append("The device's weights give other ranks on the CPU.")
        return faults


def _changed_ranks(run: kgc.Run, data: kgc.Dataset, device: torch.device) -> int:
    """Return how many of a run's stored ranks come out otherwise with its weights on the device."""
    predictor = load_predictor(run.folder, data, device)
    queries = data.graphs["test"].edges[::QUERY_STRIDE].to(device)
    again = rank_predictor(predictor, queries, data.graphs["all"].to(device))
    stored = run.counts()[::QUERY_STRIDE].reset_index()
    columns = ["better", "tied"]
    return int((again[columns] != stored[columns]).any(axis=1).sum())


def compare(model: str, device: str) -> Comparison:
    """Train a model on the device, and return how it compares with its shipped run."""
    data = kgc.load_dataset("world")
    on_cpu = kgc.load_run(f"world-{model}")
    with warnings.catch_warnings(action="ignore"):  # of a poor run, which the comparison shows
        run = kgc.train(data, model, device=device, progress=False)
    log = (run.path / LOG).read_text("utf-8").splitlines()
    state = run.folder.state()
    return Comparison(
        mrr=run.evaluate()["mrr"][0],
        cpu_mrr=on_cpu.evaluate()["mrr"][0],
        seconds=state.seconds - state.warm_seconds,
        queries=len(data.graphs["test"].edges[::QUERY_STRIDE]),
        changed_on_device=_changed_ranks(on_cpu, data, torch.device(device)),
        changed_on_cpu=_changed_ranks(run, data, CPU),
        replayed=any("replays its steps" in line for line in log),
        fallbacks=[line for line in log if "its trial" in line or "without a CUDA graph" in line],
    )


def run_tests(file: str, device_type: str) -> str:
    """Return pytest's last line for the tests of this kind of device, or raise with its output."""
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "-k", device_type]
    command = [sys.executable, "-m", "pytest", *options, f"tests/{file}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    summary = result.stdout.strip().rpartition("\n")[2]
    if result.returncode or " passed" not in summary:
        output = result.stdout + result.stderr
        raise AssertionError(
            output if len(output) < 12_000 else f"{output[:8000]}\n...\n{output[-4000:]}"
        )
    return summary


def test_tasks(device: torch.device) -> dict[str, Task]:
    """Return a task for each file that has tests for this device."""
    files = TEST_FILES + CUDA_TEST_FILES if device.type == "cuda" else TEST_FILES
    return {f"tests/{file}": partial(run_tests, file, device.type) for file in files}


def model_tasks(models: Sequence[str], device: torch.device) -> dict[str, Task]:
    """Return a task for each model, which compares it with the CPU."""
    return {model: partial(compare, model, str(device)) for model in models}


def doctor_task() -> dict[str, Task]:
    """Return the task that describes this machine."""
    return {"kgc doctor": diagnosis}


def test_rows(results: Mapping[str, Result]) -> list[dict[str, str]]:
    """Return the report's row for each file of tests."""
    return [{"File": name, "Result": result.value or "failed"} for name, result in results.items()]


def model_rows(results: Mapping[str, Result]) -> list[dict[str, str]]:
    """Return the report's row for each model."""
    rows = []
    for model, result in results.items():
        row = {"Model": model, "Result": "failed" if result.fault else "passed"}
        found = result.value
        if found:
            row |= {
                "MRR": f"{found.mrr:.3f}",
                "CPU's MRR": f"{found.cpu_mrr:.3f}",
                "Seconds": f"{found.seconds:.1f}",
                "CUDA graph": "yes" if found.replayed else "no",
                "Ranks changed, CPU to device": f"{found.changed_on_device} of {found.queries}",
                "Device to CPU": f"{found.changed_on_cpu} of {found.queries}",
            }
        rows.append(row)
    return rows


def judged(result: Result) -> Result:
    """Return a model's result with any disagreement as its fault."""
    return result if result.fault else Result(result.value, "\n".join(result.value.faults()))
