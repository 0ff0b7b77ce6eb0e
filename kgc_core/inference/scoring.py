"""A user's own list of facts, judged row by row. No row is dropped or moved."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import COLUMNS, SHARED, SPLITS, UNKNOWN, Dataset, Vocabulary
from kgc_core.errors import KgcError
from kgc_core.evaluation.metrics import per_query
from kgc_core.evaluation.ranking import rank_predictor
from kgc_core.importing import rows
from kgc_core.importing.reading import ImportOptions, check_limit
from kgc_core.importing.report import FATES
from kgc_core.importing.sources import open_bundle
from kgc_core.importing.table import Table
from kgc_core.inference.calibration import Calibration
from kgc_core.inference.plausibility import fact_scores
from kgc_core.inference.progress import OnProgress, progress_between
from kgc_core.runs.trained import Trained

MAX_ROWS = 1_000_000
#: The columns that the scored table starts with. The user's own follow.
RESULT_COLUMNS = ["line", *COLUMNS, "score", "rank", "head_rank", "probability", "split", "reason"]


def _find_indices(vocabulary: Vocabulary, texts: pd.Series, types: pd.Series | None) -> np.ndarray:
    """Return the index of each id or name, or else UNKNOWN or SHARED.

    A text that is not found is tried without the apostrophe that our CSV files put before a
    formula, and then as "type:id", which is how the importer spells an id that has two types.
    """
    other_spellings = [texts.str.removeprefix("'")]
    if types is not None:
        other_spellings.append(types + ":" + texts)
    indices = vocabulary.find_all(texts)
    for spelling in other_spellings:
        retried = vocabulary.find_all(spelling)
        indices = np.where((indices < 0) & (retried >= 0), retried, indices)
    return indices


def _rejection_reasons(trained: Trained, fates: pd.Series, triples: np.ndarray) -> pd.Series:
    """Return for each row the first reason why it cannot be scored, or an empty text.

    `fates` is the importer's verdict on each row, and `triples` (N, 3) are from `_find_indices`.
    """
    data = trained.data
    reasons = fates.astype("str").map({fate: reason for fate, (_, reason) in FATES.items()})
    vocabularies = data.entities, data.relations, data.entities
    for column, vocabulary, indices in zip(COLUMNS, vocabularies, triples.T, strict=True):
        untrained = ~trained.knows(vocabulary)[indices.clip(0)]
        for applies, reason in (
            (indices == UNKNOWN, f"the {column} is not in the dataset"),
            (indices == SHARED, f"several bear the {column}'s name, so give its id"),
            (untrained, f"the {column} {trained.why_unknown}"),
        ):
            reasons = reasons.astype("str").mask(applies & reasons.isna(), reason)
    return reasons.fillna("")


def _user_columns(table: Table) -> dict[str, Any]:
    """Return the columns that are no part of the facts, renamed where a result has their title."""
    fact_columns = {*(table.roles.ends or ()), *table.roles.relations}
    columns = {}
    for index, title in enumerate(table.titles):
        if index not in fact_columns:
            name = f"your_{title}" if title in RESULT_COLUMNS else title
            columns[name] = table.column(index)
    return columns


def read_list(trained: Trained, source: Any, options: ImportOptions) -> tuple[pd.DataFrame, Tensor]:
    """Return a list's rows, and the triples (N, 3) of those that can be scored.

    Each of the other rows has a `reason`.
    """
    (_, sheet), *other_sheets = open_bundle(source, options).facts
    if other_sheets:
        raise KgcError("Give one table of facts at a time.")
    check_limit(sheet.name, len(sheet.cells), MAX_ROWS, "rows")
    table = rows.table_of(sheet, options, lenient=True)
    facts = rows.facts_of(table, options)
    head_types, tail_types = rows.end_types(table, options) or (None, None)

    triples = np.empty((len(facts), 3), np.int64)
    triples[:, 0] = _find_indices(trained.data.entities, facts["head"], head_types)
    triples[:, 1] = _find_indices(trained.data.relations, facts["relation"], None)
    triples[:, 2] = _find_indices(trained.data.entities, facts["tail"], tail_types)

    listed = facts[COLUMNS].assign(reason=_rejection_reasons(trained, facts["fate"], triples))
    listed = listed.join(pd.DataFrame(_user_columns(table), facts.index))
    listed = listed.rename_axis("line").reset_index()
    return listed, torch.from_numpy(triples[listed["reason"] == ""])


def splits_holding(data: Dataset, triples: Tensor) -> np.ndarray:
    """Return for each of the triples (N, 3) the split that holds it, or an empty text."""
    names = np.full(len(triples), "", object)
    for split in reversed(SPLITS):
        graph = data.graphs[split]
        if len(graph.triples):
            keys = graph.query_key(triples[:, 0], triples[:, 1])
            names[graph.answers.contains(keys, triples[:, 2]).numpy()] = split
    return names


def _scores_and_ranks(
    trained: Trained, triples: Tensor, on_progress: OnProgress
) -> tuple[np.ndarray, np.ndarray]:
    """Return for triples (N, 3) fact scores (N,), and filtered ranks (2, N) of tails and heads."""
    if not len(triples):
        return np.zeros(0), np.zeros((2, 0))
    predictor = trained.predictor
    triples = triples.to(predictor.device)
    known = trained.data.graphs["all"].to(predictor.device)
    scores = fact_scores(trained, triples, progress_between(on_progress, 0, 0.5))
    edges = known.with_reverse_edges(triples)
    counts = rank_predictor(predictor, edges, known, progress_between(on_progress, 0.5, 1))
    return scores.cpu().numpy(), per_query(counts)["mr"].to_numpy().reshape(2, -1)


def score_list(
    trained: Trained,
    listed: pd.DataFrame,
    triples: Tensor,
    calibration: Calibration,
    on_progress: OnProgress,
) -> pd.DataFrame:
    """Return the rows of `read_list` with their scores, ranks, probabilities and splits.

    `rank` is the tail's and `head_rank` the head's, with the filter and ties of the metrics.
    """
    scores, (tail_ranks, head_ranks) = _scores_and_ranks(trained, triples, on_progress)
    results = {
        "score": scores.astype(float),
        "rank": tail_ranks,
        "head_rank": head_ranks,
        "probability": calibration(scores),
        "split": splits_holding(trained.data, triples),
    }
    table = listed.join(pd.DataFrame(results, index=listed.index[listed["reason"] == ""]))
    table["split"] = table["split"].fillna("").astype("str")
    return table[[*RESULT_COLUMNS, *table.columns.drop(RESULT_COLUMNS)]]
