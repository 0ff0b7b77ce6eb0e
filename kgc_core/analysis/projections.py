"""Entity vectors on a plane: PCA at once, UMAP computed once and kept."""

import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from kgc_core.files import cache_dir, replace_file
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.trained import Trained, load_trained, weights_version

UMAP_NEIGHBOURS, UMAP_MIN_DIST, UMAP_SEED = 15, 0.3, 0
SHIPPED_MAP = "umap.parquet"


def _directions(trained: Trained) -> Tensor:
    """(E, k): the entities at unit length, so that all distances here are cosine distances."""
    return F.normalize(trained.model.entity.weight.detach().cpu(), dim=1)


def _plane(points: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(points.astype(np.float32), columns=["x", "y"])


def pca_map(trained: Trained) -> pd.DataFrame:
    """x and y for each entity, in index order."""
    centred = F.pad(_directions(trained), (0, 1))  # the spare column serves dim=1
    centred = centred - centred.mean(0)
    _, axes = torch.linalg.eigh(centred.T @ centred)
    return _plane((centred @ axes[:, [-1, -2]]).numpy())


def nearest_entities(trained: Trained, entity: int, count: int) -> pd.Series:
    """Cosine similarity in the full space, by index, for the entities most like this one."""
    vectors = _directions(trained)
    return pd.Series((vectors @ vectors[entity]).numpy()).drop(entity).nlargest(count)


def umap_map(trained: Trained) -> pd.DataFrame:
    """x and y for each entity. This takes a while, and belongs in a process of its own."""
    from umap.umap_ import UMAP  # noqa: PLC0415  (its first import compiles for a minute)

    vectors = _directions(trained)
    count = min(UMAP_NEIGHBOURS, len(vectors) - 1)
    nearest = [(chunk @ vectors.T).topk(count) for chunk in vectors.split(1024)]
    indices = torch.cat([part.indices for part in nearest]).int().numpy()
    distances = (1 - torch.cat([part.values for part in nearest])).clamp(min=0).numpy()
    with warnings.catch_warnings(action="ignore"):  # about transform(), which is never used
        layout = UMAP(
            n_neighbors=count,
            min_dist=UMAP_MIN_DIST,
            metric="cosine",
            random_state=UMAP_SEED,
            precomputed_knn=(indices, distances),
            force_approximation_algorithm=True,
            compatibility_layout=True,
        )
        return _plane(layout.fit_transform(vectors.numpy()))


def _map_path(folder: RunFolder) -> Path:
    if folder.shipped and (folder.path / SHIPPED_MAP).exists():
        return folder.path / SHIPPED_MAP
    settings = f"{UMAP_NEIGHBOURS}-{UMAP_MIN_DIST}-{UMAP_SEED}"
    return cache_dir() / "maps" / f"{weights_version(folder)}-{settings}.parquet"


def saved_umap(folder: RunFolder) -> pd.DataFrame | None:
    """The run's UMAP map, if it has been made."""
    with suppress(OSError, ValueError):
        return pd.read_parquet(_map_path(folder))
    return None


def save_umap(folder: RunFolder) -> None:
    path = _map_path(folder)
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, umap_map(load_trained(folder)).to_parquet())
