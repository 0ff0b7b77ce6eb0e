"""Embeddings projected to two or three dimensions: by PCA on demand, or by UMAP with a cache."""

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

MIN_UMAP_POINTS = 6


class MapSettings(SettingsGroup):
    """What a map shows, and UMAP's parameters. PCA uses only `of` and `axes`."""

    of: str = Field(default="entities", pattern="^(entities|relations)$")
    axes: int = Field(default=2, ge=2, le=3)
    neighbours: int = Field(default=15, ge=2, le=200)
    min_dist: float = Field(default=0.3, ge=0, le=1)
    seed: int = Field(default=0, ge=0, lt=2**32)

    @property
    def name(self) -> str:
        """The settings as a text without dots, for file names and job keys."""
        return "-".join(map(str, self.model_dump().values())).replace(".", "_")


def directions(trained: Trained, of: str) -> Tensor:
    """Return the embeddings (N, k) at unit length, so that all distances are cosine distances.

    A complex vector is its real parts, then its imaginary ones. Relations are followed by their
    inverses, if the model has vectors for those.
    """
    return F.normalize(trained.vectors("entity" if of == "entities" else "relation"), dim=1)


def _coordinates(points: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(points.astype(np.float32), columns=list("xyz"[: points.shape[1]]))


def pca_map(vectors: Tensor, axes: int) -> pd.DataFrame:
    """Return x, y and perhaps z for vectors (N, k), and the explained `variance` in `attrs`."""
    # The columns of zeros give enough components even if k is less than `axes`.
    centred = F.pad(vectors - vectors.mean(0), (0, axes))
    variances, basis = torch.linalg.eigh(centred.T @ centred)
    table = _coordinates((centred @ basis[:, -axes:].flip(1)).numpy())
    table.attrs["variance"] = float((variances[-axes:].sum() / variances.sum()).nan_to_num(1))
    return table


def _nearest_neighbours(vectors: Tensor, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and cosine distances, each (N, count), of each vector's nearest ones."""
    nearest = [(batch @ vectors.T).topk(count) for batch in vectors.split(1024)]
    indices = torch.cat([batch.indices for batch in nearest])
    similarities = torch.cat([batch.values for batch in nearest])
    return indices.int().numpy(), (1 - similarities).clamp(min=0).numpy()


def umap_map(vectors: Tensor, settings: MapSettings) -> pd.DataFrame:
    """Return UMAP's coordinates for unit vectors (N, k), with the settings in `attrs`.

    It is slow, and belongs in a job.
    """
    if len(vectors) < MIN_UMAP_POINTS:
        raise KgcError(f"UMAP needs at least {MIN_UMAP_POINTS} {settings.of}: use PCA.")
    choose_numba_threading()
    from umap.umap_ import UMAP  # noqa: PLC0415  (its first import compiles for a minute)

    count = min(settings.neighbours, len(vectors) // 2)
    indices, distances = _nearest_neighbours(vectors, count)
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
    """Return the file in which a run that comes with the package keeps this map."""
    return folder.path / "maps" / f"{settings.name}.parquet"


def _cached_map_path(folder: RunFolder, settings: MapSettings) -> Path:
    return cache_dir() / "maps" / f"{folder.weights_version()}-{settings.name}.parquet"


def saved_umap(folder: RunFolder, settings: MapSettings) -> pd.DataFrame | None:
    """Return the run's UMAP map with these settings, or None if it has not been made."""
    paths = [_cached_map_path(folder, settings)]
    if folder.shipped:
        paths.insert(0, shipped_map_path(folder, settings))
    for path in paths:
        with suppress(OSError, ValueError):
            return pd.read_parquet(path).astype(np.float32)
    return None


def save_umap(folder: RunFolder, settings: MapSettings) -> None:
    """Compute the run's UMAP map with these settings, and write it to the cache."""
    path = _cached_map_path(folder, settings)
    table = umap_map(directions(load_trained(folder), settings.of), settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, table.to_parquet())
