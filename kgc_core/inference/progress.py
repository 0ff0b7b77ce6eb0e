"""Callbacks that report the fraction of a task that is done."""

from collections.abc import Callable

OnProgress = Callable[[float], None]


def ignore_progress(fraction: float) -> None:
    """Do nothing: the callback of a caller that shows no progress."""


def progress_between(on_progress: OnProgress, start: float, end: float) -> OnProgress:
    """Return the callback for one step of a task, which maps 0 to `start` and 1 to `end`."""
    return lambda fraction: on_progress(start + fraction * (end - start))
