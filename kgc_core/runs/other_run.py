"""Finding the run whose scores a new run uses, and refusing one that will not do."""

from contextlib import suppress

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError
from kgc_core.methods.recipe import Other, Recipe
from kgc_core.runs import store, weights
from kgc_core.runs.folder import RunFolder


def _check(folder: RunFolder, data: Dataset, all_facts: bool) -> None:
    """Refuse a run whose scores a new run on the dataset cannot use."""
    record, status = folder.record(), folder.state().status
    run = f"The run {folder.name!r}"
    folder.require_model("lend its scores to another run")
    if record.dataset != data.name:
        raise KgcError(f"{run} is on {record.dataset}: choose a run on {data.name}.")
    if status != "done":
        raise KgcError(f"{run} is not done ({status}), so another cannot use it yet.")
    folder.require_weights()
    if record.other:
        raise KgcError(f"{run} uses another run itself: choose one that does not.")
    if data.holds_out and record.settings["all_facts"] != all_facts:
        has = "without" if all_facts else "with"
        raise KgcError(
            f"{run} was trained {has} all_facts, and both runs must agree in that: train its model "
            f"with all_facts={str(all_facts).lower()}, and give that run as with_run."
        )
    folder.check_data(record.recipe.view(data))
    method, _ = folder.method_and_settings()
    if method.revision != record.revision:
        raise KgcError(
            f"{run} is of revision {record.revision} of {record.model}, which is now at "
            f"{method.revision}, so it cannot be fitted again on a fold: train a new one."
        )


def usable_runs(data: Dataset, all_facts: bool) -> list[str]:
    """Return the names of the runs whose scores a new run on the dataset can use."""
    names = []
    for folder in store.all_folders():
        with suppress(KgcError):
            _check(folder, data, all_facts)
            names.append(folder.name)
    return names


def with_other_run(data: Dataset, recipe: Recipe) -> Recipe:
    """Return the recipe with its `other`, if its settings name a run and it lacks that so far."""
    name = recipe.method.other_run(recipe.parsed)
    if not name or recipe.other:
        return recipe
    folder = store.find_folder(name)
    _check(folder, data, recipe.settings["all_facts"])
    other = Other(
        name=folder.name,
        recipe=folder.record().recipe,
        best_epoch=folder.stored_state().best_epoch,
        checksum=weights.stored_checksum(folder),
    )
    return recipe.model_copy(update={"other": other})
