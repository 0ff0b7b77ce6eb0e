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
from kgc_core.inference.plausibility import OnProgress, fact_scores, part_of
from kgc_core.runs.trained import Trained

MOST_ROWS = 1_000_000
RESULTS = ["score", "rank", "head_rank", "probability", "split", "reason"]


def _find(known: Vocabulary, texts: pd.Series, types: pd.Series | None) -> np.ndarray:
    """Also as the importer spells an id with two types, and as a CSV of ours guards a formula."""
    found = known.find_all(texts)
    for other in [texts.str.removeprefix("'"), *([] if types is None else [types + ":" + texts])]:
        again = known.find_all(other)
        found = np.where((found < 0) & (again >= 0), again, found)
    return found


def _listed(
    trained: Trained, table: Table, reading: ImportOptions
) -> tuple[pd.DataFrame, np.ndarray]:
    data = trained.data
    facts = rows.facts_of(table, reading)
    head_type, tail_type = rows.end_types(table, reading) or (None, None)
    parts = (data.entities, head_type), (data.relations, None), (data.entities, tail_type)
    reason = facts["fate"].astype("str").map({fate: about for fate, (_, about) in FATES.items()})
    triples = np.empty((len(facts), 3), np.int64)
    for place, (column, (known, types)) in enumerate(zip(COLUMNS, parts, strict=True)):
        triples[:, place] = found = _find(known, facts[column], types)
        untrained = ~trained.knows(known)[found.clip(0)]
        for wrong, why in (
            (found == UNKNOWN, f"the {column} is not in the dataset"),
            (found == SHARED, f"several bear the {column}'s name, so give its id"),
            (untrained, f"the {column} {trained.why_unknown}"),
        ):
            reason = reason.astype("str").mask(wrong & reason.isna(), why)
    taken = {"line", *COLUMNS, *RESULTS}
    used = {*(table.roles.ends or ()), *table.roles.relations}
    own = {
        f"your_{title}" if title in taken else title: table.column(place)
        for place, title in enumerate(table.titles)
        if place not in used
    }
    listed = facts[COLUMNS].assign(reason=reason.fillna("")).join(pd.DataFrame(own, facts.index))
    return listed.rename_axis("line").reset_index(), triples


def read_list(trained: Trained, source: Any, reading: ImportOptions) -> tuple[pd.DataFrame, Tensor]:
    """The rows, each with a `reason` if it cannot be scored; and the others' triples (N, 3)."""
    (_, sheet), *more = open_bundle(source, reading).facts
    if more:
        raise KgcError("Give one table of facts at a time.")
    check_limit(sheet.name, len(sheet.cells), MOST_ROWS, "rows")
    listed, triples = _listed(trained, rows.table_of(sheet, reading, lenient=True), reading)
    return listed, torch.from_numpy(triples[listed["reason"] == ""])


def splits_holding(data: Dataset, triples: Tensor) -> np.ndarray:
    """For each triple, the split that holds it, or an empty text."""
    names = np.full(len(triples), "", object)
    for split in reversed(SPLITS):
        if len((graph := data.graphs[split]).triples):
            keys = graph.query_key(triples[:, 0], triples[:, 1])
            names[graph.answers.contains(keys, triples[:, 2]).numpy()] = split
    return names


def score_list(
    trained: Trained,
    listed: pd.DataFrame,
    triples: Tensor,
    calibration: Calibration,
    on_progress: OnProgress,
) -> pd.DataFrame:
    """`rank` is the tail's and `head_rank` the head's, filtered and amid ties as in the metrics."""
    scores, ranks = np.zeros(0), np.zeros((2, 0))
    if len(triples):
        device = trained.predictor.device
        asked, known = triples.to(device), trained.data.graphs["all"].to(device)
        scores = fact_scores(trained, asked, part_of(on_progress, 0, 0.5)).cpu().numpy()
        edges = known.with_reverse_edges(asked)
        counts = rank_predictor(trained.predictor, edges, known, part_of(on_progress, 0.5, 1))
        ranks = per_query(counts)["mr"].to_numpy().reshape(2, -1)
    split = splits_holding(trained.data, triples)
    columns = zip(RESULTS, [scores.astype(float), *ranks, calibration(scores), split], strict=False)
    table = listed.join(pd.DataFrame(dict(columns), listed.index[listed["reason"] == ""]))
    table["split"] = table["split"].fillna("").astype("str")
    first = ["line", *COLUMNS, *RESULTS]
    return table[[*first, *table.columns.drop(first)]]
