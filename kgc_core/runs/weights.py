"""A run's tensors on disk: safetensors, tied to no device, and checked when they are loaded."""

import json
import math
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError, is_out_of_memory, with_location
from kgc_core.evaluation.ranking import full_precision
from kgc_core.files import replace_file, retrying
from kgc_core.methods.other_run import LoadedOther, rebuilt
from kgc_core.models.method import Checkpoint
from kgc_core.models.predictor import Predictor
from kgc_core.process import configure_process
from kgc_core.runs.counts import read_counts, read_profiles
from kgc_core.runs.folder import OTHER_WEIGHTS, PROFILES, RESUME, WEIGHTS, RunFolder

#: Stored beside the state: scores of a few training facts, which change if the formula does.
PROBE = "probe"
PROBE_QUERIES = 8


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    """Return a CRC of the tensors. safetensors has none, so changed bytes would go unnoticed."""
    value = 0
    for name in sorted(tensors):
        tensor = tensors[name]
        if tensor.dtype == torch.bfloat16:  # which numpy lacks
            tensor = tensor.view(torch.int16)
        value = zlib.crc32(tensor.numpy().tobytes(), value)
    return value


def write_tensors(path: Path, tensors: Mapping[str, Tensor], notes: Mapping[str, Any] = {}) -> int:
    """Store tensors, with notes that JSON can hold, and return their checksum."""
    on_cpu = {
        name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()
    }
    checksum = _checksum(on_cpu)
    metadata = {key: json.dumps(note) for key, note in {**notes, "checksum": checksum}.items()}
    replace_file(path, save(on_cpu, metadata))
    return checksum


def _read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Return a file's tensors and notes, with its `checksum`, which is verified."""
    with retrying(lambda: safe_open(path, "pt")) as file:
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        notes = {key: json.loads(note) for key, note in file.metadata().items()}
    if notes["checksum"] != _checksum(tensors):
        raise ValueError("checksum")
    return tensors, notes


