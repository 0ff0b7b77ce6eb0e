"""Bringing in the results of a model that was trained with other software."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from kgc_core import access
from kgc_core.api.datasets import stored_dataset
from kgc_core.api.run import Run
from kgc_core.data import validation
from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, plain_errors

if TYPE_CHECKING:
    from kgc_core.runs.outside.scores import ScoringFunction

_CHECK_THE_SCORES = (
    "If you expected more, check that higher scores are better, and the order of the rows and "
    "columns."
)


@plain_errors()
def add_run(
    dataset: Dataset | str,
    name: str,
    *,
    scorer: "ScoringFunction | None" = None,
    scores: Any = None,
    ranks: Any = None,
    embeddings: Any = None,
    batch_size: int = 64,
    on_progress: Callable[[float], None] = lambda share: None,
) -> Run:
    """Store another program's test results as a run, from one of `scorer`, `scores` and `ranks`.

    `scorer(entities, relations, side)` gets up to `batch_size` queries as two lists of ids, and
    "head" or "tail" for the side that is asked for. It returns a row of scores for each query, in
    the order of `data.entities.ids`; higher is better. `scores` is a matrix of such rows, or its
    file: the tail query of each fact in `data.test`, then the head query of each. `ranks` is a
    table of head, relation, tail, side and filtered rank, or its file. `embeddings` are optional.

    A warning says so if the run does not beat the frequency baseline.
    """
    from kgc_core.runs.outside.adding import add_outside_run

    access.require_writable("add a run")
    offered = {"scorer": scorer, "scores": scores, "ranks": ranks}
    given = [source for source, content in offered.items() if content is not None]
    if len(given) != 1:
        raise KgcError("Give exactly one of scorer, scores and ranks.")
    if not isinstance(batch_size, int) or batch_size < 1:
        raise KgcError(f"The batch size is a whole number from 1, not {batch_size!r}.")
    data = stored_dataset(dataset)
    if isinstance(dataset, Dataset):  # the stored copy may list the same facts in another order
        data = replace(data, test=validation.as_text(dataset).test)
    source = given[0]
    run = Run(
        add_outside_run(data, name, source, offered[source], embeddings, batch_size, on_progress)
    )
    verdict = run.verdict()
    if not verdict.better:
        advice = "" if source == "ranks" else f" {_CHECK_THE_SCORES}"
        warnings.warn(verdict.text + advice, stacklevel=3)
    return run
