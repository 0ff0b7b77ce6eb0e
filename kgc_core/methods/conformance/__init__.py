"""What the ranker, the training loop and the app rely on in a model, as checks that any can take.

They run on a small random graph, in seconds. Whether a formula is the paper's is not among them.
"""

from typing import Any

import pandas as pd

from kgc_core.errors import with_location
from kgc_core.methods.conformance import predictor_checks, training_checks
from kgc_core.methods.conformance.subject import Subject, UnmetError
from kgc_core.methods.recipe import Recipe, check_setting_names
from kgc_core.methods.registry import chosen_by_user, find_method, model_class
from kgc_core.training.method import GradientMethod

_SMALL_NEURAL_MODEL = {"dim": 12, "negatives": 4, "loss": "softmax", "optimizer": "adam"}


def check_model(model: str | type, **settings: Any) -> pd.DataFrame:
    """Return a row for each `check` that applies: whether it `passed`, and if not, the `problem`.

    The model is a name, "module:Class" or a class. Keywords are its settings; a neural model has
    `dim=12` unless they say otherwise.
    """
    name = chosen_by_user(model)
    is_neural = isinstance(find_method(name), GradientMethod)
    if is_neural:
        settings = _SMALL_NEURAL_MODEL | settings
    for values in model_class(name).presets.values():
        check_setting_names(name, values)
    subject = Subject(Recipe.from_values(name, settings))
    checks = predictor_checks.checks_for(subject)
    if is_neural:
        checks += training_checks.checks_for(subject)
    rows = []
    for check in checks:
        try:
            check(subject)
            problem = ""
        except UnmetError as error:
            problem = str(error)
        except Exception as error:
            problem = with_location(error)
        rows.append((check.__doc__, not problem, problem))
    return pd.DataFrame(rows, columns=["check", "passed", "problem"])
