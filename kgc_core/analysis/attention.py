"""Where ReInceptionE's three attentions go for one query."""

import numpy as np
import pandas as pd

from kgc_core.analysis.completions import Query
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import exact
from kgc_core.models.reinception import ReInceptionE
from kgc_core.runs.trained import Trained


def attends(trained: Trained) -> bool:
    return isinstance(trained.model, ReInceptionE) and len(trained.model.attention) > 0


def attention_table(trained: Trained, query: Query) -> pd.DataFrame:
    """A row for each thing attended to, heaviest first; each `attention`'s weights sum to one.

    For "neighbours", the training fact is (entity, relation, the query's entity) if `direction`
    is "in", and the reverse if it is "out". "heads" and "tails" are those of the query's relation,
    as it stands in the data.
    """
    model, data = trained.model, trained.data
    if not (isinstance(model, ReInceptionE) and attends(trained)):
        raise KgcError(
            f"This {trained.recipe.model} run has no attention to show: "
            "use a reinceptione run, such as world-reinceptione."
        )
    entity, relation = query.directed(trained)
    with exact():
        _, seen = model.attend(entity, relation, model.encode_graph(entity))
    if query.missing == "head" and "heads" in seen:
        seen["heads"], seen["tails"] = seen["tails"], seen["heads"]
    tables = []
    for kind, attention in seen.items():
        visible = attention.visible[0]
        items, weights = attention.items[visible].cpu().numpy(), attention.weights[0, visible]
        if kind == "neighbours":
            inverse, via = np.divmod(items[:, 1], len(data.relations))
            items, direction = items[:, 0], np.where(inverse, "out", "in")
        else:
            via, direction = np.full(len(items), query.relation), np.full(len(items), "")
        table = pd.DataFrame(
            {
                "attention": kind,
                "entity": data.entities.ids[items],
                "name": data.entities.names[items],
                "relation": data.relations.ids[via],
                "relation_name": data.relations.names[via],
                "direction": direction,
                "weight": weights.cpu().numpy(),
            }
        )
        tables.append(table.sort_values("weight", ascending=False, kind="stable"))
    return pd.concat(tables, ignore_index=True)
