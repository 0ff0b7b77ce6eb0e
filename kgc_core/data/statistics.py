"""What a graph and its relations look like, over all three splits unless said otherwise."""

import numpy as np
import pandas as pd

from kgc_core.data.dataset import COLUMNS, SPLITS, Dataset

CATEGORIES = ("1-1", "1-M", "M-1", "M-M")
MANY = 1.5
INVERSE_SHARE = 0.5


def summary(data: Dataset) -> dict[str, float]:
    """Counts, and the degrees in the training graph."""
    degree = data.graphs["train"].degree.numpy()
    return {
        "entities": len(data.entities),
        "relations": len(data.relations),
        **{split: len(data.graphs[split].triples) for split in SPLITS},
        "median_degree": float(np.median(degree)),
        "max_degree": int(degree.max()),
        "entities_not_in_train": int((degree == 0).sum()),
    }


def categories(data: Dataset) -> np.ndarray:
    """(R,): each relation's category. A side is "many" at a mean of 1.5 or more."""
    many_tails, many_heads = data.graphs["all"].answers_per_query.numpy().reshape(2, -1) >= MANY
    return np.array(CATEGORIES)[2 * many_heads + many_tails]


def _mirrored(data: Dataset) -> np.ndarray:
    """(R, R): at [r, s], the share of facts (h, r, t) for which (t, s, h) is a fact too."""
    facts = pd.DataFrame(data.graphs["all"].triples.numpy(), columns=["h", "r", "t"])
    pairs = facts.merge(facts.set_axis(["t", "s", "h"], axis=1), on=["h", "t"])
    counts = np.zeros((len(data.relations),) * 2)
    np.add.at(counts, (pairs["r"].to_numpy(), pairs["s"].to_numpy()), 1)
    return counts / np.bincount(facts["r"])[:, None]


def relation_table(data: Dataset) -> pd.DataFrame:
    """A row for each relation.

    `symmetry` is the share of its facts that also hold turned round. `inverse` is the other
    relation under which most of them hold turned round, if that is so for at least half.
    """
    size = len(data.relations)
    tails_per_head, heads_per_tail = data.graphs["all"].answers_per_query.numpy().reshape(2, -1)
    mirrored = _mirrored(data)
    others = mirrored * (1 - np.eye(size))
    has_inverse = others.max(1) >= INVERSE_SHARE
    return pd.DataFrame(
        {
            "relation": data.relations.ids,
            "name": data.relations.labels,
            "category": categories(data),
            **{
                s: np.bincount(data.graphs[s].triples[:, 1].numpy(), minlength=size) for s in SPLITS
            },
            "heads_per_tail": heads_per_tail,
            "tails_per_head": tails_per_head,
            "symmetry": mirrored.diagonal(),
            "inverse": data.relations.ids[others.argmax(1)].where(has_inverse),
            "inverse_share": np.where(has_inverse, others.max(1), np.nan),
        }
    )


def entity_table(data: Dataset) -> pd.DataFrame:
    """A row for each entity, in index order: id, name, type, and degree in the training graph."""
    return pd.DataFrame(
        {
            "entity": data.entities.ids,
            "name": data.entities.labels,
            "type": [data.entity_types.get(entity, "entity") for entity in data.entities.ids],
            "degree": data.graphs["train"].degree.numpy(),
        }
    )


def category_table(relations: pd.DataFrame) -> pd.DataFrame:
    """From `relation_table`: the relations, and each split's facts, in each of the categories."""
    totals = relations.assign(relations=1).groupby("category")[["relations", *SPLITS]].sum()
    return totals.reindex(CATEGORIES, fill_value=0).reset_index()


def facts_about(data: Dataset, entity: int) -> pd.DataFrame:
    """An entity's facts in all splits, by label: head, relation, tail and split."""
    tables = []
    for split in SPLITS:
        triples = data.graphs[split].triples.numpy()
        head, relation, tail = triples[(triples[:, ::2] == entity).any(1)].T
        labels = (
            data.entities.labels[head],
            data.relations.labels[relation],
            data.entities.labels[tail],
        )
        tables.append(pd.DataFrame(dict(zip(COLUMNS, labels, strict=True))).assign(split=split))
    return pd.concat(tables).sort_values(["relation", "head", "tail"], ignore_index=True)


def example_fact(data: Dataset) -> tuple[int, int, int]:
    """A test fact to open a page on: the commonest M-1 relation, with its best-known head."""
    test, degree = data.graphs["test"].triples.numpy(), data.graphs["train"].degree.numpy()
    relation = test[:, 1]
    one_answer = categories(data)[relation] == "M-1"
    best = np.lexsort((degree[test[:, 0]], np.bincount(relation)[relation], one_answer))[-1]
    return int(test[best, 0]), int(test[best, 1]), int(test[best, 2])
