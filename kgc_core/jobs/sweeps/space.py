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
from kgc_core.jobs.sweeps.spec import Search, listed, read_toml
from kgc_core.methods.presets import resolve
from kgc_core.methods.recipe import Recipe
from kgc_core.settings import RunSettings, as_text
from kgc_core.words import in_words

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
    without_effect = set()
    if settings.get("negatives") == "all":
        without_effect |= {"negatives", "margin"}
    if settings.get("loss") == "binary" or settings.get("own_negative", 0) < 0:
        without_effect.add("own_negative")
    return {key: listed(values) for key, values in space.items() if key not in without_effect}


def _distribution(search: Search, data: Dataset, key: str, values: list[Any]) -> BaseDistribution:
    """Return what one setting is drawn from, after checking its choices or its range's ends."""

    def parse(value: Any) -> Any:
        return resolve(data, search.model, search.preset, search.set | {key: value}).settings[key]

    is_range = len(values) == 1 and ".." in str(values[0])
    if not is_range:
        choices = [as_text(parse(value)) for value in values]
        return CategoricalDistribution(list(dict.fromkeys(choices)))
    low, high = map(parse, str(values[0]).split("..", 1))
    if not ({type(low), type(high)} <= {int, float} and low < high):
        raise KgcError(f"The range {key}={values[0]} needs two numbers, the lower first.")
    kind = IntDistribution if isinstance(low, int) else FloatDistribution
    return kind(low, high, log=0 < 10 * low <= high)


def _no_default_space(preset: Recipe) -> KgcError:
    """Return the error for a search without a space, of a model that has no default one."""
    own_settings = [key for key in preset.settings if key not in RunSettings.model_fields]
    if not own_settings:
        return KgcError(f"{preset.model} has no settings to search: train it with kgc train.")
    return KgcError(
        f"{preset.model} has no settings that are searched by default: give a space, as in "
        f"--space KEY=LOW..HIGH or --space KEY=A B. It has {in_words(own_settings)}."
    )


def space_of(search: Search, data: Dataset) -> Space:
    """Return the search's space, or else the model's default one less the fixed settings.

    A range is searched on a log scale if its ends are positive and ten times apart.
    """
    preset = resolve(data, search.model, search.preset, search.set)
    wanted = search.space
    if not wanted:
        default = default_space(preset)
        if not default:
            raise _no_default_space(preset)
        wanted = {key: values for key, values in default.items() if key not in search.set}
    if not wanted:
        raise KgcError("Every setting of the search is fixed, so there is nothing to try.")
    space: Space = {}
    for key, values in wanted.items():
        if key in search.set:
            raise KgcError(f"The setting {key} cannot be searched, as it is fixed.")
        if key in _NOT_SEARCHED:
            raise KgcError(
                f"The setting {key} cannot be searched, as trials would not be comparable."
            )
        space[key] = _distribution(search, data, key, values)
    return space


def extremes(distribution: BaseDistribution) -> list[Any]:
    """Return a setting's choices, or the two ends of its range."""
    if isinstance(distribution, CategoricalDistribution):
        return list(distribution.choices)
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    return [distribution.low, distribution.high]


def within(space: Space, settings: dict[str, Any]) -> dict[str, Any]:
    """Return those of the settings that lie in the space, as Optuna's parameters."""
    params: dict[str, Any] = {}
    for key, distribution in space.items():
        value = settings[key]
        if isinstance(distribution, CategoricalDistribution):
            if as_text(value) in distribution.choices:
                params[key] = as_text(value)
        else:
            low, high = extremes(distribution)
            if isinstance(value, int | float) and low <= value <= high:
                params[key] = value
    return params
