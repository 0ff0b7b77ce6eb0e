"""Train the runs that ship in checkpoints/examples, and replace them.

Each is its model's `quick` preset on the world graph, with the changes below. Weights are rounded
to float16, and the test split is then ranked again, so that the shipped counts are those of the
shipped weights. Further seeds of the filter study ship without weights, and the study as a sweep.

Usage: python scripts/build_examples.py [NAME ...]   (all of them, or only those named)
"""

import os
import shutil
import sys
import tempfile
from typing import Any

import torch

import kgc_core as kgc
from kgc_core import files
from kgc_core.analysis import projections
from kgc_core.jobs.sweeps.start import prepare
from kgc_core.models import MODELS
from kgc_core.runs import sweeps, weights
from kgc_core.runs.experiment import save_results
from kgc_core.runs.folder import WEIGHTS
from kgc_core.runs.trained import load_trained
from kgc_core.training.presets import resolve

STUDY = "filter-shapes"

# The filter start, loss and sampling of ConvKB's own code, on vectors short enough that all the
# ReLUs of a fact can switch off together.
TIES = {
    "filter_init": "translation",
    "input_scale": 1,
    "inverse_relations": False,
    "own_negative": 0,
    "negatives": 1,
    "sides": "bernoulli",
    "schedule": "constant",
    "l2": 0.001,
    "filters": 50,
    "dim": 10,
    "lr": 0.001,
    "epochs": 20,
    "validate_every": 20,
    "warm_margin": 4,
}


def plan(world: kgc.Dataset) -> dict[str, tuple[str, dict[str, Any]]]:
    runs: dict[str, tuple[str, dict[str, Any]]] = {f"world-{m}": (m, {}) for m in MODELS}
    runs["world-reinceptione-query"] = "reinceptione", {"query_attention": True}
    runs["world-convkb-ties"] = "convkb", TIES
    quick = [resolve(world, model, "quick", {}) for model in ("convkb", "mf-convkb")]
    for point, _, recipe, *_ in prepare(STUDY, None, {})[1]:
        if recipe not in quick:
            name = "world-filters-{}-{}-{}-seed{}".format(*point.settings["filters"], point.seed)
            runs[name] = point.model, point.settings | {"seed": point.seed}
    return runs


def make_compact(run: kgc.Run, world: kgc.Dataset) -> None:
    model = weights.load_model(run.folder, world, torch.device("cpu"))
    weights.save_weights(run.folder, model, torch.float16)
    results = save_results(run.folder, model, world, 0, lambda share: None)
    run.folder.update(**results, warm_start=None)
    run.folder.log(f"Weights rounded to float16: test MRR {results['mrr']:.4f}.")


def add_maps(run: kgc.Run) -> None:
    for of in ("entities", "relations"):
        vectors = projections.directions(load_trained(run.folder), of)
        for axes in (2, 3):
            settings = projections.MapSettings(of=of, axes=axes)
            path = projections.shipped_map_path(run.folder, settings)
            path.parent.mkdir(exist_ok=True)
            table = projections.umap_map(vectors, settings).astype("float16")
            table.to_parquet(path, compression="zstd", use_dictionary=False)


def main() -> None:
    world = kgc.load_dataset("world")
    planned = plan(world)
    wanted = {name: planned[name] for name in sys.argv[1:]} or planned
    with tempfile.TemporaryDirectory() as home:
        os.environ["KGC_HOME"] = home
        runs = {
            name: kgc.train("world", model, name=f"new-{name}", device="cpu", **settings)
            for name, (model, settings) in wanted.items()
        }
        for run in runs.values():
            make_compact(run, world)
            if run.settings["seed"] == 0:
                add_maps(run)
            else:
                (run.path / WEIGHTS).unlink()
        for old in files.EXAMPLES.iterdir():
            if old.name in runs or old.name not in planned:
                shutil.rmtree(old)
        for name, run in runs.items():
            shutil.copytree(run.path, files.EXAMPLES / name)
        sweeps.save(prepare(STUDY, None, {})[0], files.EXAMPLES / sweeps.FOLDER)


if __name__ == "__main__":
    main()
