"""What a graph and its relations look like, over all three splits unless said otherwise."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kgc_core.data.dataset import COLUMNS, SPLITS, Dataset

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from kgc_core.data.graph import Graph

CATEGORIES = ("1-1", "1-M", "M-1", "M-M")
MANY = 1.5
INVERSE_SHARE = 0.5
BLOCK_CELLS = 2**21


def train_degrees(data: Dataset) -> np.ndarray:
    """Return each entity's degree (E,) in the training graph."""
    heads_and_tails = data.triples["train"][:, [0, 2]]
    return np.bincount(heads_and_tails.ravel(), minlength=len(data.entities))


def summary(data: Dataset) -> dict[str, float]:
    """Return the dataset's counts, and the degrees in the training graph."""
    degree = train_degrees(data)
    return {
        "entities": len(data.entities),
        "relations": len(data.relations),
        **{split: len(data.triples[split]) for split in SPLITS},
        "median_degree": float(np.median(degree)),
        "max_degree": int(degree.max()),
        "entities_not_in_train": int((degree == 0).sum()),
    }


def categories(data: Dataset) -> np.ndarray:
    """Return each relation's category (R,). A side is "many" at a mean of 1.5 or more."""
    many_tails, many_heads = data.graphs["all"].answers_per_query.numpy().reshape(2, -1) >= MANY
    return np.array(CATEGORIES)[2 * many_heads + many_tails]


def _pair_matrix(graph: "Graph") -> tuple["csr_array", pd.Index]:
    """Return a matrix (pairs, 2R) with a 1 for each edge, and the `_pair_keys` of its rows.

    Its products count the pairs of entities that two relations share. A join would list every two
    relations of every pair, which takes memory in the square of their number.
    """
    from scipy.sparse import csr_array  # noqa: PLC0415

    edges = graph.edges.numpy()
    row, keys = pd.factorize(_pair_keys(graph, edges))
    shape = len(keys), 2 * graph.num_relations
    matrix = csr_array((np.ones(len(edges)), (row, edges[:, 1])), shape)
    return matrix, pd.Index(keys)


def _pair_keys(graph: "Graph", edges: np.ndarray) -> np.ndarray:
    return edges[:, 0] * graph.num_entities + edges[:, 2]


def _blocks(rows: int, columns: int) -> list[slice]:
    """Return slices of rows, each of at most BLOCK_CELLS cells if one row is no more."""
    step = max(1, BLOCK_CELLS // columns)
    return [slice(start, start + step) for start in range(0, rows, step)]


def _reversed_fact_counts(graph: "Graph") -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count each relation's facts (h, r, t) that also hold from t to h. Return three arrays (R,).

    They are: how many have (t, r, h); the other relation s for which most have (t, s, h); and how
    many have that.
    """
    from scipy.sparse import diags_array  # noqa: PLC0415

    size = graph.num_relations
    pairs, _ = _pair_matrix(graph)
    forward = pairs[:, :size].T.tocsr()
    backward = pairs[:, size:]
    symmetric_count, inverse, inverse_count = np.zeros((3, size), np.int64)
    for block in _blocks(size, size):
        shared = forward[block] @ backward
        own = shared.diagonal(block.start)
        others = shared - diags_array(own, offsets=block.start, shape=shared.shape)
        symmetric_count[block] = own
        inverse[block] = others.argmax(axis=1)
        inverse_count[block] = others.max(axis=1).toarray()
    return symmetric_count, inverse, inverse_count


def relation_table(data: Dataset) -> pd.DataFrame:
    """Return a row for each relation.

    `symmetry` is the share of its facts that also hold reversed. `inverse` is the other
    relation under which most of them hold reversed, if that is so for at least half.
    """
    size = len(data.relations)
    tails_per_head, heads_per_tail = data.graphs["all"].answers_per_query.numpy().reshape(2, -1)
    facts = np.bincount(data.triples["all"][:, 1])
    symmetric_count, inverse, inverse_count = _reversed_fact_counts(data.graphs["all"])
    has_inverse = inverse_count / facts >= INVERSE_SHARE
    return pd.DataFrame(
        {
            "relation": data.relations.ids,
            "name": data.relations.labels,
            "category": categories(data),
            **{split: np.bincount(data.triples[split][:, 1], minlength=size) for split in SPLITS},
            "heads_per_tail": heads_per_tail,
            "tails_per_head": tails_per_head,
            "symmetry": symmetric_count / facts,
            "inverse": data.relations.ids[inverse].where(has_inverse),
            "inverse_share": np.where(has_inverse, inverse_count / facts, np.nan),
        }
    )


def entity_table(data: Dataset) -> pd.DataFrame:
    """Return a row for each entity, in index order: id, name, type, and degree in train."""
    return pd.DataFrame(
        {
            "entity": data.entities.ids,
            "name": data.entities.labels,
            "type": [data.entity_types.get(entity, "entity") for entity in data.entities.ids],
            "degree": train_degrees(data),
        }
    )


def category_table(relations: pd.DataFrame) -> pd.DataFrame:
    """Return each category's count of relations and of facts by split, from `relation_table`."""
    totals = relations.assign(relations=1).groupby("category")[["relations", *SPLITS]].sum()
    return totals.reindex(CATEGORIES, fill_value=0).reset_index()


def giveaways(data: Dataset) -> pd.DataFrame:
    """Return the test facts that can be read off a training fact between the same two entities.

    (h, r, t) can if train has (t, s, h), or (h, s, t), and at least half of the training facts
    of s come with such a fact of r. Columns are indices: `head`, `relation`, `tail`, and `via`,
    the directed relation s. Only train is used to find the rules, as a model would have to.
    """
    train = data.graphs["train"]
    pairs, keys = _pair_matrix(train)
    test = data.triples["test"]
    pair = keys.get_indexer(pd.Index(_pair_keys(train, test)))
    linked_in_train = pair >= 0
    test = test[linked_in_train]
    via, confidence = _best_rules(pairs, pair[linked_in_train], test[:, 1])
    given_away = (confidence >= INVERSE_SHARE).sum()
    surest = np.argsort(-confidence, kind="stable")[:given_away]
    return pd.DataFrame(test[surest], columns=COLUMNS).assign(via=via[surest])


def _best_rules(
    pairs: "csr_array", pair: np.ndarray, relation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return, for N facts, the body s (N,) of the surest rule s => r, and its confidence (N,).

    A fact is given by its row `pair` of the `_pair_matrix` and its `relation` r. Only the directed
    relations s that link the fact's own pair count.
    """
    by_relation = pairs.T.tocsr()
    body_sizes = pairs.sum(axis=0).clip(1)
    order = np.argsort(relation, kind="stable")
    body = np.zeros(len(pair), np.int64)
    confidence = np.zeros(len(pair))
    for block in _blocks(len(pair), len(body_sizes)):
        facts = order[block]
        distinct, index = np.unique(relation[facts], return_inverse=True)
        support = (by_relation[distinct] @ pairs)[index]  # (facts, 2R): pairs with both r and s
        confidences = support * pairs[pair[facts]]
        confidences.data /= body_sizes[confidences.indices]
        body[facts] = confidences.argmax(axis=1)
        confidence[facts] = confidences.max(axis=1).toarray()
    return body, confidence
