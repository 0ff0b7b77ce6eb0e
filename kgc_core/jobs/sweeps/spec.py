"""What a grid and a search are asked for with: flags, a TOML file or keywords, checked once."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, ValidationError

from kgc_core.errors import KgcError, plain_errors, reason_of, unknown
from kgc_core.files import EXAMPLES

SHIPPED = {path.stem: path for path in sorted((EXAMPLES / ".grids").glob("*.toml"))}
MOST_RUNS = 10_000


def listed(value: Any) -> Any:
    """Return a sequence or an array as a list, and any other value as a list of one."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _seed_list(value: Any) -> Any:
    """Return the seeds from 0 for a count, and leave a list for pydantic to check."""
    if type(value) is not int:
        return listed(value) if isinstance(value, np.ndarray) else value
    if not 1 <= value <= MOST_RUNS:
        raise ValueError(f"give how many, from 1 to {MOST_RUNS:,}, or list them")
    return list(range(value))


Names = Annotated[list[str], BeforeValidator(listed)]
Values = Annotated[list[Any], BeforeValidator(listed), Field(min_length=1)]
Seeds = Annotated[list[StrictInt], BeforeValidator(_seed_list), Field(min_length=1)]


class Spec(BaseModel):
    """What a grid and a search have in common. `set` holds the settings that are fixed."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    preset: str = "quick"
    set: dict[str, Any] = {}
    seeds: Seeds = [0]

    def seed_list(self) -> list[int]:
        """Return the distinct seeds. A count of seeds begins at the setting `seed`."""
        if "seed" not in self.set:
            return list(dict.fromkeys(self.seeds))
        first = str(self.set["seed"])
        if not first.isdecimal() or self.seeds != list(range(len(self.seeds))):
            raise KgcError("Give either a list of seeds, or how many and the first as seed=N.")
        return [int(first) + seed for seed in self.seeds]


class SubGrid(Spec):
    """Every combination of its datasets, models, seeds and `grid` values is a run."""

    datasets: Names = []
    models: Names = []
    grid: dict[str, Values] = {}


class Grid(SubGrid):
    """A whole grid. With sub-grids, `[[part]]` in a file, it is their union."""

    about: str = ""
    part: list[SubGrid] = []

    def parts(self) -> list[SubGrid]:
        """Return the sub-grids, with this grid's values where they give none, or else itself."""
        own = SubGrid(**self.model_dump(include=set(SubGrid.model_fields)))
        return [_with_changes(own, part) for part in self.part] or [own]

    def overridden(self, changes: SubGrid) -> "Grid":
        """Return the grid with these changes in every sub-grid.

        Datasets and models narrow a sub-grid that lists its own, and one with none left is dropped.
        """
        parts = []
        for part in self.part:
            values = _values_without(part, [*changes.set, *changes.grid])
            for key in (values.keys() & changes.model_fields_set) - {"set", "grid"}:
                wanted = getattr(changes, key)
                if key in ("datasets", "models"):
                    own_names = {name.casefold() for name in values[key]}
                    wanted = [name for name in wanted if name.casefold() in own_names]
                values[key] = wanted
            if [] not in values.values():
                parts.append(SubGrid(**values))
        if self.part and not parts:
            raise KgcError("No part of this sweep has these datasets and models.")
        return _with_changes(self, changes).model_copy(update={"part": parts})


AnyGrid = TypeVar("AnyGrid", bound=SubGrid)


def _values_without(part: SubGrid, keys: list[str]) -> dict[str, Any]:
    """Return the values that the sub-grid was given, less these settings."""
    return part.model_dump(exclude_unset=True, exclude={"set": {*keys}, "grid": {*keys}})


def _with_changes(part: AnyGrid, changes: SubGrid) -> AnyGrid:
    """Return a copy with these changes. Their settings are added to its own, or replace them."""
    old = _values_without(part, [*changes.set, *changes.grid])
    merged = {key: old.get(key, {}) | getattr(changes, key) for key in ("set", "grid")}
    return type(part)(**old | changes.model_dump(exclude_unset=True) | merged)


class Search(Spec):
    """A search for one model on one dataset. An empty `space` means the model's default one."""

    dataset: str
    model: str
    space: dict[str, Values] = {}
    trials: int = Field(ge=1, le=MOST_RUNS)
    at_once: int | None = Field(None, ge=1, le=MOST_RUNS)


AnySpec = TypeVar("AnySpec", bound=Spec)


def checked(kind: type[AnySpec], values: dict[str, Any]) -> AnySpec:
    """Return a specification of this kind, or raise a KgcError that names the first mistake."""
    try:
        return kind(**values)
    except ValidationError as error:
        first = error.errors()[0]
        path = [part for part in first["loc"] if isinstance(part, str)]
        if first["type"] == "extra_forbidden":
            hint = unknown("sweep key", path[-1], kind.model_fields)
            raise KgcError(f"{hint} A model's settings go under [set] or [grid].") from None
        if first["loc"] == ("part",):
            reason = "write each as [[part]]"
        elif first["type"] == "too_short":
            reason = "it is empty"
        else:
            reason = reason_of(first)
        raise KgcError(f"The sweep's {'.'.join(path)} is not valid: {reason}.") from None


@plain_errors()
def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise KgcError(f"{path} is not a TOML file in UTF-8: {error}.") from None
