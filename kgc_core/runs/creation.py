"""Making a new run's folder, and finding the runs that a new one can build on."""

import platform
import uuid
from datetime import UTC, datetime

import torch

import kgc_core
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors
from kgc_core.methods.estimate import check_memory, count_parameters
from kgc_core.methods.recipe import Recipe
from kgc_core.runs import store, weights
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.other_run import with_other_run
from kgc_core.runs.records import Record, State
from kgc_core.training.devices import CPU, choose_device


def new_record(data: Dataset, recipe: Recipe, preset: str) -> Record:
    """Return the record of a new run of the recipe."""
    return Record(
        id=uuid.uuid4().hex,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        dataset=data.name,
        fingerprint=recipe.view(data).fingerprint,
        preset=preset.lower(),
        parameters=count_parameters(data, recipe),
        versions={
            "kgc": kgc_core.__version__,
            "torch": torch.__version__,
            "python": platform.python_version(),
        },
        **dict(with_other_run(data, recipe)),
    )


@plain_errors()
def create_run(
    data: Dataset,
    recipe: Recipe,
    preset: str,
    name: str | None = None,
    device: str | None = None,
    stem: str | None = None,
    reuse: store.Reuse = store.never,
) -> RunFolder:
    """Return a new queued run on a built-in or stored dataset, if it fits the device's memory.

    `name`, `stem` and `reuse` are those of `store.create_folder`.
    """
    recipe = with_other_run(data, recipe)
    check_memory(data, recipe, choose_device(device))
    return store.create_folder(new_record(data, recipe, preset), name, stem, reuse)


def _can_be_parent(folder: RunFolder, state: State, data: Dataset) -> bool:
    """Return whether a run may be built on. A shipped one may not, as its weights are rounded."""
    if folder.shipped or folder.record().received or state.status == "failed":
        return False
    if state.status == "done":
        try:
            weights.load_predictor(folder, data, CPU)
        except KgcError:
            return False
    return True


def parent_folder(data: Dataset, recipe: Recipe, preset: str) -> RunFolder:
    """Return a run of a parent's recipe that can be built on: one that is there, or a new one."""
    return store.create_folder(
        new_record(data, recipe, preset),
        stem=f"{store.usual_name(data.name, recipe.model)[:70]}-start",
        reuse=lambda folder, state: _can_be_parent(folder, state, data),
    )


def parents_done(data: Dataset, recipe: Recipe) -> bool:
    """Return whether all the runs that the recipe builds on have been trained already."""
    data = recipe.view(data)
    missing = {parent.key(data.fingerprint) for parent in recipe.parents}
    if not missing:
        return True
    for folder, record, state in store.readable_runs():
        if record.key in missing and state.status == "done" and _can_be_parent(folder, state, data):
            missing.remove(record.key)
    return not missing
