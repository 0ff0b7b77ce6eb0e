"""From a name to a model's class: built in, installed as an entry point, or `module:Class`.

Runs, sweeps and links come from other people, so a `module:Class` in one of them is only text.
It is imported once the user has typed it, or has listed it in the variable KGC_MODELS.
"""

import os
import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from kgc_core.errors import KgcError, lookup, unknown, with_location
from kgc_core.models import MODELS
from kgc_core.models.base import PRESETS, Model

GROUP, VARIABLE = "kgc_explorer.models", "KGC_MODELS"
_LOADED: dict[str, type[Model]] = {}


@cache
def _installed() -> dict[str, EntryPoint]:
    return {point.name.casefold(): point for point in entry_points(group=GROUP)}


def _trusted() -> list[str]:
    return os.environ.get(VARIABLE, "").replace(",", " ").split()


def model_names() -> list[str]:
    """Nothing is imported to list them."""
    return list(dict.fromkeys([*MODELS, *_installed(), *_trusted()]))


def chosen_by_user(model: str | type[Model]) -> str:
    """A model's name, as typed or given in Python. It is trusted here and in new workers."""
    if isinstance(model, type):
        name = next((name for name, kind in MODELS.items() if kind is model), "")
        if not name:
            name = f"{model.__module__}:{model.__name__}"
            _LOADED[name] = _checked(name, model)
        model = name
    if isinstance(model, str) and ":" in model and model not in _trusted():
        if not all(part.isidentifier() for part in model.replace(":", ".", 1).split(".")):
            raise KgcError(f"Name your own model as module:Class, not as {model!r}.")
        os.environ[VARIABLE] = ",".join([*_trusted(), model])
    return model_name(model)


def model_name(name: str) -> str:
    """As `model_names` spells it."""
    if isinstance(name, str) and ":" in name:
        if name in _trusted():
            return name
        raise KgcError(
            f"The model {name!r} is someone's own code, which is never imported unasked. "
            f"If you have that code and trust it, add its name to the variable {VARIABLE}."
        )
    return lookup("model", name, model_names())


def _checked(name: str, found: object) -> type[Model]:
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise KgcError(f"{name} is no model: it must derive from a class in kgc_core.models.base.")
    for preset in found.presets.keys() - set(PRESETS):
        raise unknown("preset", preset, PRESETS)
    return found


def model_class(name: str) -> type[Model]:
    if (name := model_name(name)) in MODELS:
        return MODELS[name]
    if name not in _LOADED:
        if ":" in name and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        point = _installed().get(name) or EntryPoint(name, name, GROUP)
        try:
            found = point.load()
        except Exception as error:
            raise KgcError(
                f"The model {name} cannot be imported: {with_location(error)}."
            ) from error
        _LOADED[name] = _checked(name, found)
    return _LOADED[name]


def describe(name: str) -> str:
    """A model in one sentence: the first line of its docstring."""
    return next(iter((model_class(name).__doc__ or "").strip().splitlines()), "")
