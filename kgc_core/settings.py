"""How settings are declared and checked, and those that every run has, whatever its method."""

import shlex
from collections.abc import Mapping
from types import UnionType
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kgc_core.errors import KgcError, reason_of

PRESETS = ("quick", "paper", "best")
#: The source of a value in a plug-in's own presets.
FROM_CLASS = "The model's class"
#: By default, the test split is sampled if ranking it would take more scores than this.
MOST_TEST_SCORES, FEWEST_TEST_QUERIES = 2 * 10**9, 2000

Metric = Literal["mrr", "hits@10"]


class SettingsGroup(BaseModel):
    """Typed, documented settings. `--set` and the training form are derived from the fields.

    Groups are combined by inheritance, so the names that users type are flat.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    #: The heading under which the fields that this class declares are listed.
    group_title: ClassVar[str] = "Model"

    def without_effect(self) -> dict[str, str]:
        """Return the settings that change nothing, given the others, each with the reason."""
        return {}


class _Run(SettingsGroup):
    group_title = "Run"

    seed: int = Field(0, ge=0, lt=2**32, description="Seed of the start and of all sampling.")
    minutes: float = Field(
        0, ge=0, description="End the whole run within about this time (0: none)."
    )
    all_facts: bool = Field(
        False,
        description="Train on valid and test too, for discovery. The run then has no metrics.",
    )


class _Evaluation(SettingsGroup):
    group_title = "Evaluation"

    select_by: Metric = Field(
        "mrr",
        description="The validation metric that picks the best epoch, and a sweep's best settings.",
    )
    valid_sample: int = Field(0, ge=0, description="Validate on this many queries (0: all).")
    test_sample: int = Field(0, ge=0, description="Test on this many queries (0: all).")


class RunSettings(_Evaluation, _Run):
    """What every run has. A method derives its own settings from this."""

    group_title = "Model"

    def without_effect(self) -> dict[str, str]:
        if not self.all_facts:
            return {}
        return dict.fromkeys(_Evaluation.model_fields, "all_facts holds no facts out")


class PresetValue(NamedTuple):
    """A setting's value in a preset, and where that value comes from."""

    value: Any
    source: str


Group = TypeVar("Group", bound=SettingsGroup)


def _from_text(annotation: Any, value: Any) -> Any:
    """Return a typed word as the choice that it spells in any letter case, or as a list."""
    if not isinstance(value, str):
        return value
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    for kind in kinds:
        if get_origin(kind) in (tuple, list):
            return value.split(",")
        if get_origin(kind) is Literal and value not in get_args(kind):
            for choice in get_args(kind):
                if str(choice).casefold() == value.casefold():
                    return choice
    return value


def parse_group(group: type[Group], values: Mapping[str, Any]) -> Group:
    """Return the group's settings out of `values`, which may be text and may hold others too."""
    try:
        fields = {key: field for key, field in group.model_fields.items() if key in values}
        return group(**{key: _from_text(f.annotation, values[key]) for key, f in fields.items()})
    except ValidationError as error:
        first = error.errors()[0]
        reason = reason_of(first)
        if not first["loc"]:
            raise KgcError(f"These settings do not go together: {reason}.") from None
        key = str(first["loc"][0])
        if key not in values:
            raise KgcError(f"The setting {key} has no default, so give it a value.") from None
        raise KgcError(f"The setting {key}={values[key]} is not valid: {reason}.") from None


def group_titles(group: type[SettingsGroup]) -> dict[str, str]:
    """Return for each setting the title of the class that first declared it."""
    titles: dict[str, str] = {}
    for base in reversed(group.__mro__):
        if issubclass(base, SettingsGroup):
            for key in base.model_fields:
                titles.setdefault(key, base.group_title)
    return titles


def default_test_sample(entities: int, test_facts: int) -> int:
    """Return how many test queries can be ranked in reasonable time, or 0 if all can."""
    queries = max(MOST_TEST_SCORES // entities, FEWEST_TEST_QUERIES)
    return queries // 2 * 2 if 2 * test_facts > queries else 0


def as_text(value: Any) -> str:
    """Return a value as it is typed after `--set KEY=`."""
    if isinstance(value, list | tuple):
        is_one_filter_count = len(value) == 3 and list(value[1:]) == [0, 0]
        return str(value[0]) if is_one_filter_count else ",".join(map(str, value))
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value if isinstance(value, str) else str(value).lower()


def train_command(
    dataset: str, model: str, preset: str, changes: Mapping[str, Any], name: str = ""
) -> str:
    """Return the `kgc train` command for these settings, as it is typed in a shell."""
    words = ["kgc", "train", dataset, model]
    if preset != "quick":
        words += ["--preset", preset]
    if name:
        words += ["--name", name]
    if changes:
        words += ["--set", *(f"{key}={as_text(value)}" for key, value in changes.items())]
    return shlex.join(words)
