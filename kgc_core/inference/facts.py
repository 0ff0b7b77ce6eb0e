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
from kgc_core.inference.negatives import corrupt
from kgc_core.inference.plausibility import query_budget
from kgc_core.inference.progress import OnProgress, ignore_progress, progress_between
from kgc_core.runs.trained import Trained
from kgc_core.words import counted

# The calibration against corrupted facts, which is cached for as long as its predictor is.
_DEFAULT_CALIBRATIONS: WeakKeyDictionary[Trained, Calibration] = WeakKeyDictionary()


def _read_negatives(trained: Trained, source: Any) -> Tensor:
    """Return the distinct triples (N, 3) that can be scored in a user's list of false facts.

    Refuse a list that has a known fact.
    """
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


def calibration_for(trained: Trained, negatives: Any, on_progress: OnProgress) -> Calibration:
    """Return the calibration against the user's false facts, or else against corruptions."""
    if negatives is not None:
        return calibration.calibrate(trained, _read_negatives(trained, negatives), on_progress)
    if trained not in _DEFAULT_CALIBRATIONS:
        _DEFAULT_CALIBRATIONS[trained] = calibration.calibrate(trained, None, on_progress)
    return _DEFAULT_CALIBRATIONS[trained]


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
    data = trained.data
    query = Query.parse(data, *parts)
    answers = answers_table(data, query, query_scores(trained, query))
    offered = shortlist(trained, query, answers, new_only, plausible_only)
    table = offered[:top].reset_index(drop=True)
    table.attrs["notes"] = []
    untrained = int((~trained.knows(query.candidates(data))).sum())
    if untrained:
        count = counted(untrained, "candidate that is", "candidates that are")
        table.attrs["notes"].append(f"Left out {count} {trained.why_unknown.removeprefix('is ')}.")
    return table


def _search_notes(data: Dataset, result: discovery.SearchResult) -> list[str]:
    """Return sentences on how far the search went, and on what it left out."""
    if result.exact:
        notes = [f"Asked all {result.queries_possible:,} queries that could give such facts."]
    elif result.complete:
        notes = [
            f"Asked all {result.queries_possible:,} queries, but checked only their best "
            f"{discovery.LARGE_POOL:,} answers, so a better fact may be missing. A search of one "
            "relation or entity goes further."
        ]
    else:
        notes = [
            f"Asked {result.queries_asked:,} of {result.queries_possible:,} possible queries, the "
            "most promising ones, and checked their best answers. More queries search further."
        ]
    if data.holds_out:
        recovered = counted(result.held_out_recovered, "held-out fact")
        notes.append(
            f"The model also put {recovered} this high: true, unseen in training, and left off "
            "the list."
        )
    if result.conflicting_relations:
        relations = listing(list(data.relations.labels[result.conflicting_relations]), 3)
        notes.append(
            "Left out facts that would add a second answer where a relation always has one: "
            f"{relations}."
        )
    return notes


def check_search(
    trained: Trained, relation: str | None, entity: str | None, top: int, queries: int | None
) -> tuple[int | None, int | None]:
    """Return the indices of a search's relation and entity, having checked its arguments."""
    if not (isinstance(top, Integral) and 1 <= top <= discovery.MAX_TOP):
        raise KgcError(f"Ask for 1 to {discovery.MAX_TOP:,} facts, not {top!r}.")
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
    on_progress: OnProgress = ignore_progress,
) -> pd.DataFrame:
    """Return the best new facts, with notes on the search in `attrs`."""
    data = trained.data
    relation_index, entity_index = check_search(trained, relation, entity, top, queries)
    require_known(trained, data.relations, relation_index)
    require_known(trained, data.entities, entity_index)
    calibrator = calibration_for(trained, negatives, progress_between(on_progress, 0, 0.1))
    result = discovery.search(
        trained,
        relation_index,
        entity_index,
        top,
        keep_conflicts=conflicts,
        max_queries=queries or query_budget(trained),
        on_progress=progress_between(on_progress, 0.1, 1),
    )
    table = discovery.facts_table(data, result)
    after_score = list(table.columns).index("score") + 1
    table.insert(after_score, "probability", calibrator(table["score"].to_numpy()))
    note = calibrator.note
    if calibrator.exists:
        note += " Far fewer of the facts that a graph lacks are true, so these are upper bounds."
    table.attrs["notes"] = [*_search_notes(data, result), note]
    return table


def score(
    trained: Trained,
    source: Any,
    negatives: Any = None,
    on_progress: OnProgress = ignore_progress,
    **options: Any,
) -> pd.DataFrame:
    """Return every row of a list of facts with its score, or the reason why it has none."""
    listed, triples = scoring.read_list(trained, source, ImportOptions.of(options))
    calibrator = calibration_for(trained, negatives, progress_between(on_progress, 0, 0.2))
    table = scoring.score_list(
        trained, listed, triples, calibrator, progress_between(on_progress, 0.2, 1)
    )
    scored = f"Scored {len(triples):,} of {counted(len(table), 'row')}."
    table.attrs["notes"] = [scored, calibrator.note]
    return table


def reliability(
    trained: Trained,
    test_negatives: Any,
    negatives: Any = None,
    on_progress: OnProgress = ignore_progress,
) -> Reliability:
    """Return how well the probabilities hold on test facts and false ones.

    The false ones are `test_negatives`, or else corruptions. `negatives` are for the calibration.
    """
    calibrator = calibration_for(trained, negatives, progress_between(on_progress, 0, 0.5))
    if not calibrator.exists:
        raise KgcError(calibrator.note)
    true_facts = calibration.held_out_facts(trained, "test")
    if test_negatives is None:
        false_facts = corrupt(trained, true_facts)
    else:
        false_facts = _read_negatives(trained, test_negatives)
    if not len(true_facts) or not len(false_facts):
        raise KgcError(f"{trained.data.name} has no test facts to check the probabilities on.")
    positive, negative = calibration.score_both_classes(
        trained, true_facts, false_facts, progress_between(on_progress, 0.5, 1)
    )
    return calibration.reliability(calibrator(positive), calibrator(negative), calibrator.note)
