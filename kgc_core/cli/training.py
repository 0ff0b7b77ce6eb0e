"""The commands that start, stop and resume one run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from kgc_core.cli.flags import DatasetName, Json, ModelName, Preset, RunName, one, several
from kgc_core.cli.output import on_interrupt, print_json, remark
from kgc_core.cli.pairs import single_values
from kgc_core.cli.results import print_metrics
from kgc_core.errors import KgcError

if TYPE_CHECKING:
    from kgc_core.api import Dataset
    from kgc_core.runs.folder import RunFolder

STOP_SECONDS = 60


def doctor() -> None:
    """Say which device will be used, and how to get the GPU."""
    from kgc_core.training.doctor import diagnosis

    print("\n".join(diagnosis()))


def train(
    dataset: DatasetName,
    model: ModelName = "reasoner",
    /,
    *,
    preset: Preset = "quick",
    settings: Annotated[Sequence[str], several("KEY=VALUE", "see kgc settings", name="--set")] = (),
    minutes: Annotated[str | None, one("MINUTES", "a time budget for the whole run")] = None,
    name: Annotated[str | None, one("RUN", "default: DATASET-MODEL, numbered if taken")] = None,
    device: Annotated[
        str | None, one("DEVICE", "cpu, cuda, cuda:N or mps; default: KGC_DEVICE, or the best")
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a model, and rank the test split."""
    from kgc_core import api
    from kgc_core.methods.presets import no_effect_notes, resolve, what_was_chosen
    from kgc_core.methods.registry import chosen_by_user
    from kgc_core.runs.creation import create_run

    changes = single_values(settings)
    if minutes:
        changes = {"minutes": minutes} | changes
    data = api.load_dataset(dataset)
    recipe = resolve(data, chosen_by_user(model), preset, changes)
    folder = create_run(data, recipe, preset, name, device)
    remark(what_was_chosen(preset.lower(), recipe.model, data, recipe.settings))
    remark(*no_effect_notes(recipe, changes))
    _finish(folder, data, device, as_json)


def resume(
    run: RunName,
    /,
    *,
    device: Annotated[
        str | None, one("DEVICE", "default: KGC_DEVICE, or the one it ran on")
    ] = None,
    as_json: Json = False,
) -> None:
    """Go on with a stopped or interrupted run."""
    from kgc_core import api

    unfinished = api.load_run(run)
    unfinished.folder.require_unfinished()
    _finish(unfinished.folder, api.load_dataset(unfinished.dataset), device, as_json)


def _finish(folder: "RunFolder", data: "Dataset", device: str | None, as_json: bool) -> None:
    """Train a run to its end, and print its metrics."""
    from kgc_core.api.training import finish
    from kgc_core.evaluation.metrics import METRICS

    with on_interrupt(f"To go on: kgc resume {folder.name}"):
        run = finish(folder, data, device, progress=True)
    if run.status != "done":
        raise KgcError(f"The run was stopped; to go on: kgc resume {run.name}")
    state = folder.state()
    if not as_json:
        weights = f", with the weights of epoch {state.best_epoch}" if state.best_epoch else ""
        print(f"Saved as {run.name}{weights}.")
    minutes, epochs = run.settings["minutes"], run.settings.get("epochs", 0)
    if minutes and 0 < len(state.history) < epochs:
        ended = f"epoch {len(state.history)} of {epochs}"
        remark(f"With a budget of {minutes:g} min, training ended in {ended}.")
    if run.has_metrics:
        print_metrics(run, as_json)
        return
    if as_json:
        print_json({"name": run.name, **dict.fromkeys(METRICS), "queries": 0})
    remark(f"No facts are held out for testing, so it has no metrics. Try: kgc discover {run.name}")


def stop(run: RunName, /) -> None:
    """Stop a running or queued run, to be resumed later."""
    from kgc_core.locks import BusyError
    from kgc_core.runs import store
    from kgc_core.runs.records import ACTIVE

    folder = store.find_folder(run)
    status = folder.state().status
    if status not in ACTIVE:
        print(f"The run {folder.name} is not running ({status}).")
        return
    folder.stop()
    try:
        with folder.claim(wait=STOP_SECONDS):  # so that the next command finds the run free
            status = folder.stored_state().status
    except BusyError:
        raise KgcError(
            f"The run {folder.name!r} was asked to stop, and will when its present step ends."
        ) from None
    if status == "done":
        print(f"The run {folder.name} was done before it could be stopped.")
    else:
        print(f"Stopped. To go on: kgc resume {folder.name}")
