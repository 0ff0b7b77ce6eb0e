"""Aids: what a run used besides its training facts, which is said beside each of its figures.

They go by the names of settings, so listing them loads no model.
"""

from collections.abc import Callable

from kgc_core.methods.recipe import Recipe

CARRIED_OVER = "carried-over weights"
#: The datasets on whose training facts the weights that carry over were learnt.
SEEN_BY_CARRIED_WEIGHTS = ("world", "wn18rr", "fb15k-237")

_AIDS: dict[str, Callable[[Recipe], bool]] = {
    "uses the split": lambda recipe: (
        recipe.settings.get("hide") == "pairs" or bool(recipe.settings.get("linked_negative"))
    ),
    "uses text": lambda recipe: recipe.reads_texts,
    "uses another run": lambda recipe: recipe.other is not None,
    CARRIED_OVER: lambda recipe: recipe.settings.get("folds") == 0,
}


def aids_of(recipe: Recipe, dataset: str) -> str:
    """Return the label of the recipe's figures on a dataset, or "" if it has no aid.

    It has the aids of the runs that it builds on too.
    """
    labels = [label for label, is_used in _AIDS.items() if any(map(is_used, recipe.family()))]
    if CARRIED_OVER in labels and dataset in SEEN_BY_CARRIED_WEIGHTS:
        labels[labels.index(CARRIED_OVER)] += " that have seen this graph"
    return ", ".join(labels)


def labelled(text: str, aids: str) -> str:
    """Return a name or a figure with its aids in brackets, if it has any."""
    return f"{text} ({aids})" if aids else text


def aid_notes(name: str, aids: str) -> list[str]:
    """Return the sentence that goes with a run's figures, if it has aids."""
    if not aids:
        return []
    return [f"The run {name!r} is aided ({aids}): compare its figures with those of the same kind."]
