"""Vectors in two or three dimensions: PCA at once, UMAP computed once and kept."""

import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from kgc_core.errors import KgcError
from kgc_core.files import cache_dir, replace_file
from kgc_core.kernels import choose_numba_threading
from kgc_core.runs.folder import RunFolder
from kgc_core.runs.trained import Trained, load_trained
from kgc_core.settings import SettingsGroup

FEWEST_FOR_UMAP = 6


class MapSettings(SettingsGroup):
    """PCA needs only the first two."""

    of: str = Field(default="entities", pattern="^(entities|relations)$")
    axes: int = Field(default=2, ge=2, le=3)
    neighbours: int = Field(default=15, ge=2, le=200)
    min_dist: float = Field(default=0.3, ge=0, le=1)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @property
    def name(self) -> str:
        """Without dots, to serve in file names and as a job's key."""
        return "-".join(map(str, self.model_dump().values())).replace(".", "_")


def directions(trained: Trained, of: str) -> Tensor:
    """(N, k): the vectors at unit length, so that all distances here are cosine distances.

    A complex vector is its real parts, then its imaginary ones. Relations are followed by their
    inverses, if the model has vectors for those.
    """
    return F.normalize(trained.vectors("entity" if of == "entities" else "relation"), dim=1)


def _coordinates(points: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(points.astype(np.float32), columns=list("xyz"[: points.shape[1]]))


def pca_map(vectors: Tensor, axes: int) -> pd.DataFrame:
    """x, y and perhaps z for each vector. `attrs["variance"]` is the share that they keep."""
    centred = F.pad(vectors - vectors.mean(0), (0, axes))  # spare columns serve a tiny dim
    variances, basis = torch.linalg.eigh(centred.T @ centred)
    table = _coordinates((centred @ basis[:, -axes:].flip(1)).numpy())
    table.attrs["variance"] = float((variances[-axes:].sum() / variances.sum()).nan_to_num(1))
    return table


def umap_map(vectors: Tensor, settings: MapSettings) -> pd.DataFrame:
    """Like `pca_map`, with the settings in `attrs`. It is slow, and belongs in a job."""
    if len(vectors) < FEWEST_FOR_UMAP:
        raise KgcError(f"UMAP needs at least {FEWEST_FOR_UMAP} {settings.of}: use PCA.")
    choose_numba_threading()
    from umap.umap_ import UMAP  # noqa: PLC0415  (its first import compiles for a minute)

    count = min(settings.neighbours, len(vectors) // 2)
    nearest = [(chunk @ vectors.T).topk(count) for chunk in vectors.split(1024)]
    indices = torch.cat([part.indices for part in nearest]).int().numpy()
    distances = (1 - torch.cat([part.values for part in nearest])).clamp(min=0).numpy()
    with warnings.catch_warnings(action="ignore"):  # about transform(), which is never used
        layout = UMAP(
            n_neighbors=count,
            n_components=settings.axes,
            min_dist=settings.min_dist,
            metric="cosine",
            random_state=settings.seed,
            precomputed_knn=(indices, distances),
            force_approximation_algorithm=True,
            compatibility_layout=True,
        )
        table = _coordinates(layout.fit_transform(vectors.numpy()))
    table.attrs |= settings.model_dump() | {"neighbours": count}
    return table


def shipped_map_path(folder: RunFolder, settings: MapSettings) -> Path:
    return folder.path / "maps" / f"{settings.name}.parquet"


def _cached_map_path(folder: RunFolder, settings: MapSettings) -> Path:
    return cache_dir() / "maps" / f"{folder.weights_version()}-{settings.name}.parquet"


def saved_umap(folder: RunFolder, settings: MapSettings) -> pd.DataFrame | None:
    """The run's UMAP map with these settings, if it has been made."""
    shipped = [shipped_map_path(folder, settings)] * folder.shipped
    for path in (*shipped, _cached_map_path(folder, settings)):
        with suppress(OSError, ValueError):
            return pd.read_parquet(path).astype(np.float32)
    return None


def save_umap(folder: RunFolder, settings: MapSettings) -> None:
    path = _cached_map_path(folder, settings)
    table = umap_map(directions(load_trained(folder), settings.of), settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, table.to_parquet())
