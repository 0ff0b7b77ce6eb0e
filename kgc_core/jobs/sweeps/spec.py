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
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _seeds(value: Any) -> Any:
    if type(value) is not int:
        return listed(value) if isinstance(value, np.ndarray) else value
    if not 1 <= value <= MOST_RUNS:
        raise ValueError(f"give how many, from 1 to {MOST_RUNS:,}, or list them")
    return list(range(value))


Names = Annotated[list[str], BeforeValidator(listed)]
Values = Annotated[list[Any], BeforeValidator(listed), Field(min_length=1)]
Seeds = Annotated[list[StrictInt], BeforeValidator(_seeds), Field(min_length=1)]


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    preset: str = "quick"
    set: dict[str, Any] = {}
    seeds: Seeds = [0]

    def seed_list(self) -> list[int]:
        """A count of seeds begins at the setting `seed`."""
        if "seed" not in self.set:
            return list(dict.fromkeys(self.seeds))
        first = str(self.set["seed"])
        if not first.isdecimal() or self.seeds != list(range(len(self.seeds))):
            raise KgcError("Give either a list of seeds, or how many and the first as seed=N.")
        return [int(first) + seed for seed in self.seeds]


class Part(Spec):
    """Every combination of its datasets, models, seeds and `grid` values is a run."""

    datasets: Names = []
    models: Names = []
    grid: dict[str, Values] = {}


class Grid(Part):
    """With parts, it is their union, and its own values hold where a part gives none."""

    about: str = ""
    part: list[Part] = []

    def parts(self) -> list[Part]:
        own = Part(**self.model_dump(include=set(Part.model_fields)))
        return [_changed(own, part) for part in self.part] or [own]

    def overridden(self, changes: Part) -> "Grid":
        """The changes hold for every part. Given datasets or models, parts with none of them go."""
        parts = []
        for part in self.part:
            values = _without(part, [*changes.set, *changes.grid])
            for key in values.keys() & changes.model_fields_set - {"set", "grid"}:
                wanted = getattr(changes, key)
                if key in ("datasets", "models"):
                    wanted = [x for x in wanted if x.casefold() in map(str.casefold, values[key])]
                values[key] = wanted
            if [] not in values.values():
                parts.append(Part(**values))
        if self.part and not parts:
            raise KgcError("No part of this sweep has these datasets and models.")
        return _changed(self, changes).model_copy(update={"part": parts})


P = TypeVar("P", bound=Part)


def _without(part: Part, keys: list[str]) -> dict[str, Any]:
    """What the part itself gives, less these settings."""
    return part.model_dump(exclude_unset=True, exclude={"set": {*keys}, "grid": {*keys}})


def _changed(part: P, changes: Part) -> P:
    old = _without(part, [*changes.set, *changes.grid])
    merged = {key: old.get(key, {}) | getattr(changes, key) for key in ("set", "grid")}
    return type(part)(**old | changes.model_dump(exclude_unset=True) | merged)


class Search(Spec):
    """An empty `space` stands for the model's own."""

    dataset: str
    model: str
    space: dict[str, Values] = {}
    trials: int = Field(ge=1, le=MOST_RUNS)
    at_once: int | None = Field(None, ge=1, le=MOST_RUNS)


Kind = TypeVar("Kind", bound=Spec)


def checked(kind: type[Kind], values: dict[str, Any]) -> Kind:
    try:
        return kind(**values)
    except ValidationError as error:
        first = error.errors()[0]
        path = [part for part in first["loc"] if isinstance(part, str)]
        if first["type"] == "extra_forbidden":
            hint = unknown("sweep key", path[-1], kind.model_fields)
            raise KgcError(f"{hint} A model's settings go under [set] or [grid].") from None
        reason = "it is empty" if first["type"] == "too_short" else reason_of(first)
        reason = "write each as [[part]]" if first["loc"] == ("part",) else reason
        raise KgcError(f"The sweep's {'.'.join(path)} is not valid: {reason}.") from None


@plain_errors()
def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise KgcError(f"{path} is not a TOML file in UTF-8: {error}.") from None
