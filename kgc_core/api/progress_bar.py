"""A run's progress in a terminal or a notebook."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from tqdm.auto import tqdm

from kgc_core.runs.progress import Listener
from kgc_core.runs.records import State

_LAYOUT = "{desc} {percentage:3.0f}% |{bar:12}| {elapsed}{postfix}"


@contextmanager
def progress_bar(name: str, shown: bool) -> Iterator[Listener | None]:
    """Yield a listener that draws a run's states. The bar appears with the first of them."""
    if not shown:
        yield None
        return
    pause = 0.4 if sys.stderr.isatty() else 5  # a log file keeps every line
    with ExitStack() as stack:
        bar: Any = None
        advice = ""

        def show(state: State) -> None:
            nonlocal bar, advice
            if bar is None:
                bar = stack.enter_context(
                    tqdm(desc=name, total=1, bar_format=_LAYOUT, mininterval=pause, miniters=0)
                )
            if state.advice != advice:
                advice = state.advice
                bar.write(advice, sys.stderr)
            notes = [state.activity or state.status]
            if scores := state.curve("mrr"):
                notes.append(f"valid MRR {max(scores.values()):.3f}")
            bar.set_postfix_str(", ".join(notes), refresh=False)
            bar.n = state.progress
            bar.update(0)

        yield show
