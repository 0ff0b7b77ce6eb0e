"""Finding and judging facts with a run: what stands behind `predict`, `discover` and `score`."""

from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError
from kgc_core.importing.reading import ImportOptions, Unclear, listing
from kgc_core.inference import calibration, discovery, scoring
from kgc_core.inference.calibration import Calibration, Reliability
from kgc_core.inference.completions import (
    Query,
    answers_table,
    query_scores,
    require_known,
    shortlist,
)
from kgc_core.inference.plausibility import OnProgress, affordable_queries, part_of
from kgc_core.runs.trained import Trained
from kgc_core.words import counted

# The calibration against swapped facts, which is kept for as long as its predictor is.
_USUAL_CALIBRATIONS: WeakKeyDictionary[Trained, Calibration] = WeakKeyDictionary()


def _ignore_progress(share: float) -> None:
    pass


def _false_facts(trained: Trained, source: Any) -> Tensor:
    """The distinct rows of a list that can be scored. A known fact among them is a mistake."""
    try:
        listed, triples = scoring.read_list(trained, source, ImportOptions())
    except Unclear as error:
        advice = "Give false facts as one table, with the columns head, relation and tail."
        raise KgcError(f"{error.why} {advice}") from error
    known = scoring.splits_holding(trained.data, triples) != ""
    if known.any():
        line = listed["line"][listed["reason"] == ""][known].iloc[0]
        raise KgcError(
            f"Of the false facts, {counted(known.sum(), 'is', 'are')} in the dataset, "
            f"first on line {line}."
        )
    if not len(triples):
        raise KgcError(f"None of the false facts can be scored: {listed['reason'].iloc[0]}.")
    return triples.unique(dim=0)


def calibrated(trained: Trained, negatives: Any, on_progress: OnProgress) -> Calibration:
    """Return the calibration against the user's false facts, or else against swapped ones."""
    if negatives is not None:
        return calibration.calibrate(trained, _false_facts(trained, negatives), on_progress)
    if trained not in _USUAL_CALIBRATIONS:
        _USUAL_CALIBRATIONS[trained] = calibration.calibrate(trained, None, on_progress)
    return _USUAL_CALIBRATIONS[trained]


def predict(
    trained: Trained,
    parts: tuple[str | None, str | None, str | None],
    top: int | None,
    new_only: bool,
    plausible_only: bool,
) -> pd.DataFrame:
    """Return candidates for the one of head, relation and tail that is None, best first."""
    if top is not None and not (isinstance(top, Integral) and top >= 1):
        raise KgcError(f"The number of answers must be 1 or more, and whole, not {top!r}.")
    data, query = trained.data, Query.parse(trained.data, *parts)
    answers = answers_table(data, query, query_scores(trained, query))
    table = shortlist(trained, query, answers, new_only, plausible_only)[:top].reset_index(
        drop=True
    )
    table.attrs["notes"] = []
    untrained = int((~trained.knows(query.candidates(data))).sum())
    if untrained:
        count = counted(untrained, "candidate that is", "candidates that are")
        table.attrs["notes"].append(f"Left out {count} {trained.why_unknown.removeprefix('is ')}.")
    return table


def _search_notes(data: Dataset, found: discovery.Found) -> list[str]:
    """Return sentences on how far the search went, and on what it left out."""
    if found.exact:
        notes = [f"Asked all {found.possible:,} queries that could give such facts."]
    elif found.complete:
        notes = [
            f"Asked all {found.possible:,} queries, but checked only their best "
            f"{discovery.LARGE_POOL:,} answers, so a better fact may be missing. A search of one "
            "relation or entity goes further."
        ]
    else:
        notes = [
            f"Asked {found.asked:,} of {found.possible:,} possible queries, the most promising "
            "ones, and checked their best answers. More queries search further."
        ]
    if data.holds_out:
        notes.append(
            f"The model also put {counted(found.held_out, 'held-out fact')} this high: true, "
            "unseen in training, and left off the list."
        )
    if found.conflicts:
        relations = listing(list(data.relations.labels[found.conflicts]), 3)
        notes.append(
            "Left out facts that would add a second answer where a relation always has one: "
            f"{relations}."
        )
    return notes


def check_search(
    trained: Trained, relation: str | None, entity: str | None, top: int, queries: int | None
) -> tuple[int | None, int | None]:
    """Return the indices of a search's relation and entity, having checked its arguments."""
    if not (isinstance(top, Integral) and 1 <= top <= discovery.MOST_FACTS):
        raise KgcError(f"Ask for 1 to {discovery.MOST_FACTS:,} facts, not {top!r}.")
    if queries is not None and not (isinstance(queries, Integral) and queries >= 1):
        raise KgcError(f"The number of queries must be 1 or more, and whole, not {queries!r}.")
    data = trained.data
    return (
        None if relation is None else data.relations.find(relation),
        None if entity is None else data.entities.find(entity),
    )


def discover(
    trained: Trained,
    relation: str | None,
    entity: str | None,
    top: int,
    conflicts: bool,
    queries: int | None = None,
    negatives: Any = None,
    on_progress: OnProgress = _ignore_progress,
) -> pd.DataFrame:
    """Return the best new facts, with notes on the search in `attrs`."""
    scope = check_search(trained, relation, entity, top, queries)
    require_known(trained, trained.data.relations, scope[0])
    require_known(trained, trained.data.entities, scope[1])
    probability = calibrated(trained, negatives, part_of(on_progress, 0, 0.1))
    most = queries or affordable_queries(trained)
    found = discovery.search(trained, *scope, top, conflicts, most, part_of(on_progress, 0.1, 1))
    table = discovery.facts_table(trained.data, found)
    table.insert(table.shape[1] - 1, "probability", probability(table["score"].to_numpy()))
    note = probability.note
    if probability.exists:
        note += " Far fewer of the facts that a graph lacks are true, so these are upper bounds."
    table.attrs["notes"] = [*_search_notes(trained.data, found), note]
    return table


def score(
    trained: Trained,
    source: Any,
    negatives: Any = None,
    on_progress: OnProgress = _ignore_progress,
    **options: Any,
) -> pd.DataFrame:
    listed, triples = scoring.read_list(trained, source, ImportOptions.of(options))
    probability = calibrated(trained, negatives, part_of(on_progress, 0, 0.2))
    table = scoring.score_list(trained, listed, triples, probability, part_of(on_progress, 0.2, 1))
    scored = f"Scored {len(triples):,} of {counted(len(table), 'row')}."
    table.attrs["notes"] = [scored, probability.note]
    return table


def reliability(
    trained: Trained,
    test_negatives: Any,
    negatives: Any = None,
    on_progress: OnProgress = _ignore_progress,
) -> Reliability:
    probability = calibrated(trained, negatives, part_of(on_progress, 0, 0.5))
    if not probability.exists:
        raise KgcError(probability.note)
    true = calibration.held_out_facts(trained, "test")
    if test_negatives is not None:
        false = _false_facts(trained, test_negatives)
    else:
        false = calibration.swapped(trained, true) if len(true) else true
    if not (len(true) and len(false)):
        raise KgcError(f"{trained.data.name} has no test facts to check the probabilities on.")
    scores = calibration.scores_of_both(trained, true, false, part_of(on_progress, 0.5, 1))
    return calibration.reliability(probability(scores[0]), probability(scores[1]), probability.note)
