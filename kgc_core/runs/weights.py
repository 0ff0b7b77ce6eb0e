"""A run's tensors on disk: safetensors, tied to no device, and checked when they are loaded."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from kgc_core.data.dataset import Dataset
from kgc_core.errors import KgcError
from kgc_core.evaluation.ranking import full_precision
from kgc_core.files import replace_file, retrying
from kgc_core.models.base import Model
from kgc_core.runs.folder import RECORD, RESUME, WEIGHTS, RunFolder
from kgc_core.training.devices import seeded
from kgc_core.training.loop import Epoch, Trainer
from kgc_core.training.settings import Recipe

PROBE = "probe"
PROBE_QUERIES = 8


def _write(path: Path, tensors: Mapping[str, Tensor], **notes: object) -> None:
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    notes |= {"checksum": _checksum(on_cpu)}
    replace_file(path, save(on_cpu, {key: json.dumps(note) for key, note in notes.items()}))


def _read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    with retrying(lambda: safe_open(path, "pt")) as file:
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        notes = file.metadata()
    if json.loads(notes["checksum"]) != _checksum(tensors):
        raise ValueError("checksum")
    return tensors, notes


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    """safetensors has none, and a few changed bytes would otherwise pass for other weights."""
    value = 0
    for name in sorted(tensors):
        value = zlib.crc32(tensors[name].numpy().tobytes(), value)
    return value


def _probe(model: Model) -> Tensor:
    """Scores for a few fixed training facts, which change if the model's formula does."""
    edges = model.graph.edges
    entity, relation, _ = (chosen := edges[:: max(1, len(edges) // PROBE_QUERIES)]).T
    model.eval()
    with full_precision():
        scores: Tensor = model(entity, relation, chosen[:, ::2], model.encode_graph(entity))
    return scores.cpu()


def save_weights(folder: RunFolder, model: Model, dtype: torch.dtype = torch.float32) -> None:
    """Store the model's weights. It is left holding exactly what was stored."""
    weights = {
        k: v.to(dtype) if v.is_floating_point() else v for k, v in model.state_dict().items()
    }
    model.load_state_dict(weights)
    _write(folder.path / WEIGHTS, weights | {PROBE: _probe(model)})


def recipe_of(folder: RunFolder) -> Recipe:
    record = folder.record()
    with folder.reading(RECORD):
        try:
            return Recipe.from_json(record.model_dump())
        except KgcError as error:
            raise KgcError(f"The run {folder.name!r} cannot be opened. {error}") from None


def data_seen(folder: RunFolder, data: Dataset) -> Dataset:
    """The dataset as the run has it."""
    return data.merged if folder.record().settings.get("all_facts") else data


def check_data(folder: RunFolder, data: Dataset) -> None:
    if folder.record().fingerprint != data.fingerprint:
        raise KgcError(
            f"The run {folder.name!r} was trained on other facts than {data.name} now holds."
        )


def require_weights(folder: RunFolder) -> None:
    if not folder.has_weights:
        status = folder.state().status
        why = ", only results" if status == "done" else f" yet ({status})"
        raise KgcError(f"The run {folder.name!r} has no weights{why}.")


def check_file(folder: RunFolder) -> None:
    """Refuse a weights file that is cut short or fails its checksum. No model is built."""
    with folder.reading(WEIGHTS) as path:
        _read(path)


def load_model(folder: RunFolder, data: Dataset, device: torch.device) -> Model:
    """The run's best model, ready to score."""
    check_data(folder, data)
    require_weights(folder)
    with seeded(device, 0, 0):
        model = recipe_of(folder).build(data.graphs["train"].to(device))
    with folder.reading(WEIGHTS) as path:
        weights, _ = _read(path)
        stored = weights.pop(PROBE)
        model.load_state_dict(weights)
    if not torch.allclose(_probe(model), stored, rtol=1e-3, atol=1e-3 * stored.abs().max().item()):
        raise KgcError(
            f"The run {folder.name!r} no longer gives the scores that it was saved with: "
            "its settings or the model's formula have changed."
        )
    return model


def save_resume_state(folder: RunFolder, trainer: Trainer) -> None:
    """One file, so that weights, optimiser and history can never be of different epochs."""
    _write(folder.path / RESUME, trainer.state(), history=trainer.history)


def load_resume_state(folder: RunFolder, trainer: Trainer) -> None:
    with folder.reading(RESUME) as path:
        state, notes = _read(path)
        trainer.restore(state, [Epoch(*line) for line in json.loads(notes["history"])])
