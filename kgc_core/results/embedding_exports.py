"""A run's embeddings as tables, and as files for other programs."""

from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from kgc_core.results.exports import Files
from kgc_core.results.tables import to_parquet
from kgc_core.runs.trained import Trained

_PROJECTOR = """embeddings {
  tensor_name: "entities"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


def embeddings(trained: Trained, kind: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return id, name and more for each entity or relation, and their vectors (rows, k).

    Where a model has them, the vectors of inverse relations follow those of the relations.
    """
    data, vectors = trained.data, trained.vectors(kind).numpy().copy()
    if kind == "entity":
        types = data.entities.ids.map(lambda entity: data.entity_types.get(entity, ""))
        about = pd.DataFrame({"id": data.entities.ids, "name": data.entities.names, "type": types})
        return about.assign(in_train=data.graphs["train"].degree.numpy() > 0), vectors
    inverse, index = np.divmod(np.arange(len(vectors)), len(data.relations))
    about = pd.DataFrame({"id": data.relations.ids[index], "name": data.relations.names[index]})
    return about.assign(inverse=inverse > 0), vectors


def embedding_table(trained: Trained, kind: str) -> pd.DataFrame:
    """Return `embeddings` as one table, with a `vector` column."""
    about, vectors = embeddings(trained, kind)
    return about.assign(vector=pd.Series(list(vectors), dtype=object))


def _npz(trained: Callable[[], Trained]) -> bytes:
    arrays: dict[str, Any] = {}
    for kind in trained().embedded_kinds:
        about, arrays[f"{kind}_vectors"] = embeddings(trained(), kind)
        for column in ("id", "name"):
            arrays[f"{kind}_{column}s"] = np.array(about[column].tolist(), str)
        if kind == "relation":
            arrays["relation_inverse"] = about["inverse"].to_numpy()
    content = BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def _parquet(trained: Callable[[], Trained], kind: str) -> bytes:
    """Return the file of one kind, which has no rows if the run has no such vectors."""
    if kind not in trained().embedded_kinds:
        return to_parquet(pd.DataFrame(columns=["id", "name", "vector"]))
    return to_parquet(embedding_table(trained(), kind))


def embedding_files(trained: Callable[[], Trained]) -> Files:
    """Return the embeddings' files. The run is loaded only when one is made."""
    return {
        "entities.parquet": partial(_parquet, trained, "entity"),
        "relations.parquet": partial(_parquet, trained, "relation"),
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
