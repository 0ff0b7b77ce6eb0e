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


def _mirrored(data: Dataset) -> pd.DataFrame:
    """For relations r and s, the `share` of facts (h, r, t) for which (t, s, h) is one too."""
    facts = pd.DataFrame(data.graphs["all"].triples.numpy(), columns=["h", "r", "t"])
    pairs = facts.merge(facts.set_axis(["t", "s", "h"], axis=1), on=["h", "t"])
    counts = pairs.groupby(["r", "s"]).size().rename("share").reset_index()
    return counts.assign(share=counts["share"] / np.bincount(facts["r"])[counts["r"]])


def relation_table(data: Dataset) -> pd.DataFrame:
    """A row for each relation.

    `symmetry` is the share of its facts that also hold turned round. `inverse` is the other
    relation under which most of them hold turned round, if that is so for at least half.
    """
    size = len(data.relations)
    tails_per_head, heads_per_tail = data.graphs["all"].answers_per_query.numpy().reshape(2, -1)
    mirrored = _mirrored(data)
    own = mirrored["r"] == mirrored["s"]
    symmetry = mirrored[own].set_index("r")["share"].reindex(range(size), fill_value=0)
    others = mirrored[~own & (mirrored["share"] >= INVERSE_SHARE)]
    best = others.sort_values("share", ascending=False, kind="stable").drop_duplicates("r")
    inverse = best.assign(s=data.relations.ids[best["s"]]).set_index("r").reindex(range(size))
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
            "symmetry": symmetry.to_numpy(float),
            "inverse": inverse["s"].array,
            "inverse_share": inverse["share"].to_numpy(),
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


def giveaways(data: Dataset) -> pd.DataFrame:
    """Test facts that can be read straight off a training fact between the same two entities.

    (h, r, t) can if train has (t, s, h), or (h, s, t), and at least half of the training facts
    of s come with such a fact of r. Columns are indices: `head`, `relation`, `tail`, and `via`,
    the directed relation s. Only train is used to find the rules, as a model would have to.
    """
    train, columns = data.graphs["train"], ["head", "via", "tail"]
    edges = pd.DataFrame(train.edges.numpy(), columns=columns)
    facts, test = (
        pd.DataFrame(data.graphs[split].triples.numpy(), columns=COLUMNS)
        for split in ("train", "test")
    )
    rules = facts.merge(edges).value_counts(["relation", "via"]).rename("share").reset_index()
    rules["share"] /= np.bincount(edges["via"])[rules["via"]]
    found = test.merge(edges).merge(rules[rules["share"] >= INVERSE_SHARE])
    surest = found.sort_values("share", ascending=False, kind="stable").drop_duplicates(COLUMNS)
    return surest[[*COLUMNS, "via"]]
