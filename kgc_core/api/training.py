"""Making a run and taking it to its end in this process."""

import warnings
from typing import Any

import pandas as pd

from kgc_core.api.datasets import load_dataset, stored_dataset
from kgc_core.api.run import Run
from kgc_core.api.runs import as_run
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors
from kgc_core.methods.presets import no_effect_notes, resolve
from kgc_core.methods.registry import DEFAULT_MODEL, chosen_by_user
from kgc_core.runs.folder import RunFolder


@plain_errors()
def check_model(model: str | type, **settings: Any) -> pd.DataFrame:
    """Return a row for each conformance `check`: whether it `passed`, and if not, the `problem`.

    The model is a name, "module:Class" or a class. Keywords are its settings.
    """
    from kgc_core.methods import conformance

    return conformance.check_model(model, **settings)


def train(
    dataset: Dataset | str,
    model: str | type = DEFAULT_MODEL,
    *,
    preset: str = "quick",
    name: str | None = None,
    device: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train a model and rank the test split. Further keywords change the preset's settings.

    The model is a name, "module:Class", or a class of your own. A `Dataset` that you built is
    checked, and stored under its name. A warning names any given setting that has no effect.
    """
    from kgc_core.runs.creation import create_run

    model = chosen_by_user(model)
    data = stored_dataset(dataset)
    recipe = resolve(data, model, preset, settings)
    for note in no_effect_notes(recipe, settings):
        warnings.warn(note, stacklevel=2)
    run = finish(create_run(data, recipe, preset, name, device), data, device, progress)
    if run.has_metrics:
        verdict = run.verdict()
        if not verdict.better:
            warnings.warn(verdict.text, stacklevel=2)
    return run


def all_facts_settings(run: Run) -> dict[str, Any]:
    """Return the settings for fitting on every fact, for the epochs that did best on valid."""
    state = run.folder.state()
    if state.status != "done":
        raise KgcError(f"The run {run.name!r} is not done ({state.status}).")
    settings = run.settings | {"all_facts": True}
    if "epochs" in settings and state.history:
        decaying_rate = settings.get("schedule") == "cosine"
        epochs = len(state.history) if decaying_rate else state.best_epoch
        settings |= {"minutes": 0, "epochs": epochs or 1}
    return settings


def all_facts_name(run: Run) -> str:
    return f"{run.name[:66]}-all-facts"


def train_on_all_facts(run: Run | str, *, device: str | None = None, progress: bool = True) -> Run:
    """Return a run like this one that has learnt from valid and test too. It is trained once."""
    from kgc_core.runs.creation import create_run

    run = as_run(run)
    data = load_dataset(run.dataset)
    seen = run.record.recipe.view(data)
    run.folder.check_data(seen)
    if not seen.holds_out:
        return run
    preset = run.record.preset
    folder = create_run(
        data,
        resolve(data, run.model, preset, all_facts_settings(run)),
        preset,
        device=device,
        stem=all_facts_name(run),
        reuse=lambda _, state: state.status != "failed",
    )
    return finish(folder, data, device, progress)


def resume(name: Run | str, *, device: str | None = None, progress: bool = True) -> Run:
    """Go on with a stopped, interrupted or failed run."""
    run = as_run(name)
    run.folder.require_unfinished()
    return finish(run.folder, load_dataset(run.dataset), device, progress)


@plain_errors()
def finish(folder: RunFolder, data: Dataset, device: str | None, progress: bool) -> Run:
    """Take a run to its end in this process, with a progress bar if one is wanted."""
    from kgc_core.api.progress_bar import progress_bar
    from kgc_core.runs.experiment import finish_run
    from kgc_core.training.devices import choose_device

    if folder.stored_state().status != "done":
        with progress_bar(folder.name, progress) as listener:
            finish_run(folder, data, device and str(choose_device(device)), listener)
    return Run(folder)
