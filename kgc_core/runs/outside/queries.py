"""Matching rows that name a fact and a side with the queries of the test split."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgc_core.data.dataset import COLUMNS, Dataset
from kgc_core.errors import KgcError
from kgc_core.runs.outside.tables import indices_of, lost_zeros_hint
from kgc_core.words import counted

#: In the order of a graph's edges.
SIDES = ("tail", "head")
_SIDE_WORDS = {"head": "head", "subject": "head", "tail": "tail", "object": "tail"}


def both_sides(facts: pd.DataFrame) -> pd.DataFrame:
    """Return every fact as a tail query, then every fact as a head query."""
    return pd.concat([facts.assign(side=side) for side in SIDES], ignore_index=True)


def describe_row(row: pd.Series) -> str:
    """Return a row's query in words, such as "the tail of (a, near, b)"."""
    return f"the {row['side']} of ({', '.join(row[COLUMNS])})"


def describe_query(data: Dataset, entity: int, relation: int) -> str:
    """Return a query with a directed relation as "(a, near, ?)" or "(?, near, b)"."""
    wants_head, index = divmod(relation, len(data.relations))
    given, name = data.entities.ids[entity], data.relations.ids[index]
    return f"(?, {name}, {given})" if wants_head else f"({given}, {name}, ?)"


def refuse_rows(
    label: str, rows: pd.DataFrame, faulty: np.ndarray, fault: str, advice: str = ""
) -> None:
    """Raise an error with the number of faulty rows and the first of them, if there are any."""
    if faulty.any():
        first = describe_row(rows[faulty].iloc[0])
        raise KgcError(
            f"{label} has {counted(faulty.sum(), 'row')} {fault}; the first is for {first}.{advice}"
        )


def _as_edges(label: str, rows: pd.DataFrame, data: Dataset) -> Tensor:
    """Return the rows as edges (N, 3), having refused unknown sides and ids."""
    sides = rows["side"].str.lower().map(_SIDE_WORDS)
    unknown_side = sides.isna().to_numpy()
    if unknown_side.any():
        raise KgcError(
            f"{label} has {counted(unknown_side.sum(), 'row')} whose side is neither head nor "
            f"tail; the first has {rows['side'][unknown_side].iloc[0]!r}."
        )
    vocabularies = {"head": data.entities, "relation": data.relations, "tail": data.entities}
    triples = np.stack([indices_of(rows[part], vocabularies[part]) for part in COLUMNS], 1)
    foreign = triples.min(1) < 0
    if foreign.any():
        hint = lost_zeros_hint(pd.concat([rows["head"], rows["tail"]]), data.entities)
        refuse_rows(label, rows, foreign, f"with an id that {data.name} does not have", hint)
    forward = torch.from_numpy(triples)
    wants_head = torch.tensor((sides == "head").to_numpy())
    return torch.where(wants_head[:, None], data.graphs["test"].reverse_edges(forward), forward)


def _describe_edge(data: Dataset, edge: Tensor) -> str:
    entity, relation, answer = edge.tolist()
    return f"{describe_query(data, entity, relation)} with the answer {data.entities.ids[answer]}"


def _index(edges: Tensor) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays(list(edges.numpy().T))


def match_queries(label: str, rows: pd.DataFrame, data: Dataset, wanted: Tensor) -> np.ndarray:
    """Return the position (Q,) of the row for each wanted test edge (Q, 3).

    `rows` has head, relation, tail and side as text. Every edge must have exactly one.
    """
    given = _index(_as_edges(label, rows, data))
    in_test = given.isin(_index(data.graphs["test"].edges))
    refuse_rows(label, rows, ~in_test, f"whose fact is not in the test split of {data.name}")
    refuse_rows(label, rows, given.duplicated(), "for a query that an earlier row has")
    positions = given.get_indexer(_index(wanted))
    missing = wanted[torch.from_numpy(positions < 0)]
    if len(missing):
        raise KgcError(
            f"{label} lacks {len(missing):,} of the {len(wanted):,} test queries of {data.name}, "
            f"two for each fact; the first is {_describe_edge(data, missing[0])}."
        )
    return positions
