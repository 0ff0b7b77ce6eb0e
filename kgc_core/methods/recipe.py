"""A recipe: everything that decides a run's result, apart from its facts."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict, Field

from kgc_core.data.dataset import Dataset
from kgc_core.errors import unknown
from kgc_core.methods.registry import find_method
from kgc_core.settings import parse_group

if TYPE_CHECKING:
    from kgc_core.models.method import Method


def check_setting_names(model: str, names: Iterable[str]) -> None:
    """Refuse a setting that the model does not take."""
    fields = find_method(model).fields()
    for name in names:
        if name not in fields:
            raise unknown(f"{model} setting", name, fields)


class Recipe(BaseModel):
    """A model's name and revision, every one of its settings, and the runs that it builds on.

    It is plain data. Only `method` and `parsed` load the model's code.
    """

    model_config = ConfigDict(frozen=True)

    model: str
    revision: int = Field(ge=1, lt=2**31)
    settings: dict[str, Any]
    parents: list["Recipe"] = []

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
