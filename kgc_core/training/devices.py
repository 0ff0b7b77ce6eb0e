"""Choosing a device, and what differs between them."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import numpy as np
import torch

from kgc_core.errors import KgcError, unknown

# torch's generator is one for the whole process, and the app has a thread for each tab.
_GENERATOR = RLock()


def available_devices() -> list[str]:
    """Best first."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    cuda = ["cuda", *gpus] if torch.cuda.is_available() else []
    return [*cuda, *["mps"] * torch.backends.mps.is_available(), "cpu"]


def choose_device(name: str | None = None) -> torch.device:
    """The named device, or for None and "auto" the best that there is."""
    choices = available_devices()
    name = str(name or "auto").lower()
    if name == "auto":
        return torch.device(choices[0])
    if name in choices:
        return torch.device(name)
    if name.partition(":")[0] in ("cuda", "mps", "gpu"):
        raise KgcError(f"This machine has no {name} device; choose from {', '.join(choices)}.")
    raise unknown("device", name, choices)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Where it is imitated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def hardware(device: torch.device) -> str:
    """What a run's seconds were measured on."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU"
    threads = torch.get_num_threads()
    vectors = torch.backends.cpu.get_cpu_capability()
    return f"{threads} CPU thread{'s' * (threads > 1)} ({platform.machine()}, {vectors})"


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def seeded(device: torch.device, seed: int, stream: int) -> Iterator[None]:
    """Random numbers that depend only on the seed and stream; the caller's are left alone."""
    devices = [] if device.type == "cpu" else [device]
    with _GENERATOR, torch.random.fork_rng(devices, device_type=device.type if devices else "cuda"):
        torch.manual_seed(int(np.random.SeedSequence([seed, stream]).generate_state(1)[0]))
        yield
