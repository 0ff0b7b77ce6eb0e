"""Train the runs that ship in checkpoints/examples, and replace them.

Each is its model's `quick` preset on the world graph. Weights are rounded to float16, and the
test split is then ranked again, so that the shipped counts are those of the shipped weights.

Usage: python scripts/build_examples.py
"""

import os
import shutil
import tempfile
from typing import Any

import torch

import kgc_core as kgc
from kgc_core import files
from kgc_core.analysis.filters import table_4_mixes
from kgc_core.analysis.projections import SHIPPED_MAP, umap_map
from kgc_core.models import MODELS
from kgc_core.runs import weights
from kgc_core.runs.experiment import save_results
from kgc_core.runs.trained import load_trained
from kgc_core.training.presets import resolve


def plan(world: kgc.Dataset) -> dict[str, tuple[str, dict[str, Any]]]:
    """Every model, and the three rows of Miao's Table 4 that lie between ConvKB and MF-ConvKB."""
    runs: dict[str, tuple[str, dict[str, Any]]] = {f"world-{m}": (m, {}) for m in MODELS}
    total = sum(resolve(world, "convkb", "quick", {}).settings["filters"])
    for mix in table_4_mixes(total)[1:-1]:
        runs["world-filters-{}-{}-{}".format(*mix)] = "mf-convkb", {"filters": mix}
    return runs


def make_compact(run: kgc.Run, world: kgc.Dataset) -> None:
    model = weights.load_model(run.folder, world, torch.device("cpu"))
    weights.save_weights(run.folder, model, torch.float16)
    results = save_results(run.folder, model, world, 0, lambda share: None)
    run.folder.update(**results, warm_start=None)
    run.folder.log(f"Weights rounded to float16: test MRR {results['mrr']:.4f}.")
    umap_map(load_trained(run.folder)).to_parquet(run.path / SHIPPED_MAP)


def main() -> None:
    world = kgc.load_dataset("world")
    with tempfile.TemporaryDirectory() as home:
        os.environ["KGC_HOME"] = home
        runs = {
            name: kgc.train("world", model, name=f"new-{name}", device="cpu", **settings)
            for name, (model, settings) in plan(world).items()
        }
        for run in runs.values():
            make_compact(run, world)
        shutil.rmtree(files.EXAMPLES)
        for name, run in runs.items():
            shutil.copytree(run.path, files.EXAMPLES / name)


if __name__ == "__main__":
    main()
