"""Train the world graph's runs that ship in checkpoints/examples, and replace them.

Each is its model's `quick` preset, with the changes below. Further seeds of the filter study ship
without weights, and the study as a sweep.

Usage: python -m scripts.build_examples [NAME ...]   (all of them, or only those named)
"""

import os
import shutil
import sys
import tempfile
from typing import Any

import kgc_core as kgc
from kgc_core import files
from kgc_core.api.sweeping import plan_sweep
from kgc_core.methods.presets import resolve
from kgc_core.methods.registry import neural_models
from kgc_core.runs import sweeps
from scripts.shipping import ship

STUDY = "filter-shapes"

# The filter start, loss and sampling of ConvKB's own code, on vectors short enough that all the
# ReLUs of a fact can switch off together.
TIE_PRONE_CONVKB = {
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
    """Return each shipped run's model and its changes to `quick`, by the run's name."""
    runs: dict[str, tuple[str, dict[str, Any]]] = {
        f"world-{model}": (model, {}) for model in [*neural_models(), "reasoner"]
    }
    runs["world-reinceptione-query"] = "reinceptione", {"query_attention": True}
    runs["world-convkb-ties"] = "convkb", TIE_PRONE_CONVKB
    quick = [resolve(world, model, "quick", {}) for model in ("convkb", "mf-convkb")]
    _, study_runs = plan_sweep(STUDY, None, {})
    for point, _, recipe, *_ in study_runs:
        if recipe not in quick:  # those two are world-convkb and world-mf-convkb
            mix = "-".join(map(str, point.settings["filters"]))
            name = f"world-filters-{mix}-seed{point.seed}"
            runs[name] = point.model, point.settings | {"seed": point.seed}
    return runs


def main() -> None:
    world = kgc.load_dataset("world")
    planned = plan(world)
    wanted = {name: planned[name] for name in sys.argv[1:]} or planned
    with tempfile.TemporaryDirectory() as home:
        os.environ["KGC_HOME"] = home
        for name, (model, settings) in wanted.items():
            run = kgc.train("world", model, name=f"new-{name}", device="cpu", **settings)
            ship(run, name, with_weights=run.settings["seed"] == 0)
        for old in files.EXAMPLES.glob("world-*"):
            if old.name not in planned:
                shutil.rmtree(old)
        study, _ = plan_sweep(STUDY, None, {})
        sweeps.save(study, files.EXAMPLES / sweeps.FOLDER)


if __name__ == "__main__":
    main()
