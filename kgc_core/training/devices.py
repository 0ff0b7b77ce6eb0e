"""Choosing a device, and what differs between them."""

import logging
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from threading import RLock

import numpy as np
import torch
import torch.nn.functional as F

from kgc_core.errors import KgcError, first_cause, unknown
from kgc_core.kernels.checks import noise
from kgc_core.words import counted

VARIABLE = "KGC_DEVICE"
CPU = torch.device("cpu")
#: A sentence on each GPU that `auto` has passed over in this process.
PASSED_OVER: dict[str, str] = {}
SEE_DOCTOR = "For advice, run: kgc doctor"

# torch's generator is one for the whole process, and the app has a thread for each tab.
_GENERATOR_LOCK = RLock()


def cuda_devices() -> list[str]:
    """Return the CUDA devices that torch sees, as "cuda:N". They may not all work."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [f"cuda:{index}" for index in range(count)]


def available_devices() -> list[str]:
    """Return every name that `choose_device` knows on this machine."""
    names = ["cuda", *cuda_devices()] if cuda_devices() else []
    if torch.backends.mps.is_available():
        names.append("mps")
    return [*names, "cpu"]


def _trial(device: torch.device) -> torch.Tensor:
    """Return a result that takes torch's own kernels, a convolution and a matrix product."""
    image = noise(2, 3, 8, 8).to(device)
    filters = noise(4, 3, 3, 3).to(device)
    features = F.conv2d(image, filters).relu().flatten(1)
    return (features @ features.T).cpu().float()


@cache
def trial_fault(name: str) -> str:
    """Return why a CUDA device that torch sees cannot be used, or "" if a trial on it works.

    MPS gets no trial, since the app's process, which also asks, must leave it alone.
    """
    if name in ("cpu", "mps"):
        return ""
    if name == "cuda":
        return trial_fault("cuda:0")
    try:
        result = _trial(torch.device(name))
    except Exception as error:
        return first_cause(error)
    return "" if torch.allclose(result, _trial(CPU), rtol=0.05) else "it gave wrong numbers"


def working_gpus() -> list[str]:
    """Return the CUDA devices whose trial works."""
    return [name for name in cuda_devices() if not trial_fault(name)]


def _best_device() -> torch.device:
    """Return the first CUDA device that works, or else the CPU. MPS is untried, so never that."""
    for name in cuda_devices():
        if not trial_fault(name):
            return torch.device("cuda" if name == "cuda:0" else name)
        if name not in PASSED_OVER:
            PASSED_OVER[name] = f"{name} is not used, as it failed a trial ({trial_fault(name)})."
            logging.getLogger(__name__).warning("%s %s", PASSED_OVER[name], SEE_DOCTOR)
    return CPU


def _named_device(name: str) -> torch.device:
    """Return the device of this name, which torch must see. No trial is made."""
    choices = available_devices()
    if name in choices:
        return torch.device(name)
    if name.partition(":")[0] in ("cuda", "mps", "gpu"):
        raise KgcError(f"This machine has no {name} device; choose from {', '.join(choices)}.")
    raise unknown("device", name, choices)


def _preferred_device() -> torch.device:
    """Return the device that KGC_DEVICE names, or else the best that works."""
    name = os.environ.get(VARIABLE, "").strip().lower()
    if name in ("", "auto"):
        return _best_device()
    try:
        return _named_device(name)
    except KgcError as error:
        raise KgcError(f"{VARIABLE} is {name!r}. {error}") from None


def choose_device(name: str | None = None) -> torch.device:
    """Return the named device if a trial on it works. None and "auto" mean the preferred one."""
    name = str(name or "auto").strip().lower()
    device = _preferred_device() if name == "auto" else _named_device(name)
    if fault := trial_fault(str(device)):
        raise KgcError(f"The device {device} failed a trial ({fault}). {SEE_DOCTOR}")
    return device


def device_to_resume_on(last_used: str) -> torch.device:
    """Return the device that a run was given, if it is here and works, or else the preferred."""
    if last_used in available_devices() and not trial_fault(last_used):
        return torch.device(last_used)
    return choose_device()


def answering_device() -> torch.device:
    """Return the device for queries and forecasts, which may come from several threads at once.

    Two threads on MPS abort the process, so the CPU is used instead.
    """
    device = choose_device()
    return CPU if device.type == "mps" else device


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware has bfloat16. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def hardware(device: torch.device) -> str:
    """Return a description of the device, to go with a run's timings."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU"
    threads = counted(torch.get_num_threads(), "CPU thread")
    instruction_set = torch.backends.cpu.get_cpu_capability()
    return f"{threads} ({platform.machine()}, {instruction_set})"


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    """Let torch use this many threads within the block."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def forked_generators(device: torch.device) -> AbstractContextManager[None]:
    """Return a context after which the CPU's and the device's generators are as before."""
    if device.type in ("cuda", "mps"):
        return torch.random.fork_rng([device], device_type=device.type)
    return torch.random.fork_rng([], device_type="cuda")


@contextmanager
def seeded(device: torch.device, seed: int, stream: int) -> Iterator[None]:
    """Draw random numbers that depend only on the seed and stream, and leave the caller's alone.

    `torch.manual_seed` would also seed every other device, for good.
    """
    value = int(np.random.SeedSequence([seed, stream]).generate_state(1)[0])
    with _GENERATOR_LOCK, forked_generators(device):
        torch.default_generator.manual_seed(value)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(value)
        elif device.type == "mps":
            torch.mps.manual_seed(value)
        yield
