"""Making a run and taking it to its end in this process."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tqdm.auto import tqdm

from kgc_core.api.datasets import load_dataset, stored_dataset
from kgc_core.api.runs import Run, opened
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors
from kgc_core.models.base import Model
from kgc_core.models.names import chosen_by_user
from kgc_core.runs import store, weights
from kgc_core.runs.experiment import execute, new_record
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.progress import Listener
from kgc_core.runs.records import State
from kgc_core.training.devices import choose_device
from kgc_core.training.estimate import check_memory
from kgc_core.training.presets import resolve


@plain_errors()
def create_run(
    data: Dataset,
    model: str,
    preset: str,
    settings: Mapping[str, Any],
    name: str | None = None,
    device: str | None = None,
    stem: str | None = None,
    reuse: Callable[[RunFolder, State], bool] = lambda folder, state: False,
) -> RunFolder:
    """Check everything that can be checked, then make a queued run's folder.

    The dataset is one that is built in or stored.
    """
    recipe = resolve(data, model, preset, settings)
    check_memory(recipe.view(data), recipe, choose_device(device))
    return store.create_folder(new_record(data, recipe, preset), name, stem, reuse)


def train(
    dataset: Dataset | str,
    model: str | type[Model],
    *,
    preset: str = "quick",
    name: str | None = None,
    device: str | None = None,
    progress: bool = True,
    **settings: Any,
) -> Run:
    """Train a model and rank the test split. Further keywords change the preset's settings.

    The model is a name, "module:Class", or a class of your own. A `Dataset` that you built is
    checked, and stored under its name.
    """
    model = chosen_by_user(model)
    data = stored_dataset(dataset)
    run = finish(create_run(data, model, preset, settings, name, device), data, device, progress)
    if run.has_metrics and not (verdict := run.verdict()).better:
        warnings.warn(verdict.text, stacklevel=2)
    return run


def all_facts_settings(run: Run) -> dict[str, Any]:
    """The run's settings for training on every fact, for as many epochs as did best on valid."""
    state = run.folder.state()
    if state.status != "done":
        raise KgcError(f"The run {run.name!r} is not done ({state.status}).")
    constant = run.settings["schedule"] == "constant"
    epochs = state.best_epoch if constant else len(state.history)
    return run.settings | {"all_facts": True, "minutes": 0, "epochs": epochs or 1}


def all_facts_name(run: Run) -> str:
    return f"{run.name[:66]}-all-facts"


def train_on_all_facts(run: Run | str, *, device: str | None = None, progress: bool = True) -> Run:
    """A run like this one that has learnt from valid and test too. It is trained only once."""
    run = opened(run)
    data = load_dataset(run.dataset)
    weights.check_data(run.folder, seen := weights.data_seen(run.folder, data))
    if not seen.holds_out:
        return run
    settings, preset = all_facts_settings(run), run.record.preset
    folder = create_run(
        data,
        run.model,
        preset,
        settings,
        device=device,
        stem=all_facts_name(run),
        reuse=lambda _, state: state.status != "failed",
    )
    return (
        Run(folder) if folder.state().status == "done" else finish(folder, data, device, progress)
    )


def resume(name: Run | str, *, device: str | None = None, progress: bool = True) -> Run:
    """Go on with a stopped, interrupted or failed run."""
    run = opened(name)
    return finish(run.folder, load_dataset(run.dataset), device, progress)


@plain_errors()
def finish(folder: RunFolder, data: Dataset, device: str | None, progress: bool) -> Run:
    """Run an unfinished run in this process."""
    device = device and str(choose_device(device))
    with folder.claim():
        folder.reopen(device)
        with _progress_bar(folder.name, progress) as listener:
            execute(folder, data, listener)
    return Run(folder)


@contextmanager
def _progress_bar(name: str, shown: bool) -> Iterator[Listener]:
    layout = "{desc} {percentage:3.0f}% |{bar:12}| {elapsed}{postfix}"
    pause = 0.4 if sys.stderr.isatty() else 5  # a log file keeps every line
    with tqdm(
        desc=name, total=1, bar_format=layout, mininterval=pause, miniters=0, disable=not shown
    ) as bar:
        said = {""}

        def show(state: State) -> None:
            if shown and state.advice not in said:
                said.add(state.advice)
                bar.write(state.advice, sys.stderr)
            scores = [line.valid_mrr for line in state.history if line.valid_mrr is not None]
            notes = [f"valid MRR {max(scores):.3f}"] if scores else []
            bar.set_postfix_str(", ".join([state.activity or state.status, *notes]), refresh=False)
            bar.n = state.progress
            bar.update(0)

        yield show
