"""What a search may try. A setting has a list of choices, or one range written as "low..high"."""

from pathlib import Path
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError
from kgc_core.jobs.sweeps.spec import Search, read_toml
from kgc_core.methods.presets import resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.settings import as_text

Space = dict[str, BaseDistribution]

#: The learning rate suits the optimiser, so its default range lies around the preset's.
RATE_FACTOR = 5
_NOT_SEARCHED = ("seed", "select_by", "all_facts", "valid_sample", "test_sample")


def default_space(preset: Recipe) -> dict[str, list[Any]]:
    """Return what is searched unless the user says otherwise, around the preset's recipe."""
    settings = preset.settings
    space: dict[str, Any] = {}
    if "lr" in settings:
        space["lr"] = f"{settings['lr'] / RATE_FACTOR:.3g}..{settings['lr'] * RATE_FACTOR:.3g}"
    for group in read_toml(Path(__file__).with_name("spaces.toml"))["group"]:
        if preset.model in group.pop("models"):
            space |= group
    idle = set()
    if settings.get("negatives") == "all":
        idle |= {"negatives", "margin"}
    if settings.get("loss") == "binary" or settings.get("own_negative", 0) < 0:
        idle.add("own_negative")
    space = {key: values for key, values in space.items() if key not in idle}
    return {key: values if isinstance(values, list) else [values] for key, values in space.items()}


def space_of(search: Search, data: Dataset) -> Space:
    """A range is searched on a log scale if its ends are positive and ten times apart."""
    space: Space = {}
    preset = resolve(data, search.model, search.preset, search.set)
    usual = {key: value for key, value in default_space(preset).items() if key not in search.set}
    for key, values in (search.space or usual).items():
        if key in search.set or key in _NOT_SEARCHED:
            why = "it is fixed" if key in search.set else "trials would not be comparable"
            raise KgcError(f"The setting {key} cannot be searched, as {why}.")
        is_range = len(values) == 1 and ".." in str(values[0])
        parsed = [
            resolve(data, search.model, search.preset, search.set | {key: value}).settings[key]
            for value in (str(values[0]).split("..", 1) if is_range else values)
        ]
        if not is_range:
            space[key] = CategoricalDistribution(list(dict.fromkeys(map(as_text, parsed))))
            continue
        low, high = parsed
        if not ({type(low), type(high)} <= {int, float} and low < high):
            raise KgcError(f"The range {key}={values[0]} needs two numbers, the lower first.")
        kind = IntDistribution if isinstance(low, int) else FloatDistribution
        space[key] = kind(low, high, log=0 < 10 * low <= high)
    if not (space or default_space(preset)):
        raise KgcError(
            f"{preset.model} has no settings that are searched by default: give a space."
        )
    if not space:
        raise KgcError("Every setting of the search is fixed, so there is nothing to try.")
    return space


def extremes(distribution: BaseDistribution) -> list[Any]:
    """Return a setting's choices, or the two ends of its range."""
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return [distribution.low, distribution.high]


def within(space: Space, settings: dict[str, Any]) -> dict[str, Any]:
    """Those of the settings that lie in the space, as Optuna has them."""
    params = {}
    for key, distribution in space.items():
        match distribution, value := settings[key]:
            case CategoricalDistribution(choices=choices), _ if as_text(value) in choices:
                params[key] = as_text(value)
            case (
                FloatDistribution(low=low, high=high) | IntDistribution(low=low, high=high),
                int() | float(),
            ) if low <= value <= high:
                params[key] = value
    return params
