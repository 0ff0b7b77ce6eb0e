"""Check a GPU against the CPU, time it, and write one report. A failure ends only its own task."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from tabulate import tabulate

from benchmarks.gpu import checks, speed
from benchmarks.gpu.tasks import Result, do_all
from kgc_core import KgcError
from kgc_core.files import datasets_dir
from kgc_core.methods.registry import neural_models
from kgc_core.training.devices import VARIABLE, choose_device
from kgc_core.training.doctor import diagnosis

SECTIONS = ("tests", "models", "speed")
#: Of the time, the checks get at most this share, and one task at most that one.
CHECKS_SHARE, TASK_SHARE = 0.6, 0.4


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="cuda", help="default: cuda; cpu tries this program")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument(
        "--models", nargs="+", choices=neural_models(), default=neural_models(), metavar="M"
    )
    parser.add_argument("--datasets", nargs="+", default=list(speed.SIZES), help="for the speed")
    parser.add_argument("--minutes", type=float, default=7.5, help="all is over by then")
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-report.md"))
    return parser.parse_args()


def _section(title: str, about: str, rows: Sequence[Mapping[str, str]]) -> str:
    return f"## {title}\n\n{about}\n\n{tabulate(rows, 'keys', 'github', disable_numparse=True)}"


def _check(
    args: argparse.Namespace, device: torch.device, deadline: float
) -> tuple[list[str], dict[str, Result]]:
    """Return the report's sections on the checks, which run side by side, and their results."""
    tests = checks.test_tasks(device) if "tests" in args.sections else {}
    models = checks.model_tasks(args.models, device) if "models" in args.sections else {}
    cores_each = 1 if device.type == "cpu" else 2
    workers = max(1, min(6, (os.cpu_count() or 1) // cores_each))
    tasks = checks.doctor_task() | tests | models
    results = do_all(tasks, workers, deadline, 60 * args.minutes * TASK_SHARE)
    results |= {model: checks.judged(results[model]) for model in models}

    sections = ["\n".join(f"- {line}" for line in results["kgc doctor"].value or [])]
    if tests:
        rows = checks.test_rows({name: results[name] for name in tests})
        sections.append(_section("Tests", f"Those of `pytest -k {device.type}`.", rows))
    if models:
        about = (
            "Each model is trained on the world graph with `quick`, beside other tasks. The CPU's "
            "result is the shipped run. Each side's weights then rank test queries on the other."
        )
        rows = checks.model_rows({name: results[name] for name in models})
        sections.append(_section("Models", about, rows))
    return sections, results


def _time(
    args: argparse.Namespace, device: torch.device, datasets: Sequence[str], deadline: float
) -> tuple[list[str], dict[str, Result]]:
    """Return the report's section on speed, whose tasks have the device alone, and its results."""
    tasks = speed.tasks(datasets, args.models, device)
    results = do_all(tasks, 1, deadline, 60 * args.minutes * TASK_SHARE / 3)
    about = (
        "As `benchmarks.speed` times them, but once and on smaller samples. Ratio is the other's "
        "time over ours. Peers that are not installed are left out."
    )
    return [_section("Speed", about, speed.rows(results, datasets, args.models))], results


def _report(device: torch.device, sections: list[str], results: Mapping[str, Result]) -> str:
    """Return the whole report: how many tasks passed, the sections, and any failures."""
    faults = {name: result.fault for name, result in results.items() if result.fault}
    verdict = f"{len(results) - len(faults)} of {len(results)} tasks passed."
    if faults:
        details = [f"### {name}\n\n```\n{fault}\n```" for name, fault in faults.items()]
        sections = [*sections, "## Failures", *details]
    return "\n\n".join([f"# KGC Explorer on {device}", verdict, *sections]) + "\n"


def main() -> int:
    args = _arguments()
    began = time.monotonic()
    seconds = 60 * args.minutes
    timing = "speed" in args.sections
    with tempfile.TemporaryDirectory() as home:
        os.environ.setdefault("KGC_DATA_MIRROR", str(datasets_dir()))  # so nothing is downloaded
        os.environ.update(KGC_HOME=home, PYSTOW_HOME=home, OMP_NUM_THREADS="1")
        try:
            device = choose_device(args.device)
            args.output.touch()
            datasets = [speed.dataset_to_time(name) for name in args.datasets] if timing else []
        except (KgcError, OSError) as error:
            sys.exit("\n".join([f"{error} Nothing was checked.", *diagnosis()]))
        os.environ[VARIABLE] = str(device)

        check_seconds = seconds * CHECKS_SHARE if timing else seconds
        sections, results = _check(args, device, began + check_seconds)
        args.output.write_text(_report(device, sections, results), "utf-8")
        if timing:
            del os.environ["OMP_NUM_THREADS"]
            speed_sections, timings = _time(args, device, datasets, began + seconds)
            sections += speed_sections
            results |= timings
    report = _report(device, sections, results)
    args.output.write_text(report, "utf-8")
    print(f"\n{report}\nThat took {time.monotonic() - began:.0f} s, and is in {args.output}.")
    return 1 if any(result.fault for result in results.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
