"""Where a model's attention goes for one query."""

import numpy as np
import pandas as pd

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import full_precision
from kgc_core.inference.completions import Query
from kgc_core.models.abilities import Ability
from kgc_core.runs.trained import Trained

#: A run that has either of these has an attention table.
ATTENTION = {Ability.LOCAL_ATTENTION, Ability.GLOBAL_ATTENTION}


def describe_items(data: Dataset, query: Query, items: np.ndarray) -> pd.DataFrame:
    """Return ids and names for what is attended to: incoming edges (P, 3), or entities (P,)."""
    if items.ndim == 2:
        entity = items[:, 0]
        is_inverse, relation = np.divmod(items[:, 1], len(data.relations))
        direction = np.where(is_inverse, "out", "in")
    else:
        entity = items
        relation = np.full(len(items), query.relation)
        direction = np.full(len(items), "")
    return pd.DataFrame(
        {
            "entity": data.entities.ids[entity],
            "name": data.entities.names[entity],
            "relation": data.relations.ids[relation],
            "relation_name": data.relations.names[relation],
            "direction": direction,
        }
    )


def attention_table(trained: Trained, query: Query, local: bool = True) -> pd.DataFrame:
    """Return a row for each item attended to, heaviest first. Each `attention` sums to one.

    For "neighbours", the training fact is (entity, relation, the query's entity) if `direction`
    is "in", and the reverse if it is "out". "heads" and "tails" are those of the query's relation,
    as it stands in the data. Without `local`, no time is spent on a hub's neighbours.
    """
    entity, relation = query.directed(trained)
    if not trained.abilities & ATTENTION:
        raise KgcError(
            f"This {trained.recipe.model} run has no attention to show: "
            "use a reinceptione or kbgat run, such as world-reinceptione."
        )
    with full_precision():
        attentions = trained.predictor.attention(entity, relation, local)
    if query.missing == "head" and "heads" in attentions:
        attentions["heads"], attentions["tails"] = attentions["tails"], attentions["heads"]
    tables = []
    for kind, (items, visible, weights) in attentions.items():
        table = describe_items(trained.data, query, items[visible[0]].cpu().numpy())
        table.insert(0, "attention", kind)
        table["weight"] = weights[0, visible[0]].cpu().numpy()
        tables.append(table.sort_values("weight", ascending=False, kind="stable"))
    return pd.concat(tables, ignore_index=True)
