"""Which device is taken, and what `kgc doctor` says, on machines that are made up."""

from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

import kgc_core as kgc
from kgc_core import memory
from kgc_core.cli import main
from kgc_core.errors import plain_errors
from kgc_core.runs.folder import LOG
from kgc_core.runs.trained import load_trained
from kgc_core.training import devices, doctor
from kgc_core.training.devices import CPU, answering_device, choose_device
from tests.helpers import TINY, queued_run, train_tiny

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
OUTCOMES = {
    "works": lambda result: result,
    "too old": Mock(side_effect=RuntimeError(f"{NO_KERNEL}\nCompile with TORCH_USE_CUDA_DSA.")),
    "miscounts": lambda result: 2 * result,
}


@pytest.fixture
def machine(monkeypatch):
    """Give the machine GPUs that torch sees, each with one of the `OUTCOMES` in a trial."""
    right = devices._trial(CPU)

    def equip(*gpus, mps=False):
        outcomes = {f"cuda:{index}": gpu for index, gpu in enumerate(gpus)}
        monkeypatch.setattr(devices, "cuda_devices", lambda: list(outcomes))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(
            devices, "_trial", lambda device: OUTCOMES[outcomes.get(str(device), "works")](right)
        )

    monkeypatch.delenv("KGC_DEVICE", raising=False)
    monkeypatch.setattr(devices, "PASSED_OVER", {})
    devices.trial_fault.cache_clear()
    yield equip
    devices.trial_fault.cache_clear()


@pytest.mark.parametrize(
    ("gpus", "mps", "chosen"),
    [
        (["works"], True, "cuda"),
        (["too old", "works"], False, "cuda:1"),
        (["too old"], False, "cpu"),
        (["miscounts"], False, "cpu"),
        ([], True, "cpu"),
        ([], False, "cpu"),
    ],
)
def test_auto_takes_the_first_gpu_that_works_and_never_mps(machine, gpus, mps, chosen):
    machine(*gpus, mps=mps)
    assert str(choose_device()) == str(choose_device("auto")) == str(answering_device()) == chosen


def test_a_gpu_that_fails_is_passed_over_aloud_and_refused_by_name(machine, caplog):
    machine("too old")
    run = train_tiny()
    assert run.folder.state().device == "cpu"
    assert NO_KERNEL in (run.path / LOG).read_text()
    assert [("kgc doctor" in message) for message in caplog.messages] == [True]
    assert len(run.predict(head="Lisbon", relation="near")) == 10
    with pytest.raises(kgc.KgcError, match=r"cuda failed a trial \(CUDA error: no kernel image"):
        choose_device("cuda")
    with pytest.raises(kgc.KgcError, match="no cuda:1 device"):
        choose_device("cuda:1")


def test_the_variable_overrides_auto_and_a_name_overrides_the_variable(machine, monkeypatch):
    machine("works", "works")
    monkeypatch.setenv("KGC_DEVICE", " CPU ")
    assert (choose_device(), answering_device()) == (CPU, CPU)
    assert str(choose_device("cuda:1")) == "cuda:1"
    monkeypatch.setenv("KGC_DEVICE", "cuda:2")
    with pytest.raises(kgc.KgcError, match=r"KGC_DEVICE is 'cuda:2'\. This machine has no cuda:2"):
        choose_device()


def test_the_variable_moves_a_resumed_run(machine, monkeypatch, world):
    machine("works")
    folder = queued_run(world, "transe", "quick", TINY, device="cpu")
    folder.update(status="stopped", device="cuda")
    monkeypatch.setenv("KGC_DEVICE", "cpu")
    assert kgc.resume(folder.name, progress=False).folder.state().device == "cpu"


def test_mps_trains_when_asked_for_but_never_answers(machine, monkeypatch):
    machine(mps=True)
    monkeypatch.setenv("KGC_DEVICE", "mps")
    monkeypatch.setattr(devices, "_trial", Mock(side_effect=RuntimeError("MPS was touched")))
    load_trained.cache_clear()
    assert choose_device().type == "mps"
    assert load_trained(kgc.load_run("world-transe").folder).model.device == CPU


