"""From a model's name to its method: built in, installed as an entry point, or `module:Class`.

Runs, sweeps and links come from other people, so a `module:Class` in one of them is only text.
It is imported once the user has typed it, or has listed it in the variable KGC_MODELS.
Listing the models loads none of them, and so no torch.
"""

import ast
import os
import shlex
import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kgc_core.errors import KgcError, lookup, unknown, with_location
from kgc_core.settings import PRESETS

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from kgc_core.models.method import Method

ENTRY_POINT_GROUP, VARIABLE = "kgc_explorer.models", "KGC_MODELS"

DEFAULT_MODEL = "reasoner"

#: Each class is a `Method`, or a `NeuralModel` that the gradient method fits.
BUILT_IN = {
    "transe": "kgc_core.models.translation:TransE",
    "transh": "kgc_core.models.projection:TransH",
    "transr": "kgc_core.models.projection:TransR",
    "transd": "kgc_core.models.projection:TransD",
    "stranse": "kgc_core.models.projection:STransE",
    "transparse": "kgc_core.models.projection:TranSparse",
    "rotate": "kgc_core.models.translation:RotatE",
    "rescal": "kgc_core.models.bilinear:RESCAL",
    "distmult": "kgc_core.models.bilinear:DistMult",
    "complex": "kgc_core.models.bilinear:ComplEx",
    "simple": "kgc_core.models.bilinear:SimplE",
    "conve": "kgc_core.models.conve:ConvE",
    "convkb": "kgc_core.models.convkb:ConvKB",
    "mf-convkb": "kgc_core.models.convkb:MFConvKB",
    "dp-convkb": "kgc_core.models.convkb:DPConvKB",
    "capse": "kgc_core.models.capse:CapsE",
    "kbgat": "kgc_core.models.kbgat:KBGAT",
    "inceptione": "kgc_core.models.inception:InceptionE",
    "reinceptione": "kgc_core.models.reinception:ReInceptionE",
    "reasoner": "kgc_core.reasoner.method:Reasoner",
    "frequency": "kgc_core.models.frequency:Frequency",
}

#: The model of runs that `add_run` made. `find_method` knows it, but it is not on offer.
OUTSIDE = "outside"
NOT_TRAINABLE = (
    "A model from outside cannot be trained here: its runs hold only the results that "
    "kgc add-run was given."
)

# The classes that have been imported, or given in Python, by name.
_CLASSES: dict[str, Any] = {}


@cache
def _installed() -> dict[str, EntryPoint]:
    return {point.name.casefold(): point for point in entry_points(group=ENTRY_POINT_GROUP)}


def _trusted() -> list[str]:
    return os.environ.get(VARIABLE, "").replace(",", " ").split()


def model_names() -> list[str]:
    """Return the name of every model that can be trained here."""
    names = dict.fromkeys([*BUILT_IN, *_installed(), *_trusted()])
    return [name for name in names if name != OUTSIDE]


def model_name(name: str) -> str:
    """Return the name as `model_names` spells it, or refuse it."""
    if isinstance(name, str) and name.casefold() == OUTSIDE:
        raise KgcError(NOT_TRAINABLE)
    if isinstance(name, str) and ":" in name:
        if name in _trusted():
            return name
        raise KgcError(
            f"The model {name!r} is a plug-in, whose code is never imported unasked. "
            f"If you have that code and trust it, set {VARIABLE}={shlex.quote(name)}"
        )
    return lookup("model", name, model_names())


def _name_of_class(model_class: type) -> str:
    path = f"{model_class.__module__}:{model_class.__name__}"
    for name, built_in_path in BUILT_IN.items():
        if path == built_in_path:
            return name
    _CLASSES[path] = _checked(path, model_class)
    return path


def chosen_by_user(model: str | type) -> str:
    """Return the name of a model that the user typed or gave in Python, and trust it from now on.

    The trust is put in the environment, so that new workers have it too.
    """
    if not isinstance(model, str | type):
        raise KgcError(f"Give the model by its name or as a class, not as {model!r}.")
    name = _name_of_class(model) if isinstance(model, type) else model
    if ":" in name and name not in _trusted():
        if ".py:" in name:
            raise KgcError(f"Name your own model as module:Class, without the .py of {name!r}.")
        if not all(part.isidentifier() for part in name.replace(":", ".", 1).split(".")):
            raise KgcError(f"Name your own model as module:Class, not as {name!r}.")
        os.environ[VARIABLE] = ",".join([*_trusted(), name])
    return model_name(name)


def _checked(name: str, found: object) -> type:
    """Return what was found under a name, if it is a class that can be a model."""
    from kgc_core.models.base import Method, NeuralModel

    if not (isinstance(found, type) and issubclass(found, Method | NeuralModel)):
        raise KgcError(f"{name} is no model: it must derive from a class in kgc_core.models.base.")
    for preset in found.presets:
        if preset not in PRESETS:
            raise unknown("preset", preset, PRESETS)
    return found


def _import_class(name: str) -> object:
    if name in BUILT_IN:
        return EntryPoint(name, BUILT_IN[name], ENTRY_POINT_GROUP).load()
    if ":" in name and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    point = _installed().get(name) or EntryPoint(name, name, ENTRY_POINT_GROUP)
    try:
        return point.load()
    except Exception as error:
        raise KgcError(f"The model {name} cannot be imported: {with_location(error)}.") from error


def model_class(name: str) -> Any:
    """Return the class behind a model's name: a `Method` or a `NeuralModel`."""
    name = model_name(name)
    if name not in _CLASSES:
        _CLASSES[name] = _checked(name, _import_class(name))
    return _CLASSES[name]


def neural_models() -> list[str]:
    """Return the names of the built-in models that the gradient method fits."""
    from kgc_core.models.neural import NeuralModel

    return [name for name in BUILT_IN if issubclass(model_class(name), NeuralModel)]


def find_method(name: str) -> "Method":
    """Return the method that a model's name stands for."""
    from kgc_core.methods.outside import Outside
    from kgc_core.models.method import Method
    from kgc_core.training.method import GradientMethod

    if name == OUTSIDE:
        return Outside()
    name = model_name(name)
    found = model_class(name)
    if issubclass(found, Method):
        return found()
    return GradientMethod(name, found, built_in=name in BUILT_IN)


def fields_of(name: str) -> dict[str, "FieldInfo"]:
    """Return the declaration of every setting that a model takes."""
    return find_method(name).fields()


def _docstring_in_source(path: str) -> str | None:
    """Return the docstring of a `module:Class` without importing the module."""
    module, _, class_name = path.partition(":")
    spec: Any = find_spec(module)
    for node in ast.parse(spec.loader.get_source(module)).body:
        if isinstance(node, ast.ClassDef) and node.name == class_name:
            return ast.get_docstring(node)
    return None


def describe(name: str) -> str:
    """Return a model in one sentence: the first line of its docstring."""
    name = model_name(name)
    text = _docstring_in_source(BUILT_IN[name]) if name in BUILT_IN else model_class(name).__doc__
    return (text or "").strip().partition("\n")[0]
