"""Turning a finished run into one that is small enough to ship."""

import shutil

import torch

import kgc_core as kgc
from kgc_core import files
from kgc_core.inspection import projections
from kgc_core.methods.other_run import rebuilt
from kgc_core.models.abilities import Ability
from kgc_core.runs import weights
from kgc_core.runs.counts import OWN_COLUMNS, as_parquet, read_counts, shared_columns_path
from kgc_core.runs.datasets import shared_dataset
from kgc_core.runs.experiment import save_results
from kgc_core.runs.folder import COUNTS, OTHER_WEIGHTS, WEIGHTS, RunFolder
from kgc_core.runs.trained import load_trained


def _round_weights(folder: RunFolder) -> None:
    """Store the weights as float16, and rank the test split again with the rounded ones."""
    data = shared_dataset(folder.record().dataset)
    exact, other = weights.load_with_other(folder, data, torch.device("cpu"))
    state = exact.state()
    rounded = {key: x.half() if x.is_floating_point() else x for key, x in state.items()}
    predictor = rebuilt(folder.record().recipe, data.graphs["train"], rounded, other)
    probe = {weights.PROBE: weights.probe_scores(predictor)}
    checksum = weights.write_tensors(folder.path / WEIGHTS, rounded | probe)
    results = save_results(folder, predictor, data, 0, lambda share: None)
    folder.update(weights_checksum=checksum, **results)
    folder.log(f"Weights rounded to float16: test MRR {results['mrr']:.4f}.")


def _add_maps(folder: RunFolder) -> None:
    """Store UMAP maps of the entities and the relations, in two and in three dimensions."""
    for kind in ("entities", "relations"):
        vectors = projections.directions(load_trained(folder), kind)
        for axes in (2, 3):
            settings = projections.MapSettings(of=kind, axes=axes)
            path = projections.shipped_map_path(folder, settings)
            path.parent.mkdir(exist_ok=True)
            table = projections.umap_map(vectors, settings).astype("float16")
            table.to_parquet(path, compression="zstd", use_dictionary=False)


def _share_queries(folder: RunFolder) -> None:
    """Move the columns of the counts that all runs on a dataset share into one common file."""
    counts = read_counts(folder)
    shared = shared_columns_path(folder, len(counts))
    shared.parent.mkdir(exist_ok=True)
    shared.write_bytes(as_parquet(counts.drop(columns=OWN_COLUMNS)))
    own = counts[OWN_COLUMNS].astype("int32")
    own.to_parquet(folder.path / COUNTS, compression="brotli", write_page_checksum=True)


def ship(run: kgc.Run, name: str, with_weights: bool) -> None:
    """Put a copy of the run among the examples, replacing any of that name."""
    folder = RunFolder(files.EXAMPLES / name)
    shutil.rmtree(folder.path, ignore_errors=True)
    left_out = None if with_weights else shutil.ignore_patterns(WEIGHTS, OTHER_WEIGHTS)
    shutil.copytree(run.path, folder.path, ignore=left_out)
    folder.update(warm_start=None)
    if with_weights:
        _round_weights(folder)
        if Ability.EMBEDDINGS in run.abilities:
            _add_maps(folder)
    else:
        folder.update(weights_checksum=None)
    _share_queries(folder)
