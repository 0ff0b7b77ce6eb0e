"""What a run can hand to other programs. Each file is made only when it is asked for."""

from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from kgc_core.evaluation.metrics import per_query
from kgc_core.results.comparison import Comparison, Result
from kgc_core.results.tables import as_text_table, to_csv, to_parquet, with_intervals
from kgc_core.runs.trained import Trained

Files = dict[str, Callable[[], bytes]]

_PROJECTOR = """embeddings {
  tensor_name: "entities"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


def embeddings(trained: Trained, kind: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Id, name and more for each entity or relation, and their vectors (rows, k).

    Where a model has them, the vectors of inverse relations follow those of the relations.
    """
    data, model = trained.data, trained.model
    if kind == "entity":
        types = data.entities.ids.map(lambda entity: data.entity_types.get(entity, ""))
        about = pd.DataFrame({"id": data.entities.ids, "name": data.entities.names, "type": types})
        about["in_train"] = data.graphs["train"].degree.numpy() > 0
        return about, model.entity.weight.detach().cpu().numpy().copy()
    inverse, place = np.divmod(np.arange(model.relation.num_embeddings), len(data.relations))
    about = pd.DataFrame({"id": data.relations.ids[place], "name": data.relations.names[place]})
    return about.assign(inverse=inverse > 0), model.relation.weight.detach().cpu().numpy().copy()


def embedding_table(trained: Trained, kind: str) -> pd.DataFrame:
    about, vectors = embeddings(trained, kind)
    return about.assign(vector=pd.Series(list(vectors), dtype=object))


def _npz(trained: Callable[[], Trained]) -> bytes:
    arrays: dict[str, Any] = {}
    for kind in ("entity", "relation"):
        about, arrays[f"{kind}_vectors"] = embeddings(trained(), kind)
        arrays |= {f"{kind}_{c}s": np.array(about[c].tolist(), str) for c in ("id", "name")}
    np.savez(content := BytesIO(), **arrays, relation_inverse=about["inverse"].to_numpy())
    return content.getvalue()


def embedding_files(trained: Callable[[], Trained]) -> Files:
    return {
        "entities.parquet": lambda: to_parquet(embedding_table(trained(), "entity")),
        "relations.parquet": lambda: to_parquet(embedding_table(trained(), "relation")),
        "embeddings.npz": partial(_npz, trained),
    }


def projector_files(trained: Callable[[], Trained]) -> Files:
    """TensorBoard reads these without any unquoting, so ids stand in them as they are."""

    def vectors() -> bytes:
        np.savetxt(content := BytesIO(), embeddings(trained(), "entity")[1], "%.9g", "\t")
        return content.getvalue()

    def metadata() -> bytes:
        about = embeddings(trained(), "entity")[0]
        rows = [("name", "id", "type"), *about[["name", "id", "type"]].to_numpy()]
        return "".join(f"{name}\t{id_}\t{kind or 'entity'}\n" for name, id_, kind in rows).encode()

    return {
        "vectors.tsv": vectors,
        "metadata.tsv": metadata,
        "projector_config.pbtxt": _PROJECTOR.encode,
    }


def rank_table(counts: pd.DataFrame) -> pd.DataFrame:
    """The counts, with each query's expected `rank` and `reciprocal_rank` amid its ties."""
    metrics, first = per_query(counts), ["head", "relation", "tail", "side"]
    ranks = counts[first].assign(rank=metrics["mr"], reciprocal_rank=metrics["mrr"])
    return ranks.join(counts[["candidates", "better", "tied", "category"]])


def rank_files(result: Callable[[], Result]) -> Files:
    return {
        "ranks.csv": lambda: to_csv(rank_table(result().counts)).encode(),
        "ranks.parquet": lambda: to_parquet(rank_table(result().counts)),
    }


def table_files(result: Callable[[], Result]) -> Files:
    """The run beside the baselines: overall, by relation, and by category and side."""

    def table(by: list[str], latex: bool) -> bytes:
        comparison = Comparison([result()])
        figures = comparison.table(by, "random")
        if not latex:
            return to_csv(figures).encode()
        notes = ["Filtered test metrics, with the answer placed at random among its ties."]
        comments = "".join(f"% {note}\n" for note in notes + comparison.caveats)
        return f"{comments}{as_text_table(with_intervals(figures, 'mrr'), latex=True)}\n".encode()

    groups = {"": [], "-by-relation": ["relation"], "-by-category": ["category", "side"]}
    return {
        f"results{name}.{ending}": partial(table, by, ending == "tex")
        for name, by in groups.items()
        for ending in ("csv", "tex")
    }