def probe_scores(predictor: Predictor) -> Tensor:
    """Return (Q, 2) or (Q, 4) for a few fixed training edges.

    The columns are the scores of the query's entity and of its answer and, where scoring every
    entity is cheap, the mean and the root mean square of all the scores' sizes.
    """
    edges = predictor.graph.edges
    chosen = edges[:: max(1, len(edges) // PROBE_QUERIES)]
    entity, relation, _ = chosen.T
    with full_precision():
        probe = predictor.candidate_scores(entity, relation, chosen[:, ::2])
        if predictor.ranking_cost() > 1:
            return probe.cpu()
        sizes = predictor.scorer(entity)(entity, relation).abs()
    summary = torch.stack([sizes.mean(1), sizes.square().mean(1).sqrt()], 1)
    return torch.cat([probe, summary], 1).cpu()


def _gives_probe(predictor: Predictor, stored: Tensor) -> bool:
    """Return whether the predictor gives the stored probe scores, up to rounding."""
    probe = probe_scores(predictor)
    width = min(probe.shape[1], stored.shape[1])  # the cost, and so the width, goes by the device
    scale = stored[:, :width].abs().amax(0)
    scale[:2] = scale[:2].max()
    return bool(((probe[:, :width] - stored[:, :width]).abs() <= 2e-3 * scale).all())


def save_predictor(folder: RunFolder, predictor: Predictor) -> int:
    """Store the predictor's state as the run's weights, and return their checksum."""
    state = predictor.state()
    for name, value in state.items():
        if not isinstance(value, Tensor):
            raise KgcError(f"A predictor's state holds tensors only, and {name!r} is {value!r}.")
    return write_tensors(folder.path / WEIGHTS, state | {PROBE: probe_scores(predictor)})


def _weights_of_another_run(folder: RunFolder) -> KgcError:
    return KgcError(
        f"The run {folder.name!r} is damaged: its weights and its results are of different runs."
    )


def read_weights(folder: RunFolder) -> dict[str, Tensor]:
    """Return the stored tensors, unless they are damaged or not those that gave the results."""
    recorded = folder.stored_state().weights_checksum  # first, as the run may end meanwhile
    with folder.reading(WEIGHTS) as path:
        tensors, notes = _read_tensors(path)
    if recorded not in (None, notes["checksum"]):
        raise _weights_of_another_run(folder)
    return tensors


def stored_checksum(folder: RunFolder) -> int:
    """Return the checksum that the run's weights state, without reading them."""
    with folder.reading(WEIGHTS) as path, retrying(lambda: safe_open(path, "pt")) as file:
        return int(file.metadata()["checksum"])


def read_other_weights(folder: RunFolder) -> dict[str, Tensor]:
    """Return the run's copy of the other run's tensors, if they are those that it was made with."""
    other = folder.record().other
    with folder.reading(OTHER_WEIGHTS) as path:
        tensors, notes = _read_tensors(path)
    if other is None or other.checksum != notes["checksum"]:
        raise KgcError(f"The run {folder.name!r} is damaged: {OTHER_WEIGHTS} is of another run.")
    return tensors


def _check_against_profile(folder: RunFolder, predictor: Predictor, data: Dataset) -> None:
    """Refuse weights that do not give one test answer the score that was stored with the results.

    This stands in for the checksum in a run that was finished without one.
    """
    try:
        profile = read_profiles(folder)
        profile = profile[profile["query"] == profile["query"].iloc[-1]]
        row = read_counts(folder).iloc[profile["query"].iloc[0]]
        fact = [data.entities.find(row["head"]), data.relations.find(row["relation"])]
        fact.append(data.entities.find(row["tail"]))
    except (KgcError, IndexError):  # damaged results do not keep a run from answering
        return
    tail_query, head_query = predictor.graph.with_reverse_edges(torch.tensor([fact]))
    edge = (tail_query if row["side"] == "tail" else head_query)[None].to(predictor.device)
    with full_precision():
        score = predictor.candidate_scores(edge[:, 0], edge[:, 1], edge[:, 2:]).item()
    tolerance = 1e-3 * profile["score"].abs().max()
    if not math.isclose(score, profile["answer_score"].iloc[0], abs_tol=tolerance):
        raise _weights_of_another_run(folder)


@contextmanager
def _blaming_plug_in(folder: RunFolder) -> Iterator[None]:
    """Report an error in loading a plug-in as one in its code, since the file's checksum held."""
    record = folder.record()
    try:
        yield
    except Exception as error:
        is_ours = record.recipe.is_built_in or record.outside
        if is_ours or isinstance(error, KgcError) or is_out_of_memory(error):
            raise
        raise KgcError(
            f"The run {folder.name!r} cannot be loaded by {record.model}: {with_location(error)}."
        ) from error


def load_other(folder: RunFolder, data: Dataset, device: torch.device) -> LoadedOther | None:
    """Return the run whose scores this one uses, if any, from the copy in this one's folder."""
    source = folder.record().other
    if source is None:
        return None
    tensors = read_other_weights(folder)
    with folder.reading(OTHER_WEIGHTS), _blaming_plug_in(folder):
        stored_probe = tensors.pop(PROBE)
        on_device = {name: tensor.to(device) for name, tensor in tensors.items()}
        other = LoadedOther.load(source, data.graphs["train"].to(device), on_device)
    if not _gives_probe(other.predictor, stored_probe):
        raise KgcError(
            f"The run {folder.name!r} uses {source.name!r}, which no longer gives the scores that "
            "it was saved with: its model's formula has changed."
        )
    return other


def load_predictor(folder: RunFolder, data: Dataset, device: torch.device) -> Predictor:
    """Return the run's best predictor, on the training graph that it was fitted on."""
    return load_with_other(folder, data, device)[0]


def load_with_other(
    folder: RunFolder, data: Dataset, device: torch.device
) -> tuple[Predictor, LoadedOther | None]:
    """Return what `load_predictor` does, and the other run that it is joined to, if any."""
    configure_process()
    folder.check_data(data)
    folder.require_weights()
    state = folder.stored_state()
    method, _ = folder.method_and_settings()
    tensors = read_weights(folder)
    other = load_other(folder, data, device)
    with folder.reading(WEIGHTS), _blaming_plug_in(folder):
        stored_probe = tensors.pop(PROBE) if method.answers_queries else None
        on_device = {name: tensor.to(device) for name, tensor in tensors.items()}
        graph = data.graphs["train"].to(device)
        predictor = rebuilt(folder.record().recipe, graph, on_device, other)
    if stored_probe is None:
        return predictor, other
    if not _gives_probe(predictor, stored_probe):
        raise KgcError(
            f"The run {folder.name!r} no longer gives the scores that it was saved with: "
            "its settings or the model's formula have changed."
        )
    has_results = state.status == "done" and (folder.path / PROFILES).exists()
    if has_results and state.weights_checksum is None:
        _check_against_profile(folder, predictor, data)
    return predictor, other


def save_checkpoint(folder: RunFolder, checkpoint: Checkpoint) -> None:
    """Store it as one file, so that its parts can never be of different moments."""
    write_tensors(folder.path / RESUME, checkpoint.tensors, checkpoint.notes)


def load_checkpoint(folder: RunFolder) -> Checkpoint | None:
    """Return the run's last checkpoint, on the CPU, if it has one."""
    if not (folder.path / RESUME).exists():
        return None
    with folder.reading(RESUME) as path:
        tensors, notes = _read_tensors(path)
    del notes["checksum"]
    return Checkpoint(tensors, notes)
