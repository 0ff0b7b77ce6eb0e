"""Facts as people read them: by label, and a few at a time."""

import numpy as np
import pandas as pd

from kgc_core.data.dataset import COLUMNS, SPLITS, Dataset
from kgc_core.data.statistics import categories


def labelled(data: Dataset, triples: np.ndarray) -> pd.DataFrame:
    """Indices (N, 3) as a table of head, relation and tail."""
    vocabularies = data.entities, data.relations, data.entities
    labels = (known.labels[part] for known, part in zip(vocabularies, triples.T, strict=True))
    return pd.DataFrame(dict(zip(COLUMNS, labels, strict=True)))


def find_facts(
    data: Dataset, text: str = "", relation: int | None = None, split: str | None = None
) -> pd.DataFrame:
    """Facts with their `split`, whose head or tail matches the text."""
    named, tables = data.entities.matches(text), []
    for name in [split] if split else SPLITS:
        triples = data.graphs[name].triples.numpy()
        wanted = named[triples[:, 0]] | named[triples[:, 2]]
        if relation is not None:
            wanted &= triples[:, 1] == relation
        tables.append(labelled(data, triples[wanted]).assign(split=name))
    return pd.concat(tables, ignore_index=True)


def facts_about(data: Dataset, entity: int) -> pd.DataFrame:
    """An entity's facts with their `split`. Relations take turns, so that a few show them all."""
    tables = []
    for split in SPLITS[::-1]:
        triples = data.graphs[split].triples.numpy()
        tables.append(
            labelled(data, triples[(triples[:, ::2] == entity).any(1)]).assign(split=split)
        )
    facts = pd.concat(tables, ignore_index=True)
    turn = facts.groupby(["relation", "split"]).cumcount()
    return facts.iloc[np.lexsort((facts["relation"], turn))].reset_index(drop=True)


def beside_their_sources(data: Dataset, giveaways: pd.DataFrame) -> pd.DataFrame:
    """`statistics.giveaways` by label: each test fact, and the training fact that gives it away."""
    head, _, tail = (triples := giveaways[COLUMNS].to_numpy()).T
    turned, via = np.divmod(giveaways["via"].to_numpy(), len(data.relations))
    sources = np.stack([np.where(turned, tail, head), via, np.where(turned, head, tail)], 1)
    return labelled(data, triples).join(labelled(data, sources).add_prefix("train_"))


def example_fact(data: Dataset) -> tuple[int, int, int]:
    """A fact to open a page on, from test if it can: the commonest M-1 relation's top head.

    A fact that a model can be asked about goes before any other.
    """
    test = data.graphs["test" if len(data.test) else "train"].triples.numpy()
    train = data.graphs["train"]
    degree = train.degree.numpy()
    relation = test[:, 1]
    one_answer = categories(data)[relation] == "M-1"
    trained = (degree[test[:, ::2]] > 0).all(1) & (train.relation_sizes.numpy()[relation] > 0)
    best = np.lexsort((degree[test[:, 0]], np.bincount(relation)[relation], one_answer, trained))[
        -1
    ]
    return int(test[best, 0]), int(test[best, 1]), int(test[best, 2])
