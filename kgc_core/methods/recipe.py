"""A recipe: everything that decides a run's result, apart from its facts."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field

from kgc_core.data.dataset import Dataset
from kgc_core.errors import unknown
from kgc_core.methods.registry import BUILT_IN, find_method
from kgc_core.settings import parse_group

if TYPE_CHECKING:
    from kgc_core.models.method import Method


def check_setting_names(model: str, names: Iterable[str]) -> None:
    """Refuse a setting that the model does not take."""
    fields = find_method(model).fields()
    for name in names:
        if name not in fields:
            raise unknown(f"{model} setting", name, fields)


class Other(BaseModel):
    """A finished run whose scores another uses. `checksum` is that of its weights."""

    model_config = ConfigDict(frozen=True)

    name: str
    recipe: "Recipe"
    best_epoch: int | None
    checksum: int


class Recipe(BaseModel):
    """A model's name and revision, every one of its settings, and the runs that it builds on.

    `texts` is the fingerprint of the entities' texts, if it reads them. That and `other` are left
    out of a dump, and so of the key, where there are none.

    It is plain data. Only `method` and `parsed` load the model's code.
    """

    model_config = ConfigDict(frozen=True)

    model: str
    revision: int = Field(ge=1, lt=2**31)
    settings: dict[str, Any]
    parents: list["Recipe"] = []
    texts: str = Field(default="", exclude_if=lambda texts: not texts)
    other: Other | None = Field(default=None, exclude_if=lambda other: not other)

    @classmethod
    def from_values(
        cls, model: str, values: Mapping[str, Any], parents: Sequence["Recipe"] = ()
    ) -> "Recipe":
        """Return a checked recipe from flat values, which may be text. The rest are defaults."""
        check_setting_names(model, values)
        method = find_method(model)
        values = {key: entry.value for key, entry in method.defaults().items()} | dict(values)
        method.parse(values)
        settings: dict[str, Any] = {}
        for group in method.settings_groups():
            settings |= parse_group(group, values).model_dump(mode="json")
        return cls(model=model, revision=method.revision, settings=settings, parents=list(parents))

    def __hash__(self) -> int:
        return hash(self.key(""))

    def key(self, fingerprint: str) -> str:
        """Return a hash that is equal for runs of this recipe on these facts, by whatever name."""
        content = json.dumps([fingerprint, self.model_dump()], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()

    def family(self) -> Iterator["Recipe"]:
        """Yield this recipe, and all that it builds on or uses."""
        yield self
        for recipe in [*self.parents, *([self.other.recipe] if self.other else [])]:
            yield from recipe.family()

    @property
    def is_built_in(self) -> bool:
        """Whether its predictor loads without a plug-in's code."""
        other_is = self.other is None or self.other.recipe.is_built_in
        return self.model.casefold() in BUILT_IN and other_is

    @property
    def reads_texts(self) -> bool:
        """Whether it has the setting `text=true`, by which a method says so."""
        return self.settings.get("text") is True

    @property
    def method(self) -> "Method":
        return find_method(self.model)

    @property
    def parsed(self) -> Any:
        """The settings in the form that the method takes."""
        check_setting_names(self.model, self.settings)
        return self.method.parse(self.settings)

    def view(self, data: Dataset) -> Dataset:
        """Return the dataset as a run of this recipe has it: with `all_facts`, all in train."""
        return data.merged if self.settings.get("all_facts") else data