def test_seeding_touches_no_other_devices_generator(monkeypatch):
    for name in ("manual_seed", "manual_seed_all", "get_rng_state", "set_rng_state"):
        monkeypatch.setattr(torch.cuda, name, Mock())
    monkeypatch.setattr(torch.cuda, "device", nullcontext)
    with devices.seeded(CPU, 1, 2):
        assert not torch.cuda.manual_seed.called
    with devices.seeded(torch.device("cuda:1"), 1, 2):
        torch.cuda.manual_seed.assert_called_once_with(torch.initial_seed())
    assert not torch.cuda.manual_seed_all.called
    assert torch.cuda.set_rng_state.call_args.args[1] == torch.device("cuda:1")


def test_blocks_that_torch_has_cached_count_as_free(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (100, 1000))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 800)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 50)
    assert memory.free_memory(torch.device("cuda")) == 850


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 20.00 GiB",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_ALLOC_FAILED",
        "Invalid buffer size: 47.60 GB",
    ],
)
def test_a_full_gpu_is_named_with_the_way_to_the_cpu(message):
    with pytest.raises(kgc.KgcError, match=r"on the GPU.*KGC_DEVICE=cpu"), plain_errors():
        raise RuntimeError(message)


@pytest.fixture
def driver(monkeypatch):
    """Let `nvidia-smi` list a card, and torch be a build for some CUDA."""

    def install(listing, cuda):
        monkeypatch.setattr(torch.version, "cuda", cuda)
        answer = {"return_value": SimpleNamespace(stdout=listing)}
        run = Mock(**answer) if listing else Mock(side_effect=FileNotFoundError)
        monkeypatch.setattr(doctor.subprocess, "run", run)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


@pytest.mark.parametrize(
    ("listing", "cuda", "gpus", "advice"),
    [
        ("", "13.0", [], "an NVIDIA card and its driver"),
        ("RTX 4070, 581.29, 8.9\n", None, [], "for CUDA 13.0"),
        ("RTX 3060, 550.54.14, 8.6\n", "13.0", [], "for CUDA 12.6"),
        ("GTX 1080, 580.65.06, 6.1\n", "13.0", ["too old"], "for CUDA 12.6"),
        ("Tesla T4, 510.47.03, 7.5\n", "13.0", [], "Update the NVIDIA driver"),
        ("Tesla K80, 470.57, 3.7\n", "13.0", [], "too old"),
        ("H100, 580.65.06, 9.0\n", "13.0", ["miscounts"], "another program"),
    ],
)
def test_the_doctor_says_how_to_get_the_gpu(machine, driver, listing, cuda, gpus, advice):
    machine(*gpus)
    driver(listing, cuda)
    *found, used, how = doctor.diagnosis()
    assert len(found) == (3 if listing else 2)
    assert used == "Will use: cpu."
    assert advice in how


def test_the_doctor_on_a_mac_and_with_variables(machine, driver, monkeypatch):
    machine(mps=True)
    driver("", None)
    assert "Set KGC_DEVICE=mps" in doctor.diagnosis()[-1]
    monkeypatch.setenv("KGC_DEVICE", "mps")
    assert "Will use: mps, as KGC_DEVICE is mps." in doctor.diagnosis()
    monkeypatch.setenv("KGC_DEVICE", "cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    driver("H100, 580.65.06, 9.0\n", "13.0")
    *_, used, how = doctor.diagnosis()
    assert used.startswith("Will use: nothing. KGC_DEVICE is 'cuda'.")
    assert "CUDA_VISIBLE_DEVICES is ''" in how


def test_the_command_prints_the_diagnosis(capsys):
    assert main(["doctor"]) == 0
    assert f"\nWill use: {choose_device()}" in capsys.readouterr().out


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda")
def test_the_doctor_finds_that_cuda_replays_steps(monkeypatch):
    monkeypatch.delenv("KGC_DEVICE", raising=False)
    assert any("agreed with plain steps" in line for line in doctor.diagnosis())
