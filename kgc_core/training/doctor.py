"""What `kgc doctor` says: the devices found, the one that will be used, and how to get a GPU."""

import os
import platform
import subprocess
from typing import NamedTuple

import torch

import kgc_core
from kgc_core import kernels
from kgc_core.data.graph import Graph
from kgc_core.errors import KgcError
from kgc_core.kernels import checks
from kgc_core.kernels.features import has_triton
from kgc_core.models.translation import DistanceOptions, TransE
from kgc_core.settings import parse_group
from kgc_core.training import devices
from kgc_core.training.loop import Trainer
from kgc_core.training.settings import Training

INSTALL_PAGE = "https://pytorch.org/get-started/locally/"
#: torch's CUDA 13 build needs this driver and this compute capability. Its 12.6 build needs less.
CUDA_13_DRIVER, CUDA_13_CAPABILITY = 580, 7.5
CUDA_12_DRIVER, CUDA_12_CAPABILITY = 525, 5.0


class Card(NamedTuple):
    """An NVIDIA GPU as its driver reports it, whether or not torch can use it."""

    name: str
    driver: int
    capability: float


def nvidia_cards() -> list[Card]:
    """Return what `nvidia-smi` lists, or nothing if it is missing or fails."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True)
        rows = [line.rsplit(", ", 2) for line in listing.stdout.strip().splitlines()]
        return [Card(name, int(driver.split(".")[0]), float(cap)) for name, driver, cap in rows]
    except (OSError, subprocess.SubprocessError, ValueError):
        return []


def _software() -> str:
    """Return a line with the versions of this package, Python and torch."""
    build = f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "built without CUDA"
    return (
        f"KGC Explorer {kgc_core.__version__}, Python {platform.python_version()}, "
        f"torch {torch.__version__} ({build})."
    )


def _device_lines(cards: list[Card]) -> list[str]:
    """Return a line for each device that torch or the driver sees."""
    found = [devices.hardware(devices.CPU)]
    for name in devices.cuda_devices():
        fault = devices.trial_fault(name)
        if fault:
            found.append(f"{name}, which failed a trial ({fault})")
        else:
            gigabytes = torch.cuda.get_device_properties(name).total_memory / 1e9
            found.append(f"{name}, {devices.hardware(torch.device(name))} with {gigabytes:.0f} GB")
    if not devices.cuda_devices():
        found += [f"{card.name} (driver {card.driver}), which torch does not see" for card in cards]
    if "mps" in devices.available_devices():
        found.append("mps, an Apple GPU")
    return [f"Found: {device}." for device in found]


def _try_fast_paths(device: torch.device) -> list[str]:
    """Try the CUDA graph and the Triton kernel, and return what a run's log would say of them."""
    if not kernels.fast_paths_enabled():
        return ["KGC_PLAIN is set, so the CUDA graph and the Triton kernel are off."]
    lines: list[str] = []
    ring = torch.tensor([[entity, 0, (entity + 1) % 40] for entity in range(40)])
    try:
        options = parse_group(DistanceOptions, {"dim": 8})
        model = TransE(Graph(ring, 40, 1).to(device), options).to(device)
        settings = parse_group(Training, {"batch_size": 8, "epochs": 1})
        trainer = Trainer(model, settings, log=lines.append)
        list(trainer.epochs(validate=lambda: (), on_progress=lambda epochs_done: None))
        if has_triton(device):
            return [*lines, "ConvKB ranks with the Triton kernel, which agreed with the formula."]
    except RuntimeError:
        return [*lines, "That left the GPU unusable, so set KGC_PLAIN=1."]
    return lines + (checks.FAILURES or ["Triton is not installed, so ConvKB ranks on the CPU."])


def _advice_for(card: Card) -> str:
    """Return what to do about a card that the driver sees and torch cannot use."""
    if card.capability < CUDA_12_CAPABILITY:
        return f"The {card.name} is too old for torch."
    if card.driver < CUDA_12_DRIVER:
        return "Update the NVIDIA driver, then run this again."
    fits_13 = card.driver >= CUDA_13_DRIVER and card.capability >= CUDA_13_CAPABILITY
    built_for = torch.version.cuda or ""
    if not built_for or (built_for.startswith("13") and not fits_13):
        version = torch.__version__.partition("+")[0]
        build = "13.0" if fits_13 else "12.6"
        return f"Uninstall torch, and install its {version} for CUDA {build}: {INSTALL_PAGE}"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and not devices.cuda_devices():
        return f"CUDA_VISIBLE_DEVICES is {visible!r}, which hides it: unset that."
    return "See with nvidia-smi whether another program holds it or its memory."


def _advice(cards: list[Card]) -> str:
    """Return how to get a GPU, on a machine where the CPU would be used."""
    if devices.working_gpus():
        return f"Unset {devices.VARIABLE}."
    if cards:
        return _advice_for(cards[0])
    if "mps" in devices.available_devices():
        return f"Set {devices.VARIABLE}=mps. That is untried, so compare a run with the CPU's."
    return "It takes an NVIDIA card and its driver, and nvidia-smi lists none."


def diagnosis() -> list[str]:
    """Return a few lines on this machine's devices. A bad KGC_DEVICE is a finding, not an error."""
    cards = nvidia_cards()
    lines = [_software(), *_device_lines(cards)]
    try:
        device = devices.choose_device()
    except KgcError as error:
        cause = str(error).removesuffix(devices.SEE_DOCTOR).strip()
        return [*lines, f"Will use: nothing. {cause}", f"To get a GPU: {_advice(cards)}"]
    named = os.environ.get(devices.VARIABLE)
    reason = f", as {devices.VARIABLE} is {named}" if named else ""
    lines.append(f"Will use: {device}{reason}.")
    if device.type == "cuda":
        return lines + _try_fast_paths(device)
    if device.type == "mps":
        return [*lines, "Queries and time estimates stay on the CPU."]
    return [*lines, f"To get a GPU: {_advice(cards)}"]
