"""Facts as people read them: by label, and a few at a time."""

import numpy as np
import pandas as pd

from kgc_core.data.dataset import COLUMNS, SPLITS, Dataset
from kgc_core.data.statistics import categories, train_degrees


def labelled(data: Dataset, triples: np.ndarray) -> pd.DataFrame:
    """Return a table of head, relation and tail labels for indices (N, 3)."""
    head, relation, tail = triples.T
    return pd.DataFrame(
        {
            "head": data.entities.labels[head],
            "relation": data.relations.labels[relation],
            "tail": data.entities.labels[tail],
        }
    )


def find_facts(
    data: Dataset, text: str = "", relation: int | None = None, split: str | None = None
) -> pd.DataFrame:
    """Return the facts, with their `split`, whose head or tail matches the text."""
    matching = data.entities.matches(text)
    tables = []
    for name in [split] if split else SPLITS:
        triples = data.triples[name]
        wanted = matching[triples[:, 0]] | matching[triples[:, 2]]
        if relation is not None:
            wanted &= triples[:, 1] == relation
        tables.append(labelled(data, triples[wanted]).assign(split=name))
    return pd.concat(tables, ignore_index=True)


def facts_about(data: Dataset, entity: int) -> pd.DataFrame:
    """Return an entity's facts with their `split`, interleaved so the first show every relation."""
    tables = []
    for split in reversed(SPLITS):
        triples = data.triples[split]
        involved = (triples[:, 0] == entity) | (triples[:, 2] == entity)
        tables.append(labelled(data, triples[involved]).assign(split=split))
    facts = pd.concat(tables, ignore_index=True)
    number_in_relation = facts.groupby(["relation", "split"]).cumcount()
    return facts.iloc[np.lexsort((facts["relation"], number_in_relation))].reset_index(drop=True)


def giveaways_with_sources(data: Dataset, giveaways: pd.DataFrame) -> pd.DataFrame:
    """Return `statistics.giveaways` by label, each beside the training fact that gives it away."""
    triples = giveaways[COLUMNS].to_numpy()
    head, _, tail = triples.T
    is_reversed, via = np.divmod(giveaways["via"].to_numpy(), len(data.relations))
    source_head = np.where(is_reversed, tail, head)
    source_tail = np.where(is_reversed, head, tail)
    sources = np.stack([source_head, via, source_tail], 1)
    return labelled(data, triples).join(labelled(data, sources).add_prefix("train_"))


def example_fact(data: Dataset) -> tuple[int, int, int]:
    """Return the indices of a fact to open a page on, from test unless that is empty.

    In this order, it prefers a fact whose entities and relation occur in train, an M-1 relation,
    a common relation, and a head of high degree.
    """
    triples = data.triples["test" if len(data.test) else "train"]
    head, relation, tail = triples.T
    degree = train_degrees(data)
    relation_in_train = np.isin(relation, data.triples["train"][:, 1])
    in_train = (degree[head] > 0) & (degree[tail] > 0) & relation_in_train
    one_answer = categories(data)[relation] == "M-1"
    relation_size = np.bincount(relation)[relation]
    best = np.lexsort((degree[head], relation_size, one_answer, in_train))[-1]
    return int(head[best]), int(relation[best]), int(tail[best])
